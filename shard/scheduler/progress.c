/* What people see of a run while it lasts. */
#include "shard/scheduler/state.h"

enum {
    MAX_ACTIVITY = 64,
};

const Farm__Task *farm_scheduler_find_task(const FarmScheduler *scheduler, uint64_t id)
{
    const Task *task = g_hash_table_lookup(scheduler->tasks_by_id, &id);
    return task ? task->record : NULL;
}

static Task *current_task(const Shard *shard)
{
    FARM_EACH (Task, task, &shard->tasks)
        if (task != shard->teardown)
            return task;
    return shard->closing ? shard->teardown : NULL;
}

static int compare_age(gconstpointer a, gconstpointer b)
{
    const Task *left = *(Task *const *)a, *right = *(Task *const *)b;
    return (left->since_ms > right->since_ms) - (left->since_ms < right->since_ms);
}

static Farm__Activity *describe_task(const FarmScheduler *scheduler, const Task *task)
{
    Farm__Activity *activity = farm_message_new(&farm__activity__descriptor);
    activity->kind = task->record->kind;
    activity->cell = task->record->cell;
    activity->attempt = task->record->attempt;
    activity->elapsed_ms = scheduler->now.ms - task->since_ms;
    farm_message_set_text(&activity->host, task->record->host);
    if (task->unit)
        farm_message_set_text(&activity->unit, task->unit->record->unit->name);
    return activity;
}

/* Takes every unit to last as long as this run's have on average. */
static void estimate(const FarmScheduler *scheduler, const Run *run, const GPtrArray *active,
                     Farm__Progress *progress)
{
    if (run->n_timed == 0 || run->n_unlisted_cells > 0 || active->len == 0)
        return;
    double mean_ms = (double)run->timed_us / (double)run->n_timed / 1000;
    double work_ms = mean_ms * (run->record->n_units - farm_counts_total(run->record->counts));
    for (guint i = 0; i < active->len; i++) {
        const Task *task = active->pdata[i];
        if (task->unit)
            work_ms -= MIN((double)(scheduler->now.ms - task->since_ms), mean_ms);
    }
    progress->estimate_case = FARM__PROGRESS__ESTIMATE_REMAINING_MS;
    progress->remaining_ms = (uint64_t)MAX(work_ms / active->len, 0);
}

void farm_scheduler_describe(const FarmScheduler *scheduler, uint64_t number,
                             Farm__Progress *progress)
{
    const Run *run = farm_sched_find_run(scheduler, number);
    if (!run)
        return;
    FARM_EACH (Host, host, &scheduler->hosts)
        progress->n_hosts += farm_sched_host_serves(host, run);

    g_autoptr(GPtrArray) active = g_ptr_array_new();
    FARM_EACH (Shard, shard, &run->shards) {
        Task *task = current_task(shard);
        if (task)
            g_ptr_array_add(active, task);
    }
    g_ptr_array_sort(active, compare_age);
    progress->n_active = active->len;
    for (guint i = 0; i < MIN(active->len, MAX_ACTIVITY); i++)
        FARM_MESSAGE_APPEND(progress, activity, describe_task(scheduler, active->pdata[i]));
    estimate(scheduler, run, active, progress);
}

bool farm_scheduler_has_run(const FarmScheduler *scheduler, uint64_t number)
{
    return farm_sched_find_run(scheduler, number) != NULL;
}
