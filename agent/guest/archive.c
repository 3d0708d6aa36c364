/* The tar archives that carry files into a guest and out of it. */
#include "agent/guest/system.h"

#include "artifacts/entry.h"
#include "artifacts/tally.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum {
    FOLDER_MODE = 0755,
    FILE_MODE = 0644,
    BLOCK_BYTES = 256 * 1024,
};

typedef struct archive Archive;
typedef struct archive_entry ArchiveEntry;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Archive, archive_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ArchiveEntry, archive_entry_free)

/* A warning is about a name that has no exact form in some character set. */
static bool check(Archive *archive, int64_t status, const char *what, GError **error)
{
    if (status >= ARCHIVE_WARN)
        return true;
    int cause = archive_errno(archive);
    return farm_fail(error, FARM_ERROR_IO, "%s: %s%s%s", what, archive_error_string(archive),
                     cause > 0 ? ": " : "", cause > 0 ? g_strerror(cause) : "");
}

/* ---- Into the guest ---- */

typedef struct {
    Archive *archive;
    const FarmGuest *guest;
    const FarmBlobs *blobs;
    const char *folder;
    time_t now;
    GHashTable *links; /* their paths in the archive */
} Writing;

static ArchiveEntry *entry_new(const Writing *writing, const char *path, mode_t mode)
{
    ArchiveEntry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, path);
    archive_entry_set_mode(entry, mode);
    archive_entry_set_mtime(entry, writing->now, 0);
    archive_entry_set_size(entry, 0);
    return entry;
}

static bool add_empty(const Writing *writing, const char *path, mode_t mode, GError **error)
{
    g_autoptr(ArchiveEntry) entry = entry_new(writing, path, mode);
    return check(writing->archive, archive_write_header(writing->archive, entry), path, error);
}

static bool add_bytes(const void *data, size_t size, void *user, GError **error)
{
    const Writing *writing = user;
    return check(writing->archive, archive_write_data(writing->archive, data, size),
                 writing->guest->link->transfer_path, error) &&
           farm_progress_pause(writing->guest->progress, 0, error);
}

/* The guest's tar runs as root, and may be one that writes through a symlink. */
static bool check_not_through_link(const Writing *writing, const char *path, GError **error)
{
    g_autofree char *above = g_strdup(path);
    for (char *end = strchr(above, '\0'); end; end = strrchr(above, '/')) {
        *end = '\0';
        if (g_hash_table_contains(writing->links, above))
            return farm_fail(error, FARM_ERROR_INPUT, "%s would be written through the symlink %s",
                             path, above);
    }
    return true;
}

static bool add_record(const void *record, void *user, GError **error)
{
    const Writing *writing = user;
    const Farm__TreeEntry *source = record;
    g_autofree char *written = g_strndup((const char *)source->path.data, source->path.len);
    g_autofree char *relative = farm_entry_tidy_path(written ? written : "", error);
    if (!relative)
        return false;
    g_autofree char *path = g_build_filename(writing->folder, relative, NULL);
    if (!check_not_through_link(writing, path, error))
        return false;
    mode_t mode = source->mode & FARM_PERMISSION_BITS;
    if (source->kind == FARM__TREE_ENTRY__KIND__FOLDER)
        return add_empty(writing, path, S_IFDIR | mode, error);

    bool is_link = source->kind == FARM__TREE_ENTRY__KIND__LINK;
    if (!is_link && (!source->content || !farm_is_digest(source->content->digest)))
        return farm_fail(error, FARM_ERROR_INPUT, "%s has no content", relative);
    g_autoptr(ArchiveEntry) entry = entry_new(writing, path, mode | (is_link ? S_IFLNK : S_IFREG));
    g_autofree char *target = g_strndup((const char *)source->target.data, source->target.len);
    if (is_link) {
        archive_entry_set_symlink(entry, target);
        g_hash_table_add(writing->links, g_strdup(path));
    } else {
        archive_entry_set_size(entry, (int64_t)source->content->size);
    }
    return check(writing->archive, archive_write_header(writing->archive, entry), path, error) &&
           (is_link || farm_blobs_read(writing->blobs, source->content, add_bytes, user, error));
}

bool farm_archive_write(const FarmGuest *guest, const FarmBlobs *blobs, const FarmGuestTree *trees,
                        size_t n_trees, uint64_t *size, GError **error)
{
    /* Not truncated, since it may be a disk. */
    const char *path = guest->link->transfer_path;
    g_auto(FarmFd) fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return farm_fail_errno(error, "cannot write %s", path);

    g_autoptr(Archive) archive = archive_write_new();
    archive_write_set_format_gnutar(archive); /* in which names are just bytes */
    archive_write_set_bytes_per_block(archive, BLOCK_BYTES);
    archive_write_set_bytes_in_last_block(archive, 1);
    if (!check(archive, archive_write_open_fd(archive, fd), path, error))
        return false;

    g_autoptr(GHashTable) links = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Writing writing = {archive, guest, blobs, .now = time(NULL), .links = links};
    for (size_t i = 0; i < n_trees; i++) {
        writing.folder = trees[i].name;
        if (!add_empty(&writing, trees[i].name, S_IFDIR | FOLDER_MODE, error) ||
            !farm_blobs_read_records(blobs, trees[i].tree, &farm__tree_entry__descriptor,
                                     add_record, &writing, error))
            return false;
    }
    if (!add_empty(&writing, FARM_GUEST_LAST_FILE, S_IFREG | FILE_MODE, error) ||
        !check(archive, archive_write_close(archive), path, error))
        return false;
    *size = archive_filter_bytes(archive, -1);
    return true;
}

/* ---- Out of the guest ---- */

static char *place_of(const char *folder, const char *name, GError **error)
{
    g_autofree char *relative = farm_entry_tidy_path(name ? name : "..", error);
    return relative ? g_build_filename(folder, relative, NULL) : NULL;
}

static bool extract_entry(Archive *archive, ArchiveEntry *entry, Archive *disk, const char *folder,
                          FarmTally *tally, GError **error)
{
    g_autofree char *name = g_strdup(archive_entry_pathname(entry));
    g_autofree char *place = place_of(folder, name, error);
    if (!place || g_str_equal(place, folder))
        return place != NULL;
    /* A sparse file can be of any size in the smallest archive. */
    if (!farm_tally_add(tally, name, archive_entry_size(entry), error))
        return false;
    archive_entry_set_pathname(entry, place);
    if (archive_entry_hardlink(entry)) {
        g_autofree char *first = place_of(folder, archive_entry_hardlink(entry), error);
        if (!first)
            return false;
        archive_entry_set_hardlink(entry, first);
    }
    /* The guest's root could read it all, and so must we. */
    mode_t ours = archive_entry_filetype(entry) == AE_IFDIR ? S_IRWXU : S_IRUSR;
    archive_entry_set_perm(entry, (archive_entry_perm(entry) & FARM_PERMISSION_BITS) | ours);
    /* Here even a failed write is only a warning. */
    int status = archive_read_extract2(archive, entry, disk);
    return check(archive, status == ARCHIVE_OK ? status : ARCHIVE_FAILED, name, error);
}

bool farm_archive_extract(const char *path, const char *folder, bool allow_links, GError **error)
{
    g_autofree char *real = farm_make_folder(folder, error) ? realpath(folder, NULL) : NULL;
    if (!real)
        return farm_fail_errno(farm_first_error(error), "cannot enter %s", folder);
    g_autoptr(Archive) disk = archive_write_disk_new();
    archive_write_disk_set_options(disk, ARCHIVE_EXTRACT_PERM | ARCHIVE_EXTRACT_SECURE_SYMLINKS |
                                             ARCHIVE_EXTRACT_SECURE_NODOTDOT);
    g_autoptr(Archive) archive = archive_read_new();
    archive_read_support_format_tar(archive);
    if (!check(archive, archive_read_open_filename(archive, path, BLOCK_BYTES), path, error))
        return false;

    g_autoptr(GError) failure = NULL;
    FarmTally tally = farm_tally_of_artifacts();
    size_t n_entries = 0;
    ArchiveEntry *entry = NULL;
    for (int status; (status = archive_read_next_header(archive, &entry)) != ARCHIVE_EOF;) {
        if (!check(archive, status == ARCHIVE_RETRY ? ARCHIVE_FATAL : status, "its archive",
                   farm_first_error(&failure)))
            break;
        n_entries++;
        mode_t type = archive_entry_hardlink(entry) ? AE_IFREG : archive_entry_filetype(entry);
        if (farm_entry_can_travel(type) && (allow_links || type != AE_IFLNK))
            extract_entry(archive, entry, disk, real, &tally, farm_first_error(&failure));
    }
    if (n_entries == 0)
        farm_fail(farm_first_error(&failure), FARM_ERROR_IO, "its archive is empty");
    if (!failure)
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}
