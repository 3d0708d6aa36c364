#include "artifacts/check.h"

#include <fcntl.h>
#include <sys/stat.h>

struct FarmBlobCheck {
    GMutex mutex;
    char *path;
    int fd;
    uint64_t room_bytes;
    FarmUnpacker *unpacker; /* NULL once it has failed or answered */
};

static bool use_room(const void *data G_GNUC_UNUSED, size_t size, void *user, GError **error)
{
    FarmBlobCheck *check = user;
    if (size > check->room_bytes)
        return farm_fail(error, FARM_ERROR_CORRUPT, "%s unpacks to too much", check->path);
    check->room_bytes -= size;
    return true;
}

FarmBlobCheck *farm_blob_check_new(const char *path, uint64_t max_plain_bytes)
{
    FarmBlobCheck *check = g_atomic_rc_box_new0(FarmBlobCheck);
    g_mutex_init(&check->mutex);
    check->path = g_strdup(path);
    check->fd = -1;
    check->room_bytes = max_plain_bytes;
    check->unpacker = farm_unpacker_new(NULL, use_room, check);
    return check;
}

FarmBlobCheck *farm_blob_check_ref(FarmBlobCheck *check)
{
    return g_atomic_rc_box_acquire(check);
}

static void check_clear(gpointer data)
{
    FarmBlobCheck *check = data;
    farm_unpacker_free(check->unpacker);
    farm_close(&check->fd);
    g_free(check->path);
    g_mutex_clear(&check->mutex);
}

void farm_blob_check_unref(FarmBlobCheck *check)
{
    if (check)
        g_atomic_rc_box_release_full(check, check_clear);
}

static void read_on(FarmBlobCheck *check)
{
    if (check->unpacker && check->fd < 0)
        check->fd = open(check->path, O_RDONLY | O_CLOEXEC);
    if (check->unpacker && !farm_file_read(&(FarmFile){check->fd, check->path}, farm_unpacker_write,
                                           check->unpacker, NULL))
        g_clear_pointer(&check->unpacker, farm_unpacker_free);
}

void farm_blob_check_catch_up(FarmBlobCheck *check)
{
    g_mutex_lock(&check->mutex);
    read_on(check);
    sync_file_range(check->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    g_mutex_unlock(&check->mutex);
}

char *farm_blob_check_finish(FarmBlobCheck *check, const Farm__Blob *blob)
{
    g_mutex_lock(&check->mutex);
    read_on(check);
    struct stat read, named;
    bool confirms = check->unpacker && fstat(check->fd, &read) == 0 &&
                    stat(check->path, &named) == 0 && read.st_ino == named.st_ino &&
                    farm_unpacker_finish_as(check->unpacker, blob, NULL);
    char *digest = confirms ? g_strdup(farm_unpacker_digest(check->unpacker)) : NULL;
    g_clear_pointer(&check->unpacker, farm_unpacker_free);
    g_mutex_unlock(&check->mutex);
    return digest;
}
