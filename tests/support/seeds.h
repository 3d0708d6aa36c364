/* Properties that must hold for whatever a seed draws. */
#pragma once
#include "tests/support/testing.h"

typedef struct {
    const char *name;
    void (*check)(GRand *random);
    uint32_t n_seeds;
} Property;

/* Runs each as a test, from seed 1, or only with $SEED. A failure prints the command that replays
 * it. Evaluates to the number of failures. */
#define run_properties(properties) run_seeded(#properties, (properties), G_N_ELEMENTS(properties))
int run_seeded(const char *group, const Property *properties, size_t n_properties);

/* Both ends are included. */
uint32_t draw(GRand *random, uint32_t least, uint32_t most);
void shuffle(GRand *random, GPtrArray *items);
