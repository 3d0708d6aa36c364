/* Reads coverage.farm, which has all of an earlier merge. */
#include "artifacts/coverage/read.h"
#include "artifacts/coverage/stored.h"

typedef struct {
    FarmSheet *sheet;
    bool has_ended;
} Reading;

static bool take_entry(const void *record, void *user, GError **error)
{
    const Farm__CoverageEntry *entry = record;
    Reading *reading = user;
    FarmSheet *sheet = reading->sheet;
    if (!reading->has_ended && farm_message_size(entry) == 0) {
        reading->has_ended = true;
        return true;
    }
    if (reading->has_ended)
        return farm_fail(error, FARM_ERROR_CORRUPT, "it goes on after its end");
    if (!farm_coverage_take_entry(entry, sheet->coverage, error))
        return false;
    if (entry->entry_case == FARM__COVERAGE_ENTRY__ENTRY_FILE)
        farm_sheet_list_file(sheet, entry->file->tool, entry->file->path);
    return true;
}

static bool read_heading(FarmScanner *scanner, GError **error)
{
    const char *at = farm_scanner_next_line(scanner) ? scanner->line : "";
    uint32_t version = 0;
    if (!farm_scan_text(&at, FARM_MERGE_FILE_START) || !farm_scan_line_number(&at, &version) ||
        feof(scanner->file))
        return farm_scanner_fail(scanner, "\"farm coverage 1\"", error);
    return version == 1 ||
           farm_fail(error, FARM_ERROR_VERSION,
                     "a later farm wrote it, in version %u of the format; upgrade this one",
                     version);
}

bool farm_read_merge(FarmScanner *scanner, FarmSheet *sheet, GError **error)
{
    if (!read_heading(scanner, error))
        return false;
    sheet->is_export = true;
    Reading reading = {.sheet = sheet};
    g_autoptr(FarmRecordReader) records =
        farm_record_reader_new(&farm__coverage_entry__descriptor, take_entry, &reading);
    char block[BUFSIZ];
    for (size_t size; (size = fread(block, 1, sizeof block, scanner->file)) > 0;)
        if (!farm_record_reader_write(block, size, records, error))
            return false;
    return (farm_scanner_is_done(scanner) && reading.has_ended &&
            farm_record_reader_finish(records, NULL)) ||
           farm_scanner_fail(scanner, "a record", error);
}
