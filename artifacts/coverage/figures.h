/* What merged coverage comes to. 0 of 0 is never a percentage. */
#pragma once
#include "artifacts/coverage/coverage.h"
#include "base/text.h"

#include <math.h>

typedef struct {
    uint64_t total, covered;
} FarmRatio;

typedef struct {
    FarmRatio lines, functions, branches;
    bool branches_are_least; /* Cobertura inputs did not say which they took: it may be more */
} FarmFigures;

FarmFigures farm_figures_of_file(const Farm__CoveredFile *file);
FarmFigures farm_figures_of_tool(const FarmCoverage *coverage, FarmTool tool);
/* How many of the line's branches are known to be taken. */
uint32_t farm_tally_taken(const Farm__BranchTally *tally);

void farm_ratio_add(FarmRatio *sum, FarmRatio more);
/* "72.50% (58/80)", or "n/a". */
char *farm_ratio_text(FarmRatio ratio);
/* NAN for 0 of 0. */
double farm_ratio_percent(FarmRatio ratio);
/* To two decimals, but to 0 or 100 only if it is exactly that. NAN stays. */
double farm_percent_rounded(double percent);
/* "72.50%", or "n/a" for NAN. */
char *farm_percent_text(double percent);

Farm__CoverageSummary *farm_coverage_summarise(const FarmCoverage *coverage);
/* Each is NAN if a tool that it needs measured no line. The mean is of kcov and bashcov. */
double farm_summary_percent(const Farm__CoverageSummary *summary, FarmTool tool);
double farm_summary_mean(const Farm__CoverageSummary *summary);
/* The one figure for `min` and for a badge: the lowest tool's, with the mean standing for those
 * two. `*name`, if asked for, is "kcov" or "the mean of kcov and simplecov". */
double farm_summary_headline(const Farm__CoverageSummary *summary, const char **name);
/* If that figure is below a `min` from farm_percent_parse(), a sentence that says so; else NULL,
 * as it is when no line was measured. */
char *farm_summary_shortfall(const Farm__CoverageSummary *summary, uint32_t min_hundredths);
/* A warning if the two behind the mean are far apart, or else NULL. */
char *farm_summary_disagreement(const Farm__CoverageSummary *summary);
/* "kcov 72.50% (58/80), simplecov 77.78% (84/108), mean 75.14%", or "no line was measured". */
char *farm_summary_text(const Farm__CoverageSummary *summary);

/* An owned sentence for each file that was measured at different revisions, whose figures
 * therefore mean nothing. */
GPtrArray *farm_coverage_conflicts(const FarmCoverage *coverage);
/* "CELL NAME: REASON", with those parts that the note has. */
char *farm_coverage_note_text(const Farm__CoverageNote *note);
/* Each note's owned text. The warnings start with the summary's disagreement, if it has one. */
GPtrArray *farm_coverage_gap_sentences(const FarmCoverage *coverage);
GPtrArray *farm_coverage_warning_sentences(const FarmCoverage *coverage,
                                           const Farm__CoverageSummary *summary);
