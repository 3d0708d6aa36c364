/* Tells whether a golden file still holds what was put there. Hashing a disk for each shard would
 * cost more than the shard, so it is hashed only once it looks changed, or a week has passed. */
#pragma once
#include "agent/images/pin.h"

/* Notes that the pinned file, as it is now, has this SHA-256. */
bool farm_seal_write(const FarmPin *pin, const char *digest, GError **error);
/* Damage is FARM_ERROR_CORRUPT. A file with no readable seal passes, as nothing is known of it. */
bool farm_seal_check(const FarmPin *pin, const FarmProgress *progress, GError **error);
