/* Elements are copied as they are parsed. A suite's totals are known only at its end, so the copy
 * leaves them out and notes their place. */
#include "cli/junit/join.h"

#include "artifacts/coverage/write_name.h"
#include "base/files.h"
#include "cli/junit/parser.h"
#include "shard/formats/format.h"
#include "shard/formats/xml_mask.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum {
    LONG_TEXT_BYTES = 64 * 1024,
    LONGEST_CASE_SECONDS = 1000 * 1000,
};

typedef struct {
    off_t offset;
    FarmJunitTotals totals;
} Place;

struct FarmJoin {
    FILE *draft;
    GArray *places;
    FarmJunitTotals totals;
};

/* Of a case; the worst counts. */
typedef enum {
    PASSED,
    SKIPPED,
    FAILED,
    ERRED,
} Outcome;

/* An element whose end tag has not come. */
typedef struct {
    enum {
        ROOT, /* <testsuites>, for which the joined file's own stands */
        SUITE,
        SHELTER, /* a suite of ours, for what lay in the root outside any */
        CASE,
        OTHER,
    } kind;
    guint place;
    Outcome outcome;
    FarmJunitTotals totals;
} Element;

typedef struct {
    FarmJoin *join;
    GArray *open; /* Element, below one that stands for the file */
    GString *text;
    GString *root_name;
    bool claims_failure, has_failure;
    FarmXmlParser *parser;
    void *judge; /* a reader of results, which knows whether the report is whole */
} Copy;

static void add_totals(FarmJunitTotals *sum, FarmJunitTotals more)
{
    sum->tests += more.tests;
    sum->failures += more.failures;
    sum->errors += more.errors;
    sum->skipped += more.skipped;
    sum->duration_us += more.duration_us;
}

/* ---- Writing ---- */

/* A parser would turn a plain CR into LF. */
static void put_text(FILE *stream, const char *text)
{
    while (*text) {
        size_t plain = strcspn(text, "&<>\r");
        fwrite(text, 1, plain, stream);
        text += plain;
        if (*text)
            fprintf(stream, "&#%d;", *text++);
    }
}

static void put_totals(FILE *stream, FarmJunitTotals totals)
{
    fprintf(stream,
            " tests=\"%" PRIu64 "\" failures=\"%" PRIu64 "\" errors=\"%" PRIu64
            "\" skipped=\"%" PRIu64 "\"",
            totals.tests, totals.failures, totals.errors, totals.skipped);
}

static guint note_place(FarmJoin *join)
{
    g_array_append_val(join->places, ((Place){.offset = ftello(join->draft)}));
    return join->places->len - 1;
}

/* Outside a case, the <error> is the suite's own, and no total counts it. */
static void put_error_suite(FarmJoin *join, const char *name, const char *reason, bool is_case)
{
    FILE *draft = join->draft;
    FarmJunitTotals totals = {.tests = is_case, .errors = is_case};
    add_totals(&join->totals, totals);
    fputs("<testsuite", draft);
    farm_write_xml_attribute(draft, "name", name);
    put_totals(draft, totals);
    if (is_case) {
        fputs("><testcase classname=\"farm merge\"", draft);
        farm_write_xml_attribute(draft, "name", name);
    }
    fputs("><error", draft);
    farm_write_xml_attribute(draft, "message", reason);
    fprintf(draft, "></error>%s</testsuite>\n", is_case ? "</testcase>" : "");
}

/* ---- Copying ---- */

static Element *innermost(const Copy *copy)
{
    return &g_array_index(copy->open, Element, copy->open->len - 1);
}

static void flush_text(Copy *copy)
{
    farm_xml_strip_colours(copy->text);
    if (innermost(copy)->kind != ROOT)
        put_text(copy->join->draft, copy->text->str);
    g_string_truncate(copy->text, 0);
}

static void close_element(Copy *copy, const char *name)
{
    Element closed = *innermost(copy);
    g_array_set_size(copy->open, copy->open->len - 1);
    if (closed.kind == CASE)
        add_totals(&closed.totals,
                   (FarmJunitTotals){1, closed.outcome == FAILED, closed.outcome == ERRED,
                                     closed.outcome == SKIPPED, 0});
    if (closed.kind == SUITE || closed.kind == SHELTER)
        g_array_index(copy->join->places, Place, closed.place).totals = closed.totals;
    copy->has_failure |= closed.outcome >= FAILED;
    add_totals(&innermost(copy)->totals, closed.totals);
    if (closed.kind != ROOT)
        fprintf(copy->join->draft, "</%s>%s", name, innermost(copy)->kind == ROOT ? "\n" : "");
}

static void open_shelter(Copy *copy)
{
    fputs("<testsuite", copy->join->draft);
    farm_write_xml_attribute(copy->join->draft, "name", copy->root_name->str);
    Element shelter = {.kind = SHELTER, .place = note_place(copy->join)};
    fputc('>', copy->join->draft);
    g_array_append_val(copy->open, shelter);
}

static bool is_one_of(const char *word, const char *one, const char *other)
{
    return g_str_equal(word, one) || g_str_equal(word, other);
}

static const char *value_of(char *const *attributes, const char *name)
{
    for (; *attributes; attributes += 2)
        if (g_str_equal(attributes[0], name))
            return attributes[1];
    return "";
}

static Element case_of(char *const *attributes)
{
    Element element = {.kind = CASE};
    const char *status = value_of(attributes, "status");
    if (is_one_of(status, "notrun", "disabled"))
        element.outcome = SKIPPED;
    if (is_one_of(status, "fail", "failed"))
        element.outcome = FAILED;
    double seconds = g_ascii_strtod(value_of(attributes, "time"), NULL);
    if (seconds > 0 && seconds < LONGEST_CASE_SECONDS)
        element.totals.duration_us = (uint64_t)(seconds * G_USEC_PER_SEC + 0.5);
    return element;
}

static Outcome outcome_of(const char *name)
{
    if (g_str_equal(name, "error"))
        return ERRED;
    if (g_str_equal(name, "failure"))
        return FAILED;
    return g_str_equal(name, "skipped") ? SKIPPED : PASSED;
}

static void put_start_tag(Copy *copy, const char *name, char *const *attributes, Element *element)
{
    static const char *const totals[] = {"tests", "failures", "errors", "skipped", NULL};
    FILE *draft = copy->join->draft;
    fprintf(draft, "<%s", name);
    for (; *attributes; attributes += 2)
        if (element->kind != SUITE || !g_strv_contains(totals, attributes[0]))
            farm_write_xml_attribute(draft, attributes[0], attributes[1]);
    if (element->kind == SUITE)
        element->place = note_place(copy->join);
    fputc('>', draft);
}

static void on_start(const char *name, char *const *attributes, void *user)
{
    Copy *copy = user;
    flush_text(copy);
    bool is_suite = is_one_of(name, "testsuite", "testsuites");
    Element element = g_str_equal(name, "testcase") ? case_of(attributes)
                                                    : (Element){.kind = is_suite ? SUITE : OTHER};
    copy->claims_failure |=
        is_suite && (g_ascii_strtoll(value_of(attributes, "failures"), NULL, 10) > 0 ||
                     g_ascii_strtoll(value_of(attributes, "errors"), NULL, 10) > 0);
    if (is_suite && innermost(copy)->kind == SHELTER)
        close_element(copy, "testsuite");

    if (innermost(copy)->kind == ROOT && g_str_equal(name, "testsuites")) {
        element.kind = ROOT;
        if (*value_of(attributes, "name"))
            g_string_assign(copy->root_name, value_of(attributes, "name"));
    } else {
        if (!is_suite && innermost(copy)->kind == ROOT)
            open_shelter(copy);
        innermost(copy)->outcome = MAX(innermost(copy)->outcome, outcome_of(name));
        put_start_tag(copy, name, attributes, &element);
    }
    g_array_append_val(copy->open, element);
}

static void on_end(const char *name, void *user)
{
    Copy *copy = user;
    flush_text(copy);
    if (innermost(copy)->kind == SHELTER)
        close_element(copy, "testsuite");
    close_element(copy, name);
}

/* A long text is passed on at the end of a line if it can be, where no colour is cut in two. */
static void on_text(const char *text, size_t size, void *user)
{
    Copy *copy = user;
    const char *newline = copy->text->len > LONG_TEXT_BYTES ? memrchr(text, '\n', size) : NULL;
    size_t head = newline ? (size_t)(newline - text) : size;
    g_string_append_len(copy->text, text, head);
    if (newline || copy->text->len > 16 * LONG_TEXT_BYTES)
        flush_text(copy);
    g_string_append_len(copy->text, text + head, size - head);
}

static bool feed(const void *data, size_t size, void *user, GError **error G_GNUC_UNUSED)
{
    Copy *copy = user;
    farm_format_find("junit")->feed(copy->judge, data, size);
    farm_xml_parser_feed(copy->parser, data, size);
    return true;
}

static void ignore_case(const Farm__Case *test_case G_GNUC_UNUSED, void *user G_GNUC_UNUSED)
{
}

static bool copy_file(Copy *copy, const char *path, char **warning, GError **error)
{
    const FarmFormat *format = farm_format_find("junit");
    copy->judge = format->open(ignore_case, NULL);
    copy->parser = farm_xml_parser_new(&(FarmXmlHandler){on_start, on_end, on_text, copy});
    bool was_read = farm_read_path(path, feed, copy, error);
    bool is_well_formed = farm_xml_parser_close(copy->parser);
    g_autofree char *detail = NULL;
    Farm__Result__Flaw flaw = format->close(copy->judge, &detail);
    if (!was_read)
        return false;

    /* Such totals are about to be corrected, so an <error> has to speak for them. */
    bool only_claims = is_well_formed && copy->claims_failure && !copy->has_failure;
    if (!is_well_formed || (flaw == FARM__RESULT__FLAW__INCOMPLETE && !only_claims))
        return farm_fail(error, FARM_ERROR_INPUT, "%s", detail ? detail : "malformed XML");
    if (only_claims)
        put_error_suite(copy->join, path, "its totals count failures, but no test case failed",
                        false);
    add_totals(&copy->join->totals, innermost(copy)->totals);
    *warning = g_steal_pointer(&detail);
    return true;
}

bool farm_join_add_file(FarmJoin *join, const char *path, char **warning, GError **error)
{
    g_autoptr(GArray) open = g_array_new(FALSE, TRUE, sizeof(Element));
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GString) root_name = g_string_new("tests");
    Copy copy = {
        .join = join, .open = g_array_set_size(open, 1), .text = text, .root_name = root_name};
    off_t start = ftello(join->draft);
    guint n_places = join->places->len;
    bool ok = copy_file(&copy, path, warning, error);
    if (!ok) {
        fseeko(join->draft, start, SEEK_SET);
        g_array_set_size(join->places, n_places);
    }
    return ok;
}

/* ---- The whole ---- */

FarmJoin *farm_join_new(GError **error)
{
    g_autofree char *path = NULL;
    int fd = g_file_open_tmp("farm-junit-XXXXXX", &path, error);
    if (fd < 0)
        return NULL;
    unlink(path);
    FarmJoin *join = g_new(FarmJoin, 1);
    *join =
        (FarmJoin){.draft = fdopen(fd, "w+"), .places = g_array_new(FALSE, FALSE, sizeof(Place))};
    return join;
}

void farm_join_free(FarmJoin *join)
{
    if (!join)
        return;
    fclose(join->draft);
    g_array_unref(join->places);
    g_free(join);
}

void farm_join_add_loss(FarmJoin *join, const char *name, const char *reason)
{
    put_error_suite(join, name, reason, true);
}

FarmJunitTotals farm_join_totals(const FarmJoin *join)
{
    return join->totals;
}

static bool pass_on(FILE *draft, off_t end, FILE *stream)
{
    char block[BUFSIZ];
    for (off_t left = end - ftello(draft); left > 0; left -= BUFSIZ) {
        size_t size = MIN(left, BUFSIZ);
        if (fread(block, size, 1, draft) != 1)
            return false;
        fwrite(block, size, 1, stream);
    }
    return true;
}

bool farm_join_write(FarmJoin *join, FILE *stream, GError **error)
{
    off_t end = ftello(join->draft);
    bool ok = !ferror(join->draft) && fseeko(join->draft, 0, SEEK_SET) == 0;
    fputs(FARM_JOINED_START, stream);
    put_totals(stream, join->totals);
    fprintf(stream, " time=\"%.3f\">\n", (double)join->totals.duration_us / G_USEC_PER_SEC);
    for (guint i = 0; ok && i < join->places->len; i++) {
        const Place *place = &g_array_index(join->places, Place, i);
        ok = pass_on(join->draft, place->offset, stream);
        put_totals(stream, place->totals);
    }
    if (!ok || !pass_on(join->draft, end, stream))
        return farm_fail_errno(error, "cannot keep the joined reports in %s", g_get_tmp_dir());
    fputs("</testsuites>\n", stream);
    return true;
}
