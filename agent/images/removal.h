/* Taking things out of an image folder: to keep within its limit, or because a person asks. */
#pragma once
#include "agent/images/catalog.h"
#include "agent/images/pin.h"

/* Whoever removes entries, asks whether they are pinned, or changes owned/ holds this lock, which
 * lasts until the returned descriptor is closed. Taking a pin does not need it. -1 on error. */
int farm_images_lock(const char *folder, GError **error);
/* Only under that lock. */
bool farm_item_is_in_use(const char *folder, const FarmItem *item);

/* Removes what nothing can use any more, and then evicts until `more_bytes` would fit the limit,
 * or all that is left is pinned or owned. A limit of 0 is none. */
void farm_images_trim(const Farm__VmSettings *settings, uint64_t more_bytes);

/* Removes a damaged file though it is pinned, and its warm states that are not. A VM that has it
 * open runs on. */
bool farm_images_discard(const Farm__VmSettings *settings, const FarmPin *pin, GError **error);

/* `what` is an owned image's name, or the start of the name of a file, warm state or draft. What
 * depends on it goes too. If any of that is in use, it is FARM_ERROR_BUSY, and nothing changes. */
bool farm_images_remove(const char *folder, const char *what, uint64_t *freed_bytes,
                        GError **error);
