/* Which cells a command line asks for. */
#pragma once
#include "shard/job.h"

typedef struct {
    const FarmJob *job;
    size_t cell;
    GArray *after; /* uint32_t: the places, from 1, of the cells that it waits for */
    bool is_prerequisite;
    bool is_implied; /* its job was not chosen */
} FarmChosenCell;

/* At least one FarmChosenCell, in the order of `jobs`, which holds FarmJob as
 * farm_after_sort_jobs() left them. The cells that chosen ones wait for are among them. */
GArray *farm_choose_cells(const GPtrArray *jobs, const FarmChoice *choice, GError **error);
