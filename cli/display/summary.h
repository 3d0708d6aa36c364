/* A run in words: what went wrong, each with its evidence and the command that repeats it. */
#pragma once
#include "cli/display/terminal.h"
#include "cli/view.h"

/* A line for each unit that has a verdict or waits, and for each cell that waits to be listed. */
bool farm_summary_print_units(FarmView *view, const FarmScreen *screen, GError **error);
/* The failures, errors, flaky units and problems, and then the totals if the run is done. */
bool farm_summary_print(FarmView *view, const FarmScreen *screen, GError **error);
