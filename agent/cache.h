/* The host's copies of snapshots and of earlier jobs' artifacts, kept within a limit. The blobs
 * that were needed longest ago go first, and never those of a shard that is open.
 *
 * One thread uses it. Supervisors only read its folder, so the worst a failure here can do is to
 * leave the cache too large; it is logged and no more. */
#pragma once
#include "artifacts/blobs.h"

typedef struct FarmCache FarmCache;

FarmCache *farm_cache_new(const char *folder, uint64_t limit_bytes);
void farm_cache_free(FarmCache *cache);

/* Where to fetch to. Looking for a blob there counts as needing it. */
FarmBlobs *farm_cache_blobs(const FarmCache *cache);
/* Keeps a tree, which may be NULL, and its contents until `holder` is released. */
void farm_cache_hold(FarmCache *cache, uint64_t holder, const Farm__Blob *tree);
void farm_cache_release(FarmCache *cache, uint64_t holder);
/* After each fetch, whatever came of it: counts what is new, and makes room if that is too much. */
void farm_cache_trim(FarmCache *cache);
