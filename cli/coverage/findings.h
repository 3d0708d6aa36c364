/* What `farm merge` and `farm coverage` have to tell. */
#pragma once
#include "artifacts/coverage/figures.h"
#include "artifacts/coverage/patch_coverage.h"

/* A job or a cell, for --by. */
typedef struct {
    const Farm__Recipe *recipe; /* borrowed; of a job's first cell */
    Farm__CoverageSummary *summary;
    bool has_conflicts;
} FarmCoveragePart;

/* It owns all that it points to. */
typedef struct {
    FarmCoverage *coverage;
    Farm__CoverageSummary *summary;
    GPtrArray *gaps, *conflicts, *warnings; /* sentences */

    /* Each is NULL unless it was asked for. */
    FarmCoverage *baseline;
    uint64_t baseline_run;
    FarmPatchCoverage *diff;
    GArray *parts; /* FarmCoveragePart */
    bool parts_are_cells;
} FarmFindings;

/* Takes the coverage. `patch`, from farm_findings_read_patch(), may be NULL. */
FarmFindings *farm_findings_new(FarmCoverage *coverage, const GPtrArray *patch);
void farm_findings_free(FarmFindings *findings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmFindings, farm_findings_free)

/* Leaves `*patch` alone if `path` is NULL. "-" is standard input. */
bool farm_findings_read_patch(const char *path, GPtrArray **patch, GError **error);
void farm_findings_add_part(FarmFindings *findings, const Farm__Recipe *recipe,
                            const FarmCoverage *coverage);

/* Why the figures cannot be relied on: "incomplete" or "conflicting". Or else NULL. */
const char *farm_coverage_doubt(const FarmCoverage *coverage);
/* Whether some line was measured, and there is no such doubt. */
bool farm_findings_are_sound(const FarmFindings *findings);

#define FARM_DIFF_OPTION(target)                                                                   \
    FARM_TEXT("diff", 0, target, "FILE",                                                           \
              "Show the lines that this patch changes; - is standard input")
