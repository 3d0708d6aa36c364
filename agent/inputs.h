/* What a shard takes from its prerequisites: the tree that becomes $FARM_IN, and its image's files.
 */
#pragma once
#include "artifacts/blobs.h"
#include "proto/client.h"

/* Replaces the opening's `inputs` by an `input_tree`, unless they are all for the image. That tree
 * and its contents are in `cache` afterwards. Each file of the image that is an artifact gets its
 * `content`, and is left out of the tree: the image folder fetches it. */
bool farm_inputs_fetch(FarmClient *client, Farm__ShardOpening *opening, FarmBlobs *cache,
                       GError **error);
