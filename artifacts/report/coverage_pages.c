#include "artifacts/report/coverage_pages.h"

#include "artifacts/report/html.h"
#include "artifacts/report/source_page.h"
#include "artifacts/report/web/source.js.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    const char *path;
    FarmFigures figures;
} Row;

static void add_notice(GString *page, const char *tone, const char *heading,
                       const GPtrArray *sentences)
{
    if (sentences->len == 0)
        return;
    g_string_append_printf(page, "<section class=\"notice %s\"><h2>%s</h2><ul>", tone, heading);
    for (guint i = 0; i < sentences->len; i++)
        farm_html_element(page, "li", NULL, sentences->pdata[i]);
    g_string_append(page, "</ul></section>\n");
}

static void add_notices(GString *page, const FarmCoverage *coverage,
                        const Farm__CoverageSummary *summary)
{
    g_autoptr(GPtrArray) gaps = farm_coverage_gap_sentences(coverage);
    g_autoptr(GPtrArray) conflicts = farm_coverage_conflicts(coverage);
    g_autoptr(GPtrArray) warnings = farm_coverage_warning_sentences(coverage, summary);
    add_notice(page, "error", "Incomplete: the figures leave these out", gaps);
    add_notice(page, "error", "Different revisions: these files' figures mean nothing", conflicts);
    add_notice(page, "flaky", "Warnings", warnings);
}

static void add_totals(GString *page, const FarmCoverage *coverage,
                       const Farm__CoverageSummary *summary)
{
    if (summary->n_totals == 0)
        farm_html_element(page, "p", "notice flaky", "No line was measured.");
    g_string_append(page, "<div class=\"figures\">\n");
    for (FarmTool tool = 0; (int)tool < FARM_N_TOOLS; tool++)
        if (farm_coverage_has_tool(coverage, tool))
            farm_html_figures(page, tool, farm_figures_of_tool(coverage, tool));
    if (!isnan(farm_summary_mean(summary))) {
        g_autofree char *mean = farm_percent_text(farm_summary_mean(summary));
        g_string_append_printf(page,
                               "<div class=\"figure\"><p>mean of kcov and simplecov</p>"
                               "<p class=\"big\">%s</p></div>\n",
                               mean);
    }
    g_string_append(page, "</div>\n");
}

/* A file with no lines comes last. */
static double rank_of(const Row *row)
{
    return row->figures.lines.total ? farm_ratio_percent(row->figures.lines) : INFINITY;
}

static int compare_least_covered(gconstpointer a, gconstpointer b)
{
    const Row *one = a, *other = b;
    if (rank_of(one) != rank_of(other))
        return rank_of(one) < rank_of(other) ? -1 : 1;
    return strcmp(one->path, other->path);
}

static void add_ratio_cell(GString *page, FarmRatio ratio, bool is_least)
{
    g_string_append(page, "<td class=\"number\">");
    farm_html_ratio(page, ratio, is_least);
}

static void add_row(GString *page, const Row *row, FarmFigures whole)
{
    FarmRatio lines = row->figures.lines;
    g_autofree char *name = farm_source_page_name(row->path);
    g_string_append_printf(page, "<tr><td class=\"name\"><a href=\"%s\">", name);
    farm_html_text(page, row->path, -1);
    g_string_append(page, "</a><td class=\"wide\">");
    if (lines.total > 0)
        g_string_append_printf(page,
                               "<progress aria-hidden=\"true\" value=\"%" PRIu64 "\" max=\"%" PRIu64
                               "\"></progress>",
                               lines.covered, lines.total);
    add_ratio_cell(page, lines, false);
    g_string_append_printf(page, "<td class=\"number\">%" PRIu64, lines.total - lines.covered);
    if (whole.functions.total > 0)
        add_ratio_cell(page, row->figures.functions, false);
    if (whole.branches.total > 0)
        add_ratio_cell(page, row->figures.branches, row->figures.branches_are_least);
    g_string_append_c(page, '\n');
}

static void add_files(GString *page, const FarmCoverage *coverage, FarmTool tool)
{
    g_autoptr(GPtrArray) files = farm_coverage_files(coverage, tool);
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(Row));
    for (guint i = 0; i < files->len; i++) {
        const Farm__CoveredFile *file = files->pdata[i];
        Row row = {file->path, farm_figures_of_file(file)};
        g_array_append_val(rows, row);
    }
    g_array_sort(rows, compare_least_covered);

    FarmFigures whole = farm_figures_of_tool(coverage, tool);
    g_string_append_printf(page,
                           "<h2>%s <small>least covered first</small></h2>\n"
                           "<div class=\"scroll\"><table id=\"%s\">\n<thead><tr><th>File"
                           "<th class=\"wide\"><th class=\"number\">Lines"
                           "<th class=\"number\">Missed%s%s</thead>\n",
                           farm_tool_name(tool), farm_tool_name(tool),
                           whole.functions.total ? "<th class=\"number\">Functions" : "",
                           whole.branches.total ? "<th class=\"number\">Branches" : "");
    for (guint i = 0; i < rows->len; i++)
        add_row(page, &g_array_index(rows, Row, i), whole);
    g_string_append(page, "</table></div>\n");
}

static bool write_index(const FarmCoverage *coverage, const char *title, const char *back_link,
                        FarmPages *pages, GError **error)
{
    g_autoptr(GString) page = farm_html_begin(title, "", NULL);
    g_string_append(page, "<header>");
    if (back_link) {
        g_string_append(page, "<p><a href=\"");
        farm_html_text(page, back_link, -1);
        g_string_append(page, "\">← Back to the report</a></p>");
    }
    farm_html_element(page, "h1", NULL, title);
    g_string_append(page, "</header>\n<main>\n");

    g_autoptr(Farm__CoverageSummary) summary = farm_coverage_summarise(coverage);
    add_notices(page, coverage, summary);
    add_totals(page, coverage, summary);
    for (FarmTool tool = 0; (int)tool < FARM_N_TOOLS; tool++)
        if (farm_coverage_has_tool(coverage, tool))
            add_files(page, coverage, tool);
    g_string_append(page, "</main>\n");
    return farm_html_finish(page, pages, "index.html", error);
}

static bool write_sources(const FarmCoverage *coverage, const FarmSources *sources,
                          const char *title, FarmPages *pages, GError **error)
{
    for (FarmTool tool = 0; (int)tool < FARM_N_TOOLS; tool++) {
        g_autoptr(GPtrArray) files = farm_coverage_files(coverage, tool);
        for (guint i = 0; i < files->len; i++) {
            const char *path = ((const Farm__CoveredFile *)files->pdata[i])->path;
            g_autofree char *name = farm_source_page_name(path);
            if (!farm_pages_have(pages, name) &&
                !farm_source_page_write(coverage, path, sources, title, pages, error))
                return false;
        }
    }
    return true;
}

bool farm_coverage_pages_write(const FarmCoverage *coverage, const FarmSources *sources,
                               const char *title, const char *back_link, const char *folder,
                               GError **error)
{
    g_autoptr(FarmPages) pages =
        farm_pages_check_subfolder(folder, error) ? farm_pages_open(folder, error) : NULL;
    return pages && farm_html_write_style(pages, error) &&
           farm_pages_write_text(pages, "source.js", source_js, error) &&
           write_sources(coverage, sources, title, pages, error) &&
           write_index(coverage, title, back_link, pages, error);
}
