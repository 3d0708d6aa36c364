/* A run as Markdown for a pull request's comment or a CI step's summary. */
#pragma once
#include "cli/view.h"

/* It is under GitHub's 65,536 characters however large the run. `baseline` may be NULL. */
char *farm_markdown_summary(FarmView *view, FarmView *baseline, GError **error);
