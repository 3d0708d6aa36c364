#include "agent/images/pin.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static bool make_passable(const char *path, GError **error)
{
    return mkdir(path, FARM_IMAGE_FOLDER_MODE) == 0 || errno == EEXIST ||
           farm_fail_errno(error, "cannot make the folder %s", path);
}

bool farm_image_folder_make(const char *folder, GError **error)
{
    static const char *const parts[] = {FARM_FILES_FOLDER, FARM_WARM_FOLDER, FARM_OWNED_FOLDER,
                                        FARM_DRAFTS_FOLDER};
    g_autofree char *parent = g_path_get_dirname(folder);
    if (!farm_make_folder(parent, error) || !make_passable(folder, error))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        g_autofree char *path = g_build_filename(folder, parts[i], NULL);
        if (!make_passable(path, error))
            return false;
    }
    return true;
}

/* The lock counts only if the folder still has that name once it is granted. */
static int lock_entry(const char *entry, int operation)
{
    for (;;) {
        int fd = open(entry, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        struct stat held, named;
        if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, operation)) < 0 || fstat(fd, &held) < 0 ||
            stat(entry, &named) < 0) {
            farm_close(&fd);
            return -1;
        }
        if (held.st_ino == named.st_ino)
            return fd;
        close(fd);
    }
}

FarmPin *farm_pin_take(const char *entry, const char *file, GError **error)
{
    int fd = lock_entry(entry, LOCK_SH);
    if (fd < 0) {
        farm_fail_errno(error, "cannot open %s", entry);
        return NULL;
    }
    /* The kernel's own stamps are too coarse to order uses that come close together. */
    struct timespec now[2];
    clock_gettime(CLOCK_REALTIME, &now[0]);
    now[1] = now[0];
    futimens(fd, now);

    FarmPin *pin = g_new(FarmPin, 1);
    *pin = (FarmPin){fd, g_build_filename(entry, file, NULL)};
    return pin;
}

void farm_pin_free(FarmPin *pin)
{
    if (!pin)
        return;
    close(pin->fd);
    g_free(pin->path);
    g_free(pin);
}

const char *farm_pin_path(const FarmPin *pin)
{
    return pin->path;
}

bool farm_pin_has_mark(const FarmPin *pin, const char *mark)
{
    return faccessat(pin->fd, mark, F_OK, 0) == 0;
}

bool farm_pin_set_mark(const FarmPin *pin, const char *mark, GError **error)
{
    g_auto(FarmFd) fd = openat(pin->fd, mark, O_RDONLY | O_CREAT | O_CLOEXEC, 0444);
    return (fd >= 0 && fsync(pin->fd) == 0) ||
           farm_fail_errno(error, "cannot write beside %s", pin->path);
}

int farm_pin_exclude(const char *entry)
{
    return lock_entry(entry, LOCK_EX | LOCK_NB);
}
