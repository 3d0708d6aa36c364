/* Shards and their tasks: opening, assigning and closing, each saved as it happens. */
#include "shard/scheduler/state.h"

/* A shard counts as closing until its teardown task says otherwise. */
Shard *farm_sched_shard_new(Cell *cell, Host *host, uint64_t id, uint64_t incarnation)
{
    Shard *shard = g_new0(Shard, 1);
    *shard =
        (Shard){.id = id, .cell = cell, .host = host, .incarnation = incarnation, .closing = true};
    g_queue_push_tail(&cell->run->shards, shard);
    g_queue_push_tail(&host->shards, shard);
    return shard;
}

Task *farm_sched_task_new(FarmScheduler *scheduler, Shard *shard, Farm__Task *owned_record)
{
    Task *task = g_new0(Task, 1);
    *task = (Task){.record = owned_record, .shard = shard, .since_ms = scheduler->now.ms};
    g_queue_push_tail(&shard->tasks, task);
    g_hash_table_insert(scheduler->tasks_by_id, &owned_record->id, task);

    if (owned_record->kind == FARM__TASK__KIND__SETUP)
        shard->setup = task;
    if (owned_record->kind == FARM__TASK__KIND__TEARDOWN) {
        shard->teardown = task;
        shard->closing = owned_record->due;
        shard->cell->n_working += !shard->closing;
        shard->cell->n_starting += !shard->closing && shard->setup;
    }
    return task;
}

static void task_free(FarmScheduler *scheduler, Task *task)
{
    g_hash_table_remove(scheduler->tasks_by_id, &task->record->id);
    g_queue_remove(&task->shard->tasks, task);
    farm_sched_unit_free(task->unit);
    farm_message_free(task->record);
    g_free(task);
}

void farm_sched_shard_free(FarmScheduler *scheduler, Shard *shard)
{
    FARM_EACH (Task, task, &shard->tasks)
        task_free(scheduler, task);
    g_queue_remove_all(&scheduler->idle_shards, shard);
    g_queue_remove(&shard->cell->run->shards, shard);
    g_queue_remove(&shard->host->shards, shard);
    shard->cell->run->changed = true;
    scheduler->placement_due = true;
    g_free(shard);
}

static void add_task(FarmScheduler *scheduler, Shard *shard, Farm__Task__Kind kind, Unit *unit)
{
    Farm__Task *record = farm_message_new(&farm__task__descriptor);
    record->id = scheduler->next_task++;
    record->kind = kind;
    record->run = shard->cell->record->run;
    record->cell = shard->cell->record->index;
    record->shard = shard->id;
    record->incarnation = shard->incarnation;
    record->given_at_ms = scheduler->now.wall_ms;
    farm_message_set_text(&record->host_id, shard->host->id);
    farm_message_set_text(&record->host, shard->host->record->name);
    if (unit) {
        record->unit = unit->record->index;
        record->attempt = ++unit->record->attempts;
        FARM_SAVE(scheduler, UNIT, unit, unit->record);
    }
    FARM_SAVE(scheduler, TASK, task, record);
    farm_sched_task_new(scheduler, shard, record)->unit = unit;
    farm_sched_owe_message(scheduler, shard->host);
}

void farm_sched_open_shard(FarmScheduler *scheduler, Cell *cell, Host *host)
{
    Shard *shard = farm_sched_shard_new(cell, host, scheduler->next_task, host->incarnation);
    add_task(scheduler, shard, FARM__TASK__KIND__SETUP, NULL);
    add_task(scheduler, shard, FARM__TASK__KIND__TEARDOWN, NULL);
    cell->run->record->state = FARM__RUN__STATE__RUNNING;
    cell->run->changed = true;
}

void farm_sched_assign(FarmScheduler *scheduler, Shard *shard, Unit *unit)
{
    add_task(scheduler, shard, unit ? FARM__TASK__KIND__UNIT : FARM__TASK__KIND__LIST, unit);
}

void farm_sched_close_shard(FarmScheduler *scheduler, Shard *shard)
{
    if (shard->closing)
        return;
    shard->closing = true;
    shard->cell->n_working--;
    shard->cell->n_starting -= shard->setup != NULL;
    shard->teardown->record->due = true;
    shard->teardown->since_ms = scheduler->now.ms;
    FARM_SAVE(scheduler, TASK, task, shard->teardown->record);
    farm_sched_owe_message(scheduler, shard->host);
    scheduler->placement_due = true;
}

void farm_sched_close_task(FarmScheduler *scheduler, Task *task, const Farm__Result *result,
                           Farm__Verdict verdict, const char *reason)
{
    Shard *shard = task->shard;
    if (task == shard->teardown) {
        farm_sched_close_shard(scheduler, shard);
        shard->teardown = NULL;
    }
    if (task == shard->setup) {
        shard->cell->n_starting -= !shard->closing;
        shard->setup = NULL;
    }

    Farm__Task closed = *task->record;
    closed.verdict = verdict;
    closed.reason = (char *)(reason ? reason : "");
    closed.result = (Farm__Result *)result;
    FARM_SAVE(scheduler, TASK, task, &closed);
    task_free(scheduler, task);

    if (shard->tasks.length == 0)
        farm_sched_shard_free(scheduler, shard);
    else
        g_queue_push_tail(&scheduler->idle_shards, shard);
}
