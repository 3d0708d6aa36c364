#include "base/workers.h"

typedef struct {
    FarmJobStep work, done; /* with no `work`, it waits for those before it */
    void *job;
    GList link;
} Item;

/* A GThreadPool cannot be joined, so its threads may still be ending as the process exits. */
struct FarmWorkers {
    GSource source;
    GPtrArray *threads;
    GAsyncQueue *waiting, *finished;
    GQueue unfinished; /* in the order given; the main loop's alone */
};

static Item last_item;

static gpointer take_jobs(gpointer user)
{
    FarmWorkers *workers = user;
    for (Item *item; (item = g_async_queue_pop(workers->waiting)) != &last_item;) {
        item->work(item->job);
        g_async_queue_push(workers->finished, item);
        g_source_set_ready_time(&workers->source, 0);
    }
    return NULL;
}

static void finish(FarmWorkers *workers, Item *item)
{
    if (item->done)
        item->done(item->job);
    g_queue_unlink(&workers->unfinished, &item->link);
    g_free(item);
}

static gboolean run_done_steps(GSource *source, GSourceFunc callback G_GNUC_UNUSED,
                               gpointer user G_GNUC_UNUSED)
{
    FarmWorkers *workers = (FarmWorkers *)source;
    g_source_set_ready_time(source, -1);
    for (Item *item; (item = g_async_queue_try_pop(workers->finished));)
        finish(workers, item);
    for (Item *item; (item = g_queue_peek_head(&workers->unfinished)) && !item->work;)
        finish(workers, item);
    return G_SOURCE_CONTINUE;
}

FarmWorkers *farm_workers_new(int n_threads)
{
    static GSourceFuncs functions = {.dispatch = run_done_steps};
    FarmWorkers *workers = (FarmWorkers *)g_source_new(&functions, sizeof *workers);
    workers->finished = g_async_queue_new();
    workers->waiting = g_async_queue_new();
    workers->threads = g_ptr_array_new();
    for (int i = 0; i < n_threads; i++)
        g_ptr_array_add(workers->threads, g_thread_new("farm-worker", take_jobs, workers));
    g_source_attach(&workers->source, NULL);
    return workers;
}

void farm_workers_free(FarmWorkers *workers)
{
    if (!workers)
        return;
    for (guint i = 0; i < workers->threads->len; i++)
        g_async_queue_push(workers->waiting, &last_item);
    for (guint i = 0; i < workers->threads->len; i++)
        g_thread_join(workers->threads->pdata[i]);
    run_done_steps(&workers->source, NULL, NULL);
    g_ptr_array_unref(workers->threads);
    g_async_queue_unref(workers->waiting);
    g_async_queue_unref(workers->finished);
    g_source_destroy(&workers->source);
    g_source_unref(&workers->source);
}

void farm_workers_run(FarmWorkers *workers, FarmJobStep work, FarmJobStep done, void *job)
{
    Item *item = g_new(Item, 1);
    *item = (Item){work, done, job, .link.data = item};
    g_queue_push_tail_link(&workers->unfinished, &item->link);
    g_async_queue_push(workers->waiting, item);
}

void farm_workers_after_all(FarmWorkers *workers, FarmJobStep done, void *job)
{
    Item *item = g_new(Item, 1);
    *item = (Item){NULL, done, job, .link.data = item};
    g_queue_push_tail_link(&workers->unfinished, &item->link);
    g_source_set_ready_time(&workers->source, 0);
}
