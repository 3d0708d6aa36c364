#include "agent/health.h"

#include "base/text.h"

#include <sys/statvfs.h>
#include <unistd.h>

enum {
    LOOK_EVERY_MS = 500,
    LEAST_FREE_BYTES = 32 * 1024 * 1024,
    LEAST_FREE_FILES = 256,
    PARTS_OF_A_SMALL_DISK = 20, /* one of which must be free */
};

struct FarmHealthWatch {
    const char *home;
    const FarmConfig *config;
    FarmHealthListener listener;
    void *user;
    guint timer;
    char *ailment; /* NULL while there is none */
};

/* It takes twice as much to get well, so that a host at the edge does not come and go. */
static bool is_short(const FarmHealthWatch *watch, uint64_t left, uint64_t total, uint64_t least)
{
    return left < MIN(least, total / PARTS_OF_A_SMALL_DISK) * (watch->ailment ? 2 : 1);
}

/* A folder that is missing is not the disk's fault, and one that we only read may be read-only. */
static char *examine(const FarmHealthWatch *watch, const char *folder)
{
    struct statvfs disk;
    if (statvfs(folder, &disk) < 0)
        return NULL;
    if (disk.f_flag & ST_RDONLY)
        return folder == watch->home ? g_strdup_printf("the disk of %s is read-only", folder)
                                     : NULL;

    uint64_t n_blocks = geteuid() == 0 ? disk.f_bfree : disk.f_bavail;
    if (is_short(watch, n_blocks * disk.f_frsize, disk.f_blocks * disk.f_frsize, LEAST_FREE_BYTES))
        return g_strdup_printf("the disk of %s is full", folder);
    if (is_short(watch, disk.f_favail, disk.f_files, LEAST_FREE_FILES))
        return g_strdup_printf("the disk of %s is full: it has no inodes left", folder);
    return NULL;
}

static char *find_ailment(const FarmHealthWatch *watch)
{
    const FarmConfig *config = watch->config;
    const char *own_folders[] = {watch->home, g_get_tmp_dir(), config->vm->folder};
    g_autofree char *ailment = NULL;
    for (size_t i = 0; !ailment && i < G_N_ELEMENTS(own_folders); i++)
        ailment = examine(watch, own_folders[i]);
    for (guint i = 0; !ailment && i < config->workdirs->len; i++)
        ailment = examine(watch, ((Farm__Variable *)config->workdirs->pdata[i])->value);
    return ailment ? farm_text_clean(ailment, -1, FARM_MAX_DETAIL_BYTES) : NULL;
}

void farm_health_watch_look(FarmHealthWatch *watch)
{
    g_autofree char *ailment = find_ailment(watch);
    if (g_strcmp0(ailment, watch->ailment) == 0)
        return;
    g_free(watch->ailment);
    watch->ailment = g_steal_pointer(&ailment);
    watch->listener(watch->ailment ? watch->ailment : "", watch->user);
}

static gboolean on_timer(gpointer watch)
{
    farm_health_watch_look(watch);
    return G_SOURCE_CONTINUE;
}

FarmHealthWatch *farm_health_watch_new(const char *home, const FarmConfig *config,
                                       FarmHealthListener listener, void *user)
{
    FarmHealthWatch *watch = g_new(FarmHealthWatch, 1);
    *watch = (FarmHealthWatch){home, config, listener, user,
                               .timer = g_timeout_add(LOOK_EVERY_MS, on_timer, watch)};
    farm_health_watch_look(watch);
    return watch;
}

void farm_health_watch_free(FarmHealthWatch *watch)
{
    g_source_remove(watch->timer);
    g_free(watch->ailment);
    g_free(watch);
}
