/* Checks large uploads as they arrive, so that little is left to do when they end. */
#include "coordinator/daemon.h"

#include "base/each.h"

enum {
    LARGE_BYTES = 2 * FARM_CHUNK_BYTES,
    MAX_CHECKS = 16, /* each holds a zstd window */
};

typedef struct {
    FarmBlobCheck *check;
    char *path;
    bool is_running;
} Entry;

static void entry_clear(gpointer entry)
{
    farm_blob_check_unref(((Entry *)entry)->check);
    g_free(((Entry *)entry)->path);
}

static void entry_release(gpointer entry)
{
    g_rc_box_release_full(entry, entry_clear);
}

static Entry *take_entry(FarmDaemon *daemon, const char *path)
{
    FARM_EACH (Entry, entry, &daemon->checks) {
        if (g_str_equal(entry->path, path)) {
            g_queue_delete_link(&daemon->checks, entry_link);
            return entry;
        }
    }
    return NULL;
}

static void catch_up(void *entry)
{
    farm_blob_check_catch_up(((Entry *)entry)->check);
}

static void after_catching_up(void *entry)
{
    ((Entry *)entry)->is_running = false;
    entry_release(entry);
}

void farm_daemon_check_growth(FarmDaemon *daemon, const char *path, const Farm__PutRequest *put)
{
    Entry *entry = take_entry(daemon, path);
    /* Only as it becomes large: one that has lost its place would start over again and again. */
    if (!entry && put->offset < LARGE_BYTES && put->offset + put->data.len >= LARGE_BYTES) {
        uint64_t plain_bytes = put->blob ? put->blob->size : UINT64_MAX; /* a log still grows */
        entry = g_rc_box_new0(Entry);
        *entry = (Entry){.check = farm_blob_check_new(path, plain_bytes), .path = g_strdup(path)};
    }
    if (!entry)
        return;
    g_queue_push_tail(&daemon->checks, entry);
    if (daemon->checks.length > MAX_CHECKS)
        entry_release(g_queue_pop_head(&daemon->checks));
    if (!entry->is_running) {
        entry->is_running = true;
        farm_workers_run(daemon->pool, catch_up, after_catching_up, g_rc_box_acquire(entry));
    }
}

FarmBlobCheck *farm_daemon_take_check(FarmDaemon *daemon, const char *path)
{
    Entry *entry = take_entry(daemon, path);
    FarmBlobCheck *check = entry ? farm_blob_check_ref(entry->check) : NULL;
    if (entry)
        entry_release(entry);
    return check;
}

void farm_daemon_drop_checks(FarmDaemon *daemon)
{
    g_queue_clear_full(&daemon->checks, entry_release);
}
