/* A job's `matrix`, `aliases` and `exclude`. A cell is a number, counted with the last axis varying
 * fastest; a job without axes has just cell 0. Names are borrowed from the YAML document. */
#pragma once
#include "base/yaml.h"

typedef struct {
    const char *name;
    GPtrArray *spellings; /* the values, then the aliases, then NULL */
    size_t n_values;
    GHashTable *indexes; /* from a spelling to the index of its value */
    size_t stride;       /* from a cell to the one with this axis's next value */
} FarmAxis;

typedef struct {
    GPtrArray *axes;     /* FarmAxis */
    GPtrArray *excluded; /* FarmCellFilter */
    size_t n_cells;      /* the excluded ones too */
} FarmMatrix;

/* The job's axes replace those of its `preset`, which may be NULL, one by one. The preset's aliases
 * hold as far as their values are left. */
FarmMatrix *farm_matrix_read(const FarmYaml *job, const FarmYaml *preset, GError **error);
void farm_matrix_free(FarmMatrix *matrix);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmMatrix, farm_matrix_free)

/* NULL if there is none of that name. */
const FarmAxis *farm_matrix_axis(const FarmMatrix *matrix, const char *name);
bool farm_matrix_excludes(const FarmMatrix *matrix, size_t cell);

bool farm_axis_knows(const FarmAxis *axis, const char *spelling);
bool farm_axis_is_alias(const FarmAxis *axis, const char *alias, const char *value);
const char *farm_axis_value(const FarmAxis *axis, size_t cell);

/* Picks cells by their values. A new one matches every cell. */
typedef struct FarmCellFilter FarmCellFilter;

FarmCellFilter *farm_cell_filter_new(void);
/* Reads a map from axes to values, leaving `other_key`, which may be NULL, to the caller. */
FarmCellFilter *farm_cell_filter_read(const FarmMatrix *matrix, const FarmYaml *map,
                                      const char *other_key, GError **error);
/* The same for a preset's, which may name values that the job has dropped. */
FarmCellFilter *farm_cell_filter_of_preset(const FarmMatrix *matrix, const FarmYaml *map);
void farm_cell_filter_free(FarmCellFilter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmCellFilter, farm_cell_filter_free)

/* Narrows the axis to the spellings allowed so far. One that the axis lacks allows nothing. */
void farm_cell_filter_allow(FarmCellFilter *filter, const FarmAxis *axis, const char *spelling);
bool farm_cell_filter_matches(const FarmCellFilter *filter, size_t cell);
