/* Finds the inputs among files and folders. What should be one and cannot be becomes a note. */
#pragma once
#include "artifacts/coverage/coverage.h"
#include "artifacts/coverage/sniff.h"

typedef struct {
    char *name; /* the path by which it was found first */
    char *real_path;
    FarmForm form;
    bool is_export;
    guint origin; /* the same for all that one search found first */
} FarmInput;

typedef struct FarmFinder FarmFinder;

/* Gaps and warnings go to `notes`. */
FarmFinder *farm_finder_new(FarmCoverage *notes);
void farm_finder_free(FarmFinder *finder);

/* As farm_intake_pass_over(), farm_intake_add() and farm_intake_add_found(). */
void farm_finder_pass_over(FarmFinder *finder, const char *folder);
void farm_finder_search(FarmFinder *finder, const char *path);
GPtrArray *farm_finder_search_among(FarmFinder *finder, const GPtrArray *paths);

/* FarmInput, with each file once. Borrowed. */
const GPtrArray *farm_finder_inputs(const FarmFinder *finder);
