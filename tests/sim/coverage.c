/* A stand-in for the coordinator's merge, and the rule that it relies on: each unit's lines are in
 * exactly one of the measurements that count. */
#include "tests/sim/world.h"

static void hand_over_coverage(Sim *sim, const SimEvent *event)
{
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    Farm__CoverageSummary summary = FARM__COVERAGE_SUMMARY__INIT;
    FarmScheduler *scheduler = sim_coordinator_turn(sim);
    if (scheduler)
        farm_scheduler_take_coverage(scheduler, event->id, &summary, none, none);
    else
        sim_after(sim, RETRY_MS, *event);
}

/* The daemon drops its merges whenever it builds the scheduler anew. */
void sim_merge_coverage(Sim *sim, const FarmEffect *effect)
{
    if (effect->is_last)
        sim_after(
            sim, sim_between(sim, 1, 500),
            (SimEvent){hand_over_coverage, .epoch = &sim->coordinator.n_loads, .id = effect->run});
}

static void check_unit(Sim *sim, const SimUnit *unit)
{
    const Farm__UnitState *record = unit->record;
    bool is_clean =
        record->verdict == FARM__VERDICT__PASS || record->verdict == FARM__VERDICT__FLAKY;
    sim_check(sim, record->coverage_task || !is_clean, "%s passed with no coverage",
              record->unit->name);
    if (!record->coverage_task)
        return;
    g_autoptr(Farm__Task) saved = farm_store_task(sim->coordinator.store, record->coverage_task);
    sim_check(sim, saved->unit == record->index, "%s has another's coverage", record->unit->name);
    for (const SimTask *task = sim_task(sim, saved->leader ? saved->leader : saved->id); task;
         task = task->next_in_batch)
        sim_check(sim, task->unit->record->coverage_task == task->id,
                  "the coverage of %s has lines of %s, which count elsewhere or not at all",
                  record->unit->name, task->unit->unit->name);
}

void sim_check_coverage(Sim *sim, const SimRun *run)
{
    for (guint i = 0; i < run->units_by_index->len; i++) {
        const SimUnit *unit = run->units_by_index->pdata[i];
        if (!unit->cell->recipe->coverage)
            continue;
        sim_check(sim, run->record->coverage, "run %" PRIu64 " ended without its coverage",
                  run->record->number);
        check_unit(sim, unit);
    }
}
