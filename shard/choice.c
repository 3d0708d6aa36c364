#include "shard/choice.h"

#include "base/text.h"

#include <string.h>

/* One value of one --set. */
typedef struct {
    char *axis;
    char *value;
} Pick;

static void pick_free(Pick *pick)
{
    g_free(pick->axis);
    g_free(pick->value);
    g_free(pick);
}

/* ---- Names, for suggestions ---- */

static GPtrArray *names_new(void)
{
    /* With room reserved, even an empty array has its NULL. */
    return g_ptr_array_new_null_terminated(1, NULL, TRUE);
}

static void names_add(GPtrArray *names, GHashTable *seen, const char *name)
{
    if (g_hash_table_add(seen, (char *)name))
        g_ptr_array_add(names, (char *)name);
}

static const char *const *names_list(const GPtrArray *names)
{
    return (const char *const *)names->pdata;
}

static GPtrArray *job_names(const GPtrArray *jobs)
{
    GPtrArray *names = names_new();
    for (size_t i = 0; i < jobs->len; i++)
        g_ptr_array_add(names, (char *)((const FarmJob *)jobs->pdata[i])->name);
    return names;
}

static GPtrArray *axis_names(const GPtrArray *jobs)
{
    GPtrArray *names = names_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < jobs->len; i++) {
        const GPtrArray *axes = ((const FarmJob *)jobs->pdata[i])->matrix->axes;
        for (size_t j = 0; j < axes->len; j++)
            names_add(names, seen, ((const FarmAxis *)axes->pdata[j])->name);
    }
    return names;
}

static GPtrArray *value_names(const GPtrArray *jobs, const char *axis_name)
{
    GPtrArray *names = names_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < jobs->len; i++) {
        const FarmJob *job = jobs->pdata[i];
        const FarmAxis *axis = farm_matrix_axis(job->matrix, axis_name);
        for (size_t j = 0; axis && j < axis->spellings->len; j++)
            names_add(names, seen, axis->spellings->pdata[j]);
    }
    return names;
}

static bool check_known(const char *name, const GPtrArray *names, const char *lack, GError **error)
{
    if (g_strv_contains(names_list(names), name))
        return true;
    g_autofree char *suggestion = farm_text_suggestion(name, names_list(names));
    return farm_fail(error, FARM_ERROR_INPUT, "%s '%s'%s", lack, name, suggestion);
}

/* ---- Choosing ---- */

static bool names_jobs(const FarmChoice *choice)
{
    return choice->jobs && *choice->jobs;
}

static bool choose_jobs(const GPtrArray *jobs, const FarmChoice *choice, GPtrArray *chosen,
                        GError **error)
{
    g_autoptr(GPtrArray) names = job_names(jobs);
    for (char *const *name = choice->jobs; name && *name; name++)
        if (!check_known(*name, names, "there is no job", error))
            return false;

    for (size_t i = 0; i < jobs->len; i++) {
        FarmJob *job = jobs->pdata[i];
        if (names_jobs(choice) ? g_strv_contains((const char *const *)choice->jobs, job->name)
                               : job->is_default)
            g_ptr_array_add(chosen, job);
    }
    if (chosen->len > 0)
        return true;
    g_autofree char *all = g_strjoinv(", ", (char **)names->pdata);
    return farm_fail(error, FARM_ERROR_INPUT, "every job has 'default: false'; name one of: %s",
                     all);
}

static bool read_set(const char *set, const GPtrArray *jobs, const GPtrArray *chosen,
                     GPtrArray *picks, GError **error)
{
    const char *equals = strchr(set, '=');
    if (!equals || equals == set)
        return farm_fail(error, FARM_ERROR_INPUT, "--set takes AXIS=VALUE[,VALUE], not '%s'", set);
    g_autofree char *axis = g_strndup(set, equals - set);
    g_autoptr(GPtrArray) axes = axis_names(jobs);
    if (!check_known(axis, axes, "no job has an axis", error))
        return false;
    g_autoptr(GPtrArray) known = value_names(chosen, axis);
    if (known->len == 0)
        return true;

    /* A value may itself be empty or hold a comma. */
    const char *text = equals + 1;
    bool is_one_value = !*text || g_strv_contains(names_list(known), text);
    g_auto(GStrv) values =
        is_one_value ? g_strdupv((char *[]){(char *)text, NULL}) : g_strsplit(text, ",", -1);
    g_autofree char *lack = g_strdup_printf("axis '%s' has no value", axis);
    for (char **value = values; *value; value++) {
        if (!check_known(*value, known, lack, error))
            return false;
        Pick pick = {g_strdup(axis), g_strdup(*value)};
        g_ptr_array_add(picks, g_memdup2(&pick, sizeof pick));
    }
    return true;
}

static void add_cells(const FarmJob *job, const GPtrArray *picks, GArray *cells)
{
    g_autoptr(FarmCellFilter) filter = farm_cell_filter_new();
    for (size_t i = 0; i < picks->len; i++) {
        const Pick *pick = picks->pdata[i];
        const FarmAxis *axis = farm_matrix_axis(job->matrix, pick->axis);
        if (axis)
            farm_cell_filter_allow(filter, axis, pick->value);
    }
    for (size_t cell = 0; cell < job->matrix->n_cells; cell++)
        if (farm_cell_filter_matches(filter, cell) && !farm_matrix_excludes(job->matrix, cell))
            g_array_append_vals(cells, &(FarmChosenCell){job, cell}, 1);
}

static bool choose_cells(const GPtrArray *chosen, const FarmChoice *choice, const GPtrArray *picks,
                         GArray *cells, GError **error)
{
    g_autofree char *sets = choice->sets ? g_strjoinv(" and ", (char **)choice->sets) : NULL;
    for (size_t i = 0; i < chosen->len; i++) {
        const FarmJob *job = chosen->pdata[i];
        size_t n_before = cells->len;
        add_cells(job, picks, cells);
        if (cells->len == n_before && names_jobs(choice))
            return farm_fail(error, FARM_ERROR_INPUT, "job '%s' has no cell with %s", job->name,
                             sets);
        if (cells->len > FARM_MAX_CELLS)
            return farm_fail(error, FARM_ERROR_INPUT,
                             "the run is past the limit of %d cells; name fewer jobs or use --set",
                             FARM_MAX_CELLS);
    }
    return cells->len > 0 || farm_fail(error, FARM_ERROR_INPUT, "no job has a cell with %s", sets);
}

GArray *farm_choose_cells(const GPtrArray *jobs, const FarmChoice *choice, GError **error)
{
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    if (!choose_jobs(jobs, choice, chosen, error))
        return NULL;

    g_autoptr(GPtrArray) picks = g_ptr_array_new_with_free_func((GDestroyNotify)pick_free);
    for (char *const *set = choice->sets; set && *set; set++)
        if (!read_set(*set, jobs, chosen, picks, error))
            return NULL;

    g_autoptr(GArray) cells = g_array_new(FALSE, FALSE, sizeof(FarmChosenCell));
    return choose_cells(chosen, choice, picks, cells, error) ? g_steal_pointer(&cells) : NULL;
}
