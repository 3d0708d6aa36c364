#include "agent/couriers.h"

#include "agent/cache.h"
#include "agent/inputs.h"
#include "agent/spool.h"
#include "agent/supervisor.h"
#include "artifacts/transfer.h"
#include "artifacts/tree.h"
#include "base/workers.h"

#include <sys/eventfd.h>

enum {
    LIVE_RETRY_MS = 500,
};

typedef struct {
    FarmWorkers *thread;
    FarmClient *client; /* used by that thread alone */
} Courier;

typedef struct {
    FarmCouriers *couriers;
    uint64_t task;
    uint64_t offset;
    bool sending, grew;
    guint retry;
} LiveLog;

struct FarmCouriers {
    FarmCouriersSetup setup;
    Courier files, logs;
    int interrupt;
    bool closing;
    GHashTable *live_logs;
    FarmCache *cache;      /* used by the thread of `files` alone */
    GHashTable *teardowns; /* the tasks that hold something in it */
};

typedef struct {
    FarmCouriers *couriers;
    uint64_t id;
    uint64_t offset;
    Farm__ShardOpening *opening;
    bool is_gathered;
    Farm__Result *result;
    GError *error;
} Errand;

static bool never_give_up(GError *cause G_GNUC_UNUSED, int64_t failing_ms G_GNUC_UNUSED,
                          void *user G_GNUC_UNUSED)
{
    return true;
}

static Courier courier_new(const FarmCouriers *couriers)
{
    Courier courier = {farm_workers_new(1), farm_client_new(couriers->setup.credentials)};
    farm_client_set_policy(courier.client, never_give_up, NULL);
    farm_client_set_interrupt(courier.client, couriers->interrupt);
    return courier;
}

static void live_log_free(gpointer live)
{
    g_clear_handle_id(&((LiveLog *)live)->retry, g_source_remove);
    g_free(live);
}

FarmCouriers *farm_couriers_new(const FarmCouriersSetup *setup)
{
    FarmCouriers *couriers = g_new0(FarmCouriers, 1);
    couriers->setup = *setup;
    couriers->interrupt = eventfd(0, EFD_CLOEXEC);
    couriers->files = courier_new(couriers);
    couriers->logs = courier_new(couriers);
    couriers->live_logs = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, live_log_free);
    g_autofree char *cache_path = farm_supervisor_cache_path(setup->home);
    couriers->cache = farm_cache_new(cache_path, setup->cache_bytes);
    couriers->teardowns = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    return couriers;
}

void farm_couriers_free(FarmCouriers *couriers)
{
    if (!couriers)
        return;
    couriers->closing = true;
    g_hash_table_remove_all(couriers->live_logs);
    eventfd_write(couriers->interrupt, 1);
    farm_workers_free(couriers->files.thread);
    farm_workers_free(couriers->logs.thread);
    farm_client_free(couriers->files.client);
    farm_client_free(couriers->logs.client);
    farm_close(&couriers->interrupt);
    g_hash_table_unref(couriers->live_logs);
    g_hash_table_unref(couriers->teardowns);
    farm_cache_free(couriers->cache);
    g_free(couriers);
}

static Errand *errand_new(FarmCouriers *couriers, uint64_t id)
{
    Errand *errand = g_new0(Errand, 1);
    errand->couriers = couriers;
    errand->id = id;
    return errand;
}

static void errand_free(Errand *errand)
{
    farm_message_free(errand->opening);
    farm_message_free(errand->result);
    g_clear_error(&errand->error);
    g_free(errand);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Errand, errand_free)

static void report(void *job)
{
    g_autoptr(Errand) errand = job;
    const FarmCouriersSetup *setup = &errand->couriers->setup;
    const char *failure = errand->error ? errand->error->message : NULL;
    if (errand->couriers->closing)
        return;
    if (errand->opening)
        setup->on_fetched(errand->id, errand->is_gathered ? errand->opening : NULL, failure,
                          setup->user);
    else
        setup->on_uploaded(errand->id, failure, setup->user);
}

static void fetch_files(void *job)
{
    Errand *errand = job;
    Farm__ShardOpening *opening = errand->opening;
    FarmClient *client = errand->couriers->files.client;
    FarmCache *cache = errand->couriers->cache;
    FarmBlobs *blobs = farm_cache_blobs(cache);
    const Farm__Blob *snapshot = *opening->recipe->workdir ? NULL : opening->snapshot;
    if (snapshot && !farm_transfer_get_tree(client, snapshot, blobs, &errand->error))
        g_prefix_error(&errand->error, "cannot fetch the snapshot: ");
    else if (opening->n_inputs > 0)
        errand->is_gathered = farm_inputs_fetch(client, opening, blobs, &errand->error);
    if (!errand->error) {
        farm_cache_hold(cache, opening->teardown_task, snapshot);
        farm_cache_hold(cache, opening->teardown_task, opening->input_tree);
    }
    farm_cache_trim(cache);
}

void farm_couriers_fetch(FarmCouriers *couriers, uint64_t shard, const Farm__ShardOpening *opening)
{
    Errand *errand = errand_new(couriers, shard);
    errand->opening = farm_message_copy(opening);
    g_hash_table_add(couriers->teardowns,
                     g_memdup2(&opening->teardown_task, sizeof opening->teardown_task));
    farm_workers_run(couriers->files.thread, fetch_files, report, errand);
}

static void release_files(void *job)
{
    g_autoptr(Errand) errand = job;
    farm_cache_release(errand->couriers->cache, errand->id);
}

void farm_couriers_forget(FarmCouriers *couriers, uint64_t task)
{
    farm_couriers_unfollow_log(couriers, task);
    if (g_hash_table_remove(couriers->teardowns, &task))
        farm_workers_run(couriers->files.thread, release_files, NULL, errand_new(couriers, task));
}

static void upload_files(void *job)
{
    Errand *errand = job;
    const Farm__Result *result = errand->result;
    FarmClient *client = errand->couriers->files.client;
    g_autoptr(FarmBlobs) spooled = farm_spool_task_blobs(errand->couriers->setup.home, errand->id);

    if (result->artifacts) {
        g_autoptr(GPtrArray) contents =
            farm_tree_contents(spooled, result->artifacts, &errand->error);
        if (!contents || !farm_transfer_put_stored(client, spooled, (Farm__Blob **)contents->pdata,
                                                   contents->len, errand->id, &errand->error))
            return;
    }
    Farm__Blob *lists[] = {result->artifacts, result->cases, result->listing, result->coverage};
    farm_transfer_put_stored(client, spooled, lists, G_N_ELEMENTS(lists), errand->id,
                             &errand->error);
}

static bool produce_log(size_t index G_GNUC_UNUSED, FarmSink sink, void *sink_user, void *path,
                        GError **error)
{
    return farm_read_path(path, sink, sink_user, error);
}

static void upload_log(void *job)
{
    Errand *errand = job;
    g_autofree char *path = farm_spool_log_path(errand->couriers->setup.home, errand->id);
    FarmUpload upload = {.blobs = &errand->result->log,
                         .n_blobs = 1,
                         .produce = produce_log,
                         .user = path,
                         .task = errand->id};
    farm_transfer_put(errand->couriers->logs.client, &upload, &errand->error);
}

/* The log goes last: once it is sealed, viewers see nothing until the result is in. */
static void go_on_with_log(void *job)
{
    Errand *errand = job;
    if (errand->error || errand->couriers->closing || !farm_blob_is_apart(errand->result->log))
        report(errand);
    else
        farm_workers_run(errand->couriers->logs.thread, upload_log, report, errand);
}

void farm_couriers_upload(FarmCouriers *couriers, const Farm__Result *result)
{
    Errand *errand = errand_new(couriers, result->task);
    errand->result = farm_message_copy(result);
    if (farm_result_has_files(result))
        farm_workers_run(couriers->files.thread, upload_files, go_on_with_log, errand);
    else
        farm_workers_run(couriers->logs.thread, upload_log, report, errand);
}

static void send_live(void *job)
{
    Errand *errand = job;
    g_autofree char *path = farm_spool_log_path(errand->couriers->setup.home, errand->id);
    farm_transfer_put_live(errand->couriers->logs.client, errand->id, path, &errand->offset,
                           &errand->error);
}

static gboolean retry_live(gpointer user)
{
    LiveLog *live = user;
    live->retry = 0;
    farm_couriers_follow_log(live->couriers, live->task);
    return G_SOURCE_REMOVE;
}

static void after_live(void *job)
{
    g_autoptr(Errand) errand = job;
    LiveLog *live = g_hash_table_lookup(errand->couriers->live_logs, &errand->id);
    if (!live)
        return;
    live->sending = false;
    live->offset = errand->offset;
    if (errand->error)
        live->retry = g_timeout_add(LIVE_RETRY_MS, retry_live, live);
    else if (live->grew)
        farm_couriers_follow_log(live->couriers, live->task);
}

void farm_couriers_follow_log(FarmCouriers *couriers, uint64_t task)
{
    LiveLog *live = g_hash_table_lookup(couriers->live_logs, &task);
    if (!live) {
        live = g_new0(LiveLog, 1);
        *live = (LiveLog){.couriers = couriers, .task = task};
        g_hash_table_insert(couriers->live_logs, &live->task, live);
    }
    live->grew = live->sending || live->retry;
    if (live->grew)
        return;

    live->sending = true;
    Errand *errand = errand_new(couriers, task);
    errand->offset = live->offset;
    farm_workers_run(couriers->logs.thread, send_live, after_live, errand);
}

void farm_couriers_unfollow_log(FarmCouriers *couriers, uint64_t task)
{
    g_hash_table_remove(couriers->live_logs, &task);
}
