#include "coordinator/room.h"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    RESERVE_BYTES = 32 * 1024 * 1024,
    PARTS_OF_A_SMALL_DISK = 20, /* one of which is the reserve */
    MAX_MISFITS = 1000,
};

struct FarmRoom {
    const char *home;
    GHashTable *misfits; /* by digest, the uint64_t bytes that it is known to need */
};

FarmRoom *farm_room_new(const char *home)
{
    FarmRoom *room = g_new(FarmRoom, 1);
    *room = (FarmRoom){home, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    return room;
}

void farm_room_free(FarmRoom *room)
{
    if (!room)
        return;
    g_hash_table_unref(room->misfits);
    g_free(room);
}

static bool fits(const FarmRoom *room, uint64_t bytes)
{
    struct statvfs disk;
    /* Some file systems tell no size. A write that fails there is reported all the same. */
    if (statvfs(room->home, &disk) < 0 || disk.f_blocks == 0)
        return true;
    uint64_t left = (geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize;
    return left >=
           bytes + MIN(RESERVE_BYTES, disk.f_blocks * disk.f_frsize / PARTS_OF_A_SMALL_DISK);
}

static void give_up(FarmRoom *room, const char *path, const Farm__PutRequest *put)
{
    struct stat status;
    if (stat(path, &status) < 0 || status.st_size == 0)
        return;
    unlink(path);
    if (g_hash_table_size(room->misfits) >= MAX_MISFITS)
        g_hash_table_remove_all(room->misfits);
    uint64_t needed = status.st_size + put->data.len;
    g_hash_table_insert(room->misfits, g_strdup(put->blob->digest),
                        g_memdup2(&needed, sizeof needed));
}

bool farm_room_admit(FarmRoom *room, const char *path, const Farm__PutRequest *put, GError **error)
{
    const uint64_t *needed =
        put->task || put->offset > 0 ? NULL : g_hash_table_lookup(room->misfits, put->blob->digest);
    if (put->data.len == 0 || fits(room, needed ? *needed : put->data.len))
        return true;
    if (!put->task)
        give_up(room, path, put);
    return farm_fail(
        error, FARM_ERROR_IO,
        "the coordinator's disk is full: no room in %s, where the last megabytes are kept for the database",
        room->home);
}
