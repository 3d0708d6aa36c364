/* Carries the paths that a job keeps from one workspace to the next, by renaming them.
 *
 * Build tools go by modification times, so the times of the snapshot's files are carried too: an
 * unchanged file gets its old one, and any other is newer than all that was kept. A cache is only
 * an aid, so whatever cannot be carried is dropped. */
#pragma once
#include "artifacts/blobs.h"

typedef struct FarmKeep FarmKeep;

/* `workspace` and `recipe` are borrowed. */
FarmKeep *farm_keep_new(const char *stash, const char *workspace, const Farm__Recipe *recipe);
void farm_keep_free(FarmKeep *keep);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmKeep, farm_keep_free)

/* Makes the workspace, which must not exist, from the stash and then the snapshot. */
bool farm_keep_unpack(FarmKeep *keep, const FarmBlobs *cache, const Farm__Blob *snapshot,
                      GError **error);
/* Once no process is left in the workspace. */
bool farm_keep_stash(FarmKeep *keep, GError **error);
