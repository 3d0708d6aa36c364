/* What the end of a task means for its cell and its shard. */
#include "shard/scheduler/state.h"

#include "proto/limits.h"

#include "shard/verdict.h"

/* Shards that were lost side by side count as one loss. */
static void count_loss(FarmScheduler *scheduler, const Outcome *outcome)
{
    Cell *cell = outcome->task->shard->cell;
    if (outcome->task->record->id < cell->first_task_since_loss)
        return;
    g_free(cell->last_loss);
    cell->last_loss = g_strdup(outcome->reason);
    cell->first_task_since_loss = scheduler->next_task;
    cell->record->losses++;
    FARM_SAVE(scheduler, CELL, cell, cell->record);
}

static char *describe_failure(const char *step, const Outcome *outcome)
{
    return g_strdup_printf("%s failed on %s: %s", step, outcome->task->record->host,
                           outcome->reason);
}

static void compare_revision(FarmScheduler *scheduler, Cell *cell, const Outcome *outcome)
{
    Farm__Cell *record = cell->record;
    const char *revision = outcome->result->revision, *host = outcome->task->record->host;
    if (!*cell->recipe->revision || record->revisions_differ ||
        (*record->revision_host && g_str_equal(record->revision, revision)))
        return;
    if (*record->revision_host) {
        g_autofree char *message =
            g_strdup_printf("its shards ran different revisions: '%s' on %s, and '%s' on %s",
                            record->revision, record->revision_host, revision, host);
        record->revisions_differ = true;
        farm_sched_add_problem(scheduler, cell->run, cell, message, 0);
    } else {
        farm_message_set_text(&record->revision, revision);
        farm_message_set_text(&record->revision_host, host);
    }
    FARM_SAVE(scheduler, CELL, cell, record);
}

static void note_good_setup(FarmScheduler *scheduler, const Outcome *outcome)
{
    const Shard *shard = outcome->task->shard;
    Cell *cell = shard->cell;
    g_ptr_array_remove(cell->refusals, farm_sched_find_refusal(cell, shard->host));
    farm_sched_learn_setup(scheduler, outcome);
    cell->was_set_up = true;
    farm_sched_credit_setup(scheduler, outcome);
    compare_revision(scheduler, cell, outcome);
    if (cell->record->listed && cell->record->losses > 0) {
        cell->record->losses = 0;
        FARM_SAVE(scheduler, CELL, cell, cell->record);
    }
}

static void note_failed_setup(FarmScheduler *scheduler, const Outcome *outcome)
{
    const Shard *shard = outcome->task->shard;
    Cell *cell = shard->cell;
    g_free(cell->setup_failure);
    cell->setup_failure = describe_failure("setup", outcome);
    cell->setup_failure_task = outcome->task->record->id;
    /* Other hosts may make up for it, and then nothing else would tell. */
    if (!farm_sched_setup_failed_on(cell, shard->host))
        farm_sched_warn(scheduler, cell, cell->setup_failure, cell->setup_failure_task);
    farm_sched_charge_setup(scheduler, outcome);
}

static void end_setup(FarmScheduler *scheduler, const Outcome *outcome)
{
    if (outcome->verdict == FARM__VERDICT__PASS) {
        note_good_setup(scheduler, outcome);
        return;
    }
    Shard *shard = outcome->task->shard;
    farm_sched_close_shard(scheduler, shard);
    if (outcome->lost)
        count_loss(scheduler, outcome);
    /* A disk that the setup itself filled has room again after the teardown. */
    if (outcome->verdict == FARM__VERDICT__BUSY ||
        (outcome->lost && farm_sched_is_ailing(shard->host)))
        farm_sched_note_refusal(scheduler, outcome);
    else if (!outcome->lost && outcome->verdict != FARM__VERDICT__CANCELLED)
        note_failed_setup(scheduler, outcome);
}

static void end_list(FarmScheduler *scheduler, const Outcome *outcome, GPtrArray *units)
{
    Cell *cell = outcome->task->shard->cell;
    uint64_t task = outcome->task->record->id;
    if (cell->record->listed || outcome->verdict == FARM__VERDICT__BUSY ||
        farm_sched_is_stopping(cell->run))
        return;

    if (outcome->lost) {
        count_loss(scheduler, outcome);
    } else if (outcome->verdict != FARM__VERDICT__PASS) {
        g_autofree char *message = describe_failure("listing the units", outcome);
        farm_sched_end_waiting(scheduler, cell, NULL, FARM__VERDICT__ERROR, message, task);
    } else {
        farm_sched_end_listing(scheduler, cell, units, task);
    }
}

static void end_teardown(FarmScheduler *scheduler, const Outcome *outcome)
{
    Cell *cell = outcome->task->shard->cell;
    const Farm__Task *record = outcome->task->record;
    g_autofree char *message = NULL;
    if (outcome->lost || outcome->verdict == FARM__VERDICT__BUSY ||
        outcome->verdict == FARM__VERDICT__CANCELLED) {
        message = g_strdup_printf("teardown may not have run on %s", record->host);
        if (*cell->recipe->teardown &&
            (outcome->verdict != FARM__VERDICT__BUSY || outcome->task->shard->had_loss))
            farm_sched_warn(scheduler, cell, message, 0);
    } else if (outcome->verdict != FARM__VERDICT__PASS) {
        message = describe_failure("teardown", outcome);
        /* No unit ran there, and the host is known to be at fault. */
        if (outcome->task->shard->is_trial)
            farm_sched_warn(scheduler, cell, message, record->id);
        else
            farm_sched_add_problem(scheduler, cell->run, cell, message, record->id);
    }
}

static void end_units(FarmScheduler *scheduler, const Outcome *outcome)
{
    Task *task = outcome->task;
    Cell *cell = task->shard->cell;
    if (*outcome->result->trouble) {
        g_autofree char *message =
            g_strdup_printf("not all artifacts of '%s' could be kept: %s",
                            task->unit->record->unit->name, outcome->result->trouble);
        farm_sched_add_problem(scheduler, cell->run, cell, message, 0);
    }
    if (outcome->verdict == FARM__VERDICT__PASS)
        farm_sched_learn_pace(task, outcome->result);
    cell->is_careful |= outcome->lost;

    if (task->followers) {
        farm_sched_end_batch(scheduler, outcome);
    } else {
        farm_sched_end_attempt(scheduler, outcome);
        farm_sched_save_outcome(scheduler, outcome);
    }
}

static void end_task(FarmScheduler *scheduler, Task *task, const Farm__Result *result,
                     GPtrArray *listed_units)
{
    Shard *shard = task->shard;
    Farm__Task__Kind kind = task->record->kind;
    g_autofree char *reason = NULL;
    Farm__Verdict verdict = farm_verdict_of_task(shard->cell->recipe, kind, result, &reason);
    bool stopped_unasked = result->ending == FARM__RESULT__ENDING__STOPPED &&
                           !farm_sched_is_stopping(shard->cell->run) && !shard->is_called_off;
    Outcome outcome = {task, result, verdict, reason,
                       .lost = result->ending == FARM__RESULT__ENDING__LOST || stopped_unasked};
    /* The host has given the shard up. */
    bool is_gone = outcome.lost || farm_sched_lost_guest(&outcome);
    if (is_gone || result->ending == FARM__RESULT__ENDING__UNSTARTED)
        farm_sched_close_shard(scheduler, shard);
    shard->had_loss |= is_gone;

    if (kind == FARM__TASK__KIND__UNIT)
        end_units(scheduler, &outcome);
    else if (kind == FARM__TASK__KIND__SETUP)
        end_setup(scheduler, &outcome);
    else if (kind == FARM__TASK__KIND__LIST)
        end_list(scheduler, &outcome, listed_units);
    else
        end_teardown(scheduler, &outcome);
    if (kind == FARM__TASK__KIND__TEARDOWN)
        farm_sched_close_shard(scheduler, shard);
    if (kind != FARM__TASK__KIND__UNIT)
        farm_sched_save_outcome(scheduler, &outcome);
    farm_sched_close_task(scheduler, task);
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

static bool check_room(const Cell *cell, const GPtrArray *units, GError **error)
{
    const Farm__Run *run = cell->run->record;
    uint64_t n_units = run->n_units, bytes = cell->run->unit_bytes;
    for (guint i = 0; i < units->len; i++) {
        uint64_t n_copies =
            farm_count_copies(run->submission, cell->recipe, (Farm__Unit **)&units->pdata[i], 1);
        n_units += n_copies;
        if (n_units > FARM_MAX_UNITS)
            return farm_fail(error, FARM_ERROR_INPUT,
                             "the run would have more than 2,000,000 units");
        G_STATIC_ASSERT(FARM_MAX_UNITS == 2000000);
        if (!farm_limit_plan(&bytes, units->pdata[i], n_copies, error))
            return false;
    }
    return true;
}

void farm_scheduler_take_listing(FarmScheduler *scheduler, const Farm__Result *result,
                                 GPtrArray *units, const char *failure)
{
    Task *task = g_hash_table_lookup(scheduler->tasks_by_id, &result->task);
    if (!task)
        return;
    g_autoptr(GError) excess = NULL;
    if (units && !check_room(task->shard->cell, units, &excess))
        failure = excess->message;

    Farm__Result judged = *result;
    if (failure) {
        judged.ending = FARM__RESULT__ENDING__FAULT;
        judged.detail = (char *)failure;
    }
    acknowledge(scheduler, task->shard->host, result->task);
    end_task(scheduler, task, &judged, units);
}

static void lose_task(FarmScheduler *scheduler, Task *task, Farm__Result__Ending ending,
                      const char *how)
{
    Farm__Result result = FARM__RESULT__INIT;
    result.task = task->record->id;
    result.ending = ending;
    result.detail = (char *)how;
    result.duration_us = (scheduler->now.ms - task->since_ms) * US_PER_MS;
    end_task(scheduler, task, &result, NULL);
}

void farm_sched_lose_shard(FarmScheduler *scheduler, Shard *shard, GHashTable *held,
                           const char *how)
{
    farm_sched_close_shard(scheduler, shard);
    /* Ending the last task frees the shard, so nothing may look at it afterwards. */
    Task *teardown = shard->teardown;
    Farm__Result__Ending ending = FARM__RESULT__ENDING__LOST;
    FARM_EACH (Task, task, &shard->tasks) {
        if (held && g_hash_table_contains(held, &task->record->id))
            continue;
        lose_task(scheduler, task, ending, how);
        ending = FARM__RESULT__ENDING__LAPSED; /* only one can have been running */
    }
    if (teardown && !(held && g_hash_table_contains(held, &teardown->record->id)))
        lose_task(scheduler, teardown, FARM__RESULT__ENDING__LOST, how);
}
