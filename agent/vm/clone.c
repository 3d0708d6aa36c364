#include "agent/vm/clone.h"

#include "base/files.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC "LibvirtQemudSave"

enum {
    KNOWN_VERSION = 2,
    LARGEST_DATA_BYTES = 16 * 1024 * 1024,
    PIPE_BYTES = 1024 * 1024,
    /* From this version on, libvirt opens the file twice, and reads the header each time. */
    REREADING_LIBVIRT = 11001000,
};

/* From libvirt's qemu_saveimage.h. `data_bytes` of XML, a cookie and padding follow. */
typedef struct {
    char magic[sizeof MAGIC - 1];
    uint32_t version, data_bytes, was_running, compression, cookie_offset, unused[14];
} Header;

static char *element_text(const char *xml, const char *name)
{
    g_autofree char *tag = g_strdup_printf("<%s>", name);
    const char *start = strstr(xml, tag);
    return start ? g_strndup(start + strlen(tag), strcspn(start + strlen(tag), "<")) : NULL;
}

/* Only by text of the same length, so that no offset in the header moves. */
static bool replace_element(char *xml, const char *name, const char *text)
{
    g_autofree char *old = element_text(xml, name);
    size_t length = strlen(text);
    if (!old || strlen(old) != length)
        return false;
    for (char *place = xml; (place = strstr(place, old)); place += length)
        memcpy(place, text, length); /* NOLINT(bugprone-not-null-terminated-result) */
    return true;
}

/* A clone's disk has one more layer than the saved one, so libvirt has to look for itself. */
static void blank_backing_stores(char *xml)
{
    for (char *start; (start = strstr(xml, "<backingStore"));) {
        const char *disk_end = strstr(start, "</disk>");
        gssize length = disk_end ? disk_end - start : -1;
        const char *closing = g_strrstr_len(start, length, "</backingStore>");
        const char *last = closing ? closing : start;
        memset(start, ' ', last + strcspn(last, ">") + (strchr(last, '>') != NULL) - start);
    }
}

GByteArray *farm_clone_header(int fd, const char *name, GError **error)
{
    Header header;
    bool is_known = read(fd, &header, sizeof header) == sizeof header &&
                    memcmp(header.magic, MAGIC, sizeof header.magic) == 0 &&
                    header.version == KNOWN_VERSION && header.data_bytes <= LARGEST_DATA_BYTES;
    g_autofree char *data = is_known ? g_malloc0(header.data_bytes + 1) : NULL;
    g_autofree char *uuid = farm_uuid_new();
    if (!is_known || read(fd, data, header.data_bytes) != (ssize_t)header.data_bytes ||
        !replace_element(data, "name", name) || !replace_element(data, "uuid", uuid)) {
        farm_fail(error, FARM_ERROR_VERSION, "the saved state is not in a format that farm knows");
        return NULL;
    }
    blank_backing_stores(data);
    GByteArray *start = g_byte_array_append(g_byte_array_new(), (guint8 *)&header, sizeof header);
    return g_byte_array_append(start, (guint8 *)data, header.data_bytes);
}

typedef struct {
    const GByteArray *header;
    bool repeats_header;
    int saved, pipe;
} Feeding;

/* A failure shows as a state that is cut short. */
static void *feed(void *user)
{
    Feeding *feeding = user;
    const GByteArray *header = feeding->header;
    FarmFile pipe = {feeding->pipe, "a pipe"};
    off_t offset = header->len;
    if (farm_file_write(header->data, header->len, &pipe, NULL) &&
        (!feeding->repeats_header || farm_file_write(header->data, header->len, &pipe, NULL)))
        while (sendfile(feeding->pipe, feeding->saved, &offset, PIPE_BYTES) > 0)
            continue;
    farm_close(&feeding->pipe);
    return NULL;
}

static bool restore_through_pipe(const FarmHypervisor *hypervisor, int saved,
                                 const GByteArray *header, bool repeats_header, GError **error)
{
    /* Our own reading end lets the writer open at once, and closing it ends the writer. */
    g_autofree char *path = g_build_filename(hypervisor->folder, "state.pipe", NULL);
    g_auto(FarmFd) reader =
        mkfifo(path, 0600) == 0 ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    Feeding feeding = {header, repeats_header, saved,
                       reader >= 0 ? open(path, O_WRONLY | O_CLOEXEC) : -1};
    if (feeding.pipe < 0)
        return farm_fail_errno(error, "cannot make %s", path);
    fcntl(feeding.pipe, F_SETPIPE_SZ, PIPE_BYTES);
    GThread *feeder = g_thread_new("state", feed, &feeding);

    bool restored =
        virDomainRestoreFlags(hypervisor->connection, path, NULL, VIR_DOMAIN_SAVE_RUNNING) == 0 ||
        farm_fail_libvirt(error, "libvirt");
    farm_close(&reader);
    g_thread_join(feeder);
    unlink(path);
    return restored;
}

bool farm_clone_restore(const FarmHypervisor *hypervisor, const char *saved_path, GError **error)
{
    g_auto(FarmFd) saved = open(saved_path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (saved < 0 || fstat(saved, &status) < 0)
        return farm_fail_errno(error, "cannot read %s", saved_path);
    /* If it all fitted in the pipe, that could be closed before libvirt came to open it. */
    if (status.st_size <= 2L * PIPE_BYTES)
        return farm_fail(error, FARM_ERROR_CORRUPT, "the saved state is cut short");
    g_autoptr(GByteArray) header = farm_clone_header(saved, hypervisor->name, error);
    if (!header)
        return false;

    unsigned long version = 0;
    virConnectGetLibVersion(hypervisor->connection, &version);
    bool rereads = version >= REREADING_LIBVIRT;
    /* The version is only a guess, since a distribution may have backported that. */
    g_autoptr(GError) failure = NULL;
    return restore_through_pipe(hypervisor, saved, header, rereads, &failure) ||
           restore_through_pipe(hypervisor, saved, header, !rereads, NULL) ||
           farm_fail(error, FARM_ERROR_IO, "%s", failure->message);
}
