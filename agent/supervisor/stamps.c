#include "agent/supervisor/slot.h"

#include "base/glob.h"

#include <string.h>
#include <sys/stat.h>
#include <time.h>

enum {
    TICK_POLL_US = 500,
    LONGEST_TICK_NS = 20 * 1000 * 1000,
};

/* The change time, since a program can set the modification time back. */
typedef struct {
    uint64_t inode;
    int64_t size, changed_ns;
} Stamp;

static int64_t nanoseconds(struct timespec time)
{
    return time.tv_sec * G_GINT64_CONSTANT(1000000000) + time.tv_nsec;
}

static bool status_of(const char *workspace, const char *path, struct stat *status)
{
    g_autofree char *full = g_canonicalize_filename(path, workspace);
    return lstat(full, status) == 0;
}

static Stamp stamp_of(const char *workspace, const char *path)
{
    struct stat status;
    if (!status_of(workspace, path, &status))
        return (Stamp){0};
    return (Stamp){status.st_ino, status.st_size, nanoseconds(status.st_ctim)};
}

static bool add_files(GHashTable *files, const char *workspace, const char *path, GError **error)
{
    struct stat status;
    if (!status_of(workspace, path, &status))
        return true;
    if (!S_ISDIR(status.st_mode)) {
        g_hash_table_add(files, g_strdup(path));
        return true;
    }

    g_autofree char *full = g_canonicalize_filename(path, workspace);
    g_autoptr(GDir) listing = g_dir_open(full, 0, error);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *below = g_build_filename(path, name, NULL);
        if (!add_files(files, workspace, below, error))
            return false;
    }
    return listing != NULL;
}

static gint compare_paths(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

GPtrArray *farm_stamps_find_files(const char *workspace, GStrv globs, GError **error)
{
    g_autoptr(GPtrArray) matches = farm_glob_find(workspace, globs, g_strv_length(globs), error);
    if (!matches)
        return NULL;
    g_autoptr(GHashTable) files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < matches->len; i++)
        if (!add_files(files, workspace, matches->pdata[i], error))
            return NULL;

    guint count = 0;
    g_autofree gpointer *paths = g_hash_table_get_keys_as_array(files, &count);
    g_hash_table_steal_all(files);
    GPtrArray *sorted = g_ptr_array_new_full(count, g_free);
    for (guint i = 0; i < count; i++)
        g_ptr_array_add(sorted, paths[i]);
    g_ptr_array_sort(sorted, compare_paths);
    return sorted;
}

/* File times move in ticks of a few milliseconds, and a quick unit may fit into one. */
static void await_tick_after(int64_t time_ns)
{
    struct timespec now;
    while (clock_gettime(CLOCK_REALTIME_COARSE, &now) == 0 && nanoseconds(now) <= time_ns &&
           nanoseconds(now) > time_ns - LONGEST_TICK_NS)
        g_usleep(TICK_POLL_US);
}

GHashTable *farm_stamps_take(const char *workspace, GStrv globs, GError **error)
{
    g_autoptr(GPtrArray) files = farm_stamps_find_files(workspace, globs, error);
    if (!files)
        return NULL;
    GHashTable *stamps = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    int64_t newest_ns = 0;
    for (guint i = 0; i < files->len; i++) {
        Stamp stamp = stamp_of(workspace, files->pdata[i]);
        newest_ns = MAX(newest_ns, stamp.changed_ns);
        g_hash_table_insert(stamps, g_strdup(files->pdata[i]), g_memdup2(&stamp, sizeof stamp));
    }
    await_tick_after(newest_ns);
    return stamps;
}

bool farm_stamps_match(GHashTable *stamps, const char *workspace, const char *path)
{
    const Stamp *before = g_hash_table_lookup(stamps, path);
    if (!before)
        return false;
    Stamp now = stamp_of(workspace, path);
    return now.inode == before->inode && now.size == before->size &&
           now.changed_ns == before->changed_ns;
}
