/* Splits names into fixed shards that finish at about the same time. Machines that share nothing
 * but the input must agree, so the outcome depends on neither its order, a clock nor rounding. */
#pragma once
#include "shard/weights.h"

/* The names of one shard, from 0, longest first. `names` may hold repeats, which count once; the
 * result borrows from it. A name without a weight gets the default, or else the mean of those among
 * `names` that have one. */
GPtrArray *farm_split(const GPtrArray *names, const FarmWeights *weights, size_t shard,
                      size_t n_shards);
