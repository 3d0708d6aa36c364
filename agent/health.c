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

static uint64_t least_of(uint64_t total, uint64_t least)
{
    return MIN(least, total / PARTS_OF_A_SMALL_DISK);
}

/* It takes twice as much to get well, so that a host at the edge does not come and go. */
static bool is_short(bool was_ailing, uint64_t left, uint64_t total, uint64_t least)
{
    return left < least_of(total, least) * (was_ailing ? 2 : 1);
}

/* A folder that is missing is not the disk's fault, and one that we only read may be read-only. */
static char *examine(const char *folder, bool is_home, bool was_ailing)
{
    struct statvfs disk;
    if (statvfs(folder, &disk) < 0)
        return NULL;
    if (disk.f_flag & ST_RDONLY)
        return is_home ? g_strdup_printf("the disk of %s is read-only", folder) : NULL;

    uint64_t n_blocks = geteuid() == 0 ? disk.f_bfree : disk.f_bavail;
    if (is_short(was_ailing, n_blocks * disk.f_frsize, disk.f_blocks * disk.f_frsize,
                 LEAST_FREE_BYTES)) {
        g_autofree char *needed =
            farm_size_text(2 * least_of(disk.f_blocks * disk.f_frsize, LEAST_FREE_BYTES));
        return g_strdup_printf("the disk of %s is full, or nearly: %s must be free", folder,
                               needed);
    }
    if (is_short(was_ailing, disk.f_favail, disk.f_files, LEAST_FREE_FILES))
        return g_strdup_printf("the disk of %s is full: it has no inodes left", folder);
    return NULL;
}

static char *find_ailment(const char *home, const char *const *others, size_t n_others,
                          bool was_ailing)
{
    g_autofree char *ailment = examine(home, true, was_ailing);
    if (!ailment)
        ailment = examine(g_get_tmp_dir(), false, was_ailing);
    for (size_t i = 0; !ailment && i < n_others; i++)
        ailment = examine(others[i], false, was_ailing);
    return ailment ? farm_text_clean(ailment, -1, FARM_MAX_DETAIL_BYTES) : NULL;
}

char *farm_health_of_shard(const char *home, const Farm__Provisions *provisions)
{
    const char *folders[] = {provisions->workdir, provisions->vm ? provisions->vm->folder : ""};
    return find_ailment(home, folders, G_N_ELEMENTS(folders), false);
}

void farm_health_watch_note(FarmHealthWatch *watch, const char *ailment)
{
    if (g_strcmp0(ailment, watch->ailment) == 0)
        return;
    g_free(watch->ailment);
    watch->ailment = g_strdup(ailment);
    watch->listener(ailment ? ailment : "", watch->user);
}

void farm_health_watch_look(FarmHealthWatch *watch)
{
    const FarmConfig *config = watch->config;
    g_autoptr(GPtrArray) folders = g_ptr_array_new();
    g_ptr_array_add(folders, config->vm->folder);
    for (guint i = 0; i < config->workdirs->len; i++)
        g_ptr_array_add(folders, ((Farm__Variable *)config->workdirs->pdata[i])->value);
    g_autofree char *ailment =
        find_ailment(watch->home, (const char **)folders->pdata, folders->len, watch->ailment);
    farm_health_watch_note(watch, ailment);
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
