#include "cli/unstable.h"

typedef struct {
    GPtrArray *units;
    GHashTable *by_key;
} Tally;

static void unstable_free(gpointer unit)
{
    g_free(((FarmUnstable *)unit)->name);
    g_free(unit);
}

static bool count_copy(const void *row, void *user, GError **error G_GNUC_UNUSED)
{
    const Farm__UnitState *state = ((const Farm__UnitReport *)row)->state;
    Tally *tally = user;
    g_autofree char *key = g_strdup_printf("%u %s", state->cell, state->unit->name);
    FarmUnstable *unit = g_hash_table_lookup(tally->by_key, key);
    if (!unit) {
        unit = g_new0(FarmUnstable, 1);
        *unit = (FarmUnstable){.cell = state->cell, .name = g_strdup(state->unit->name)};
        g_ptr_array_add(tally->units, unit);
        g_hash_table_insert(tally->by_key, g_steal_pointer(&key), unit);
    }
    bool is_flaky = state->verdict == FARM__VERDICT__FLAKY;
    unit->n_passed += is_flaky || state->verdict == FARM__VERDICT__PASS;
    unit->n_failed += is_flaky || state->verdict == FARM__VERDICT__FAIL;
    return true;
}

GPtrArray *farm_find_unstable(FarmView *view, GError **error)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(unstable_free);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const Farm__Counts *counts = view->run->counts;
    if (view->run->submission->repeat > 1 && counts->fail + counts->flaky > 0 &&
        !farm_view_each_unit(view, count_copy, &(Tally){all, by_key}, error))
        return NULL;

    GPtrArray *unstable = g_ptr_array_new_with_free_func(unstable_free);
    g_ptr_array_set_free_func(all, NULL);
    for (guint i = 0; i < all->len; i++) {
        FarmUnstable *unit = all->pdata[i];
        if (unit->n_passed && unit->n_failed)
            g_ptr_array_add(unstable, unit);
        else
            unstable_free(unit);
    }
    return unstable;
}
