/* The blobs that have come into use since a collection began, which its marks may lack. Safe across
 * threads: once a blob is noted, it is either gone already or stays. */
#pragma once
#include "base/error.h"

typedef struct FarmSparing FarmSparing;

FarmSparing *farm_sparing_new(void);
void farm_sparing_free(FarmSparing *sparing);

/* Forgets all, and says whether to take notes from now on. */
void farm_sparing_reset(FarmSparing *sparing, bool is_on);
/* Fits farm_blobs_watch_use(). */
void farm_sparing_note(const char *digest, void *sparing);
bool farm_sparing_has(FarmSparing *sparing, const char *digest);

/* Removes the blob's file unless it is noted, which is no error. Returns whether it did. */
bool farm_sparing_remove(FarmSparing *sparing, const char *digest, const char *path,
                         GError **error);
