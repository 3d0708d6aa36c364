#include "artifacts/damage.h"

#include "artifacts/pack.h"
#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LARGE_BYTES = 4 * 1024 * 1024,
    TRUSTED_MS = 5 * 60 * 1000,
    MAX_TRUSTED = 4096,
};

typedef struct {
    struct stat status;
    int64_t until_ms;
} Trust;

struct FarmDamageGuard {
    bool keeps_remains;
    GMutex mutex; /* also keeps a sound file from being set aside for the one that it replaces */
    GHashTable *trusted; /* Trust by path */
};

FarmDamageGuard *farm_damage_guard_new(bool keeps_remains)
{
    FarmDamageGuard *guard = g_new0(FarmDamageGuard, 1);
    guard->keeps_remains = keeps_remains;
    g_mutex_init(&guard->mutex);
    guard->trusted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return guard;
}

void farm_damage_guard_free(FarmDamageGuard *guard)
{
    g_hash_table_unref(guard->trusted);
    g_mutex_clear(&guard->mutex);
    g_free(guard);
}

static char *remains_of(const char *path)
{
    return g_strconcat(path, FARM_REMAINS_SUFFIX, NULL);
}

static void trust(FarmDamageGuard *guard, const char *path, const struct stat *status,
                  uint64_t plain_bytes)
{
    if (plain_bytes < LARGE_BYTES)
        return;
    if (g_hash_table_size(guard->trusted) >= MAX_TRUSTED)
        g_hash_table_remove_all(guard->trusted);
    Trust until = {*status, farm_now_ms() + TRUSTED_MS};
    g_hash_table_replace(guard->trusted, g_strdup(path), g_memdup2(&until, sizeof until));
}

bool farm_damage_guard_trusts(FarmDamageGuard *guard, const char *path)
{
    struct stat now;
    if (stat(path, &now) < 0)
        return false;
    g_mutex_lock(&guard->mutex);
    const Trust *then = g_hash_table_lookup(guard->trusted, path);
    bool holds = then && farm_now_ms() < then->until_ms && now.st_ino == then->status.st_ino &&
                 now.st_size == then->status.st_size &&
                 now.st_ctim.tv_sec == then->status.st_ctim.tv_sec &&
                 now.st_ctim.tv_nsec == then->status.st_ctim.tv_nsec;
    g_mutex_unlock(&guard->mutex);
    return holds;
}

static bool count_bytes(const void *data G_GNUC_UNUSED, size_t size, void *total,
                        GError **error G_GNUC_UNUSED)
{
    *(uint64_t *)total += size;
    return true;
}

/* By the name alone: the size that goes with a digest is only a peer's word. */
static bool read_through(const FarmFile *file, char *digest, uint64_t *plain_bytes, GError **error)
{
    Farm__Blob blob = FARM__BLOB__INIT;
    blob.digest = digest;
    blob.size = UINT64_MAX;
    g_autoptr(FarmUnpacker) unpacker = farm_unpacker_new(&blob, count_bytes, plain_bytes);
    if (!farm_file_read(file, farm_unpacker_write, unpacker, error))
        return false;
    blob.size = *plain_bytes;
    return farm_unpacker_finish(unpacker, error);
}

static void take_out_of_use(FarmDamageGuard *guard, const char *path, const struct stat *damaged,
                            const GError *damage)
{
    struct stat named;
    g_hash_table_remove(guard->trusted, path);
    if (stat(path, &named) < 0 || named.st_ino != damaged->st_ino)
        return;
    g_autofree char *remains = remains_of(path);
    if (guard->keeps_remains && rename(path, remains) == 0)
        farm_log("%s; it is set aside as %s", damage->message, remains);
    else
        unlink(path); /* on a full disk, even a rename may fail */
}

static bool fail_to_open(const char *path, const char *digest, GError **error)
{
    int cause = errno;
    g_autofree char *remains = remains_of(path);
    if (cause == ENOENT && access(remains, F_OK) == 0)
        return farm_fail(error, FARM_ERROR_CORRUPT, "blob %s is damaged, and was set aside",
                         digest);
    errno = cause;
    return farm_fail_errno(error, "cannot read %s", path);
}

bool farm_damage_guard_inspect(FarmDamageGuard *guard, const char *path, GError **error)
{
    g_autofree char *digest = g_path_get_basename(path);
    g_auto(FarmFd) fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_to_open(path, digest, error);

    uint64_t plain_bytes = 0;
    GError *damage = NULL;
    bool is_sound = read_through(&(FarmFile){fd, path}, digest, &plain_bytes, &damage);
    /* Such as a bad sector, for which a client would otherwise keep trying. */
    if (!is_sound && !farm_error_is(damage, FARM_ERROR_CORRUPT)) {
        damage->code = FARM_ERROR_CORRUPT;
        g_prefix_error(&damage, "blob %s is damaged: ", digest);
    }

    g_mutex_lock(&guard->mutex);
    if (is_sound)
        trust(guard, path, &status, plain_bytes);
    else
        take_out_of_use(guard, path, &status, damage);
    g_mutex_unlock(&guard->mutex);
    if (damage)
        g_propagate_error(error, damage);
    return is_sound;
}

bool farm_damage_guard_install(FarmDamageGuard *guard, const char *from, const char *path,
                               uint64_t plain_bytes, GError **error)
{
    g_autofree char *remains = remains_of(path);
    struct stat status;
    g_mutex_lock(&guard->mutex);
    bool is_in = rename(from, path) == 0 || farm_fail_errno(error, "cannot write %s", path);
    if (is_in && guard->keeps_remains && stat(path, &status) == 0) {
        unlink(remains);
        trust(guard, path, &status, plain_bytes);
    }
    g_mutex_unlock(&guard->mutex);
    return is_in;
}
