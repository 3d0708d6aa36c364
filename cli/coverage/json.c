#include "cli/coverage/json.h"

#include "artifacts/coverage/change.h"
#include "artifacts/coverage/write_name.h"

#include <inttypes.h>

/* An object or a list that is being written. */
typedef struct {
    FILE *stream;
    char closer;
    bool has_line_each;
    size_t n_items;
} Group;

typedef enum {
    OBJECT,
    LIST,
    LONG_OBJECT, /* an item a line */
    LONG_LIST,
} Shape;

/* In a list, `key` is NULL. */
static FILE *add(Group *group, const char *key)
{
    if (group->n_items++ > 0)
        fputs(group->has_line_each ? "," : ", ", group->stream);
    if (group->has_line_each)
        fputc('\n', group->stream);
    if (key) {
        farm_write_json_name(group->stream, key);
        fputs(": ", group->stream);
    }
    return group->stream;
}

static Group begin(FILE *stream, Shape shape)
{
    bool is_list = shape == LIST || shape == LONG_LIST;
    fputc(is_list ? '[' : '{', stream);
    return (Group){stream, is_list ? ']' : '}', shape == LONG_OBJECT || shape == LONG_LIST, 0};
}

static void end(Group *group)
{
    fputc(group->closer, group->stream);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Group, end)

static void add_text(Group *group, const char *key, const char *text)
{
    if (text)
        farm_write_json_name(add(group, key), text);
    else
        fputs("null", add(group, key));
}

static void add_count(Group *group, const char *key, uint64_t count)
{
    fprintf(add(group, key), "%" PRIu64, count);
}

static void add_flag(Group *group, const char *key, bool flag)
{
    fputs(flag ? "true" : "false", add(group, key));
}

static void add_figure(Group *group, const char *key, double figure)
{
    if (isnan(figure))
        add_text(group, key, NULL);
    else
        fprintf(add(group, key), "%g", figure == 0 ? 0 : figure);
}

static void add_texts(Group *group, const char *key, const GPtrArray *texts)
{
    g_auto(Group) list = begin(add(group, key), LONG_LIST);
    for (guint i = 0; i < texts->len; i++)
        add_text(&list, NULL, texts->pdata[i]);
}

static void add_ratio(Group *group, const char *total_key, FarmRatio ratio)
{
    add_count(group, total_key, ratio.total);
    add_count(group, "covered", ratio.covered);
    add_figure(group, "percent", farm_percent_rounded(farm_ratio_percent(ratio)));
}

static void add_figures(Group *group, FarmFigures figures)
{
    add_ratio(group, "executable", figures.lines);
    if (figures.functions.total > 0) {
        g_auto(Group) functions = begin(add(group, "functions"), OBJECT);
        add_ratio(&functions, "total", figures.functions);
    }
    if (figures.branches.total > 0) {
        g_auto(Group) branches = begin(add(group, "branches"), OBJECT);
        add_ratio(&branches, "total", figures.branches);
        if (figures.branches_are_least)
            add_flag(&branches, "at_least", true);
    }
}

static void add_file(Group *files, const Farm__CoveredFile *file, bool lists_missed)
{
    g_auto(Group) object = begin(add(files, file->path), OBJECT);
    add_figures(&object, farm_figures_of_file(file));
    if (lists_missed) {
        g_auto(Group) missed = begin(add(&object, "missed"), LIST);
        for (size_t i = 0; i < file->n_lines; i++)
            if (file->hits[i] == 0)
                add_count(&missed, NULL, file->lines[i]);
    }
    g_auto(Group) lines = begin(add(&object, "lines"), OBJECT);
    for (size_t i = 0; i < file->n_lines; i++)
        fprintf(add(&lines, NULL), "\"%u\": %" PRIu64, file->lines[i], file->hits[i]);
}

static void add_tools(Group *group, const FarmCoverage *coverage, bool lists_missed)
{
    g_auto(Group) tools = begin(add(group, "tools"), LONG_OBJECT);
    for (FarmTool tool = 0; (int)tool < FARM_N_TOOLS; tool++) {
        g_autoptr(GPtrArray) files = farm_coverage_files(coverage, tool);
        if (files->len == 0)
            continue;
        g_auto(Group) object = begin(add(&tools, farm_tool_name(tool)), OBJECT);
        add_figures(&object, farm_figures_of_tool(coverage, tool));
        g_auto(Group) by_path = begin(add(&object, "files"), LONG_OBJECT);
        for (guint i = 0; i < files->len; i++)
            add_file(&by_path, files->pdata[i], lists_missed);
    }
}

/* A cell whose units are not known is a gap with no name of its own. */
static void add_missing(Group *group, const GPtrArray *gaps)
{
    g_auto(Group) list = begin(add(group, "missing"), LONG_LIST);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < gaps->len; i++) {
        const Farm__CoverageNote *gap = gaps->pdata[i];
        char *name = *gap->name ? gap->name : gap->cell;
        if (g_hash_table_add(seen, name))
            add_text(&list, NULL, name);
    }
}

static void add_doubts(Group *group, const FarmCoverage *coverage)
{
    g_autoptr(GPtrArray) gaps = farm_coverage_gaps(coverage);
    g_autoptr(GPtrArray) conflicts = farm_coverage_conflicts(coverage);
    add_flag(group, "complete", farm_coverage_is_complete(coverage));
    add_missing(group, gaps);
    add_texts(group, "conflicts", conflicts);
    g_auto(Group) list = begin(add(group, "gaps"), LONG_LIST);
    for (guint i = 0; i < gaps->len; i++) {
        const Farm__CoverageNote *gap = gaps->pdata[i];
        g_auto(Group) object = begin(add(&list, NULL), OBJECT);
        add_text(&object, "name", *gap->name ? gap->name : gap->cell);
        add_text(&object, "cell", *gap->cell ? gap->cell : NULL);
        add_text(&object, "reason", gap->reason);
    }
}

static void add_mean(Group *group, const Farm__CoverageSummary *summary)
{
    if (!isnan(farm_summary_mean(summary)))
        add_figure(group, "mean", farm_percent_rounded(farm_summary_mean(summary)));
}

static void add_side(Group *group, const char *key, FarmRatio lines)
{
    if (lines.total == 0) {
        add_text(group, key, NULL);
        return;
    }
    g_auto(Group) object = begin(add(group, key), OBJECT);
    add_ratio(&object, "executable", lines);
}

static void add_change(Group *group, FarmChange change)
{
    add_side(group, "before", change.before);
    add_side(group, "after", change.after);
    add_figure(group, "change", farm_change_points(change));
}

static void add_against(Group *group, const FarmFindings *findings)
{
    g_auto(Group) against = begin(add(group, "against"), OBJECT);
    add_count(&against, "run", findings->baseline_run);
    add_doubts(&against, findings->baseline);
    g_autoptr(Farm__CoverageSummary) summary = farm_coverage_summarise(findings->baseline);
    add_mean(&against, summary);

    g_auto(Group) tools = begin(add(&against, "tools"), LONG_OBJECT);
    for (FarmTool tool = 0; (int)tool < FARM_N_TOOLS; tool++) {
        FarmChange total = farm_change_of_tool(findings->baseline, findings->coverage, tool);
        if (total.before.total + total.after.total == 0)
            continue;
        g_auto(Group) object = begin(add(&tools, farm_tool_name(tool)), OBJECT);
        add_change(&object, total);
        g_auto(Group) files = begin(add(&object, "files"), LONG_OBJECT);
        g_autoptr(GArray) changes =
            farm_changes_of_files(findings->baseline, findings->coverage, tool);
        for (guint i = 0; i < changes->len; i++) {
            FarmChange change = g_array_index(changes, FarmChange, i);
            g_auto(Group) file = begin(add(&files, change.path), OBJECT);
            add_change(&file, change);
        }
    }
}

static void add_part(Group *parts, const FarmCoveragePart *part, bool is_cell)
{
    g_auto(Group) object = begin(add(parts, NULL), OBJECT);
    add_text(&object, "job", part->recipe->job);
    if (is_cell) {
        g_auto(Group) cell = begin(add(&object, "cell"), OBJECT);
        for (size_t i = 0; i < part->recipe->n_axes; i++)
            add_text(&cell, part->recipe->axes[i]->name, part->recipe->axes[i]->value);
    }
    add_flag(&object, "complete", part->summary->is_complete);
    add_flag(&object, "conflicting", part->has_conflicts);
    add_mean(&object, part->summary);
    g_auto(Group) tools = begin(add(&object, "tools"), OBJECT);
    for (size_t i = 0; i < part->summary->n_totals; i++) {
        const Farm__CoverageTotal *total = part->summary->totals[i];
        add_side(&tools, farm_tool_name(total->tool),
                 (FarmRatio){total->executable, total->covered});
    }
}

static void write_document(const FarmFindings *findings, FILE *stream)
{
    g_auto(Group) document = begin(stream, OBJECT);
    add_doubts(&document, findings->coverage);
    add_texts(&document, "warnings", findings->warnings);
    add_mean(&document, findings->summary);
    add_tools(&document, findings->coverage, false);
    if (findings->parts) {
        g_auto(Group) parts = begin(add(&document, "by"), LONG_LIST);
        for (guint i = 0; i < findings->parts->len; i++)
            add_part(&parts, &g_array_index(findings->parts, FarmCoveragePart, i),
                     findings->parts_are_cells);
    }
    if (findings->baseline)
        add_against(&document, findings);
    if (findings->diff) {
        g_auto(Group) diff = begin(add(&document, "diff"), OBJECT);
        add_texts(&diff, "unmeasured", findings->diff->unmeasured);
        add_tools(&diff, findings->diff->coverage, true);
    }
}

void farm_findings_write_json(const FarmFindings *findings, FILE *stream)
{
    write_document(findings, stream);
    fputc('\n', stream);
}
