/* Finds the files of a blob store that no longer hold what their names say, and takes them out of
 * use. Each path ends in its blob's digest. Safe across threads. */
#pragma once
#include "base/error.h"

#include <stdint.h>

#define FARM_REMAINS_SUFFIX ".damaged"

typedef struct FarmDamageGuard FarmDamageGuard;

/* With `keeps_remains`, a damaged file is logged and renamed; without, it is removed. */
FarmDamageGuard *farm_damage_guard_new(bool keeps_remains);
void farm_damage_guard_free(FarmDamageGuard *guard);

/* Reads the file through. Damage is FARM_ERROR_CORRUPT, for as long as there are remains. */
bool farm_damage_guard_inspect(FarmDamageGuard *guard, const char *path, GError **error);
/* Whether a large file was sound a moment ago and has not changed since. Many hosts fetch one at
 * about the same time, and each checks what it gets. */
bool farm_damage_guard_trusts(FarmDamageGuard *guard, const char *path);
/* Renames a sound file into place, and removes the remains of any that was there before. */
bool farm_damage_guard_install(FarmDamageGuard *guard, const char *from, const char *path,
                               uint64_t plain_bytes, GError **error);
