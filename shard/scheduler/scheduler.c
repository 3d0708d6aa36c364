/* The scheduler's life: starting, restoring, the passing of time, and the end of a turn. */
#include "shard/scheduler/state.h"

enum {
    FIRST_PAUSE_MS = 250,
    LONGEST_PAUSE_MS = 30 * 1000,
    LEASE_CHECKS_PER_LEASE = 20,
};

void farm_sched_emit(FarmScheduler *scheduler, FarmEffect effect)
{
    scheduler->setup.emit(&effect, scheduler->setup.user);
}

void farm_sched_save(FarmScheduler *scheduler, const Farm__Record *record)
{
    farm_sched_emit(scheduler, (FarmEffect){FARM_EFFECT_SAVE, .record = record});
}

void farm_sched_pause(const FarmScheduler *scheduler, Pause *pause)
{
    int64_t ms = (int64_t)FIRST_PAUSE_MS << MIN(pause->count, 16);
    pause->until_ms = scheduler->now.ms + MIN(ms, LONGEST_PAUSE_MS);
    pause->count++;
}

FarmScheduler *farm_scheduler_new(const FarmSchedulerSetup *setup, FarmTime now)
{
    FarmScheduler *scheduler = g_new0(FarmScheduler, 1);
    scheduler->setup = *setup;
    scheduler->now = now;
    scheduler->next_task = setup->first_task;
    scheduler->first_sequences = g_rand_new_with_seed((guint32)setup->first_task);
    scheduler->hosts_by_id = g_hash_table_new(g_str_hash, g_str_equal);
    scheduler->tasks_by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    scheduler->restored_units = g_hash_table_new(NULL, NULL);
    return scheduler;
}

void farm_scheduler_free(FarmScheduler *scheduler)
{
    if (!scheduler)
        return;
    FARM_EACH (Run, run, &scheduler->runs) {
        FARM_EACH (Shard, shard, &run->shards)
            farm_sched_shard_free(scheduler, shard);
        farm_sched_run_free(run);
    }
    g_queue_clear(&scheduler->runs);
    g_queue_clear(&scheduler->owed_hosts);
    g_queue_clear_full(&scheduler->paused_units, farm_sched_unit_free);
    g_queue_clear_full(&scheduler->hosts, farm_sched_host_free);
    g_hash_table_unref(scheduler->hosts_by_id);
    g_hash_table_unref(scheduler->tasks_by_id);
    g_hash_table_unref(scheduler->restored_units);
    g_rand_free(scheduler->first_sequences);
    g_free(scheduler);
}

void farm_scheduler_restore_host(FarmScheduler *scheduler, const char *host_id,
                                 const Farm__Host *host)
{
    farm_sched_host(scheduler, host_id, false)->record = farm_message_copy(host);
}

static void restore_unit(FarmScheduler *scheduler, Cell *cell, const Farm__UnitState *record)
{
    g_queue_push_tail(&cell->queue, farm_sched_unit_new(cell, farm_message_copy(record)));
    if (record->attempts > 0)
        g_hash_table_insert(scheduler->restored_units, GUINT_TO_POINTER(record->index),
                            cell->queue.tail);
}

static Shard *find_shard(const Host *host, uint64_t id)
{
    FARM_EACH (Shard, shard, &host->shards)
        if (shard->id == id)
            return shard;
    return NULL;
}

static void restore_task(FarmScheduler *scheduler, Cell *cell, const Farm__Task *record)
{
    Host *host = farm_sched_host(scheduler, record->host_id, cell->run->record->submission->pinned);
    Shard *shard = find_shard(host, record->shard);
    if (!shard)
        shard = farm_sched_shard_new(cell, host, record->shard, record->incarnation);

    Task *task = farm_sched_task_new(scheduler, shard, farm_message_copy(record));
    GList *queued = g_hash_table_lookup(scheduler->restored_units, GUINT_TO_POINTER(record->unit));
    if (queued) {
        task->unit = queued->data;
        g_queue_delete_link(&cell->queue, queued);
    }
}

static Cell *cell_of(const Run *run, uint32_t index)
{
    g_assert(index >= 1 && index <= run->cells->len);
    return run->cells->pdata[index - 1];
}

void farm_scheduler_restore(FarmScheduler *scheduler, const Farm__Record *record)
{
    Run *run = g_queue_peek_tail(&scheduler->runs);
    switch (record->record_case) {
    case FARM__RECORD__RECORD_RUN:
        g_hash_table_remove_all(scheduler->restored_units);
        farm_sched_run_new(scheduler, farm_message_copy(record->run));
        break;
    case FARM__RECORD__RECORD_CELL:
        farm_sched_cell_new(run, farm_message_copy(record->cell));
        break;
    case FARM__RECORD__RECORD_UNIT:
        restore_unit(scheduler, cell_of(run, record->unit->cell), record->unit);
        break;
    case FARM__RECORD__RECORD_TASK:
        restore_task(scheduler, cell_of(run, record->task->cell), record->task);
        break;
    default:
        break;
    }
}

static void end_pauses(FarmScheduler *scheduler)
{
    FARM_EACH (Unit, unit, &scheduler->paused_units) {
        if (unit->pause.until_ms > scheduler->now.ms)
            continue;
        g_queue_delete_link(&scheduler->paused_units, unit_link);
        g_queue_push_head(&unit->cell->queue, unit);
        scheduler->placement_due = true;
    }
    if (scheduler->placement_due_ms <= scheduler->now.ms)
        scheduler->placement_due = true;
}

void farm_scheduler_advance(FarmScheduler *scheduler, FarmTime now)
{
    /* Hosts are not to blame for time in which we were frozen and could not hear them. */
    int64_t gap_ms = now.ms - scheduler->now.ms;
    if (gap_ms > scheduler->setup.lease_ms / 2)
        FARM_EACH (Host, host, &scheduler->hosts)
            host->lease_end_ms += gap_ms;

    scheduler->now = now;
    end_pauses(scheduler);
    if (now.ms >= scheduler->next_lease_check_ms) {
        scheduler->next_lease_check_ms =
            now.ms + scheduler->setup.lease_ms / LEASE_CHECKS_PER_LEASE;
        farm_sched_check_leases(scheduler);
    }
}

void farm_scheduler_finish_turn(FarmScheduler *scheduler)
{
    farm_sched_place(scheduler);
    for (Host *host; (host = g_queue_pop_head(&scheduler->owed_hosts));) {
        host->owed_message = false;
        if (host->in_session)
            farm_sched_send_orders(scheduler, host);
    }
    farm_sched_settle_runs(scheduler);
}
