#include "coordinator/store_mark.h"

#include "base/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

enum {
    MAX_MARK_BYTES = 256,
};

/* Its length never changes, so a full disk has room for it. */
static char *text_of(FarmStoreMark mark)
{
    g_autofree char *line = g_strdup_printf("%020" PRIu64 " %020" PRIu64 " %d", mark.n_commits,
                                            mark.last_run, mark.is_suspect);
    g_autofree char *checksum = g_compute_checksum_for_string(G_CHECKSUM_MD5, line, -1);
    return g_strdup_printf("%s %s\n", line, checksum);
}

FarmStoreMark farm_store_mark_read(const char *database)
{
    g_autofree char *path = g_strconcat(database, FARM_MARK_ENDING, NULL);
    g_auto(FarmFd) fd = open(path, O_RDONLY | O_CLOEXEC);
    char text[MAX_MARK_BYTES] = "", *at = text;
    if (fd < 0 || read(fd, text, sizeof text - 1) < 0)
        return (FarmStoreMark){0};

    FarmStoreMark mark;
    mark.n_commits = g_ascii_strtoull(at, &at, 10);
    mark.last_run = g_ascii_strtoull(at, &at, 10);
    mark.is_suspect = g_ascii_strtoull(at, &at, 10);
    g_autofree char *expected = text_of(mark);
    return g_str_has_prefix(text, expected) ? mark : (FarmStoreMark){0};
}

int farm_store_mark_open(const char *database)
{
    g_autofree char *path = g_strconcat(database, FARM_MARK_ENDING, NULL);
    return open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
}

bool farm_store_mark_write(int fd, FarmStoreMark mark)
{
    g_autofree char *text = text_of(mark);
    return pwrite(fd, text, strlen(text), 0) == (ssize_t)strlen(text);
}
