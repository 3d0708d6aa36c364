#include "cli/coverage/findings.h"

#include "artifacts/coverage/patch.h"
#include "cli/output.h"

FarmFindings *farm_findings_new(FarmCoverage *coverage, const GPtrArray *patch)
{
    FarmFindings *findings = g_new(FarmFindings, 1);
    *findings = (FarmFindings){
        .coverage = coverage,
        .summary = farm_coverage_summarise(coverage),
        .gaps = farm_coverage_gap_sentences(coverage),
        .conflicts = farm_coverage_conflicts(coverage),
        .diff = patch ? farm_patch_coverage_new(coverage, patch) : NULL,
    };
    findings->warnings = farm_coverage_warning_sentences(coverage, findings->summary);
    if (patch && patch->len == 0)
        g_ptr_array_add(findings->warnings, g_strdup("the patch is empty, or adds no line"));
    return findings;
}

void farm_findings_free(FarmFindings *findings)
{
    if (!findings)
        return;
    farm_coverage_free(findings->coverage);
    farm_message_free(findings->summary);
    g_ptr_array_unref(findings->gaps);
    g_ptr_array_unref(findings->conflicts);
    g_ptr_array_unref(findings->warnings);
    farm_coverage_free(findings->baseline);
    farm_patch_coverage_free(findings->diff);
    g_clear_pointer(&findings->parts, g_array_unref);
    g_free(findings);
}

bool farm_findings_read_patch(const char *path, GPtrArray **patch, GError **error)
{
    if (!path)
        return true;
    FILE *stream = farm_is_standard_stream(path) ? stdin : fopen(path, "re");
    if (!stream)
        return farm_fail_errno(error, "cannot read %s", path);
    if (!(*patch = farm_patch_read(stream, error)))
        g_prefix_error(error, "--diff %s: ", path);
    if (stream != stdin)
        fclose(stream);
    return *patch != NULL;
}

static bool has_conflicts(const FarmCoverage *coverage)
{
    g_autoptr(GPtrArray) conflicts = farm_coverage_conflicts(coverage);
    return conflicts->len > 0;
}

static void part_clear(void *part)
{
    farm_message_free(((FarmCoveragePart *)part)->summary);
}

void farm_findings_add_part(FarmFindings *findings, const Farm__Recipe *recipe,
                            const FarmCoverage *coverage)
{
    if (!findings->parts) {
        findings->parts = g_array_new(FALSE, FALSE, sizeof(FarmCoveragePart));
        g_array_set_clear_func(findings->parts, part_clear);
    }
    FarmCoveragePart part = {recipe, farm_coverage_summarise(coverage), has_conflicts(coverage)};
    g_array_append_val(findings->parts, part);
}

const char *farm_coverage_doubt(const FarmCoverage *coverage)
{
    if (!farm_coverage_is_complete(coverage))
        return "incomplete";
    return has_conflicts(coverage) ? "conflicting" : NULL;
}

bool farm_findings_are_sound(const FarmFindings *findings)
{
    return findings->summary->n_totals > 0 && findings->summary->is_complete &&
           findings->conflicts->len == 0;
}
