#include "artifacts/coverage/stored.h"

enum {
    LONGEST_RECORD_BYTES = 1024 * 1024,
};

/* Takes the second half of each list from `first`. */
static Farm__CoveredFile split(Farm__CoveredFile *first)
{
    Farm__CoveredFile second = *first;
#define SPLIT(field)                                                                               \
    (first->n_##field /= 2, second.n_##field -= first->n_##field,                                  \
     second.field = second.n_##field ? second.field + first->n_##field : NULL)
    SPLIT(lines);
    SPLIT(hits);
    SPLIT(checksums);
    SPLIT(functions);
    SPLIT(branches);
    SPLIT(tallies);
    SPLIT(versions);
#undef SPLIT
    return second;
}

static bool write_file(Farm__CoveredFile file, FarmRecordSink sink, void *user, GError **error)
{
    bool can_split = file.n_lines > 1 || file.n_functions > 1 || file.n_branches > 1 ||
                     file.n_tallies > 1 || file.n_versions > 1;
    if (can_split && farm_message_size(&file) > LONGEST_RECORD_BYTES) {
        Farm__CoveredFile rest = split(&file);
        return write_file(file, sink, user, error) && write_file(rest, sink, user, error);
    }
    Farm__CoverageEntry entry = FARM__COVERAGE_ENTRY__INIT;
    entry.entry_case = FARM__COVERAGE_ENTRY__ENTRY_FILE;
    entry.file = &file;
    return sink(&entry, user, error);
}

static bool write_notes(GPtrArray *owned_notes, FarmRecordSink sink, void *user, GError **error)
{
    g_autoptr(GPtrArray) notes = owned_notes;
    Farm__CoverageEntry entry = FARM__COVERAGE_ENTRY__INIT;
    entry.entry_case = FARM__COVERAGE_ENTRY__ENTRY_NOTE;
    for (guint i = 0; i < notes->len; i++) {
        entry.note = notes->pdata[i];
        if (!sink(&entry, user, error))
            return false;
    }
    return true;
}

bool farm_coverage_write_entries(const FarmCoverage *coverage, FarmRecordSink sink, void *user,
                                 GError **error)
{
    for (FarmTool tool = 0; (int)tool < FARM_N_TOOLS; tool++) {
        g_autoptr(GPtrArray) files = farm_coverage_files(coverage, tool);
        for (guint i = 0; i < files->len; i++)
            if (!write_file(*(const Farm__CoveredFile *)files->pdata[i], sink, user, error))
                return false;
    }
    return write_notes(farm_coverage_gaps(coverage), sink, user, error) &&
           write_notes(farm_coverage_warnings(coverage), sink, user, error);
}

typedef struct {
    FarmSink sink;
    void *user;
} Stream;

static bool put_record(const void *record, void *user, GError **error)
{
    const Stream *stream = user;
    return farm_record_write(record, stream->sink, stream->user, error);
}

bool farm_coverage_write_file(const FarmCoverage *coverage, FarmSink sink, void *user,
                              GError **error)
{
    static const char heading[] = FARM_MERGE_FILE_START FARM_MERGE_FILE_VERSION "\n";
    return sink(heading, sizeof heading - 1, user, error) &&
           farm_coverage_write_entries(coverage, put_record, &(Stream){sink, user}, error) &&
           farm_record_write(&(Farm__CoverageEntry)FARM__COVERAGE_ENTRY__INIT, sink, user, error);
}

static bool is_sound(const Farm__CoveredFile *file)
{
    for (size_t i = 0; i < file->n_lines; i++)
        if (file->lines[i] == 0)
            return false;
    return (unsigned)file->tool < FARM_N_TOOLS && *file->path && file->n_hits == file->n_lines &&
           (file->n_checksums == 0 || file->n_checksums == file->n_lines);
}

bool farm_coverage_take_entry(const void *record, void *coverage, GError **error)
{
    const Farm__CoverageEntry *entry = record;
    if (entry->entry_case == FARM__COVERAGE_ENTRY__ENTRY_NOTE)
        farm_coverage_add_note(coverage, entry->note);
    else if (entry->entry_case == FARM__COVERAGE_ENTRY__ENTRY_FILE && is_sound(entry->file))
        farm_coverage_add(coverage, entry->file);
    else
        return farm_fail(error, FARM_ERROR_CORRUPT,
                         "a record of coverage is damaged, or from a later version of farm");
    return true;
}

static bool add_record(const void *record, void *writer, GError **error)
{
    return farm_blob_writer_add(writer, record, error);
}

Farm__Blob *farm_coverage_store(const FarmCoverage *coverage, FarmBlobs *blobs, GError **error)
{
    g_autoptr(FarmBlobWriter) writer = farm_blob_writer_new(blobs, FARM_BLOB_IN_PLACE_IF_SMALL);
    return farm_coverage_write_entries(coverage, add_record, writer, error)
               ? farm_blob_writer_finish(writer, error)
               : NULL;
}
