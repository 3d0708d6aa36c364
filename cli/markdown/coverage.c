#include "cli/markdown/parts.h"

#include "artifacts/coverage/change.h"
#include "cli/coverage/findings.h"
#include "cli/run_coverage.h"

static void add_change(GString *row, FarmChange change, bool has_baseline)
{
    g_autofree char *after = farm_ratio_text(change.after);
    g_autofree char *before = farm_ratio_text(change.before);
    g_autofree char *points = farm_change_text(change);
    g_string_append_printf(row, " | %s |", after);
    if (has_baseline)
        g_string_append_printf(row, " %s | %s |", before, points);
    g_string_append_c(row, '\n');
}

static void add_tool(GString *page, const FarmFindings *findings, FarmTool tool)
{
    FarmFigures after = farm_figures_of_tool(findings->coverage, tool);
    FarmFigures before =
        findings->baseline ? farm_figures_of_tool(findings->baseline, tool) : (FarmFigures){0};
    const struct {
        const char *name;
        FarmChange change;
    } kinds[] = {
        {"lines", {NULL, before.lines, after.lines}},
        {"functions", {NULL, before.functions, after.functions}},
        {after.branches_are_least ? "branches, at least" : "branches",
         {NULL, before.branches, after.branches}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (kinds[i].change.before.total + kinds[i].change.after.total == 0)
            continue;
        g_string_append_printf(page, "| %s %s", farm_tool_name(tool), kinds[i].name);
        add_change(page, kinds[i].change, findings->baseline != NULL);
    }
}

static void add_mean(GString *page, const FarmFindings *findings)
{
    double after = farm_summary_mean(findings->summary);
    if (isnan(after))
        return;
    g_autofree char *after_text = farm_percent_text(after);
    g_string_append_printf(page, "| mean of kcov and simplecov | %s |", after_text);
    if (findings->baseline) {
        g_autoptr(Farm__CoverageSummary) summary = farm_coverage_summarise(findings->baseline);
        g_autofree char *before_text = farm_percent_text(farm_summary_mean(summary));
        g_autofree char *points = farm_points_text(farm_summary_mean(summary), after);
        g_string_append_printf(page, " %s | %s |", before_text, points);
    }
    g_string_append_c(page, '\n');
}

static void add_totals(GString *page, const FarmFindings *findings)
{
    g_string_append(page, findings->baseline
                              ? "| | Covered | Baseline | Change |\n|---|--:|--:|--:|\n"
                              : "| | Covered |\n|---|--:|\n");
    for (FarmTool tool = 0; (int)tool < FARM_N_TOOLS; tool++)
        add_tool(page, findings, tool);
    add_mean(page, findings);
    g_string_append_c(page, '\n');
}

static void add_notes(GString *page, const FarmFindings *findings)
{
    const struct {
        const char *label;
        const GPtrArray *sentences;
    } kinds[] = {{"Conflict: ", findings->conflicts},
                 {"Missing: ", findings->gaps},
                 {"Warning: ", findings->warnings}};
    g_auto(FarmMarkdownList) list = {.room = ROOM_FOR_COVERAGE_NOTES};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        for (guint j = 0; j < kinds[i].sentences->len; j++)
            farm_markdown_list_add_code(&list, kinds[i].label, kinds[i].sentences->pdata[j]);
    farm_markdown_list_write(&list, "", page);
}

static void add_files(GString *page, const FarmFindings *findings, FarmTool tool, size_t room)
{
    g_auto(FarmMarkdownList) list = {.room = room};
    g_autoptr(GArray) changes = farm_changes_of_files(findings->baseline, findings->coverage, tool);
    for (guint i = 0; i < changes->len; i++) {
        g_autoptr(GString) row = g_string_new("| ");
        farm_markdown_cell(row, g_array_index(changes, FarmChange, i).path);
        add_change(row, g_array_index(changes, FarmChange, i), true);
        farm_markdown_list_add(&list, row);
    }
    g_autofree char *heading = g_strdup_printf(
        "| File, by %s | Covered | Baseline | Change |\n|---|--:|--:|--:|\n", farm_tool_name(tool));
    farm_markdown_list_write(&list, heading, page);
}

static void add_findings(GString *page, const FarmFindings *findings)
{
    const char *doubt = farm_coverage_doubt(findings->coverage);
    const char *baseline_doubt =
        findings->baseline ? farm_coverage_doubt(findings->baseline) : NULL;
    if (doubt)
        g_string_append_printf(page, "**Coverage is %s, so its figures cannot be trusted.**\n\n",
                               doubt);
    if (baseline_doubt)
        g_string_append_printf(page, "**The baseline's coverage is %s.**\n\n", baseline_doubt);
    if (findings->summary->n_totals == 0)
        g_string_append(page, "No line was measured.\n\n");
    else
        add_totals(page, findings);
    add_notes(page, findings);
    for (size_t i = 0; findings->baseline && i < findings->summary->n_totals; i++)
        add_files(page, findings, findings->summary->totals[i]->tool,
                  ROOM_FOR_COVERAGE_CHANGES / findings->summary->n_totals);
}

bool farm_markdown_coverage(FarmView *view, FarmView *baseline, GString *page, GError **error)
{
    bool is_measured = farm_view_measures_coverage(view, NULL);
    bool was_measured = baseline && farm_view_measures_coverage(baseline, NULL);
    if (is_measured || was_measured)
        g_string_append(page, "### Coverage\n\n");
    if (baseline && is_measured != was_measured)
        g_string_append_printf(page, "Only %s measured coverage.\n\n",
                               is_measured ? "this run" : "the baseline");
    if (!is_measured)
        return true;

    FarmCoverage *coverage = farm_view_coverage(view, NULL, error);
    if (!coverage)
        return false;
    g_autoptr(FarmFindings) findings = farm_findings_new(coverage, NULL);
    if (was_measured && !(findings->baseline = farm_view_coverage(baseline, NULL, error)))
        return false;
    add_findings(page, findings);
    return true;
}
