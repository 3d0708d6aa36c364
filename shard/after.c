#include "shard/after.h"

#include "base/text.h"

bool farm_after_cell_names(const FarmJob *job, size_t cell, const FarmJob *other)
{
    const GPtrArray *mentions = job->after[cell];
    for (size_t i = 0; mentions && i < mentions->len; i++)
        if (g_str_equal(((const FarmMention *)mentions->pdata[i])->text, other->name))
            return true;
    return false;
}

bool farm_after_names(const FarmJob *job, const FarmJob *other)
{
    for (size_t cell = 0; cell < job->matrix->n_cells; cell++)
        if (farm_after_cell_names(job, cell, other))
            return true;
    return false;
}

FarmCellFilter *farm_after_agreeing(const FarmJob *job, size_t cell, const FarmJob *other)
{
    FarmCellFilter *filter = farm_cell_filter_new();
    for (size_t i = 0; i < job->matrix->axes->len; i++) {
        const FarmAxis *axis = job->matrix->axes->pdata[i];
        const FarmAxis *shared = farm_matrix_axis(other->matrix, axis->name);
        if (!shared)
            continue;
        const char *value = farm_axis_value(axis, cell);
        farm_cell_filter_allow(filter, shared, value);
        if (farm_axis_knows(shared, value))
            continue;
        for (char **alias = (char **)axis->spellings->pdata + axis->n_values; *alias; alias++)
            if (farm_axis_is_alias(axis, *alias, value))
                farm_cell_filter_allow(filter, shared, *alias);
    }
    return filter;
}

/* ---- Checking and sorting ---- */

typedef struct {
    const char *file;
    GHashTable *by_name; /* FarmJob */
    GPtrArray *names;    /* in the file's order, then NULL */
    GPtrArray *path;     /* the jobs being visited, each waiting for the next */
    GPtrArray *sorted;
    GHashTable *done;
} Walk;

static const char *source_of(const FarmMention *mention)
{
    return mention->is_in_image ? "the image" : "'after'";
}

static FarmJob *find_job(const Walk *walk, const FarmMention *mention, GError **error)
{
    FarmJob *job = g_hash_table_lookup(walk->by_name, mention->text);
    if (job)
        return job;
    g_autofree char *suggestion =
        farm_text_suggestion(mention->text, (const char *const *)walk->names->pdata);
    farm_fail(error, FARM_ERROR_INPUT, "%s:%zu: %s names '%s', which is not a job%s", walk->file,
              mention->line, source_of(mention), mention->text, suggestion);
    return NULL;
}

static bool check_no_cycle(const Walk *walk, const FarmJob *next, const FarmMention *mention,
                           GError **error)
{
    guint start = 0;
    if (!g_ptr_array_find(walk->path, next, &start))
        return true;
    g_autoptr(GString) cycle = g_string_new(NULL);
    for (guint i = start; i < walk->path->len; i++)
        g_string_append_printf(cycle, "%s after ", ((const FarmJob *)walk->path->pdata[i])->name);
    return farm_fail(error, FARM_ERROR_INPUT, "%s:%zu: %s makes a cycle: %s%s", walk->file,
                     mention->line, source_of(mention), cycle->str, next->name);
}

static bool fail_ambiguous(const Walk *walk, const FarmJob *job, const FarmJob *other,
                           const FarmMention *mention, GError **error)
{
    g_autoptr(GString) axes = g_string_new(NULL);
    for (size_t i = 0; i < other->matrix->axes->len; i++) {
        const FarmAxis *axis = other->matrix->axes->pdata[i];
        if (axis->n_values > 1 && !farm_matrix_axis(job->matrix, axis->name))
            g_string_append_printf(axes, "%s'%s'", axes->len ? " and " : "; add to its matrix ",
                                   axis->name);
    }
    return farm_fail(error, FARM_ERROR_INPUT,
                     "%s:%zu: several cells of '%s' could build the image for job '%s'%s",
                     walk->file, mention->line, other->name, job->name, axes->str);
}

static bool check_agreement(const Walk *walk, const FarmJob *job, size_t cell, const FarmJob *other,
                            const FarmMention *mention, GError **error)
{
    g_autoptr(FarmCellFilter) filter = farm_after_agreeing(job, cell, other);
    size_t n_agreeing = 0, enough = mention->is_in_image ? 2 : 1;
    for (size_t i = 0; n_agreeing < enough && i < other->matrix->n_cells; i++)
        n_agreeing +=
            farm_cell_filter_matches(filter, i) && !farm_matrix_excludes(other->matrix, i);
    if (n_agreeing > 0)
        return n_agreeing == 1 || fail_ambiguous(walk, job, other, mention, error);

    g_autoptr(GString) values = g_string_new(NULL);
    for (size_t i = 0; i < job->matrix->axes->len; i++) {
        const FarmAxis *axis = job->matrix->axes->pdata[i];
        if (farm_matrix_axis(other->matrix, axis->name))
            g_string_append_printf(values, "%s%s=%s", values->len ? " and " : "", axis->name,
                                   farm_axis_value(axis, cell));
    }
    return farm_fail(error, FARM_ERROR_INPUT,
                     "%s:%zu: job '%s' comes after '%s', which has no cell with %s", walk->file,
                     mention->line, job->name, other->name, values->str);
}

static bool visit(Walk *walk, FarmJob *job, GError **error)
{
    if (g_hash_table_contains(walk->done, job))
        return true;
    for (size_t i = 0; i < job->after_as_written->len; i++)
        if (!find_job(walk, job->after_as_written->pdata[i], error))
            return false;

    g_ptr_array_add(walk->path, job);
    for (size_t cell = 0; cell < job->matrix->n_cells; cell++) {
        for (size_t i = 0; job->after[cell] && i < job->after[cell]->len; i++) {
            const FarmMention *mention = job->after[cell]->pdata[i];
            FarmJob *other = find_job(walk, mention, error);
            if (!other || !check_no_cycle(walk, other, mention, error) ||
                !visit(walk, other, error) ||
                !check_agreement(walk, job, cell, other, mention, error))
                return false;
        }
    }
    g_ptr_array_remove_index(walk->path, walk->path->len - 1);
    g_hash_table_add(walk->done, job);
    g_ptr_array_add(walk->sorted, job);
    return true;
}

bool farm_after_sort_jobs(GPtrArray *jobs, const GPtrArray *others, const char *file,
                          GError **error)
{
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(jobs->len, NULL, TRUE);
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    for (size_t i = 0; i < jobs->len; i++) {
        FarmJob *job = jobs->pdata[i];
        g_hash_table_insert(by_name, (char *)job->name, job);
        g_ptr_array_add(names, (char *)job->name);
    }

    Walk walk = {file, by_name, names, path, sorted, done};
    for (size_t i = 0; i < others->len; i++)
        if (!find_job(&walk, others->pdata[i], error))
            return false;
    for (size_t i = 0; i < jobs->len; i++)
        if (!visit(&walk, jobs->pdata[i], error))
            return false;
    for (size_t i = 0; i < jobs->len; i++)
        jobs->pdata[i] = sorted->pdata[i];
    return true;
}
