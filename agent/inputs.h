/* Gathers the artifacts of a shard's prerequisites into the one tree that becomes $FARM_IN. */
#pragma once
#include "artifacts/blobs.h"
#include "proto/client.h"

/* The tree and all its contents are in `cache` afterwards. */
Farm__Blob *farm_inputs_fetch(FarmClient *client, const Farm__ShardOpening *opening,
                              FarmBlobs *cache, GError **error);
