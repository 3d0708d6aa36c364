#include "artifacts/tally.h"

#include "base/text.h"

#include <string.h>

#define GIB (G_GUINT64_CONSTANT(1) << 30)

enum {
    MAX_ENTRIES = 2 * 1000 * 1000,
    MAX_PATH_BYTES = 4096,
    MAX_NAME_BYTES = 256 * 1024 * 1024,
    SHOWN_PATH_BYTES = 200,
};

FarmTally farm_tally_of_snapshot(void)
{
    return (FarmTally){"the snapshot", .max_file_bytes = 16 * GIB, .max_bytes = 64 * GIB};
}

FarmTally farm_tally_of_artifacts(void)
{
    return (FarmTally){"the artifacts", .max_file_bytes = 128 * GIB, .max_bytes = 256 * GIB};
}

static bool fail_past(const FarmTally *tally, const char *path, uint64_t limit_bytes,
                      const char *measure, GError **error)
{
    g_autofree char *shown = farm_text_clean(path, -1, SHOWN_PATH_BYTES);
    g_autofree char *limit = farm_size_text(limit_bytes);
    return farm_fail(error, FARM_ERROR_INPUT, "'%s' takes %s past the limit of %s %s", shown,
                     tally->subject, limit, measure);
}

static bool add(FarmTally *tally, const char *path, size_t target_bytes, uint64_t bytes,
                GError **error)
{
    size_t path_bytes = strlen(path);
    if (MAX(path_bytes, target_bytes) > MAX_PATH_BYTES)
        return fail_past(tally, path, MAX_PATH_BYTES, "for a path", error);
    if (bytes > tally->max_file_bytes)
        return fail_past(tally, path, tally->max_file_bytes, "for a file", error);
    if (bytes > tally->max_bytes - tally->bytes)
        return fail_past(tally, path, tally->max_bytes, "in all", error);
    if (path_bytes + target_bytes > MAX_NAME_BYTES - tally->name_bytes)
        return fail_past(tally, path, MAX_NAME_BYTES, "of paths", error);
    if (tally->n_entries == MAX_ENTRIES)
        return farm_fail(error, FARM_ERROR_INPUT, "'%s' takes %s past the limit of %d files", path,
                         tally->subject, MAX_ENTRIES);
    tally->n_entries++;
    tally->name_bytes += path_bytes + target_bytes;
    tally->bytes += bytes;
    return true;
}

bool farm_tally_add(FarmTally *tally, const char *path, uint64_t bytes, GError **error)
{
    return add(tally, path, 0, bytes, error);
}

bool farm_tally_add_entry(FarmTally *tally, const char *path, const Farm__TreeEntry *entry,
                          GError **error)
{
    return add(tally, path, entry->target.len, entry->content ? entry->content->size : 0, error);
}
