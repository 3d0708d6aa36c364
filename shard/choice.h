/* Which cells a command line asks for. */
#pragma once
#include "shard/job.h"

typedef struct {
    const FarmJob *job;
    size_t cell;
} FarmChosenCell;

/* At least one FarmChosenCell, in the order of `jobs`, which holds FarmJob. */
GArray *farm_choose_cells(const GPtrArray *jobs, const FarmChoice *choice, GError **error);
