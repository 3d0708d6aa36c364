/* With no root known, paths stay absolute. This notices when one file would then be counted as
 * several, because it was measured in checkouts at different places. */
#pragma once
#include "artifacts/coverage/coverage.h"

typedef struct FarmSplits FarmSplits;

FarmSplits *farm_splits_new(void);
void farm_splits_free(FarmSplits *splits);

/* The paths of one run of a tool, as they go into the result. */
void farm_splits_add_run(FarmSplits *splits, FarmTool tool, const GPtrArray *paths);
/* Fails, saying which roots to give, if a file is split. */
bool farm_splits_check(const FarmSplits *splits, GError **error);
