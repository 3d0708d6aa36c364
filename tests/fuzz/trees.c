/* Trees from hosts and archives from guests write nothing outside their folder. Each line of the
 * input is a TreeEntry.
 *
 * Should that fail, the damage must stay within the target's own folder. So "/" in the input stands
 * for the parent of FOLDER, and an input cannot climb as high as FOLDER is deep. */
#include "tests/fuzz/notation.h"

#include "agent/guest/system.h"
#include "artifacts/entry.h"
#include "artifacts/tree.h"

#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>

#define TOP "top"
#define FOLDER TOP "/1/2/3/4/5/6/7/8"
#define WITNESS FOLDER "/../a"

enum {
    MAX_CLIMBS = 6, /* ".." in all of an input */
    MAX_PATH_BYTES = 600,
};

/* Returns whether the path is safe to try. */
static bool confine(ProtobufCBinaryData *path, size_t *n_climbs)
{
    g_autoptr(GString) text = g_string_new_len((char *)path->data, (gssize)path->len);
    for (size_t i = 0; i + 1 < text->len; i++)
        *n_climbs += text->str[i] == '.' && text->str[i + 1] == '.';
    if (*text->str == '/') {
        g_autofree char *below = g_canonicalize_filename(FOLDER "/..", NULL);
        g_string_prepend(text, below);
        g_free(path->data);
        *path = (ProtobufCBinaryData){text->len, g_memdup2(text->str, text->len)};
    }
    return *n_climbs <= MAX_CLIMBS && text->len <= MAX_PATH_BYTES;
}

/* NULL if they are not safe to try. */
static GPtrArray *read_entries(const FuzzInput *input)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(farm_message_free);
    g_auto(GStrv) lines = g_strsplit(input->text, "\n", -1);
    size_t n_climbs = 0;
    for (char **line = lines; *line; line++) {
        if (!**line)
            continue;
        Farm__TreeEntry *entry = fuzz_message(&farm__tree_entry__descriptor, *line, NULL);
        g_ptr_array_add(entries, entry);
        if (!confine(&entry->path, &n_climbs) || !confine(&entry->target, &n_climbs))
            return NULL;
    }
    return g_steal_pointer(&entries);
}

static void lay_out(void)
{
    fuzz_empty_folder(FOLDER);
    if (!g_file_test(WITNESS, G_FILE_TEST_EXISTS))
        fuzz_write(WITNESS, "", 0);
}

static void require_nothing_outside(void)
{
    struct stat status;
    REQUIRE(lstat(WITNESS, &status) == 0 && status.st_mode == (S_IFREG | 0600));
    REQUIRE(status.st_size == 0 && status.st_nlink == 1);
    char above[] = FOLDER;
    for (guint n_names = 2; strchr(above, '/'); n_names = 1) {
        *strrchr(above, '/') = '\0';
        g_autoptr(GPtrArray) names = farm_entry_names_in(above, NULL);
        REQUIRE(names && names->len == n_names);
    }
}

/* It has one content, `text=a`, which it drops whenever an entry gives the wrong size. */
static const FarmBlobs *store(void)
{
    static FarmBlobs *blobs;
    if (!blobs)
        blobs = farm_blobs_new("blobs", FARM_BLOBS_SCRATCH);
    g_autoptr(FarmBlobWriter) writer = farm_blob_writer_new(blobs, FARM_BLOB_STORED);
    REQUIRE(farm_blob_writer_write("a", 1, writer, NULL));
    farm_message_free(farm_blob_writer_finish(writer, NULL));
    return blobs;
}

static void fuzz_tree(const FuzzInput *input)
{
    g_autoptr(GPtrArray) entries = read_entries(input);
    if (!entries)
        return;
    g_autoptr(GString) records = g_string_new(NULL);
    for (guint i = 0; i < entries->len; i++)
        fuzz_append_record(entries->pdata[i], records, NULL);
    g_autoptr(Farm__Blob) tree = fuzz_blob(records);
    const FarmBlobs *blobs = store();

    GError *error = NULL;
    fuzz_outcome(farm_tree_check(blobs, tree, farm_tally_of_snapshot(), &error), &error);
    g_autoptr(GPtrArray) contents = farm_tree_contents(blobs, tree, &error);
    fuzz_outcome(contents, &error);
    lay_out();
    fuzz_outcome(farm_tree_unpack(blobs, tree, FOLDER, &error), &error);
    fuzz_outcome(
        farm_tree_export(blobs, tree, FOLDER, input->size % 2 ? "a" : "", &(uint64_t){0}, &error),
        &error);
    require_nothing_outside();
}

/* A FILE with a `target` is a hard link, and an unknown kind is a pipe. */
static void add_to_archive(struct archive *archive, const Farm__TreeEntry *source)
{
    static const mode_t types[] = {AE_IFREG, AE_IFLNK, AE_IFDIR, AE_IFIFO};
    g_autofree char *path = g_strndup((char *)source->path.data, source->path.len);
    g_autofree char *target = g_strndup((char *)source->target.data, source->target.len);
    mode_t type = types[MIN((size_t)source->kind, G_N_ELEMENTS(types) - 1)];
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, path);
    archive_entry_set_mode(entry, type | (source->mode & 07777));
    archive_entry_set_size(entry, source->content != NULL);
    if (type == AE_IFLNK)
        archive_entry_set_symlink(entry, target);
    else
        archive_entry_set_hardlink(entry, target);
    if (archive_write_header(archive, entry) >= ARCHIVE_WARN && source->content)
        archive_write_data(archive, "a", 1);
    archive_entry_free(entry);
}

static void fuzz_archive(const FuzzInput *input)
{
    g_autoptr(GPtrArray) entries = read_entries(input);
    if (!entries)
        return;
    struct archive *archive = archive_write_new();
    archive_write_set_format_gnutar(archive);
    REQUIRE(archive_write_open_filename(archive, "transfer") == ARCHIVE_OK);
    for (guint i = 0; i < entries->len; i++)
        add_to_archive(archive, entries->pdata[i]);
    archive_write_free(archive);

    GError *error = NULL;
    lay_out();
    fuzz_outcome(farm_archive_extract("transfer", FOLDER, input->size % 4 != 0, &error), &error);
    require_nothing_outside();
}

const FuzzTarget fuzz_tree_targets[] = {
    {"tree", fuzz_tree, 600, .message = &farm__tree_entry__descriptor},
    {"guest-archive", fuzz_archive, 600, &farm__tree_entry__descriptor, "tests/fuzz/seeds/tree/*"},
    {0},
};
