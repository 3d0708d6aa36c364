/* The `images` of a job file. One definition gives an image for each cell that uses it, since its
 * values may hold the cell's variables. A catalogue borrows from the YAML document. */
#pragma once
#include "shard/jobfile.h"
#include "shard/scope.h"

typedef struct {
    const FarmYaml *map; /* NULL if the file has no images */
    GPtrArray *names;    /* ends with NULL */
    GPtrArray *jobs;   /* FarmMention, whether or not a cell uses them, less those with variables */
    GHashTable *paths; /* the set of every `path` so far */
} FarmCatalogue;

/* Checks each image as far as it can be without a cell. `map` may be NULL. */
FarmCatalogue *farm_catalogue_read(const FarmYaml *map, GError **error);
void farm_catalogue_free(FarmCatalogue *catalogue);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmCatalogue, farm_catalogue_free)

/* Completes the cell's image, which has only its name, and adds the jobs that build it to the
 * cell's `after`. One that the file does not define stays a name. */
bool farm_catalogue_fill(FarmCatalogue *catalogue, FarmPlannedCell *cell, FarmScope *scope,
                         GError **error);
