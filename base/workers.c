#include "base/workers.h"

typedef struct {
    FarmJobStep work, done;
    void *job;
} Item;

struct FarmWorkers {
    GSource source;
    GThreadPool *pool;
    GAsyncQueue *finished;
};

static void work_on(gpointer data, gpointer user)
{
    Item *item = data;
    FarmWorkers *workers = user;
    item->work(item->job);
    g_async_queue_push(workers->finished, item);
    g_source_set_ready_time(&workers->source, 0);
}

static gboolean run_done_steps(GSource *source, GSourceFunc callback G_GNUC_UNUSED,
                               gpointer user G_GNUC_UNUSED)
{
    FarmWorkers *workers = (FarmWorkers *)source;
    g_source_set_ready_time(source, -1);
    for (Item *item; (item = g_async_queue_try_pop(workers->finished)); g_free(item))
        if (item->done)
            item->done(item->job);
    return G_SOURCE_CONTINUE;
}

FarmWorkers *farm_workers_new(int n_threads)
{
    static GSourceFuncs functions = {.dispatch = run_done_steps};
    FarmWorkers *workers = (FarmWorkers *)g_source_new(&functions, sizeof *workers);
    workers->finished = g_async_queue_new();
    workers->pool = g_thread_pool_new(work_on, workers, n_threads, TRUE, NULL);
    g_source_attach(&workers->source, NULL);
    return workers;
}

void farm_workers_free(FarmWorkers *workers)
{
    if (!workers)
        return;
    g_thread_pool_free(g_steal_pointer(&workers->pool), FALSE, TRUE);
    run_done_steps(&workers->source, NULL, NULL);
    g_async_queue_unref(workers->finished);
    g_source_destroy(&workers->source);
    g_source_unref(&workers->source);
}

void farm_workers_run(FarmWorkers *workers, FarmJobStep work, FarmJobStep done, void *job)
{
    Item *item = g_new(Item, 1);
    *item = (Item){work, done, job};
    g_thread_pool_push(workers->pool, item, NULL);
}
