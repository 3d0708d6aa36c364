#include "shard/choice.h"

#include "base/text.h"
#include "shard/after.h"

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

/* The chosen jobs, and all that they may come after. */
static GPtrArray *with_prerequisites(const GPtrArray *jobs, GPtrArray *chosen)
{
    GPtrArray *involved = g_ptr_array_new();
    for (size_t i = jobs->len; i-- > 0;) {
        bool is_involved = g_ptr_array_find(chosen, jobs->pdata[i], NULL);
        for (size_t j = 0; !is_involved && j < involved->len; j++)
            is_involved = farm_after_names(involved->pdata[j], jobs->pdata[i]);
        if (is_involved)
            g_ptr_array_insert(involved, 0, jobs->pdata[i]);
    }
    return involved;
}

/* ---- Cells ---- */

/* A job that may be in the run. */
typedef struct {
    const FarmJob *job;
    FarmCellFilter *picked;   /* by --set */
    FarmCellFilter *narrowed; /* likewise, but by the values that this job has */
    bool is_chosen;
    uint32_t places[]; /* for each cell: 0 if it is not in the run */
} Candidate;

static Candidate *candidate_new(const FarmJob *job, const GPtrArray *picks)
{
    Candidate *candidate = g_malloc0(sizeof *candidate + job->matrix->n_cells * sizeof(uint32_t));
    candidate->job = job;
    candidate->picked = farm_cell_filter_new();
    candidate->narrowed = farm_cell_filter_new();
    for (size_t i = 0; i < picks->len; i++) {
        const Pick *pick = picks->pdata[i];
        const FarmAxis *axis = farm_matrix_axis(job->matrix, pick->axis);
        if (axis)
            farm_cell_filter_allow(candidate->picked, axis, pick->value);
        if (axis && farm_axis_knows(axis, pick->value))
            farm_cell_filter_allow(candidate->narrowed, axis, pick->value);
    }
    return candidate;
}

static void candidate_free(Candidate *candidate)
{
    farm_cell_filter_free(candidate->picked);
    farm_cell_filter_free(candidate->narrowed);
    g_free(candidate);
}

/* The cells that match both filters; the second may be NULL. */
static GArray *cells_of(const FarmJob *job, const FarmCellFilter *first,
                        const FarmCellFilter *second)
{
    GArray *cells = g_array_new(FALSE, FALSE, sizeof(size_t));
    for (size_t cell = 0; cell < job->matrix->n_cells; cell++)
        if (farm_cell_filter_matches(first, cell) &&
            (!second || farm_cell_filter_matches(second, cell)) &&
            !farm_matrix_excludes(job->matrix, cell))
            g_array_append_val(cells, cell);
    return cells;
}

/* The cells of `other` that a cell waits for. --set narrows them, but never to none. */
static GArray *awaited_cells(const FarmJob *job, size_t cell, const Candidate *other)
{
    if (!farm_after_cell_names(job, cell, other->job))
        return g_array_new(FALSE, FALSE, sizeof(size_t));
    g_autoptr(FarmCellFilter) agreeing = farm_after_agreeing(job, cell, other->job);
    g_autoptr(GArray) picked = cells_of(other->job, agreeing, other->narrowed);
    return picked->len > 0 ? g_steal_pointer(&picked) : cells_of(other->job, agreeing, NULL);
}

/* The places are only told from 0 until the cells are laid out. */
static void admit(Candidate *candidate, const GArray *cells)
{
    for (size_t i = 0; i < cells->len; i++)
        candidate->places[g_array_index(cells, size_t, i)] = 1;
}

static bool admit_chosen(const GPtrArray *candidates, GPtrArray *chosen, const FarmChoice *choice,
                         GError **error)
{
    g_autofree char *sets = choice->sets ? g_strjoinv(" and ", (char **)choice->sets) : NULL;
    bool has_cell = false;
    for (size_t i = 0; i < candidates->len; i++) {
        Candidate *candidate = candidates->pdata[i];
        candidate->is_chosen = g_ptr_array_find(chosen, candidate->job, NULL);
        if (!candidate->is_chosen)
            continue;
        g_autoptr(GArray) cells = cells_of(candidate->job, candidate->picked, NULL);
        if (cells->len == 0 && names_jobs(choice))
            return farm_fail(error, FARM_ERROR_INPUT, "job '%s' has no cell with %s",
                             candidate->job->name, sets);
        admit(candidate, cells);
        has_cell |= cells->len > 0;
    }
    return has_cell || farm_fail(error, FARM_ERROR_INPUT, "no job has a cell with %s", sets);
}

/* From the last job to the first, so that what is admitted has its own turn later. */
static bool admit_prerequisites(const GPtrArray *candidates, GError **error)
{
    size_t n_cells = 0;
    for (size_t i = candidates->len; i-- > 0;) {
        const Candidate *candidate = candidates->pdata[i];
        const FarmJob *job = candidate->job;
        for (size_t cell = 0; cell < job->matrix->n_cells; cell++) {
            if (!candidate->places[cell])
                continue;
            if (++n_cells > FARM_MAX_CELLS)
                return farm_fail(
                    error, FARM_ERROR_INPUT,
                    "the run is past the limit of %d cells; name fewer jobs or use --set",
                    FARM_MAX_CELLS);
            for (size_t j = 0; job->after[cell]->len > 0 && j < i; j++) {
                g_autoptr(GArray) awaited = awaited_cells(job, cell, candidates->pdata[j]);
                admit(candidates->pdata[j], awaited);
            }
        }
    }
    return true;
}

static void add_cell(GArray *cells, const GPtrArray *candidates, size_t index, size_t cell)
{
    Candidate *candidate = candidates->pdata[index];
    const FarmJob *job = candidate->job;
    FarmChosenCell chosen = {job, cell, g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                             .is_implied = !candidate->is_chosen};
    for (size_t i = 0; job->after[cell]->len > 0 && i < index; i++) {
        const Candidate *other = candidates->pdata[i];
        g_autoptr(GArray) awaited = awaited_cells(job, cell, other);
        for (size_t j = 0; j < awaited->len; j++) {
            uint32_t place = other->places[g_array_index(awaited, size_t, j)];
            g_array_append_val(chosen.after, place);
            g_array_index(cells, FarmChosenCell, place - 1).is_prerequisite = true;
        }
    }
    g_array_append_val(cells, chosen);
    candidate->places[cell] = cells->len;
}

static void chosen_cell_clear(void *chosen)
{
    g_array_unref(((FarmChosenCell *)chosen)->after);
}

static GArray *lay_out(const GPtrArray *candidates)
{
    GArray *cells = g_array_new(FALSE, FALSE, sizeof(FarmChosenCell));
    g_array_set_clear_func(cells, chosen_cell_clear);
    for (size_t i = 0; i < candidates->len; i++) {
        const Candidate *candidate = candidates->pdata[i];
        for (size_t cell = 0; cell < candidate->job->matrix->n_cells; cell++)
            if (candidate->places[cell])
                add_cell(cells, candidates, i, cell);
    }
    return cells;
}

GArray *farm_choose_cells(const GPtrArray *jobs, const FarmChoice *choice, GError **error)
{
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    if (!choose_jobs(jobs, choice, chosen, error))
        return NULL;
    g_autoptr(GPtrArray) involved = with_prerequisites(jobs, chosen);

    g_autoptr(GPtrArray) picks = g_ptr_array_new_with_free_func((GDestroyNotify)pick_free);
    for (char *const *set = choice->sets; set && *set; set++)
        if (!read_set(*set, jobs, involved, picks, error))
            return NULL;

    g_autoptr(GPtrArray) candidates =
        g_ptr_array_new_with_free_func((GDestroyNotify)candidate_free);
    for (size_t i = 0; i < involved->len; i++)
        g_ptr_array_add(candidates, candidate_new(involved->pdata[i], picks));
    if (!admit_chosen(candidates, chosen, choice, error) || !admit_prerequisites(candidates, error))
        return NULL;
    return lay_out(candidates);
}
