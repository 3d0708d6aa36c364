/* The units of a batch that failed with no unit to blame. Those that pass when it is split wait for
 * the others: if one of those fails, they are innocent, and if none does, all are flaky. */
#include "shard/scheduler/state.h"

void farm_sched_suspect(Unit *unit)
{
    uint64_t *batch = &unit->record->suspected_in;
    GPtrArray *suspects = g_hash_table_lookup(unit->cell->suspects, batch);
    if (!suspects) {
        suspects = g_ptr_array_new();
        g_hash_table_insert(unit->cell->suspects, g_memdup2(batch, sizeof *batch), suspects);
    }
    g_ptr_array_add(suspects, unit);
}

void farm_sched_forget_suspect(Unit *unit)
{
    GPtrArray *suspects = g_hash_table_lookup(unit->cell->suspects, &unit->record->suspected_in);
    if (suspects && g_ptr_array_remove(suspects, unit) && suspects->len == 0)
        g_hash_table_remove(unit->cell->suspects, &unit->record->suspected_in);
    unit->record->suspected_in = 0;
}

static GPtrArray *close_case(const Unit *unit)
{
    GPtrArray *suspects =
        g_ptr_array_ref(g_hash_table_lookup(unit->cell->suspects, &unit->record->suspected_in));
    g_hash_table_remove(unit->cell->suspects, &unit->record->suspected_in);
    for (guint i = 0; i < suspects->len; i++)
        ((Unit *)suspects->pdata[i])->record->suspected_in = 0;
    return suspects;
}

void farm_sched_acquit_others(FarmScheduler *scheduler, Unit *unit)
{
    if (!unit->record->suspected_in)
        return;
    g_autoptr(GPtrArray) suspects = close_case(unit);
    for (guint i = 0; i < suspects->len; i++) {
        Unit *other = suspects->pdata[i];
        if (other->record->cleared_as)
            farm_sched_end_unit(scheduler, other, other->record->cleared_as, other->record->reason);
        else if (other != unit)
            FARM_SAVE(scheduler, UNIT, unit, other->record);
    }
}

void farm_sched_clear_suspect(FarmScheduler *scheduler, Unit *unit, Farm__Verdict verdict,
                              const char *reason)
{
    unit->record->cleared_as = verdict;
    farm_message_set_text(&unit->record->reason, reason);
    FARM_SAVE(scheduler, UNIT, unit, unit->record);
    const GPtrArray *open = g_hash_table_lookup(unit->cell->suspects, &unit->record->suspected_in);
    for (guint i = 0; i < open->len; i++)
        if (!((Unit *)open->pdata[i])->record->cleared_as)
            return;

    g_autoptr(GPtrArray) suspects = close_case(unit);
    for (guint i = 0; i < suspects->len; i++) {
        Unit *other = suspects->pdata[i];
        if (other->record->cleared_as == FARM__VERDICT__PASS)
            farm_sched_end_unit(scheduler, other, FARM__VERDICT__FLAKY,
                                "it failed in a batch that no single unit explains");
        else
            farm_sched_end_unit(scheduler, other, other->record->cleared_as, other->record->reason);
    }
}
