/* Where a task's files may come from, and be removed from. */
#pragma once
#include "agent/supervisor/slot.h"

/* Fails if the absolute, tidy `path` seems to be in the workspace or in $FARM_OUT, while a symlink
 * above it leads out of both. The last part of the path may be any symlink. */
bool farm_bounds_check(const FarmTask *task, const char *path, GError **error);
