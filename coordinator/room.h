/* Which uploads fit on the disk. The last of it is kept for the database, so that leases,
 * cancelling and `farm gc` go on working. For one thread at a time. */
#pragma once
#include "proto/messages.h"

typedef struct FarmRoom FarmRoom;

/* It borrows `home`. */
FarmRoom *farm_room_new(const char *home);
void farm_room_free(FarmRoom *room);

/* Fails with FARM_ERROR_IO if the chunk may not be added to the file at `path`. Unless that is a
 * log, which people may be reading, it is then removed to leave the room to smaller uploads, and is
 * not begun again until it can get further. */
bool farm_room_admit(FarmRoom *room, const char *path, const Farm__PutRequest *put, GError **error);
