/* Checks a packed file while it grows at its end. Safe across threads. */
#pragma once
#include "artifacts/pack.h"

typedef struct FarmBlobCheck FarmBlobCheck;

/* It gives up on a file that unpacks to more than `max_plain_bytes`. */
FarmBlobCheck *farm_blob_check_new(const char *path, uint64_t max_plain_bytes);
FarmBlobCheck *farm_blob_check_ref(FarmBlobCheck *check);
void farm_blob_check_unref(FarmBlobCheck *check);

/* Reads what has been added, and starts writing it to disk. */
void farm_blob_check_catch_up(FarmBlobCheck *check);
/* The SHA-256 of the plain bytes if the file that is at the path now is the blob, or else NULL. It
 * can be asked once. */
char *farm_blob_check_finish(FarmBlobCheck *check, const Farm__Blob *blob);
