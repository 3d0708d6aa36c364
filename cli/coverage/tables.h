/* Coverage on a terminal. */
#pragma once
#include "cli/coverage/findings.h"

#include <stdio.h>

/* A table of each tool's files, unless the findings have something more particular to show; then
 * the totals. */
void farm_findings_print(const FarmFindings *findings, FILE *stream);
/* The gaps, conflicts and warnings, the first few of each, on standard error. */
void farm_findings_print_doubts(const FarmFindings *findings);
