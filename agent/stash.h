/* Where the paths that a job keeps wait for the next shard of their cell: $home/keep/SLOT/KEY. Each
 * slot has its own, since build caches hold the workspace's absolute path. */
#pragma once
#include "proto/messages.h"

/* Equal for the shards of one project and cell. NULL if the recipe keeps nothing. Does no I/O. */
char *farm_stash_key(const Farm__ShardOpening *opening);
char *farm_stash_path(const char *home, const char *slot, const char *key);

void farm_stash_list(const char *home, size_t n_slots,
                     void (*found)(size_t slot, const char *key, void *user), void *user);
