/* One job of a job file: its matrix, its overrides, and the cells that they give. A job borrows
 * from the YAML document, and from the presets. */
#pragma once
#include "shard/catalogue.h"
#include "shard/matrix.h"

typedef struct {
    const char *name;
    bool is_default;
    FarmCatalogue *images; /* borrowed */
    FarmMatrix *matrix;
    GPtrArray *sections; /* its preset's keys and overrides, and then its own */
    /* Lists of FarmMention. */
    GPtrArray **after;           /* for each cell; NULL for one that is excluded */
    GPtrArray *after_as_written; /* whether or not a cell uses them, less those with variables */
} FarmJob;

/* What the jobs of a file add up to so far. Each cell is built as it is read, chosen or not. */
typedef struct {
    size_t n_cells, n_after;
} FarmJobTotals;

/* Reads an entry of `jobs`, and checks every cell of it. `preset` is the built-in job that it
 * starts from, or NULL. */
FarmJob *farm_job_read(const FarmYaml *entry, const FarmYaml *preset, FarmCatalogue *images,
                       FarmJobTotals *totals, GError **error);
void farm_job_free(FarmJob *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmJob, farm_job_free)

/* How many units the cell has before any host lists them. */
size_t farm_job_count_units(const FarmJob *job, size_t cell);
FarmPlannedCell *farm_job_plan_cell(const FarmJob *job, size_t cell, GError **error);
