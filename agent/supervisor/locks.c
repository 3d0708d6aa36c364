/* The host's locks: a flock on each lock file, and on the workdir. */
#include "agent/supervisor/slot.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

enum {
    OPEN_FLAGS = O_CLOEXEC | O_NOCTTY | O_NONBLOCK,
    MAX_COMMAND_BYTES = 64,
};

/* A line reads "1: FLOCK  ADVISORY  WRITE PID MAJOR:MINOR:INODE 0 EOF"; a waiter's has a "->". */
static int64_t find_holder(const struct stat *file)
{
    g_autofree char *table = NULL;
    if (!g_file_get_contents("/proc/locks", &table, NULL, NULL))
        return 0;
    g_autofree char *device =
        g_strdup_printf("%02x:%02x", major(file->st_dev), minor(file->st_dev));
    g_autofree char *pattern = g_strdup_printf(
        "^\\d+: FLOCK +\\w+ +\\w+ +(\\d+) (\\w+:\\w+):%" PRIu64 " ", (uint64_t)file->st_ino);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int64_t pid = 0;
    size_t count = 0;
    for (g_regex_match(regex, table, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL), count++) {
        g_autofree char *digits = g_match_info_fetch(match, 1);
        g_autofree char *listed_device = g_match_info_fetch(match, 2);
        pid = g_ascii_strtoll(digits, NULL, 10);
        if (g_str_equal(listed_device, device))
            return pid;
    }
    /* On btrfs and overlays, the table has another device than stat gives. */
    return count == 1 ? pid : 0;
}

/* By its program's name, since arguments may hold secrets. */
static char *describe_holder(const struct stat *file)
{
    int64_t pid = find_holder(file);
    g_autofree char *path = g_strdup_printf("/proc/%" PRId64 "/comm", pid);
    g_autofree char *command = NULL;
    if (!g_file_get_contents(path, &command, NULL, NULL))
        return g_strdup("another process");
    g_autofree char *clean = farm_text_clean(g_strchomp(command), -1, MAX_COMMAND_BYTES);
    return g_strdup_printf("pid %" PRId64 " (%s)", pid, clean);
}

/* NFS locks only a file that is open for writing. */
static int open_lock(const char *path)
{
    int fd = open(path, O_RDWR | O_CREAT | OPEN_FLAGS, 0666);
    int cause = errno;
    if (fd < 0)
        fd = open(path, O_RDONLY | OPEN_FLAGS);
    if (fd < 0 && errno == ENOENT)
        errno = cause;
    return fd;
}

static bool is_held(const FarmSlot *slot, const struct stat *file)
{
    struct stat held;
    for (guint i = 0; i < slot->locks->len; i++)
        if (fstat(g_array_index(slot->locks, int, i), &held) == 0 && held.st_dev == file->st_dev &&
            held.st_ino == file->st_ino)
            return true;
    return false;
}

/* Takes the descriptor, which is -1 if opening failed. */
static bool take(FarmSlot *slot, int opened, const char *kind, const char *name, const char *path,
                 GError **error)
{
    g_auto(FarmFd) fd = opened;
    struct stat file;
    if (fd < 0 || fstat(fd, &file) < 0)
        return farm_fail_errno(error, "cannot open the %s '%s', %s", kind, name, path);
    /* Two names for one file would wait for each other. */
    if (is_held(slot, &file))
        return true;
    if (flock(fd, LOCK_EX | LOCK_NB) == 0) {
        g_array_append_val(slot->locks, fd);
        fd = -1;
        return true;
    }
    if (errno != EWOULDBLOCK)
        return farm_fail_errno(error, "cannot take the %s '%s', %s", kind, name, path);
    g_autofree char *holder = describe_holder(&file);
    return farm_fail(error, FARM_ERROR_BUSY, "the %s '%s' is held by %s", kind, name, holder);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp((*(Farm__Variable *const *)a)->value, (*(Farm__Variable *const *)b)->value);
}

bool farm_locks_take(FarmSlot *slot, GError **error)
{
    Farm__Provisions *provisions = slot->provisions;
    slot->locks = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_set_clear_func(slot->locks, (GDestroyNotify)farm_close);

    /* In one order, so that of two shards that want the same locks, one gets them. */
    if (provisions->n_locks > 1)
        qsort((void *)provisions->locks, provisions->n_locks, sizeof(void *), compare_paths);
    const char *workdir = provisions->workdir;
    bool ok = !*workdir || take(slot, open(workdir, O_RDONLY | O_DIRECTORY | OPEN_FLAGS), "workdir",
                                slot->opening->recipe->workdir, workdir, error);
    for (size_t i = 0; ok && i < provisions->n_locks; i++) {
        const Farm__Variable *lock = provisions->locks[i];
        ok = take(slot, open_lock(lock->value), "lock", lock->name, lock->value, error);
    }
    if (!ok)
        farm_locks_release(slot);
    return ok;
}

void farm_locks_release(FarmSlot *slot)
{
    g_clear_pointer(&slot->locks, g_array_unref);
}
