#include "artifacts/coverage/change.h"

#include <string.h>

FarmChange farm_change_of_tool(const FarmCoverage *before, const FarmCoverage *after, FarmTool tool)
{
    return (FarmChange){NULL, farm_figures_of_tool(before, tool).lines,
                        farm_figures_of_tool(after, tool).lines};
}

static FarmRatio lines_of(const FarmCoverage *coverage, FarmTool tool, const char *path)
{
    const Farm__CoveredFile *file = farm_coverage_find(coverage, tool, path);
    return file ? farm_figures_of_file(file).lines : (FarmRatio){0};
}

/* No file can rise by more than 100 points. */
static double rank_of(const FarmChange *change)
{
    if (change->before.total == 0 || change->after.total == 0)
        return change->after.total ? 101 : 102;
    return farm_change_points(*change);
}

static int compare_changes(const void *a, const void *b)
{
    const FarmChange *left = a, *right = b;
    if (rank_of(left) != rank_of(right))
        return rank_of(left) < rank_of(right) ? -1 : 1;
    return strcmp(left->path, right->path);
}

static void add_if_changed(GArray *changes, const FarmCoverage *before, const FarmCoverage *after,
                           const Farm__CoveredFile *file)
{
    FarmChange change = {file->path, lines_of(before, file->tool, file->path),
                         lines_of(after, file->tool, file->path)};
    if (change.before.total != change.after.total || change.before.covered != change.after.covered)
        g_array_append_val(changes, change);
}

GArray *farm_changes_of_files(const FarmCoverage *before, const FarmCoverage *after, FarmTool tool)
{
    GArray *changes = g_array_new(FALSE, FALSE, sizeof(FarmChange));
    g_autoptr(GPtrArray) present = farm_coverage_files(after, tool);
    for (guint i = 0; i < present->len; i++)
        add_if_changed(changes, before, after, present->pdata[i]);
    g_autoptr(GPtrArray) past = farm_coverage_files(before, tool);
    for (guint i = 0; i < past->len; i++) {
        const Farm__CoveredFile *file = past->pdata[i];
        if (!farm_coverage_find(after, tool, file->path))
            add_if_changed(changes, before, after, file);
    }
    g_array_sort(changes, compare_changes);
    return changes;
}

/* From the figures as they are shown, so that the three add up. */
double farm_points_between(double before, double after)
{
    return round((farm_percent_rounded(after) - farm_percent_rounded(before)) * 100) / 100;
}

double farm_change_points(FarmChange change)
{
    return farm_points_between(farm_ratio_percent(change.before), farm_ratio_percent(change.after));
}

char *farm_points_text(double before, double after)
{
    if (isnan(before))
        return g_strdup(isnan(after) ? "n/a" : "new");
    if (isnan(after))
        return g_strdup("gone");
    double points = farm_points_between(before, after);
    return points == 0 ? g_strdup("0.00") : g_strdup_printf("%+.2f", points);
}

char *farm_change_text(FarmChange change)
{
    return farm_points_text(farm_ratio_percent(change.before), farm_ratio_percent(change.after));
}
