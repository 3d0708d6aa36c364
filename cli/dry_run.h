/* --dry-run: what a run would do, without sending or starting anything. */
#pragma once
#include "cli/project.h"

/* On the farm, or with `here` on that host alone. Returns the exit status, or -1. */
int farm_dry_run(FarmProject *project, const Farm__Host *here, bool json, GError **error);
