/* Runs, cells and units: how they come in, and how they end. */
#include "shard/scheduler/state.h"

#include "base/glob.h"
#include "shard/verdict.h"

Run *farm_sched_run_new(FarmScheduler *scheduler, Farm__Run *owned_record)
{
    Run *run = g_new0(Run, 1);
    run->record = owned_record;
    run->cells = g_ptr_array_new();
    g_queue_push_tail(&scheduler->runs, run);
    /* Its agent gets a lease now, so that the run ends even if that never comes. */
    if (run->record->submission->pinned)
        farm_sched_host(scheduler, run->record->submission->id, true);
    scheduler->placement_due = true;
    return run;
}

void farm_sched_run_free(Run *run)
{
    for (guint i = 0; i < run->cells->len; i++) {
        Cell *cell = run->cells->pdata[i];
        g_queue_clear_full(&cell->queue, farm_sched_unit_free);
        g_ptr_array_unref(cell->failed_hosts);
        g_free(cell->setup_failure);
        farm_message_free(cell->record);
        g_free(cell);
    }
    g_ptr_array_unref(run->cells);
    farm_message_free(run->record);
    g_free(run);
}

Run *farm_sched_find_run(const FarmScheduler *scheduler, uint64_t number)
{
    FARM_EACH (Run, run, &scheduler->runs)
        if (run->record->number == number)
            return run;
    return NULL;
}

Cell *farm_sched_cell_new(Run *run, Farm__Cell *owned_record)
{
    Cell *cell = g_new0(Cell, 1);
    cell->record = owned_record;
    cell->run = run;
    cell->failed_hosts = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(run->cells, cell);
    run->n_unlisted_cells += !cell->record->listed;
    return cell;
}

Unit *farm_sched_unit_new(Cell *cell, Farm__UnitState *owned_record)
{
    Unit *unit = g_new0(Unit, 1);
    unit->record = owned_record;
    unit->cell = cell;
    return unit;
}

void farm_sched_unit_free(void *unit)
{
    if (unit)
        farm_message_free(((Unit *)unit)->record);
    g_free(unit);
}

static bool pick(Farm__Run *run, const char *name)
{
    for (size_t i = run->n_unmatched_only; i-- > 0;) {
        if (farm_glob_matches_name(run->unmatched_only[i], name)) {
            farm_message_set_text(&run->unmatched_only[i], NULL);
            run->unmatched_only[i] = run->unmatched_only[--run->n_unmatched_only];
        }
    }
    const Farm__Submission *submission = run->submission;
    for (size_t i = 0; i < submission->n_only; i++)
        if (farm_glob_matches_name(submission->only[i], name))
            return true;
    return submission->n_only == 0;
}

void farm_sched_add_unit(FarmScheduler *scheduler, Cell *cell, Farm__Unit *owned_unit)
{
    Run *run = cell->run;
    if (!pick(run->record, owned_unit->name)) {
        farm_message_free(owned_unit);
        return;
    }
    Farm__UnitState *record = farm_message_new(&farm__unit_state__descriptor);
    record->run = run->record->number;
    record->index = ++run->record->n_units;
    record->cell = cell->record->index;
    record->unit = owned_unit;
    FARM_SAVE(scheduler, UNIT, unit, record);
    g_queue_push_tail(&cell->queue, farm_sched_unit_new(cell, record));
}

static void mark_listed(FarmScheduler *scheduler, Cell *cell)
{
    cell->record->listed = true;
    cell->record->losses = 0;
    FARM_SAVE(scheduler, CELL, cell, cell->record);
    cell->run->n_unlisted_cells--;
    cell->run->changed = true;
    scheduler->placement_due = true;
}

void farm_sched_end_listing(FarmScheduler *scheduler, Cell *cell, size_t n_listed, uint64_t task)
{
    const Farm__Recipe *recipe = cell->record->recipe;
    if (n_listed == 0 && !recipe->allow_empty) {
        const char *cause = recipe->n_files > 0 ? "`files` matched nothing"
                            : *recipe->list     ? "`list` printed nothing"
                                                : "`units` is empty";
        g_autofree char *message =
            g_strdup_printf("no unit to run: %s (`allow_empty: true` permits that)", cause);
        farm_sched_add_problem(scheduler, cell->run, cell, message, task);
    }
    mark_listed(scheduler, cell);
}

static void save_problem(FarmScheduler *scheduler, Run *run, const Cell *cell, const char *message,
                         uint64_t task, bool is_warning)
{
    run->record->n_problems += !is_warning;
    run->record->n_warnings += is_warning;
    Farm__Problem problem = FARM__PROBLEM__INIT;
    problem.run = run->record->number;
    problem.index = run->record->n_problems + run->record->n_warnings;
    problem.cell = cell ? cell->record->index : 0;
    problem.message = (char *)message;
    problem.task = task;
    problem.is_warning = is_warning;
    FARM_SAVE(scheduler, PROBLEM, problem, &problem);
    run->changed = true;
}

void farm_sched_add_problem(FarmScheduler *scheduler, Run *run, const Cell *cell,
                            const char *message, uint64_t task)
{
    save_problem(scheduler, run, cell, message, task, false);
}

void farm_sched_warn(FarmScheduler *scheduler, Cell *cell, const char *message, uint64_t task)
{
    save_problem(scheduler, cell->run, cell, message, task, true);
}

void farm_sched_end_unit(FarmScheduler *scheduler, Unit *unit, Farm__Verdict verdict,
                         const char *reason)
{
    Run *run = unit->cell->run;
    farm_counts_add(run->record->counts, verdict);
    run->record->n_forbidden_flaky +=
        verdict == FARM__VERDICT__FLAKY && unit->cell->record->recipe->flaky_fails;
    run->changed = true;

    unit->record->verdict = verdict;
    unit->record->end_order = farm_counts_total(run->record->counts);
    farm_message_set_text(&unit->record->reason, reason);
    FARM_SAVE(scheduler, UNIT, unit, unit->record);
    farm_sched_unit_free(unit);
}

void farm_sched_end_cell(FarmScheduler *scheduler, Cell *cell, Farm__Verdict verdict,
                         const char *reason, uint64_t task)
{
    FARM_EACH (Unit, unit, &scheduler->paused_units) {
        if (unit->cell == cell) {
            g_queue_delete_link(&scheduler->paused_units, unit_link);
            g_queue_push_head(&cell->queue, unit);
        }
    }
    for (Unit *unit; (unit = g_queue_pop_head(&cell->queue));) {
        unit->record->blamed_task = task;
        farm_sched_end_unit(scheduler, unit, verdict, reason);
    }

    if (cell->record->listed)
        return;
    if (verdict == FARM__VERDICT__ERROR)
        farm_sched_add_problem(scheduler, cell->run, cell, reason, task);
    mark_listed(scheduler, cell);
}

static Cell *add_cell(FarmScheduler *scheduler, Run *run, Farm__Recipe *owned_recipe)
{
    Farm__Run *record = run->record;
    if (record->n_jobs == 0 || !g_str_equal(record->jobs[record->n_jobs - 1], owned_recipe->job))
        FARM_MESSAGE_APPEND(record, jobs, g_strdup(owned_recipe->job));

    Farm__Cell *cell = farm_message_new(&farm__cell__descriptor);
    cell->run = record->number;
    cell->index = run->cells->len + 1;
    cell->recipe = owned_recipe;
    FARM_SAVE(scheduler, CELL, cell, cell);
    return farm_sched_cell_new(run, cell);
}

void farm_scheduler_submit(FarmScheduler *scheduler, uint64_t number,
                           const Farm__Submission *submission, GPtrArray *plan)
{
    Farm__Run *record = farm_message_new(&farm__run__descriptor);
    record->number = number;
    record->submission = farm_message_copy(submission);
    record->counts = farm_message_new(&farm__counts__descriptor);
    record->submitted_at_ms = scheduler->now.wall_ms;
    for (size_t i = 0; i < submission->n_only; i++)
        FARM_MESSAGE_APPEND(record, unmatched_only, g_strdup(submission->only[i]));
    Run *run = farm_sched_run_new(scheduler, record);

    Farm__PlanEntry **entries = (Farm__PlanEntry **)plan->pdata;
    for (guint i = 0; i < plan->len;) {
        Cell *cell = add_cell(scheduler, run, g_steal_pointer(&entries[i++]->cell));
        guint first_unit = i;
        for (; i < plan->len && entries[i]->entry_case == FARM__PLAN_ENTRY__ENTRY_UNIT; i++)
            farm_sched_add_unit(scheduler, cell, g_steal_pointer(&entries[i]->unit));

        const Farm__Recipe *recipe = cell->record->recipe;
        if (i > first_unit || (!*recipe->list && recipe->n_files == 0))
            farm_sched_end_listing(scheduler, cell, i - first_unit, 0);
    }
    FARM_SAVE(scheduler, RUN, run, record);
    run->changed = true;
}

void farm_scheduler_cancel(FarmScheduler *scheduler, uint64_t number)
{
    Run *run = farm_sched_find_run(scheduler, number);
    if (!run || run->record->cancelled)
        return;
    run->record->cancelled = true;
    run->changed = true;
    for (guint i = 0; i < run->cells->len; i++)
        farm_sched_end_cell(scheduler, run->cells->pdata[i], FARM__VERDICT__CANCELLED,
                            "the run was cancelled", 0);
    FARM_EACH (Shard, shard, &run->shards) {
        farm_sched_close_shard(scheduler, shard);
        farm_sched_owe_message(scheduler, shard->host);
    }
}

static void end_run(FarmScheduler *scheduler, Run *run)
{
    Farm__Run *record = run->record;
    for (size_t i = 0; !record->cancelled && i < record->n_unmatched_only; i++) {
        g_autofree char *message =
            g_strdup_printf("--only '%s' matched no unit", record->unmatched_only[i]);
        farm_sched_add_problem(scheduler, run, NULL, message, 0);
    }
    record->state = FARM__RUN__STATE__DONE;
    record->verdict = farm_verdict_of_run(record);
    record->ended_at_ms = scheduler->now.wall_ms;
}

void farm_sched_settle_runs(FarmScheduler *scheduler)
{
    FARM_EACH (Run, run, &scheduler->runs) {
        if (!run->changed)
            continue;
        run->changed = false;
        bool is_over = farm_counts_total(run->record->counts) == run->record->n_units &&
                       run->n_unlisted_cells == 0 && run->shards.length == 0;
        if (is_over)
            end_run(scheduler, run);
        FARM_SAVE(scheduler, RUN, run, run->record);
        if (is_over) {
            g_queue_delete_link(&scheduler->runs, run_link);
            farm_sched_run_free(run);
        }
    }
}
