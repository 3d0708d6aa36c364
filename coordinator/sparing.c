#include "coordinator/sparing.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct FarmSparing {
    GMutex mutex;
    GHashTable *digests;
    bool is_on;
};

FarmSparing *farm_sparing_new(void)
{
    FarmSparing *sparing = g_new0(FarmSparing, 1);
    g_mutex_init(&sparing->mutex);
    sparing->digests = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return sparing;
}

void farm_sparing_free(FarmSparing *sparing)
{
    g_hash_table_unref(sparing->digests);
    g_mutex_clear(&sparing->mutex);
    g_free(sparing);
}

void farm_sparing_reset(FarmSparing *sparing, bool is_on)
{
    g_mutex_lock(&sparing->mutex);
    g_hash_table_remove_all(sparing->digests);
    sparing->is_on = is_on;
    g_mutex_unlock(&sparing->mutex);
}

void farm_sparing_note(const char *digest, void *user)
{
    FarmSparing *sparing = user;
    g_mutex_lock(&sparing->mutex);
    if (sparing->is_on)
        g_hash_table_add(sparing->digests, g_strdup(digest));
    g_mutex_unlock(&sparing->mutex);
}

bool farm_sparing_has(FarmSparing *sparing, const char *digest)
{
    g_mutex_lock(&sparing->mutex);
    bool has = g_hash_table_contains(sparing->digests, digest);
    g_mutex_unlock(&sparing->mutex);
    return has;
}

bool farm_sparing_remove(FarmSparing *sparing, const char *digest, const char *path, GError **error)
{
    /* Freeing a large file is slow. While this is open that has to wait, and so the loop need not.
     */
    g_auto(FarmFd) fd = open(path, O_PATH | O_CLOEXEC);
    g_mutex_lock(&sparing->mutex);
    bool is_removed = !g_hash_table_contains(sparing->digests, digest) &&
                      (unlink(path) == 0 ||
                       (errno != ENOENT && farm_fail_errno(error, "cannot remove %s", path)));
    g_mutex_unlock(&sparing->mutex);
    return is_removed;
}
