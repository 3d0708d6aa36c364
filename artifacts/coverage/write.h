/* One tool's coverage in the formats that other programs read. Equal coverage gives equal bytes.
 * Each file names the tool, so that it is not pooled with another's when it is merged again.
 *
 * The caller checks the stream for errors. */
#pragma once
#include "artifacts/coverage/figures.h"

#include <stdio.h>

/* Fails for a number that no source could have, and that would take gigabytes to write: a result
 * set has an item for each line up to the last, and lcov a record for each branch. */
bool farm_write_check(const FarmCoverage *coverage, GError **error);

void farm_write_lcov(FILE *stream, const FarmCoverage *coverage, FarmTool tool);
void farm_write_cobertura(FILE *stream, const FarmCoverage *coverage, FarmTool tool);
void farm_write_resultset(FILE *stream, const FarmCoverage *coverage, FarmTool tool);

/* For shields.io's endpoint badge. It shows a figure only if that is known and `doubt`, a word for
 * what is wrong with it, is NULL. */
void farm_write_badge(FILE *stream, const char *label, double percent, const char *doubt);
