/* Nothing is read until the end, when all inputs are known and can be taken in a fixed order. Then
 * one input at a time is held beside the result. */
#include "artifacts/coverage/intake.h"

#include "artifacts/coverage/paths.h"
#include "artifacts/coverage/placing.h"
#include "artifacts/coverage/read.h"
#include "artifacts/coverage/repeats.h"

struct FarmIntake {
    GPtrArray *named;
    FarmCoverage *coverage;
    FarmFinder *finder;
    FarmRoots *roots;
    FarmPlacer *placer;
};

FarmIntake *farm_intake_new(const FarmIntakeRules *rules)
{
    FarmIntake *intake = g_new(FarmIntake, 1);
    intake->named = g_ptr_array_new_with_free_func(g_free);
    intake->coverage = farm_coverage_new();
    intake->finder = farm_finder_new(intake->coverage);
    intake->roots = farm_roots_new(rules);
    intake->placer = farm_placer_new(rules, intake->roots);
    return intake;
}

void farm_intake_free(FarmIntake *intake)
{
    if (!intake)
        return;
    farm_placer_free(intake->placer);
    farm_roots_free(intake->roots);
    farm_finder_free(intake->finder);
    farm_coverage_free(intake->coverage);
    g_ptr_array_unref(intake->named);
    g_free(intake);
}

void farm_intake_pass_over(FarmIntake *intake, const char *folder)
{
    farm_finder_pass_over(intake->finder, folder);
}

void farm_intake_add(FarmIntake *intake, const char *path)
{
    g_ptr_array_add(intake->named, g_strdup(path));
}

GPtrArray *farm_intake_add_found(FarmIntake *intake, const GPtrArray *paths)
{
    return farm_finder_search_among(intake->finder, paths);
}

static bool read_input(FarmIntake *intake, const FarmInput *input, FarmSheet *sheet, GError **error)
{
    if (input->form == FARM_FORM_KCOV_RUN || input->form == FARM_FORM_KCOV_MERGED)
        return farm_read_kcov_folder(input->real_path, sheet, error);
    g_autoptr(FarmScanner) scanner = farm_scanner_open(input->real_path, error);
    if (!scanner)
        return false;
    switch (input->form) {
    case FARM_FORM_LCOV:
        return farm_read_lcov(scanner, sheet, error);
    case FARM_FORM_SIMPLECOV:
        return farm_read_simplecov(scanner, sheet, error);
    case FARM_FORM_COBERTURA:
        return farm_read_cobertura(scanner, sheet, intake->roots, error);
    case FARM_FORM_KCOV_XML:
        return farm_read_kcov_xml(scanner, sheet, error);
    default:
        return farm_read_merge(scanner, sheet, error);
    }
}

static bool take_input(FarmIntake *intake, const FarmInput *input, FarmCoverage *into,
                       GError **error)
{
    g_autoptr(FarmSheet) sheet = farm_sheet_new(input->name);
    g_autoptr(GError) damage = NULL;
    if (!read_input(intake, input, sheet, &damage)) {
        farm_coverage_add_gap(into, input->name, damage->message);
        return true;
    }
    if (input->form == FARM_FORM_KCOV_MERGED && sheet->runs->len > 0)
        farm_sheet_warn(sheet, "kcov merged it, which left counts of only 0 and 1");
    return farm_placer_place(intake->placer, sheet, into, error);
}

/* After all the runs, so that one which was made from them can be told. */
static bool take_kcov_merges(FarmIntake *intake, const GPtrArray *inputs, GError **error)
{
    g_autoptr(FarmCoverage) kept = farm_coverage_new();
    for (guint i = 0; i < inputs->len; i++) {
        const FarmInput *input = inputs->pdata[i];
        if (input->form != FARM_FORM_KCOV_MERGED)
            continue;
        g_autoptr(FarmCoverage) merged = farm_coverage_new();
        if (!take_input(intake, input, merged, error))
            return false;
        if (!farm_coverage_is_complete(merged) || !farm_input_is_near_runs(input, inputs) ||
            !farm_runs_account_for(intake->coverage, merged))
            farm_coverage_merge(kept, merged);
    }
    farm_coverage_merge(intake->coverage, kept);
    return true;
}

FarmCoverage *farm_intake_finish(FarmIntake *intake, GError **error)
{
    farm_paths_sort(intake->named);
    for (guint i = 0; i < intake->named->len; i++)
        farm_finder_search(intake->finder, intake->named->pdata[i]);

    g_autoptr(GPtrArray) inputs = farm_inputs_without_repeats(farm_finder_inputs(intake->finder));
    for (guint i = 0; i < inputs->len; i++) {
        const FarmInput *input = inputs->pdata[i];
        if (input->form != FARM_FORM_KCOV_MERGED &&
            !take_input(intake, input, intake->coverage, error))
            return NULL;
    }
    if (!take_kcov_merges(intake, inputs, error) ||
        !farm_placer_finish(intake->placer, intake->coverage, error))
        return NULL;
    return g_steal_pointer(&intake->coverage);
}
