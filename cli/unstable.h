/* Under --repeat, the units that both passed and failed. */
#pragma once
#include "cli/view.h"

typedef struct {
    uint32_t cell;
    char *name;
    uint32_t n_passed, n_failed;
} FarmUnstable;

/* In their listed order. Empty without --repeat. */
GPtrArray *farm_find_unstable(FarmView *view, GError **error);
