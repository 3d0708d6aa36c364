/* The policy: which unit an idle shard takes, and which cell a free slot opens a shard of. */
#include "shard/scheduler/state.h"

enum {
    MAX_SETUP_HOSTS = 3,
};

bool farm_sched_host_serves(const Host *host, const Run *run)
{
    const Farm__Submission *submission = run->record->submission;
    return submission->pinned ? g_str_equal(host->id, submission->id) : !host->pinned;
}

static bool host_fits(const Host *host, const Cell *cell)
{
    return !host->leaving && farm_sched_host_serves(host, cell->run) &&
           !g_ptr_array_find_with_equal_func(cell->failed_hosts, host->id, g_str_equal, NULL);
}

static void feed(FarmScheduler *scheduler, Shard *shard)
{
    Cell *cell = shard->cell;
    /* A shard of a host that is out of touch is looked at again after the next Hello. */
    if (shard->closing || shard->tasks.length > 1 || !shard->host->in_session)
        return;
    if (shard->host->leaving || (cell->record->listed && cell->queue.length == 0))
        farm_sched_close_shard(scheduler, shard);
    else
        farm_sched_assign(scheduler, shard, g_queue_pop_head(&cell->queue));
}

static bool has_work(const Cell *cell)
{
    return !cell->record->listed || cell->queue.length > 0;
}

/* Why no further shard of the cell is worth opening, or NULL. */
static const char *find_obstacle(const FarmScheduler *scheduler, const Cell *cell)
{
    if (cell->record->losses >= MAX_LOSSES)
        return "its host was lost 3 times before any unit could start";
    if (cell->failed_hosts->len == 0)
        return NULL;
    FARM_EACH (Host, host, &scheduler->hosts)
        if (cell->failed_hosts->len < MAX_SETUP_HOSTS && host_fits(host, cell))
            return NULL;
    return cell->setup_failure;
}

static bool wants_shard(const Cell *cell)
{
    return cell->record->listed ? cell->queue.length > cell->n_starting : cell->n_working == 0;
}

/* The cells that could use another shard. Ends those that nothing can run. */
static GPtrArray *find_wanting_cells(FarmScheduler *scheduler)
{
    GPtrArray *cells = g_ptr_array_new();
    FARM_EACH (Run, run, &scheduler->runs) {
        for (guint i = 0; i < run->cells->len; i++) {
            Cell *cell = run->cells->pdata[i];
            const char *obstacle =
                has_work(cell) && cell->n_working == 0 ? find_obstacle(scheduler, cell) : NULL;
            if (obstacle)
                farm_sched_end_cell(scheduler, cell, FARM__VERDICT__ERROR, obstacle,
                                    cell->setup_failure_task);
            else if (cell->pause.until_ms > scheduler->now.ms)
                scheduler->placement_due_ms =
                    MIN(scheduler->placement_due_ms, cell->pause.until_ms);
            else if (wants_shard(cell))
                g_ptr_array_add(cells, cell);
        }
    }
    return cells;
}

/* Runs share the slots evenly, and so do the cells of a run; a tie goes to the older. */
static bool is_needier(const Cell *cell, const Cell *other)
{
    if (cell->run->shards.length != other->run->shards.length)
        return cell->run->shards.length < other->run->shards.length;
    return cell->run == other->run && cell->n_working < other->n_working;
}

static Cell *choose_cell(const GPtrArray *cells, const Host *host)
{
    Cell *best = NULL;
    for (guint i = 0; i < cells->len; i++) {
        Cell *cell = cells->pdata[i];
        if (wants_shard(cell) && (!best || is_needier(cell, best)) && host_fits(host, cell))
            best = cell;
    }
    return best;
}

static int compare_load(gconstpointer a, gconstpointer b, gpointer unused G_GNUC_UNUSED)
{
    const Host *left = a, *right = b;
    return (int)(left->shards.length * right->record->slots) -
           (int)(right->shards.length * left->record->slots);
}

static bool has_free_slot(const Host *host)
{
    return host->in_session && host->shards.length < host->record->slots;
}

/* A slot at a time from each host, the least loaded first, so that work spreads. */
static void open_shards(FarmScheduler *scheduler, const GPtrArray *cells)
{
    GQueue hosts = G_QUEUE_INIT;
    FARM_EACH (Host, host, &scheduler->hosts)
        if (has_free_slot(host))
            g_queue_push_tail(&hosts, host);
    g_queue_sort(&hosts, compare_load, NULL);

    for (Host *host; (host = g_queue_pop_head(&hosts));) {
        Cell *cell = choose_cell(cells, host);
        if (cell)
            farm_sched_open_shard(scheduler, cell, host);
        if (cell && has_free_slot(host))
            g_queue_push_tail(&hosts, host);
    }
}

void farm_sched_place(FarmScheduler *scheduler)
{
    for (Shard *shard; (shard = g_queue_pop_head(&scheduler->idle_shards));)
        feed(scheduler, shard);
    if (!scheduler->placement_due)
        return;

    scheduler->placement_due_ms = INT64_MAX;
    g_autoptr(GPtrArray) cells = find_wanting_cells(scheduler);
    if (cells->len > 0)
        open_shards(scheduler, cells);
    scheduler->placement_due = false;
}
