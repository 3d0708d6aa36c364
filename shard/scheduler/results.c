/* What the end of a task means for its unit, its cell and its shard. */
#include "shard/scheduler/state.h"

#include "shard/verdict.h"

typedef struct {
    Task *task;
    const Farm__Result *result;
    Farm__Verdict verdict;
    const char *reason;
    bool lost; /* it says nothing about the work */
} Outcome;

static void put_back(FarmScheduler *scheduler, Unit *unit, bool after_pause)
{
    FARM_SAVE(scheduler, UNIT, unit, unit->record);
    if (after_pause) {
        farm_sched_pause(scheduler, &unit->pause);
        g_queue_push_tail(&scheduler->paused_units, unit);
    } else {
        g_queue_push_head(&unit->cell->queue, unit);
        scheduler->placement_due = true;
    }
}

static void conclude_unit(FarmScheduler *scheduler, Unit *unit, const Outcome *outcome)
{
    const Farm__UnitState *record = unit->record;
    g_autofree char *reason = NULL;
    Farm__Verdict verdict = outcome->verdict;
    if (outcome->lost) {
        verdict = FARM__VERDICT__ERROR;
        reason = g_strdup_printf("its host was lost %u times, last because %s", record->losses,
                                 outcome->reason);
    } else if (verdict == FARM__VERDICT__PASS && record->failures > 0 &&
               !farm_verdict_is_given(unit->cell->record->recipe, outcome->result)) {
        verdict = FARM__VERDICT__FLAKY;
        reason = g_strdup_printf("failed before it passed on attempt %u", record->attempts);
    }
    farm_sched_end_unit(scheduler, unit, verdict, reason ? reason : outcome->reason);
}

static void end_attempt(FarmScheduler *scheduler, const Outcome *outcome)
{
    Unit *unit = g_steal_pointer(&outcome->task->unit);
    Farm__UnitState *record = unit->record;
    Run *run = unit->cell->run;
    bool busy = outcome->verdict == FARM__VERDICT__BUSY;
    bool failed = outcome->verdict == FARM__VERDICT__FAIL;

    record->attempts -= busy;
    record->failures += failed;
    record->losses += outcome->lost;
    if (!busy) {
        farm_message_set_text(&record->host, outcome->task->record->host);
        record->duration_us = outcome->result->duration_us;
    }
    if (!busy && !outcome->lost) {
        run->n_timed++;
        run->timed_us += outcome->result->duration_us;
    }

    if (run->record->cancelled)
        farm_sched_end_unit(scheduler, unit, FARM__VERDICT__CANCELLED, "the run was cancelled");
    else if (busy)
        put_back(scheduler, unit, outcome->result->ending == FARM__RESULT__ENDING__EXITED);
    else if ((outcome->lost && record->losses < MAX_LOSSES) ||
             (failed && record->failures <= unit->cell->record->recipe->retries))
        put_back(scheduler, unit, false);
    else
        conclude_unit(scheduler, unit, outcome);
}

/* Shards that were lost side by side count as one loss. */
static void count_loss(FarmScheduler *scheduler, Cell *cell, const Task *task)
{
    if (task->record->id < cell->first_task_since_loss)
        return;
    cell->first_task_since_loss = scheduler->next_task;
    cell->record->losses++;
    FARM_SAVE(scheduler, CELL, cell, cell->record);
}

static char *describe_failure(const char *step, const Outcome *outcome)
{
    return g_strdup_printf("%s failed on %s: %s", step, outcome->task->record->host,
                           outcome->reason);
}

static void end_setup(FarmScheduler *scheduler, const Outcome *outcome)
{
    Shard *shard = outcome->task->shard;
    Cell *cell = shard->cell;
    if (outcome->verdict == FARM__VERDICT__PASS) {
        cell->pause.count = 0;
        if (cell->record->listed && cell->record->losses > 0) {
            cell->record->losses = 0;
            FARM_SAVE(scheduler, CELL, cell, cell->record);
        }
        return;
    }

    farm_sched_close_shard(scheduler, shard);
    if (outcome->lost) {
        count_loss(scheduler, cell, outcome->task);
    } else if (outcome->verdict == FARM__VERDICT__BUSY) {
        if (cell->pause.until_ms <= scheduler->now.ms)
            farm_sched_pause(scheduler, &cell->pause);
    } else {
        g_free(cell->setup_failure);
        cell->setup_failure = describe_failure("setup", outcome);
        cell->setup_failure_task = outcome->task->record->id;
        if (g_ptr_array_find_with_equal_func(cell->failed_hosts, shard->host->id, g_str_equal,
                                             NULL))
            return;
        g_ptr_array_add(cell->failed_hosts, g_strdup(shard->host->id));
        /* Other hosts may make up for it, and then nothing else would tell. */
        if (outcome->verdict != FARM__VERDICT__CANCELLED)
            farm_sched_warn(scheduler, cell, cell->setup_failure, cell->setup_failure_task);
    }
}

static void end_list(FarmScheduler *scheduler, const Outcome *outcome, GPtrArray *units)
{
    Cell *cell = outcome->task->shard->cell;
    uint64_t task = outcome->task->record->id;
    if (cell->record->listed || outcome->verdict == FARM__VERDICT__BUSY)
        return;

    if (outcome->lost) {
        count_loss(scheduler, cell, outcome->task);
    } else if (outcome->verdict != FARM__VERDICT__PASS) {
        g_autofree char *message = describe_failure("listing the units", outcome);
        farm_sched_end_cell(scheduler, cell, FARM__VERDICT__ERROR, message, task);
    } else {
        size_t n_units = units ? units->len : 0;
        for (size_t i = 0; i < n_units; i++)
            farm_sched_add_unit(scheduler, cell, g_steal_pointer(&units->pdata[i]));
        farm_sched_end_listing(scheduler, cell, n_units, task);
    }
}

static void end_teardown(FarmScheduler *scheduler, const Outcome *outcome)
{
    Cell *cell = outcome->task->shard->cell;
    const Farm__Task *record = outcome->task->record;
    g_autofree char *message = NULL;
    if (outcome->lost || outcome->verdict == FARM__VERDICT__BUSY) {
        message = g_strdup_printf("teardown may not have run on %s", record->host);
        if (*cell->record->recipe->teardown && (outcome->lost || outcome->task->shard->had_loss))
            farm_sched_warn(scheduler, cell, message, 0);
    } else if (outcome->verdict != FARM__VERDICT__PASS) {
        message = describe_failure("teardown", outcome);
        farm_sched_add_problem(scheduler, cell->run, cell, message, record->id);
    }
}

static void note_trouble(FarmScheduler *scheduler, const Task *task, const char *trouble)
{
    Cell *cell = task->shard->cell;
    g_autofree char *message = g_strdup_printf("not all artifacts of '%s' could be kept: %s",
                                               task->unit->record->unit->name, trouble);
    farm_sched_add_problem(scheduler, cell->run, cell, message, 0);
}

static void end_task(FarmScheduler *scheduler, Task *task, const Farm__Result *result,
                     GPtrArray *listed_units)
{
    Shard *shard = task->shard;
    g_autofree char *reason = NULL;
    Farm__Verdict verdict =
        farm_verdict_of_task(shard->cell->record->recipe, task->record->kind, result, &reason);
    bool stopped_unasked =
        result->ending == FARM__RESULT__ENDING__STOPPED && !shard->cell->run->record->cancelled;
    Outcome outcome = {task, result, verdict, reason,
                       .lost = result->ending == FARM__RESULT__ENDING__LOST || stopped_unasked};
    /* The host has given the shard up. */
    if (outcome.lost || result->ending == FARM__RESULT__ENDING__UNSTARTED)
        farm_sched_close_shard(scheduler, shard);
    shard->had_loss |= outcome.lost;
    if (task->unit && *result->trouble)
        note_trouble(scheduler, task, result->trouble);

    if (task->record->kind == FARM__TASK__KIND__UNIT)
        end_attempt(scheduler, &outcome);
    else if (task->record->kind == FARM__TASK__KIND__SETUP)
        end_setup(scheduler, &outcome);
    else if (task->record->kind == FARM__TASK__KIND__LIST)
        end_list(scheduler, &outcome, listed_units);
    else
        end_teardown(scheduler, &outcome);
    farm_sched_close_task(scheduler, task, result, verdict, reason);
}

static void acknowledge(FarmScheduler *scheduler, Host *host, uint64_t task)
{
    g_array_append_val(host->committed, task);
    farm_sched_owe_message(scheduler, host);
}

void farm_sched_take_result(FarmScheduler *scheduler, Host *host, const Farm__Result *result)
{
    Task *task = g_hash_table_lookup(scheduler->tasks_by_id, &result->task);
    bool counts = task && task->shard->host == host;
    if (counts && task->record->kind == FARM__TASK__KIND__LIST && result->listing) {
        farm_sched_emit(scheduler, (FarmEffect){FARM_EFFECT_READ_LISTING, .result = result});
        return;
    }
    if (counts)
        end_task(scheduler, task, result, NULL);
    acknowledge(scheduler, host, result->task);
}

void farm_scheduler_take_listing(FarmScheduler *scheduler, const Farm__Result *result,
                                 GPtrArray *units, const char *failure)
{
    Task *task = g_hash_table_lookup(scheduler->tasks_by_id, &result->task);
    if (!task)
        return;
    if (units && task->shard->cell->run->record->n_units + units->len > FARM_MAX_UNITS)
        failure = "the run would have more than 2,000,000 units";
    G_STATIC_ASSERT(FARM_MAX_UNITS == 2000000);

    Farm__Result judged = *result;
    if (failure) {
        judged.ending = FARM__RESULT__ENDING__FAULT;
        judged.detail = (char *)failure;
    }
    acknowledge(scheduler, task->shard->host, result->task);
    end_task(scheduler, task, &judged, units);
}

void farm_sched_lose_shard(FarmScheduler *scheduler, Shard *shard, GHashTable *held,
                           const char *how)
{
    farm_sched_close_shard(scheduler, shard);
    /* Ending the last task frees the shard, so the walk must not look at it afterwards. */
    FARM_EACH (Task, task, &shard->tasks) {
        if (held && g_hash_table_contains(held, &task->record->id))
            continue;
        Farm__Result result = FARM__RESULT__INIT;
        result.task = task->record->id;
        result.ending = FARM__RESULT__ENDING__LOST;
        result.detail = (char *)how;
        result.duration_us = (scheduler->now.ms - task->since_ms) * 1000;
        end_task(scheduler, task, &result, NULL);
    }
}
