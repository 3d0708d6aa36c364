/* farm.yaml: reading it, and expanding its jobs into cells. Every job is checked when the file is
 * read, whether or not it will run. Errors start with "NAME:LINE: ". */
#pragma once
#include "proto/messages.h"

typedef struct FarmJobFile FarmJobFile;

/* `name` is what messages call the file. */
FarmJobFile *farm_job_file_parse(const char *name, const char *text, size_t size, GError **error);
void farm_job_file_free(FarmJobFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmJobFile, farm_job_file_free)

typedef struct {
    char *project; /* NULL: the folder's name */
    GStrv snapshot_include;
    GStrv snapshot_exclude;
    bool snapshot_git;
} FarmProjectSettings;

const FarmProjectSettings *farm_job_file_settings(const FarmJobFile *file);

/* What the command line chose. Each list ends with NULL, and may itself be NULL. */
typedef struct {
    char *const *jobs; /* none: every job without `default: false` */
    char *const *sets; /* "AXIS=A[,B]"; one axis may be given several times */
} FarmChoice;

typedef struct {
    Farm__Recipe *recipe;
    GPtrArray *units; /* Farm__Unit; empty if the recipe has `list` or `files` */
} FarmPlannedCell;

FarmPlannedCell *farm_planned_cell_new(Farm__Recipe *owned_recipe);
void farm_planned_cell_free(FarmPlannedCell *cell);

/* The chosen cells as FarmPlannedCell, in the file's order. Choosing none is an error. */
GPtrArray *farm_job_file_plan(const FarmJobFile *file, const FarmChoice *choice, GError **error);
