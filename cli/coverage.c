/* farm coverage: what a run measured. */
#include "cli/run_coverage.h"

#include "cli/coverage/folder.h"
#include "cli/coverage/json.h"
#include "cli/coverage/tables.h"

#include <inttypes.h>

typedef struct {
    FarmPick pick;
    char *out, *by, *against, *diff;
    gboolean json, local;
} Options;

static void options_clear(Options *options)
{
    farm_pick_clear(&options->pick);
    g_free(options->out);
    g_free(options->by);
    g_free(options->against);
    g_free(options->diff);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

static FarmCoverage *read_picked(FarmView *view, const FarmPick *pick, GError **error)
{
    if (!farm_pick_check(pick, view, error))
        return NULL;
    if (farm_view_measures_coverage(view, pick))
        return farm_view_coverage(view, pick, error);
    bool has_some = farm_view_measures_coverage(view, NULL);
    farm_fail(error, FARM_ERROR_INPUT,
              "run %" PRIu64 " measured no coverage%s; that takes `coverage:` in the job",
              view->run->number, has_some ? " in the cells that --job and --set pick" : "");
    return NULL;
}

static bool add_baseline(FarmFindings *findings, const Options *options, GError **error)
{
    g_autoptr(FarmView) view = farm_view_open(options->against, options->local, error);
    if (!view || !(findings->baseline = read_picked(view, &options->pick, error))) {
        g_prefix_error(error, "--against: ");
        return false;
    }
    findings->baseline_run = view->run->number;
    return true;
}

static bool add_parts(FarmFindings *findings, FarmView *view, const Options *options,
                      GError **error)
{
    findings->parts_are_cells = g_str_equal(options->by, "cell");
    g_autoptr(GHashTable) jobs = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t cell = 1; cell <= view->cells->len; cell++) {
        const Farm__Recipe *recipe = farm_view_recipe(view, cell);
        if (!recipe->coverage || !farm_pick_has_cell(&options->pick, recipe) ||
            !(findings->parts_are_cells || g_hash_table_add(jobs, recipe->job)))
            continue;
        FarmPick job = options->pick;
        job.job = recipe->job;
        g_autoptr(FarmCoverage) coverage = findings->parts_are_cells
                                               ? farm_view_cell_coverage(view, cell, error)
                                               : farm_view_coverage(view, &job, error);
        if (!coverage)
            return false;
        farm_findings_add_part(findings, recipe, coverage);
    }
    return true;
}

static bool write_folder(const FarmFindings *findings, FarmView *view, const char *folder,
                         GError **error)
{
    g_autoptr(FarmSources) sources = farm_view_sources_new(view);
    g_autofree char *title = g_strdup_printf("Coverage of %s run %" PRIu64,
                                             view->run->submission->project, view->run->number);
    return farm_out_folder_write(folder, findings, sources, title, error);
}

static int tell(const char *run, const Options *options, GError **error)
{
    g_autoptr(GPtrArray) patch = NULL;
    if (!farm_findings_read_patch(options->diff, &patch, error))
        return -1;
    g_autoptr(FarmView) view = farm_view_open(run, options->local, error);
    FarmCoverage *coverage = view ? read_picked(view, &options->pick, error) : NULL;
    if (!coverage)
        return -1;
    g_autoptr(FarmFindings) findings = farm_findings_new(coverage, patch);
    if ((options->against && !add_baseline(findings, options, error)) ||
        (options->by && !add_parts(findings, view, options, error)) ||
        (options->out && !write_folder(findings, view, options->out, error)))
        return -1;

    if (options->json)
        farm_findings_write_json(findings, stdout);
    else
        farm_findings_print(findings, stdout);
    farm_findings_print_doubts(findings);
    farm_view_warn_if_unfinished(view);
    return farm_findings_are_sound(findings) ? FARM_EXIT_PASS : FARM_EXIT_ERROR;
}

int farm_cli_coverage(char **args, GError **error)
{
    static const FarmUsage usage = {
        .name = "farm coverage",
        .operands = "RUN",
        .summary =
            "Shows the merged coverage of a run, least covered file first. It exits 2 if some\n"
            "is missing, and otherwise 0: whether `min` was met is the run's verdict.",
        .details = FARM_RUN_HELP "\n\nExamples:\n"
                                 "  farm coverage last --out coverage\n"
                                 "  farm coverage 12 --job unit --against 11\n"
                                 "  git diff --relative main... | farm coverage last --diff -",
        .min_operands = 1,
        .max_operands = 1,
    };
    g_auto(Options) options = {0};
    const GOptionEntry entries[] = {
        FARM_OUT_OPTION(&options.out),
        FARM_JSON_FLAG(&options.json),
        FARM_TEXT("by", 0, &options.by, "job|cell", "Show the figures of each"),
        FARM_TEXT("against", 0, &options.against, "RUN", "Show what changed since this run"),
        FARM_DIFF_OPTION(&options.diff),
        FARM_PICK_CELL_OPTIONS(options.pick),
        FARM_LOCAL_FLAG(&options.local),
        G_OPTION_ENTRY_NULL};
    g_auto(GStrv) operands = farm_options_parse(&usage, entries, args, error);
    if (!operands)
        return -1;
    if (options.by && !g_strv_contains((const char *[]){"job", "cell", NULL}, options.by))
        return farm_status_of(
            farm_fail(error, FARM_ERROR_INPUT, "--by takes job or cell, not '%s'", options.by));
    if (options.out && !*options.out)
        return farm_status_of(farm_fail(error, FARM_ERROR_INPUT, "--out needs a folder's name"));
    return tell(operands[0], &options, error);
}
