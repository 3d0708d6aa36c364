/* farm merge: coverage and JUnit files that are on disk already. It needs no coordinator. */
#include "cli/commands.h"

#include "artifacts/coverage/paths.h"
#include "base/glob.h"
#include "cli/coverage/folder.h"
#include "cli/coverage/json.h"
#include "cli/coverage/local_sources.h"
#include "cli/coverage/tables.h"
#include "cli/display/terminal.h"
#include "cli/merge_inputs.h"
#include "cli/output.h"

#include <inttypes.h>

typedef struct {
    GStrv roots, include, exclude;
    char *out, *junit, *min, *diff;
    gboolean json;
    uint32_t min_hundredths;
} Options;

static void options_clear(Options *options)
{
    g_strfreev(options->roots);
    g_strfreev(options->include);
    g_strfreev(options->exclude);
    g_free(options->out);
    g_free(options->junit);
    g_free(options->min);
    g_free(options->diff);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

static bool is_empty(const char *text)
{
    return text && !*text;
}

static bool check_globs(const char *option, GStrv globs, GError **error)
{
    for (char **glob = globs; glob && *glob; glob++)
        if (**glob == '/')
            return farm_fail(error, FARM_ERROR_INPUT,
                             "%s takes globs that start at the checkout's root, not '%s'", option,
                             *glob);
    return !globs || farm_glob_check_all(globs, g_strv_length(globs), error);
}

static bool check_options(Options *options, GError **error)
{
    if (is_empty(options->out) || is_empty(options->junit))
        return farm_fail(error, FARM_ERROR_INPUT, "--%s needs a name",
                         is_empty(options->out) ? "out" : "junit");
    if (options->json && farm_is_standard_stream(options->junit))
        return farm_fail(error, FARM_ERROR_INPUT,
                         "--json and --junit - cannot share standard output");
    if (options->min && !farm_percent_parse(options->min, &options->min_hundredths, error)) {
        g_prefix_error(error, "--min: ");
        return false;
    }
    for (char **root = options->roots; root && *root; root++) {
        if (!**root)
            return farm_fail(error, FARM_ERROR_INPUT, "--root needs a name");
        g_autofree char *tidy = farm_path_tidy(*root);
        if (!farm_path_is_absolute(tidy)) {
            g_autofree char *relative = *root;
            *root = g_canonicalize_filename(relative, NULL);
        }
    }
    return check_globs("--include", options->include, error) &&
           check_globs("--exclude", options->exclude, error);
}

/* ---- JUnit ---- */

static bool write_join(FarmJoin *join, const char *path, bool is_replaced, GError **error)
{
    g_auto(FarmOutput) output = {0};
    return (is_replaced ? farm_output_open_replacement(&output, path, error)
                        : farm_output_open(&output, path, error)) &&
           farm_join_write(join, output.stream, error) && farm_output_finish(&output, error);
}

static void print_totals(FarmJunitTotals totals)
{
    g_autofree char *text =
        g_strdup_printf("%" PRIu64 " case%s: %" PRIu64 " passed, %" PRIu64 " failed, %" PRIu64
                        " skipped, %" PRIu64 " error%s",
                        totals.tests, farm_plural(totals.tests),
                        totals.tests - totals.failures - totals.skipped - totals.errors,
                        totals.failures, totals.skipped, totals.errors, farm_plural(totals.errors));
    farm_print_note(stderr, FARM_BOLD, "JUnit", text);
}

static int join_reports(const FarmMergeInputs *inputs, const Options *options, GError **error)
{
    g_autofree char *in_folder =
        options->out ? g_build_filename(options->out, FARM_JOINED_NAME, NULL) : NULL;
    if (!options->junit && !(in_folder && inputs->has_reports))
        return farm_status_of(!in_folder ||
                              farm_out_file_remove(in_folder, FARM_JOINED_START, error));
    if (!inputs->has_reports)
        farm_junit_inputs_add_loss(inputs->reports, "the inputs", "no JUnit report is among them");

    g_autoptr(GPtrArray) losses = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(FarmJoin) join = farm_junit_inputs_join(inputs->reports, losses, warnings, error);
    if (!join || (options->junit && !write_join(join, options->junit, false, error)) ||
        (in_folder && !(farm_out_file_check(in_folder, FARM_JOINED_START, error) &&
                        write_join(join, in_folder, true, error))))
        return -1;
    print_totals(farm_join_totals(join));
    for (guint i = 0; i < warnings->len; i++)
        farm_print_note(stderr, FARM_DOUBTFUL, "WARNING", warnings->pdata[i]);
    for (guint i = 0; i < losses->len; i++)
        farm_print_note(stderr, FARM_FAULTY, "NO REPORT", losses->pdata[i]);
    return losses->len > 0 ? FARM_EXIT_ERROR : FARM_EXIT_PASS;
}

/* ---- Coverage ---- */

static int tell_coverage(const FarmFindings *findings, const Options *options, GError **error)
{
    g_autoptr(FarmSources) sources = farm_local_sources_new(options->roots);
    if (options->out && !farm_out_folder_write(options->out, findings, sources, "Coverage", error))
        return -1;
    if (options->json)
        farm_findings_write_json(findings, stdout);
    else
        farm_findings_print(findings, farm_is_standard_stream(options->junit) ? stderr : stdout);
    farm_findings_print_doubts(findings);
    if (!farm_findings_are_sound(findings))
        return FARM_EXIT_ERROR;

    g_autofree char *shortfall =
        options->min ? farm_summary_shortfall(findings->summary, options->min_hundredths) : NULL;
    if (shortfall)
        farm_print_note(stderr, FARM_BAD, "FAIL", shortfall);
    return shortfall ? FARM_EXIT_FAIL : FARM_EXIT_PASS;
}

/* Reports alone are enough, unless a figure was asked for or nothing was to be written. */
static int tell_of_no_coverage(const FarmFindings *nothing, const Options *options, GError **error)
{
    if (options->out && !farm_out_folder_remove_coverage(options->out, error))
        return -1;
    if (options->json)
        farm_findings_write_json(nothing, stdout);
    if (!options->min && !options->diff && (options->junit || options->out))
        return FARM_EXIT_PASS;
    farm_findings_print_doubts(nothing);
    return FARM_EXIT_ERROR;
}

static int merge(char *const *paths, const Options *options, GError **error)
{
    g_autofree char *here = g_get_current_dir();
    FarmIntakeRules rules = {.roots = (const char *const *)options->roots,
                             .checkout = here,
                             .include = (const char *const *)options->include,
                             .exclude = (const char *const *)options->exclude};
    g_autoptr(GPtrArray) patch = NULL;
    g_auto(FarmMergeInputs) inputs = {0};
    const char *junit_file =
        farm_is_standard_stream(options->junit) ? "/dev/stdout" : options->junit;
    if (!farm_findings_read_patch(options->diff, &patch, error) ||
        !farm_merge_inputs_read(&inputs, paths, &rules, options->out, junit_file, error))
        return -1;

    int of_reports = join_reports(&inputs, options, error);
    if (of_reports < 0)
        return -1;
    if (inputs.has_reports && !options->junit && !options->out)
        farm_print_note(stderr, FARM_NOTICE, "JUnit",
                        "to join the reports among the inputs, add --junit FILE or --out DIR");
    bool has_coverage = inputs.coverage != NULL;
    g_autoptr(FarmFindings) findings = farm_findings_new(
        has_coverage ? g_steal_pointer(&inputs.coverage) : farm_coverage_new(), patch);
    int of_coverage = has_coverage ? tell_coverage(findings, options, error)
                                   : tell_of_no_coverage(findings, options, error);
    return of_coverage < 0 ? -1 : MAX(of_reports, of_coverage);
}

int farm_cli_merge(char **args, GError **error)
{
    static const FarmUsage usage = {
        .name = "farm merge",
        .operands = "INPUT...",
        .summary =
            "Merges the coverage of shards from any CI into what one unsharded run would give,\n"
            "and joins their JUnit files. An INPUT is a file or a folder from kcov, bashcov,\n"
            "SimpleCov, lcov, a Cobertura or JUnit writer, or an earlier --out.",
        .details =
            "Without --root, paths are matched against the files in the current folder.\n"
            "It exits 2 if an input is missing, empty or cut, if revisions differ, or if no\n"
            "line was measured; and otherwise 1 if coverage is below --min.\n\n"
            "Examples:\n"
            "  farm merge shards/* --root /builds/shop --out coverage --min 80\n"
            "  farm merge shards/* --junit results.xml",
        .min_operands = 1,
        .max_operands = SIZE_MAX,
    };
    g_auto(Options) options = {0};
    const GOptionEntry entries[] = {
        FARM_TEXTS("root", 0, &options.roots, "DIR",
                   "Where a shard had its checkout; may be repeated"),
        FARM_TEXTS("include", 0, &options.include, "GLOB", "Count only these paths"),
        FARM_TEXTS("exclude", 0, &options.exclude, "GLOB", "Leave these paths out"),
        FARM_OUT_OPTION(&options.out),
        FARM_JSON_FLAG(&options.json),
        FARM_TEXT("junit", 0, &options.junit, "FILE", "Join the JUnit files; - is standard output"),
        FARM_TEXT("min", 0, &options.min, "PERCENT", "Exit 1 if coverage is below this"),
        FARM_DIFF_OPTION(&options.diff),
        G_OPTION_ENTRY_NULL};
    g_auto(GStrv) operands = farm_options_parse(&usage, entries, args, error);
    return operands && check_options(&options, error) ? merge(operands, &options, error) : -1;
}
