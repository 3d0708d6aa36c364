/* An attempt's coverage is read on its host, where its root is known. That also spreads the parsing
 * over the farm, and leaves the coordinator only the adding up. */
#include "agent/supervisor/slot.h"

#include "artifacts/coverage/intake.h"
#include "artifacts/coverage/stored.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* Borrows the words. */
static const char **list_of(char *const *words, size_t n_words)
{
    const char **list = n_words ? g_new0(const char *, n_words + 1) : NULL;
    for (size_t i = 0; i < n_words; i++)
        list[i] = words[i];
    return list;
}

/* A file may have been found through the symlink that kcov leaves beside its folder. */
static GPtrArray *real_paths(const GPtrArray *paths)
{
    GPtrArray *real = g_ptr_array_new_full(paths->len, g_free);
    for (guint i = 0; i < paths->len; i++) {
        char *path = realpath(paths->pdata[i], NULL);
        g_ptr_array_add(real, path ? path : g_strdup(paths->pdata[i]));
    }
    return real;
}

static bool is_at_or_below(const char *path, GHashTable *places)
{
    g_autofree char *above = g_strdup(path);
    for (char *end = strchr(above, '\0'); end; end = strrchr(above, '/')) {
        *end = '\0';
        if (g_hash_table_contains(places, above))
            return true;
    }
    return false;
}

static GPtrArray *those_taken(const GPtrArray *paths, const GPtrArray *real, const GPtrArray *taken)
{
    g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < taken->len; i++)
        g_hash_table_add(places, taken->pdata[i]);
    GPtrArray *chosen = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < paths->len; i++)
        if (is_at_or_below(real->pdata[i], places))
            g_ptr_array_add(chosen, g_strdup(paths->pdata[i]));
    return chosen;
}

/* The folder on the host is gone by the time that anyone reads this. */
static char *describe_first_gap(const FarmCoverage *coverage)
{
    g_autoptr(GPtrArray) gaps = farm_coverage_gaps(coverage);
    if (gaps->len == 0)
        return NULL;
    const Farm__CoverageNote *gap = gaps->pdata[0];
    g_autofree char *name = g_path_get_basename(gap->name);
    return g_strdup_printf("%s: %s", name, gap->reason);
}

GPtrArray *farm_attempt_read_coverage(FarmTask *task, const GPtrArray *paths,
                                      const char *const *roots, const GError *unreadable)
{
    const Farm__CoverageRules *rules = task->slot->opening->recipe->coverage;
    g_autofree const char **include = list_of(rules->include, rules->n_include);
    g_autofree const char **exclude = list_of(rules->exclude, rules->n_exclude);
    FarmIntakeRules intake_rules = {.roots = roots,
                                    .checkout = task->slot->vm_shard ? NULL : task->slot->workspace,
                                    .include = include,
                                    .exclude = exclude,
                                    .is_workspace = true};
    g_autoptr(FarmIntake) intake = farm_intake_new(&intake_rules);
    g_autoptr(GPtrArray) real = real_paths(paths);
    g_autoptr(GPtrArray) taken = farm_intake_add_found(intake, real);

    g_autoptr(GError) failure = NULL;
    g_autoptr(FarmCoverage) coverage = farm_intake_finish(intake, &failure);
    if (coverage && taken->len > 0)
        task->result->coverage = farm_coverage_store(coverage, task->blobs, &failure);
    g_autofree char *gap = unreadable ? g_strdup(unreadable->message)
                           : failure  ? g_strdup(failure->message)
                                      : describe_first_gap(coverage);
    if (gap)
        task->result->coverage_gap = farm_text_clean(gap, -1, FARM_MAX_DETAIL_BYTES);
    return those_taken(paths, real, taken);
}
