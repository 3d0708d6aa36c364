/* Reads JUnit XML with libxml2's push parser. The cases are the <testcase> elements; totals are
 * often wrong, and are only used to doubt a report that looks green.
 *
 * The parser is given no handler for DTDs or entities, so it can neither load nor expand one. */
#include "shard/formats/reading.h"
#include "shard/formats/xml_mask.h"
#include "shard/formats/xml_push.h"

#include <string.h>

enum {
    MAX_DEPTH = 1000,
    MAX_ORIGIN_SUITES = 8,
};

/* A <testcase>, or a failure outside any, whose end tag has not come. */
typedef struct {
    FarmDraft *draft;
    size_t depth;
    bool is_case;
    bool not_run;
    GString *output; /* stands in for a failure's message that says nothing, as ctest's does */
} Entry;

/* A <testsuite> whose end tag has not come. */
typedef struct {
    size_t depth;
    char *name, *file;
} Suite;

typedef struct {
    FarmReading reading;
    FarmXmlMask *mask;
    xmlParserCtxt *parser;
    size_t depth;
    bool has_root;
    GPtrArray *entries; /* Entry, the innermost last */
    GArray *suites;     /* likewise */

    /* The element whose text is being collected. */
    size_t text_depth; /* 0: none */
    GString *text;
    GString *summary; /* its `message` attribute */
    GString *destination;

    bool totals_claim_failure;
    char *uncounted_failure;
} Reader;

typedef struct {
    const xmlChar **fields;
    int count;
} Attributes;

/* ctest writes these as skips, though they fail its run. */
static const char *const ctest_faults[] = {
    "Unable to find executable",
    "Required Files Missing",
    "Fixture dependency failed",
    "Failed to start",
    "Failed to change working directory",
    "Missing Configuration",
    "Insufficient resources",
    NULL,
};

static void entry_free(void *pointer)
{
    Entry *entry = pointer;
    farm_draft_free(entry->draft);
    g_string_free(entry->output, TRUE);
    g_free(entry);
}

static void suite_clear(void *suite)
{
    g_free(((Suite *)suite)->name);
    g_free(((Suite *)suite)->file);
}

static Entry *innermost(const Reader *reader)
{
    return reader->entries->len > 0 ? reader->entries->pdata[reader->entries->len - 1] : NULL;
}

static Entry *push_entry(Reader *reader, const char *name, bool is_case)
{
    Entry *entry = g_new(Entry, 1);
    *entry = (Entry){.draft = farm_draft_new(name, FARM__VERDICT__PASS),
                     .depth = reader->depth,
                     .is_case = is_case,
                     .output = g_string_new(NULL)};
    g_ptr_array_add(reader->entries, entry);
    return entry;
}

static bool is_broken(const Reader *reader)
{
    return reader->reading.flaw != FARM__RESULT__FLAW__SOUND;
}

/* Empty if the attribute is absent. */
static char *attribute(Attributes attributes, const char *name)
{
    enum {
        NAME,
        PREFIX,
        URI,
        VALUE,
        VALUE_END,
        N_FIELDS
    };
    GString *value = g_string_new(NULL);
    for (int i = 0; i < attributes.count; i++) {
        const char **field = (const char **)attributes.fields + i * N_FIELDS;
        if (!field[PREFIX] && g_str_equal(field[NAME], name))
            farm_detail_append(value, field[VALUE], field[VALUE_END] - field[VALUE]);
    }
    /* Unless it may expand entities, libxml2 leaves this one reference in attributes. */
    g_string_replace(value, "&#38;", "&", 0);
    farm_xml_strip_colours(value);
    return g_strstrip(g_string_free(value, FALSE));
}

/* ---- Elements ---- */

static void start_suite(Reader *reader, Attributes attributes)
{
    g_autofree char *failures = attribute(attributes, "failures");
    g_autofree char *errors = attribute(attributes, "errors");
    if (g_ascii_strtoll(failures, NULL, 10) > 0 || g_ascii_strtoll(errors, NULL, 10) > 0)
        reader->totals_claim_failure = true;
}

static void push_suite(Reader *reader, Attributes attributes)
{
    Suite suite = {reader->depth, attribute(attributes, "name"), attribute(attributes, "file")};
    g_array_append_val(reader->suites, suite);
}

static void add_origins(const Reader *reader, FarmDraft *draft, Attributes attributes)
{
    g_autofree char *file = attribute(attributes, "file");
    g_autofree char *class_name = attribute(attributes, "classname");
    farm_draft_add_origin(draft, file);
    farm_draft_add_origin(draft, class_name);
    /* With its class, the name of a case is qualified, as the name of a unit may be. */
    if (*class_name)
        farm_draft_add_origin(draft, draft->name->str);
    for (guint i = 0; i < MIN(reader->suites->len, MAX_ORIGIN_SUITES); i++) {
        farm_draft_add_origin(draft, g_array_index(reader->suites, Suite, i).name);
        farm_draft_add_origin(draft, g_array_index(reader->suites, Suite, i).file);
    }
}

static void start_case(Reader *reader, Attributes attributes)
{
    g_autofree char *class_name = attribute(attributes, "classname");
    g_autofree char *name = attribute(attributes, "name");
    g_autofree char *status = attribute(attributes, "status");
    g_autofree char *time = attribute(attributes, "time");
    if (g_str_equal(class_name, name))
        *class_name = '\0';
    g_autofree char *joined = g_strconcat(class_name, *class_name && *name ? "." : "", name, NULL);

    Entry *entry = push_entry(reader, joined, true);
    add_origins(reader, entry->draft, attributes);
    entry->not_run = g_str_equal(status, "notrun");
    if (entry->not_run || g_str_equal(status, "disabled"))
        entry->draft->verdict = FARM__VERDICT__SKIP;
    if (g_str_equal(status, "fail") || g_str_equal(status, "failed"))
        entry->draft->verdict = FARM__VERDICT__FAIL;

    char *end = NULL;
    double seconds = g_ascii_strtod(time, &end);
    if (*time && !*end)
        entry->draft->seconds = seconds;
}

static void end_entry(Reader *reader)
{
    Entry *entry = innermost(reader);
    FarmDraft *draft = entry->draft;
    const char *message = draft->message->str;
    bool says_nothing = !*message || (g_str_equal(message, "Failed") && entry->output->len > 0);
    if (says_nothing && draft->verdict == FARM__VERDICT__FAIL)
        message = g_string_assign(draft->message, entry->output->str)->str;

    if (entry->is_case)
        farm_reading_emit(&reader->reading, draft);
    if (!reader->uncounted_failure && !entry->is_case)
        reader->uncounted_failure = g_strdup_printf(
            "<%s> outside any test case%s%s", draft->name->str, *message ? ": " : "", message);
    if (!reader->uncounted_failure && entry->not_run && g_strv_contains(ctest_faults, message))
        reader->uncounted_failure =
            g_strdup_printf("%s could not be run: %s", draft->name->str, message);
    g_ptr_array_set_size(reader->entries, reader->entries->len - 1);
}

static void start_text(Reader *reader, GString *destination, Attributes attributes)
{
    g_autofree char *summary = attribute(attributes, "message");
    g_string_assign(reader->summary, summary);
    g_string_truncate(reader->text, 0);
    reader->destination = destination;
    reader->text_depth = reader->depth;
}

static void end_text(Reader *reader)
{
    farm_xml_strip_colours(reader->text);
    const char *body = g_strstrip(reader->text->str);
    if (!strstr(body, reader->summary->str))
        farm_detail_add_line(reader->destination, reader->summary->str);
    if (*body)
        farm_detail_add_line(reader->destination, body);
    reader->text_depth = 0;
}

static Farm__Verdict verdict_of(const char *element)
{
    if (g_str_equal(element, "failure") || g_str_equal(element, "error"))
        return FARM__VERDICT__FAIL;
    if (g_str_equal(element, "flakyFailure") || g_str_equal(element, "flakyError"))
        return FARM__VERDICT__FLAKY;
    return g_str_equal(element, "skipped") ? FARM__VERDICT__SKIP : FARM__VERDICT__NONE;
}

static int severity(Farm__Verdict verdict)
{
    static const int ranks[] = {[FARM__VERDICT__PASS] = 1,
                                [FARM__VERDICT__FLAKY] = 2,
                                [FARM__VERDICT__SKIP] = 3,
                                [FARM__VERDICT__FAIL] = 4};
    return ranks[verdict];
}

static void start_other(Reader *reader, const char *element, Attributes attributes)
{
    Farm__Verdict verdict = verdict_of(element);
    Entry *entry = innermost(reader);
    if (!entry && verdict == FARM__VERDICT__FAIL)
        entry = push_entry(reader, element, false);
    if (!entry)
        return;

    FarmDraft *draft = entry->draft;
    if (severity(verdict) > severity(draft->verdict)) {
        draft->verdict = verdict;
        g_string_truncate(draft->message, 0);
    }
    if (reader->text_depth > 0)
        return;
    if (verdict == draft->verdict)
        start_text(reader, draft->message, attributes);
    else if (g_str_equal(element, "system-out") || g_str_equal(element, "system-err"))
        start_text(reader, entry->output, attributes);
}

/* ---- libxml2's callbacks ---- */

static void on_start(void *state, const xmlChar *local_name, const xmlChar *prefix G_GNUC_UNUSED,
                     const xmlChar *uri G_GNUC_UNUSED, int n_namespaces G_GNUC_UNUSED,
                     const xmlChar **namespaces G_GNUC_UNUSED, int n_attributes,
                     int n_defaulted G_GNUC_UNUSED, const xmlChar **fields)
{
    Reader *reader = state;
    const char *element = (const char *)local_name;
    Attributes attributes = {fields, n_attributes};
    bool is_suite = g_str_equal(element, "testsuite") || g_str_equal(element, "testsuites");
    if (!reader->has_root && !is_suite)
        farm_reading_incomplete(&reader->reading,
                                "not JUnit XML: its root is <%s>, not <testsuites> or <testsuite>",
                                element);
    reader->has_root = true;
    if (++reader->depth > MAX_DEPTH)
        farm_reading_incomplete(&reader->reading, "its elements nest over %d deep", MAX_DEPTH);
    if (is_broken(reader))
        return;

    if (g_str_equal(element, "testsuite"))
        push_suite(reader, attributes);
    if (is_suite)
        start_suite(reader, attributes);
    else if (g_str_equal(element, "testcase"))
        start_case(reader, attributes);
    else
        start_other(reader, element, attributes);
}

static void on_end(void *state, const xmlChar *local_name G_GNUC_UNUSED,
                   const xmlChar *prefix G_GNUC_UNUSED, const xmlChar *uri G_GNUC_UNUSED)
{
    Reader *reader = state;
    if (is_broken(reader))
        return;
    if (reader->text_depth == reader->depth)
        end_text(reader);
    const Entry *entry = innermost(reader);
    if (entry && entry->depth == reader->depth)
        end_entry(reader);
    guint n_suites = reader->suites->len;
    if (n_suites > 0 && g_array_index(reader->suites, Suite, n_suites - 1).depth == reader->depth)
        g_array_set_size(reader->suites, n_suites - 1);
    reader->depth--;
}

static void on_text(void *state, const xmlChar *text, int size)
{
    Reader *reader = state;
    if (reader->text_depth > 0)
        farm_detail_append(reader->text, (const char *)text, size);
}

static void on_error(void *state, const xmlError *error)
{
    Reader *reader = state;
    /* An entity that is left out could have held a failure. */
    if (error->level != XML_ERR_FATAL && error->code != XML_WAR_UNDECLARED_ENTITY)
        return;
    /* libxml2 calls a cut file "extra content". */
    if (error->code == XML_ERR_DOCUMENT_END && (reader->depth > 0 || !reader->has_root))
        farm_reading_incomplete(&reader->reading, "the XML is %s",
                                reader->has_root ? "cut short" : "empty or cut short");
    if (error->code == XML_ERR_INTERNAL_ERROR && g_strcmp0(error->str1, "Huge input lookup") == 0)
        farm_reading_incomplete(&reader->reading, "a tag at line %d is past the limit of 10 MB",
                                error->line);
    farm_reading_incomplete(&reader->reading, "malformed XML at line %d: %s", error->line,
                            error->message);
}

static void parse(Reader *reader, const char *block, size_t size, bool is_last)
{
    /* Bytes that are not in the declared encoding do not reach on_error(). */
    if (!is_broken(reader) && !farm_xml_push(reader->parser, block, size, is_last))
        farm_reading_incomplete(&reader->reading, "the XML is not in its declared encoding");
}

static void parse_block(const char *block, size_t size, void *reader)
{
    parse(reader, block, size, false);
}

/* ---- The format ---- */

static void *open_reader(FarmCaseSink sink, void *user)
{
    xmlSAXHandler handler = {
        .initialized = XML_SAX2_MAGIC,
        .startElementNs = on_start,
        .endElementNs = on_end,
        .characters = on_text,
        .ignorableWhitespace = on_text,
        .serror = (xmlStructuredErrorFunc)on_error, /* its argument is const only from 2.12 on */
    };
    xmlInitParser();
    Reader *reader = g_new(Reader, 1);
    *reader = (Reader){
        .reading = {.sink = sink, .user = user},
        .mask = farm_xml_mask_new(parse_block, reader),
        .parser = xmlCreatePushParserCtxt(&handler, reader, NULL, 0, NULL),
        .entries = g_ptr_array_new_with_free_func(entry_free),
        .suites = g_array_new(FALSE, FALSE, sizeof(Suite)),
        .text = g_string_new(NULL),
        .summary = g_string_new(NULL),
    };
    g_array_set_clear_func(reader->suites, suite_clear);
    if (!reader->parser)
        g_error("out of memory for an XML parser");
    xmlCtxtUseOptions(reader->parser, XML_PARSE_NONET);
    return reader;
}

static void feed(void *state, const char *data, size_t size)
{
    Reader *reader = state;
    farm_xml_mask_feed(reader->mask, data, size);
}

static void judge(Reader *reader)
{
    FarmReading *reading = &reader->reading;
    if (!reader->has_root || reader->depth > 0)
        farm_reading_incomplete(reading, "the XML is empty or cut short");
    if (reader->uncounted_failure)
        farm_reading_flaw(reading, FARM__RESULT__FLAW__FAILED, "%s", reader->uncounted_failure);
    /* Not left to the rule for reports with no case, since another file may have some. */
    if (reader->totals_claim_failure && reading->n_cases == 0)
        farm_reading_incomplete(reading, "its totals count failures, but it has no test case");
    if (reader->totals_claim_failure && reading->n_failed == 0)
        farm_reading_flaw(reading, FARM__RESULT__FLAW__FAILED,
                          "its totals count failures, but no test case failed");
}

static Farm__Result__Flaw close_reader(void *state, char **detail)
{
    g_autofree Reader *reader = state;
    farm_xml_mask_close(reader->mask);
    parse(reader, NULL, 0, true);
    judge(reader);

    /* A failure is one even if the file ends before its case does. */
    if (reader->text_depth > 0)
        end_text(reader);
    const Entry *unfinished = innermost(reader);
    if (unfinished && unfinished->draft->verdict == FARM__VERDICT__FAIL)
        end_entry(reader);

    xmlFreeDoc(reader->parser->myDoc); /* made only to hold the entities that a file declares */
    xmlFreeParserCtxt(reader->parser);
    g_ptr_array_unref(reader->entries);
    g_array_unref(reader->suites);
    g_string_free(reader->text, TRUE);
    g_string_free(reader->summary, TRUE);
    g_free(reader->uncounted_failure);
    return farm_reading_end(&reader->reading, detail);
}

const FarmFormat farm_junit_format = {"junit", FARM_SOURCE_FILES, open_reader, feed, close_reader};
