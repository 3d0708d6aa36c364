/* How one tool's line coverage differs from a baseline's. */
#pragma once
#include "artifacts/coverage/figures.h"

typedef struct {
    const char *path;        /* borrowed from one of the two; NULL for the tool's total */
    FarmRatio before, after; /* a side that has no executable line did not measure it */
} FarmChange;

FarmChange farm_change_of_tool(const FarmCoverage *before, const FarmCoverage *after,
                               FarmTool tool);
/* A FarmChange for each file whose figures differ: the greatest fall first, then the new files,
 * then those that are gone. */
GArray *farm_changes_of_files(const FarmCoverage *before, const FarmCoverage *after, FarmTool tool);

/* In percentage points, to two decimals. NAN if either side is. */
double farm_points_between(double before, double after);
double farm_change_points(FarmChange change);
/* "+1.25", "-0.50", "0.00", "new", "gone" or "n/a". */
char *farm_points_text(double before, double after);
char *farm_change_text(FarmChange change);
