/* The coverage of a run's cells as it adds up, and what it means for the run. For one thread at a
 * time, and not the loop's: it reads and writes blobs. */
#pragma once
#include "artifacts/blobs.h"

typedef struct FarmSweep FarmSweep;

/* `cells` holds each Farm__Cell of the run. The blobs are borrowed. */
FarmSweep *farm_sweep_new(const GPtrArray *cells, FarmBlobs *blobs);
void farm_sweep_free(FarmSweep *sweep);

/* For each unit that has ended, once. `attempt` is its `coverage_task`, or NULL. */
void farm_sweep_add(FarmSweep *sweep, const Farm__UnitState *unit, const Farm__Task *attempt);

typedef struct {
    uint32_t cell;
    bool is_met;
} FarmSweepMin;

/* A FarmSweepMin for each prerequisite whose `min` can be judged by now, and has not been. `cells`
 * are the same, as they are now. The problems are told only at the end. */
GArray *farm_sweep_judge_mins(const FarmSweep *sweep, const GPtrArray *cells);

/* What farm_scheduler_take_coverage() takes. */
typedef struct {
    Farm__CoverageSummary *summary;
    GPtrArray *blobs, *problems;
} FarmSweepOutcome;

/* `cells` are the same, as they are after the last unit. */
FarmSweepOutcome farm_sweep_conclude(FarmSweep *sweep, const GPtrArray *cells);
void farm_sweep_outcome_clear(FarmSweepOutcome *outcome);
