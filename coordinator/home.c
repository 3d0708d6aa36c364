#include "coordinator/home.h"

#include "base/files.h"
#include "coordinator/store_file.h"
#include "coordinator/store_mark.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

bool farm_home_was_used(const char *home)
{
    /* All of these are made after the database. */
    static const char *const names[] = {"coordinator.key", "blobs", "farm.db" FARM_MARK_ENDING};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = g_build_filename(home, names[i], NULL);
        if (g_file_test(path, G_FILE_TEST_EXISTS))
            return true;
    }
    return false;
}

FarmStore *farm_home_open_store(const char *home, bool checks, GError **error)
{
    g_autofree char *path = g_build_filename(home, "farm.db", NULL);
    g_autoptr(FarmStore) store =
        farm_home_was_used(home) ? farm_store_reopen(path, error) : farm_store_open(path, error);
    return store && (!checks || farm_store_check_if_quick(store, error)) ? g_steal_pointer(&store)
                                                                         : NULL;
}

static int open_lock(const char *home, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(home, name, NULL);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        farm_fail_errno(error, "cannot open %s", path);
    return fd;
}

static int keep_if_locked(int fd, int outcome, const char *home, GError **error)
{
    if (outcome == 0)
        return fd;
    if (errno == EAGAIN)
        farm_fail(error, FARM_ERROR_BUSY, "another coordinator is running on %s", home);
    else
        farm_fail_errno(error, "cannot lock %s", home);
    close(fd);
    return -1;
}

static int take_lock(const char *home, const char *name, int command, short type, GError **error)
{
    int fd = open_lock(home, name, error);
    if (fd < 0)
        return -1;
    struct flock lock = {.l_type = type, .l_whence = SEEK_SET};
    return keep_if_locked(fd, TEMP_FAILURE_RETRY(fcntl(fd, command, &lock)), home, error);
}

static short held_as(const char *home, const char *name)
{
    g_autofree char *path = g_build_filename(home, name, NULL);
    g_auto(FarmFd) fd = open(path, O_RDONLY | O_CLOEXEC);
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    return fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 ? lock.l_type : F_UNLCK;
}

int farm_home_elect(const char *home, bool transient, GError **error)
{
    int fd = open_lock(home, "coordinator.lock", error);
    if (fd < 0)
        return -1;
    return keep_if_locked(fd, flock(fd, LOCK_EX | (transient ? LOCK_NB : 0)), home, error);
}

int farm_home_claim_for_farm(const char *home, GError **error)
{
    return take_lock(home, "farm.lock", F_OFD_SETLK, F_WRLCK, error);
}

bool farm_home_has_farm(const char *home)
{
    return held_as(home, "farm.lock") == F_WRLCK;
}

int farm_home_enter_as_client(const char *home, GError **error)
{
    return take_lock(home, "clients.lock", F_OFD_SETLKW, F_RDLCK, error);
}

bool farm_home_has_clients(const char *home)
{
    return held_as(home, "clients.lock") == F_RDLCK;
}

int farm_home_await_no_clients(const char *home, GError **error)
{
    return take_lock(home, "clients.lock", F_OFD_SETLKW, F_WRLCK, error);
}

pid_t farm_home_listener(const char *home)
{
    g_auto(FarmFd) folder = open(home, O_PATH | O_DIRECTORY | O_CLOEXEC);
    g_auto(FarmFd) fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/coordinator.sock",
               folder);

    struct ucred peer = {0};
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer.pid;
}
