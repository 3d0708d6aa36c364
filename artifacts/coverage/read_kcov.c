/* Reads what kcov wrote for one run. No one file has it all: cobertura.xml has the counts,
 * coverage.json the whole paths, in the same order, and metadata/ each source's checksum. kcov
 * escapes no name, so neither file need be well-formed. But each has one item to a line. */
#include "artifacts/coverage/kcov_layout.h"
#include "artifacts/coverage/read.h"
#include "base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    char *path;
    uint32_t n_covered, n_lines;
} Summary;

typedef struct {
    FarmSheet *sheet;
    GArray *summaries;     /* from coverage.json, or NULL */
    GHashTable *checksums; /* by path, or NULL */
    guint n_files;
    char *source;
    Summary file; /* the open class, under the XML's name for it */
} Reader;

/* ---- coverage.json ---- */

static void summary_clear(void *summary)
{
    g_free(((Summary *)summary)->path);
}

static bool parse_summary(const char *path, Summary *summary)
{
    const char *end = g_strrstr(path, "\", \"percent_covered\": \"");
    const char *at = end ? strstr(end, "\"covered_lines\"") : NULL;
    if (!at || !farm_scan_text(&at, "\"covered_lines\": \"") ||
        !farm_scan_line_number(&at, &summary->n_covered) ||
        !farm_scan_text(&at, "\", \"total_lines\": \"") ||
        !farm_scan_line_number(&at, &summary->n_lines))
        return false;
    summary->path = g_strndup(path, end - path);
    return true;
}

static const char *unindented(const char *line)
{
    while (*line == '\t' || *line == ' ')
        line++;
    return line;
}

static bool read_summaries(FarmScanner *scanner, Reader *reader, GError **error)
{
    bool is_closed = false;
    while (farm_scanner_next_line(scanner)) {
        const char *at = unindented(scanner->line);
        is_closed = *at ? g_str_equal(at, "}") : is_closed;
        Summary summary = {0};
        if (!farm_scan_text(&at, "{\"file\": \""))
            continue;
        if (!parse_summary(at, &summary))
            return farm_scanner_fail(scanner, "a file and its totals", error);
        g_array_append_val(reader->summaries, summary);
    }
    return (is_closed && farm_scanner_is_done(scanner)) || farm_scanner_fail(scanner, "}", error);
}

/* ---- metadata/ ---- */

/* Big-endian. */
typedef struct {
    char magic[4];
    uint32_t version, size, checksum, modified[2], n_entries, table_offset, path_offset;
} MetadataHeader;

static bool read_checksum(int folder, const char *name, GHashTable *checksums, GError **error)
{
    g_auto(FarmFd) fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return farm_fail_errno(error, "its metadata/%s cannot be read", name);
    MetadataHeader header;
    char path[PATH_MAX];
    ssize_t size = 0;
    if (pread(fd, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.magic, "Moar", sizeof header.magic) != 0 ||
        GUINT32_FROM_BE(header.size) > status.st_size ||
        (size = pread(fd, path, sizeof path, GUINT32_FROM_BE(header.path_offset))) <= 0 ||
        !memchr(path, '\0', size))
        return farm_fail(error, FARM_ERROR_CORRUPT, "its metadata/%s is cut short or damaged",
                         name);
    g_hash_table_insert(checksums, g_strdup(path),
                        g_strdup_printf("%08x", GUINT32_FROM_BE(header.checksum)));
    return true;
}

static int is_metadata(const struct dirent *entry)
{
    return farm_kcov_is_metadata(entry->d_name);
}

/* A folder that is not there has none. */
static bool read_checksums(const char *path, GHashTable *checksums, GError **error)
{
    g_auto(FarmFd) folder = open(path, O_RDONLY | O_CLOEXEC | O_DIRECTORY);
    g_autofree struct dirent **entries = NULL;
    int count = folder < 0 ? -1 : scandirat(folder, ".", &entries, is_metadata, alphasort);
    bool ok =
        count >= 0 || errno == ENOENT || farm_fail_errno(error, "its metadata cannot be read");
    for (int i = 0; i < count; i++) {
        ok = ok && read_checksum(folder, entries[i]->d_name, checksums, error);
        free(entries[i]);
    }
    return ok;
}

/* ---- cobertura.xml ---- */

static bool read_line(Reader *reader, const char *at)
{
    uint32_t line = 0;
    uint64_t hits = 0;
    if (!reader->file.path || !farm_scan_line_number(&at, &line) ||
        !farm_scan_text(&at, "\" hits=\"") || !farm_sheet_scan_count(reader->sheet, &at, &hits) ||
        *at != '"')
        return false;
    farm_sheet_add_line(reader->sheet, line, hits, 0);
    reader->file.n_lines++;
    reader->file.n_covered += hits > 0;
    return true;
}

static bool start_file(Reader *reader, const char *line)
{
    const char *start = strstr(line, "\" filename=\"");
    if (reader->file.path || !start)
        return false;
    start += strlen("\" filename=\"");
    const char *end = g_strrstr(start, "\" branch-rate=\"");
    if (!end)
        end = g_strrstr(start, "\" line-rate=\"");
    reader->file = (Summary){.path = end ? g_strndup(start, end - start) : NULL};
    return end != NULL;
}

/* kcov cuts the source, and one character more, from any path that starts with its text. */
static char *rebuild_path(const Reader *reader, const char *name, GError **error)
{
    const char *source = reader->source ? reader->source : "";
    if (*name != '/')
        return g_build_filename(source, name, NULL);
    if (*source && strncmp(name, source, strlen(source) - 1) == 0)
        return g_strdup(name);
    farm_fail(error, FARM_ERROR_CORRUPT,
              "kcov damaged the path '%s', and the coverage.json that has it is not beside it",
              name);
    return NULL;
}

static char *look_up_path(const Reader *reader, const Summary *file, GError **error)
{
    const Summary *summary = reader->n_files < reader->summaries->len
                                 ? &g_array_index(reader->summaries, Summary, reader->n_files)
                                 : NULL;
    if (summary && summary->n_lines == file->n_lines && summary->n_covered == file->n_covered &&
        g_str_has_suffix(summary->path, file->path))
        return g_strdup(summary->path);
    farm_fail(error, FARM_ERROR_CORRUPT, "it disagrees with coverage.json about %s", file->path);
    return NULL;
}

static bool end_file(Reader *reader, GError **error)
{
    g_autofree char *path = reader->summaries ? look_up_path(reader, &reader->file, error)
                                              : rebuild_path(reader, reader->file.path, error);
    if (!path)
        return false;
    const char *checksum = reader->checksums ? g_hash_table_lookup(reader->checksums, path) : NULL;
    if (checksum)
        farm_sheet_add_version(reader->sheet, "CRC-32", checksum);
    farm_sheet_end_file(reader->sheet, path);
    g_clear_pointer(&reader->file.path, g_free);
    reader->n_files++;
    return true;
}

static bool read_elements(FarmScanner *scanner, Reader *reader, GError **error)
{
    bool is_closed = false;
    while (farm_scanner_next_line(scanner)) {
        const char *at = unindented(scanner->line);
        bool ok = true;
        if (is_closed) {
            ok = !*at;
        } else if (farm_scan_text(&at, "<line number=\"")) {
            ok = read_line(reader, at);
        } else if (farm_scan_text(&at, "<class ")) {
            ok = start_file(reader, at);
        } else if (reader->file.path && farm_scan_text(&at, "</class>")) {
            if (!end_file(reader, error))
                return false;
        } else if (reader->file.path) {
            ok = !*at || farm_scan_text(&at, "<lines>") || farm_scan_text(&at, "</lines>");
        } else if (!reader->source && farm_scan_text(&at, "<source>")) {
            const char *end = g_strrstr(at, "</source>");
            reader->source = end ? g_strndup(at, end - at) : NULL;
        } else {
            is_closed = farm_scan_text(&at, "</coverage>");
        }
        if (!ok)
            return farm_scanner_fail(scanner, "XML as kcov writes it", error);
    }
    if (!is_closed || !farm_scanner_is_done(scanner))
        return farm_scanner_fail(scanner, "</coverage>", error);
    return !reader->summaries || reader->n_files == reader->summaries->len ||
           farm_fail(error, FARM_ERROR_CORRUPT, "it has fewer files than coverage.json");
}

static bool read_xml(FarmScanner *scanner, Reader *reader, GError **error)
{
    reader->sheet->tool = FARM_TOOL(KCOV);
    bool ok = read_elements(scanner, reader, error);
    g_free(reader->source);
    g_free(reader->file.path);
    return ok;
}

bool farm_read_kcov_xml(FarmScanner *scanner, FarmSheet *sheet, GError **error)
{
    farm_sheet_warn(sheet, "kcov's coverage.json is not beside it, so its paths are unchecked");
    return read_xml(scanner, &(Reader){.sheet = sheet}, error);
}

/* ---- The folder ---- */

static bool read_part(const char *folder, const char *name, Reader *reader,
                      bool (*read)(FarmScanner *, Reader *, GError **), GError **error)
{
    if (!farm_kcov_has_part(folder, name))
        return farm_fail(error, FARM_ERROR_NOT_FOUND, "kcov's %s is missing", name);
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autoptr(FarmScanner) scanner = farm_scanner_open(path, error);
    if (scanner && read(scanner, reader, error))
        return true;
    g_prefix_error(error, "%s: ", name);
    return false;
}

bool farm_read_kcov_folder(const char *folder, FarmSheet *sheet, GError **error)
{
    g_autoptr(GArray) summaries = g_array_new(FALSE, FALSE, sizeof(Summary));
    g_array_set_clear_func(summaries, summary_clear);
    g_autoptr(GHashTable) checksums =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    Reader reader = {.sheet = sheet, .summaries = summaries, .checksums = checksums};

    bool is_merge = g_str_has_suffix(folder, "/kcov-merged");
    g_autofree char *metadata =
        g_build_filename(folder, is_merge ? "../merged-kcov-output" : ".", "metadata", NULL);
    const char *xml =
        farm_kcov_has_part(folder, "cobertura.xml") || !farm_kcov_has_part(folder, "cov.xml")
            ? "cobertura.xml"
            : "cov.xml";
    if (!read_part(folder, "coverage.json", &reader, read_summaries, error) ||
        !read_checksums(metadata, checksums, error) ||
        !read_part(folder, xml, &reader, read_xml, error))
        return false;
    if (is_merge || sheet->runs->len == 0 || g_hash_table_size(checksums) > 0)
        return true;

    /* kcov writes its reports every few seconds, but its metadata only at the end. */
    if (farm_kcov_has_part(folder, "metadata") || farm_kcov_has_part(folder, "coverage.db") ||
        farm_kcov_has_part(folder, "summary.db"))
        return farm_fail(error, FARM_ERROR_CORRUPT,
                         "kcov's metadata is missing, as when kcov is killed before the end");
    farm_sheet_warn(sheet, "kcov's metadata is not there, so revisions are unchecked");
    return true;
}
