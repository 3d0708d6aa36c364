/* How long a plan would take on idle hosts: a list schedule that knows of slots, memory, setups,
 * locks, workdirs and `after`. It is a model of the scheduler, and leaves out batches, retries and
 * warming. */
#pragma once
#include "proto/messages.h"

/* What one shard runs without a break: a unit, or a whole group. */
typedef struct {
    uint64_t duration_us;
    const bool *fits; /* for each host; at least one does */
} FarmWork;

typedef struct {
    const Farm__Recipe *recipe; /* its after_cells count from 1 among the cells before it */
    uint64_t setup_us;
    GArray *work; /* FarmWork, which the estimate sorts */

    /* What the estimate finds. */
    uint64_t start_us, end_us;
    uint32_t n_shards;
} FarmCellEstimate;

/* `hosts` holds Farm__Host. Returns when the last cell ends. */
uint64_t farm_estimate(FarmCellEstimate *cells, size_t n_cells, const GPtrArray *hosts);
