#include "cli/coverage/tables.h"

#include "artifacts/coverage/change.h"
#include "cli/display/terminal.h"

#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>

enum {
    MAX_NOTES = 10,
    LEAST_PATH_COLUMNS = 20,
    /* What a row needs beside its path: the figures, and a few missed lines. */
    FIGURE_COLUMNS = 40,
};

/* A file or a pipe has no edge. */
static size_t width_of(const FarmScreen *screen)
{
    struct winsize size = {0};
    if (screen->is_terminal)
        ioctl(fileno(screen->stream), TIOCGWINSZ, &size);
    return size.ws_col ? size.ws_col : SIZE_MAX;
}

/* The end of a path says the most, so a long one loses its start. */
static char *fit_path(const char *path, const FarmScreen *screen)
{
    size_t room = MAX(width_of(screen), LEAST_PATH_COLUMNS + FIGURE_COLUMNS) - FIGURE_COLUMNS;
    g_autofree char *printable = farm_text_printable(path);
    if (farm_text_columns(printable) <= room)
        return g_steal_pointer(&printable);
    const char *rest = printable;
    while (farm_text_columns(rest) >= room)
        rest = g_utf8_next_char(rest);
    return g_strconcat("…", rest, NULL);
}

/* Cells are owned, and a NULL one is left out. The row ends after `n_cells`. */
static void add_row(GPtrArray *rows, char **cells, size_t n_cells)
{
    GPtrArray *row = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < n_cells; i++)
        if (cells[i])
            g_ptr_array_add(row, cells[i]);
    g_ptr_array_add(rows, row);
}
#define ADD_ROW(rows, ...)                                                                         \
    add_row((rows), (char *[]){__VA_ARGS__}, G_N_ELEMENTS(((char *[]){__VA_ARGS__})))

static GPtrArray *rows_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
}

/* The first row is the header. The columns between the first and the last hold figures, which are
 * set to the right. */
static void print_rows(const GPtrArray *rows, const FarmScreen *screen)
{
    const GPtrArray *const *cells = (const GPtrArray *const *)rows->pdata;
    guint last = cells[0]->len - 1;
    g_autofree size_t *widths = g_new0(size_t, last + 1);
    for (guint i = 0; i < rows->len; i++)
        for (guint j = 0; j < last; j++)
            widths[j] = MAX(widths[j], farm_text_columns(cells[i]->pdata[j]));

    size_t width = width_of(screen);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GString) line = g_string_new(NULL);
    for (guint i = 0; i < rows->len; i++) {
        g_string_truncate(text, 0);
        for (guint j = 0; j < last; j++) {
            const char *cell = cells[i]->pdata[j];
            int padding = (int)(widths[j] - farm_text_columns(cell));
            g_string_append_printf(text, "%*s%s%*s  ", j ? padding : 0, "", cell, j ? 0 : padding,
                                   "");
        }
        g_string_append(text, cells[i]->pdata[last]);
        g_string_truncate(text, strlen(g_strchomp(text->str)));
        farm_text_cut_to_columns(text, width);
        farm_screen_add(screen, line, i == 0 ? FARM_BOLD : FARM_PLAIN, "%s", text->str);
        farm_screen_print(screen, line);
    }
    farm_screen_print(screen, line);
}

/* ---- Files ---- */

/* A range runs on over lines that are not code, unless the file holds only some of its lines. */
static char *missed_ranges(const Farm__CoveredFile *file, bool is_excerpt)
{
    GString *ranges = g_string_new(NULL);
    for (size_t i = 0; i < file->n_lines; i++) {
        if (file->hits[i] > 0)
            continue;
        size_t first = i;
        while (i + 1 < file->n_lines && file->hits[i + 1] == 0 &&
               (!is_excerpt || file->lines[i + 1] == file->lines[i] + 1))
            i++;
        g_string_append_printf(ranges, "%s%u", ranges->len ? ", " : "", file->lines[first]);
        if (i > first)
            g_string_append_printf(ranges, "-%u", file->lines[i]);
    }
    return g_string_free(ranges, FALSE);
}

static char *fraction_text(FarmRatio ratio, bool is_least)
{
    return ratio.total ? g_strdup_printf("%s%" PRIu64 "/%" PRIu64, is_least ? ">=" : "",
                                         ratio.covered, ratio.total)
                       : g_strdup("-");
}

typedef struct {
    const Farm__CoveredFile *file;
    FarmFigures figures;
} Measured;

static double rank_of(const Measured *measured)
{
    FarmRatio lines = measured->figures.lines;
    return lines.total ? farm_ratio_percent(lines) : INFINITY;
}

static int compare_least_first(const void *left, const void *right)
{
    return (rank_of(left) > rank_of(right)) - (rank_of(left) < rank_of(right));
}

static void add_figures(GPtrArray *rows, char *name, FarmFigures own, FarmFigures all, char *missed)
{
    char *cells[] = {
        name,
        farm_percent_text(farm_ratio_percent(own.lines)),
        fraction_text(own.lines, false),
        all.functions.total ? fraction_text(own.functions, false) : NULL,
        all.branches.total ? fraction_text(own.branches, own.branches_are_least) : NULL,
        missed,
    };
    add_row(rows, cells, G_N_ELEMENTS(cells));
}

static void print_files(const FarmCoverage *coverage, FarmTool tool, bool is_excerpt,
                        const FarmScreen *screen)
{
    g_autoptr(GPtrArray) files = farm_coverage_files(coverage, tool);
    if (files->len == 0)
        return;
    g_autoptr(GArray) sorted = g_array_new(FALSE, FALSE, sizeof(Measured));
    for (guint i = 0; i < files->len; i++)
        g_array_append_val(sorted,
                           ((Measured){files->pdata[i], farm_figures_of_file(files->pdata[i])}));
    g_array_sort(sorted, compare_least_first);

    FarmFigures all = farm_figures_of_tool(coverage, tool);
    g_autoptr(GPtrArray) rows = rows_new();
    ADD_ROW(rows, g_strconcat(farm_tool_name(tool), is_excerpt ? ", changed lines" : "", NULL),
            g_strdup("COVER"), g_strdup("LINES"),
            all.functions.total ? g_strdup("FUNCTIONS") : NULL,
            all.branches.total ? g_strdup("BRANCHES") : NULL, g_strdup("MISSED"));
    for (guint i = 0; i < sorted->len; i++) {
        const Measured *one = &g_array_index(sorted, Measured, i);
        add_figures(rows, fit_path(one->file->path, screen), one->figures, all,
                    missed_ranges(one->file, is_excerpt));
    }
    add_figures(rows, g_strdup("total"), all, all, g_strdup(""));
    print_rows(rows, screen);
}

/* ---- What was asked for ---- */

static void add_change(GPtrArray *rows, char *name, FarmChange change)
{
    ADD_ROW(rows, name, farm_ratio_text(change.before), farm_ratio_text(change.after),
            farm_change_text(change), g_strdup(""));
}

static void print_changes(const FarmFindings *findings, FarmTool tool, const FarmScreen *screen)
{
    FarmChange total = farm_change_of_tool(findings->baseline, findings->coverage, tool);
    if (total.before.total + total.after.total == 0)
        return;
    g_autoptr(GPtrArray) rows = rows_new();
    ADD_ROW(rows, g_strdup(farm_tool_name(tool)),
            g_strdup_printf("RUN %" PRIu64, findings->baseline_run), g_strdup("NOW"),
            g_strdup("CHANGE"), g_strdup(""));
    g_autoptr(GArray) changes = farm_changes_of_files(findings->baseline, findings->coverage, tool);
    for (guint i = 0; i < changes->len; i++) {
        FarmChange change = g_array_index(changes, FarmChange, i);
        add_change(rows, fit_path(change.path, screen), change);
    }
    add_change(rows, g_strdup("total"), total);
    print_rows(rows, screen);
}

static char *summary_text(const Farm__CoverageSummary *summary, bool has_conflicts)
{
    g_autofree char *figures = farm_summary_text(summary);
    return g_strconcat(figures, summary->is_complete ? "" : "; incomplete",
                       has_conflicts ? "; conflicting" : "", NULL);
}

static void print_parts(const FarmFindings *findings, const FarmScreen *screen)
{
    g_autoptr(GPtrArray) table = farm_table_new(
        (const char *[]){findings->parts_are_cells ? "CELL" : "JOB", "COVERAGE", NULL});
    for (guint i = 0; i < findings->parts->len; i++) {
        const FarmCoveragePart *part = &g_array_index(findings->parts, FarmCoveragePart, i);
        g_autofree char *label = farm_recipe_label(part->recipe);
        g_autofree char *text = summary_text(part->summary, part->has_conflicts);
        farm_table_add(
            table, (const char *[]){findings->parts_are_cells ? label : part->recipe->job, text});
    }
    farm_table_print(table, screen);
    fputc('\n', screen->stream);
}

static void print_diff(const FarmPatchCoverage *diff, const FarmScreen *screen)
{
    for (FarmTool tool = 0; (int)tool < FARM_N_TOOLS; tool++)
        print_files(diff->coverage, tool, true, screen);
    for (guint i = 0; i < diff->unmeasured->len; i++)
        farm_print_note(screen->stream, FARM_DIM, "unmeasured", diff->unmeasured->pdata[i]);

    g_autoptr(Farm__CoverageSummary) summary = farm_coverage_summarise(diff->coverage);
    g_autofree char *text = farm_summary_text(summary);
    farm_print_note(screen->stream, FARM_BOLD, "Changed",
                    summary->n_totals ? text : "n/a: no changed line is known to be executable");
}

static void print_total(const char *heading, const FarmCoverage *coverage, const FarmScreen *screen)
{
    g_autoptr(Farm__CoverageSummary) summary = farm_coverage_summarise(coverage);
    g_autoptr(GPtrArray) conflicts = farm_coverage_conflicts(coverage);
    g_autofree char *text = summary_text(summary, conflicts->len > 0);
    bool is_sound = summary->n_totals > 0 && summary->is_complete && conflicts->len == 0;
    farm_print_note(screen->stream, is_sound ? FARM_BOLD : FARM_FAULTY, heading, text);
}

void farm_findings_print(const FarmFindings *findings, FILE *stream)
{
    const FarmScreen *screen = (FarmScreen[]){farm_screen_of(stream)};
    bool is_particular = findings->parts || findings->baseline || findings->diff;
    if (findings->parts)
        print_parts(findings, screen);
    for (FarmTool tool = 0; (int)tool < FARM_N_TOOLS; tool++) {
        if (!is_particular)
            print_files(findings->coverage, tool, false, screen);
        if (findings->baseline)
            print_changes(findings, tool, screen);
    }
    if (findings->diff)
        print_diff(findings->diff, screen);
    if (findings->baseline)
        print_total("Baseline", findings->baseline, screen);
    print_total("Coverage", findings->coverage, screen);
}

static void print_notes(FarmTone tone, const char *heading, const GPtrArray *sentences)
{
    for (guint i = 0; i < MIN(sentences->len, MAX_NOTES); i++)
        farm_print_note(stderr, tone, heading, sentences->pdata[i]);
    if (sentences->len <= MAX_NOTES)
        return;
    g_autofree char *more =
        g_strdup_printf("and %u more, which --json lists", sentences->len - MAX_NOTES);
    farm_print_note(stderr, tone, "", more);
}

void farm_findings_print_doubts(const FarmFindings *findings)
{
    /* So that they come last where both streams go to one log. */
    fflush(stdout);
    print_notes(FARM_DOUBTFUL, "WARNING", findings->warnings);
    const char *doubt = findings->baseline ? farm_coverage_doubt(findings->baseline) : NULL;
    if (doubt) {
        g_autofree char *text =
            g_strdup_printf("the coverage of run %" PRIu64 " is %s, so the changes may mislead",
                            findings->baseline_run, doubt);
        farm_print_note(stderr, FARM_DOUBTFUL, "WARNING", text);
    }
    print_notes(FARM_FAULTY, "MISSING", findings->gaps);
    print_notes(FARM_FAULTY, "CONFLICT", findings->conflicts);
    if (findings->summary->n_totals == 0 && findings->gaps->len == 0)
        farm_print_note(stderr, FARM_FAULTY, "ERROR", "no line was measured");
}
