/* First estimates of how long units take: {"default": 6, "weights": {"name": 95}}, in seconds. */
#pragma once
#include "proto/messages.h"

typedef struct {
    uint64_t default_us; /* 0: none */
    GHashTable *by_name; /* to uint64_t *, in microseconds and above zero */
} FarmWeights;

FarmWeights *farm_weights_new(void);
/* Errors start with "FILE:LINE: ". */
FarmWeights *farm_weights_parse(const char *file, const char *text, size_t size, GError **error);
void farm_weights_free(FarmWeights *weights);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmWeights, farm_weights_free)

void farm_weights_set(FarmWeights *weights, const char *name, uint64_t duration_us);
/* 0 if the name has no weight of its own. */
uint64_t farm_weights_get(const FarmWeights *weights, const char *name);
/* 0 if there are none. */
uint64_t farm_weights_mean_us(const FarmWeights *weights);
/* Sorted by bytes. The array borrows them. */
GPtrArray *farm_weights_names(const FarmWeights *weights);

/* What farm_weights_parse() reads, a name a line, to the millisecond. */
char *farm_weights_text(const FarmWeights *weights);
