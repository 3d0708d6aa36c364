/* How the keys of a job and its overrides become the recipe of a cell. */
#pragma once
#include "shard/catalogue.h"

/* A job's own keys, its preset's, or those of one override of either. */
typedef struct {
    const FarmYaml *map;
    bool is_override;
    const FarmYaml *unit_globs; /* set if the override picks units */
} FarmLayer;

bool farm_layer_check_keys(const FarmLayer *layer, GError **error);
/* Checks each value as far as it can be without a cell. The scope's variables are open.
 * `scratch` is a new cell, which takes the values that could be read. */
bool farm_layer_check_values(const FarmLayer *layer, FarmScope *scope, FarmPlannedCell *scratch,
                             GError **error);

/* `layers` holds checked FarmLayer pointers: the preset's and its overrides for one cell, and then
 * the same of the job. */

/* The `units`, `files` or `list` that is in force, or NULL. */
const FarmYaml *farm_layers_unit_source(const GPtrArray *layers);
/* Fills in all but the job's name and the axes, and adds the job's `env` to the scope. */
bool farm_recipe_fill(FarmPlannedCell *cell, const GPtrArray *layers, FarmCatalogue *images,
                      FarmScope *scope, GError **error);
