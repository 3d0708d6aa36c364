/* Finds the unit of a batch that a case belongs to, from the names in the report. In doubt it finds
 * none: that only costs a split of the batch, while a wrong answer would blame the wrong unit. */
#pragma once
#include "proto/messages.h"

typedef struct FarmAttribution FarmAttribution;

/* `units` ends with NULL, like `roots`, the absolute paths that the workspace goes by. */
FarmAttribution *farm_attribution_new(const char *const *units, const char *const *roots);
void farm_attribution_free(FarmAttribution *attribution);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmAttribution, farm_attribution_free)

/* Counts the case towards its unit, and returns that unit's place from 1, or else 0. */
uint32_t farm_attribution_add(FarmAttribution *attribution, const Farm__Case *test_case);
/* Gives the result a share for each unit, unless no case has found one. */
void farm_attribution_fill(const FarmAttribution *attribution, Farm__Result *result);
