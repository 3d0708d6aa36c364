#include "shard/forecast.h"

#include "shard/needs.h"

#include <string.h>

/* ---- Units and durations ---- */

static bool has_names(const FarmWeights *weights)
{
    return weights && g_hash_table_size(weights->by_name) > 0;
}

/* Farm__Unit for the names that the cell, or else its job, has had. */
static GPtrArray *remembered_units(const FarmKnowledge *known)
{
    GPtrArray *units = g_ptr_array_new_with_free_func(farm_message_free);
    const FarmWeights *history = has_names(known->of_cell) ? known->of_cell : known->of_job;
    g_autoptr(GPtrArray) names = history ? farm_weights_names(history) : NULL;
    for (size_t i = 0; names && i < names->len; i++) {
        Farm__Unit *unit = farm_message_new(&farm__unit__descriptor);
        farm_message_set_text(&unit->name, names->pdata[i]);
        g_ptr_array_add(units, unit);
    }
    return units;
}

/* For a name, or with NULL for a unit that no table names. */
static uint64_t look_up(const FarmKnowledge *known, const char *name)
{
    const FarmWeights *tables[] = {known->of_cell, known->of_job, known->from_file};
    uint64_t duration_us = 0;
    for (size_t i = 0; !duration_us && i < G_N_ELEMENTS(tables); i++)
        if (tables[i])
            duration_us =
                name ? farm_weights_get(tables[i], name) : farm_weights_mean_us(tables[i]);
    return duration_us;
}

/* ---- Hosts ---- */

/* Which hosts have the labels, and all else that the cell asks for. NULL if none does. */
static const bool *fitting(FarmForecast *forecast, const GPtrArray *needs, const GPtrArray *hosts)
{
    g_autoptr(GString) key = g_string_new(NULL);
    for (size_t i = 0; i < needs->len; i++) {
        const Farm__Variable *need = needs->pdata[i];
        g_string_append_printf(key, "%s=%zu:%s", need->name, strlen(need->value), need->value);
    }
    void *earlier = NULL;
    if (g_hash_table_lookup_extended(forecast->fits, key->str, NULL, &earlier))
        return earlier;

    bool *fits = g_new(bool, hosts->len), any = false;
    for (size_t i = 0; i < hosts->len; i++) {
        fits[i] = farm_host_fits(hosts->pdata[i], forecast->recipe, needs);
        any |= fits[i];
        if (fits[i] && !g_ptr_array_find(forecast->hosts, hosts->pdata[i], NULL))
            g_ptr_array_add(forecast->hosts, hosts->pdata[i]);
    }
    if (!any)
        g_clear_pointer(&fits, g_free);
    g_hash_table_insert(forecast->fits, g_strdup(key->str), fits);
    return fits;
}

/* ---- Work ---- */

/* A unit, or the units of a group, which one host must fit. */
typedef struct {
    const Farm__Unit *first; /* NULL for the listing */
    GPtrArray *needs;
    uint64_t duration_us;
} Piece;

static void piece_free(Piece *piece)
{
    g_ptr_array_unref(piece->needs);
    g_free(piece);
}

/* `units` have had the rules applied, and match the forecast's. */
static GPtrArray *pieces_of(const FarmForecast *forecast, const GPtrArray *units)
{
    GPtrArray *pieces = g_ptr_array_new_with_free_func((GDestroyNotify)piece_free);
    g_autoptr(GHashTable) groups = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < units->len; i++) {
        const Farm__Unit *unit = units->pdata[i];
        Piece *piece = g_hash_table_lookup(groups, unit->group);
        if (!piece) {
            piece = g_memdup2(&(Piece){unit, g_ptr_array_new(), 0}, sizeof *piece);
            g_ptr_array_add(pieces, piece);
        }
        if (*unit->group)
            g_hash_table_insert(groups, unit->group, piece);
        g_autoptr(GPtrArray) needs = farm_needs_of(forecast->recipe, unit);
        farm_needs_merge(piece->needs, needs);
        piece->duration_us += g_array_index(forecast->units, FarmForecastUnit, i).duration_us;
    }
    return pieces;
}

static void note_lack(FarmForecast *forecast, const Piece *piece, const GPtrArray *hosts)
{
    if (forecast->lack)
        return;
    g_autofree char *lack = farm_hosts_lack(hosts, forecast->recipe, piece->needs);
    const Farm__Unit *unit = piece->first;
    if (unit && *unit->group)
        forecast->lack = g_strdup_printf("for group '%s', %s", unit->group, lack);
    else if (unit && unit->n_needs > 0)
        forecast->lack = g_strdup_printf("for unit '%s', %s", unit->name, lack);
    else
        forecast->lack = g_steal_pointer(&lack);
}

static void add_work(FarmForecast *forecast, const GPtrArray *units, const GPtrArray *hosts)
{
    if (forecast->is_listed_later) {
        g_autoptr(GPtrArray) needs = farm_needs_of(forecast->recipe, NULL);
        if (!fitting(forecast, needs, hosts))
            note_lack(forecast, &(Piece){.needs = needs}, hosts);
    }
    g_autoptr(GPtrArray) pieces = pieces_of(forecast, units);
    for (size_t i = 0; i < pieces->len; i++) {
        const Piece *piece = pieces->pdata[i];
        FarmWork work = {piece->duration_us, fitting(forecast, piece->needs, hosts)};
        if (!work.fits)
            note_lack(forecast, piece, hosts);
        forecast->is_timed &= work.duration_us > 0 && !forecast->lack;
        for (uint32_t copy = 0; forecast->is_timed && copy < forecast->n_copies; copy++)
            g_array_append_val(forecast->work, work);
    }
    forecast->is_timed &= !forecast->lack;
    if (!forecast->is_timed)
        g_array_set_size(forecast->work, 0);
}

static void unit_clear(void *unit)
{
    g_free(((FarmForecastUnit *)unit)->name);
}

/* Returns the picked units with the rules applied. */
static GPtrArray *add_units(FarmForecast *forecast, const GPtrArray *units,
                            const Farm__Submission *submission, const FarmKnowledge *known)
{
    const Farm__Recipe *recipe = forecast->recipe;
    uint64_t usual_us =
        recipe->default_weight_us ? recipe->default_weight_us : look_up(known, NULL);
    GPtrArray *picked = g_ptr_array_new_with_free_func(farm_message_free);
    for (size_t i = 0; i < units->len; i++) {
        const Farm__Unit *unit = units->pdata[i];
        if (!recipe->is_prerequisite && !farm_submission_picks(submission, unit->name))
            continue;
        uint64_t own_us = look_up(known, unit->name);
        FarmForecastUnit entry = {g_strdup(unit->name), own_us ? own_us : usual_us, !own_us};
        g_array_append_val(forecast->units, entry);
        forecast->n_guesses += entry.is_guess;
        g_ptr_array_add(picked, farm_unit_with_rules(recipe, unit));
    }
    return picked;
}

FarmForecast *farm_forecast_new(const FarmPlannedCell *cell, const Farm__Submission *submission,
                                const FarmKnowledge *known, const GPtrArray *hosts)
{
    const Farm__Recipe *recipe = cell->recipe;
    FarmForecast *forecast = g_new(FarmForecast, 1);
    *forecast = (FarmForecast){
        .recipe = recipe,
        .is_listed_later = cell->units->len == 0 && (*recipe->list || recipe->n_files > 0),
        .units = g_array_new(FALSE, FALSE, sizeof(FarmForecastUnit)),
        .n_copies = farm_copies_per_unit(submission, recipe),
        .hosts = g_ptr_array_new(),
        .setup_us = known->setup_us,
        .work = g_array_new(FALSE, FALSE, sizeof(FarmWork)),
        .fits = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    g_array_set_clear_func(forecast->units, unit_clear);

    g_autoptr(GPtrArray) units =
        forecast->is_listed_later ? remembered_units(known) : g_ptr_array_ref(cell->units);
    g_autoptr(GPtrArray) picked = add_units(forecast, units, submission, known);
    bool has_work = forecast->is_listed_later || picked->len > 0;
    forecast->lacks_setup_time = has_work && (*recipe->setup || recipe->image) && !known->setup_us;
    forecast->is_timed = (!has_work || picked->len > 0) &&
                         (uint64_t)picked->len * forecast->n_copies <= FARM_MAX_UNITS;
    add_work(forecast, picked, hosts);
    return forecast;
}

void farm_forecast_free(FarmForecast *forecast)
{
    if (!forecast)
        return;
    g_array_unref(forecast->units);
    g_ptr_array_unref(forecast->hosts);
    g_free(forecast->lack);
    g_array_unref(forecast->work);
    g_hash_table_unref(forecast->fits);
    g_free(forecast);
}
