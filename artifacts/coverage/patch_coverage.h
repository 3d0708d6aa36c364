/* The coverage of the lines that a patch adds or changes. */
#pragma once
#include "artifacts/coverage/coverage.h"

typedef struct {
    /* Just those lines. A file that was measured is here even if none of them is executable. */
    FarmCoverage *coverage;
    GPtrArray *unmeasured; /* the paths of the other files that have such lines */
} FarmPatchCoverage;

/* `patch` is from farm_patch_read(). */
FarmPatchCoverage *farm_patch_coverage_new(const FarmCoverage *whole, const GPtrArray *patch);
void farm_patch_coverage_free(FarmPatchCoverage *result);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmPatchCoverage, farm_patch_coverage_free)
