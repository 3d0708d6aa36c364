/* Reads `RESULT <name> PASS|FAIL|SKIP <message>` lines out of any other output. */
#include "shard/formats/reading.h"

#include <string.h>

#define KEYWORD "RESULT"
#define BLANKS " \t"

typedef struct {
    FarmReading reading;
    FarmLines *lines;
} Reader;

static Farm__Verdict verdict_of(const char *word)
{
    if (g_str_equal(word, "PASS"))
        return FARM__VERDICT__PASS;
    if (g_str_equal(word, "FAIL"))
        return FARM__VERDICT__FAIL;
    return g_str_equal(word, "SKIP") ? FARM__VERDICT__SKIP : FARM__VERDICT__NONE;
}

/* Drops the colon of `FAIL: why` and the brackets of `SKIP (why)`. */
static char *message_of(const char *rest)
{
    g_autofree char *message = g_strstrip(g_strdup(rest + (*rest == ':')));
    const char *closing = strchr(message, ')');
    if (*message == '(' && closing && !closing[1])
        return g_strndup(message + 1, closing - message - 1);
    return g_steal_pointer(&message);
}

static void read_result(Reader *reader, const char *text, size_t line_number)
{
    if (!g_str_has_prefix(text, KEYWORD))
        return;
    /* Any kind of space, so that a pasted no-break space cannot hide a failure. */
    const char *at = text + strlen(KEYWORD);
    if (!g_unichar_isspace(g_utf8_get_char_validated(at, -1)))
        return;
    at += strspn(at, BLANKS);
    g_autofree char *name = g_strndup(at, strcspn(at, BLANKS));
    at += strlen(name);
    at += strspn(at, BLANKS);
    g_autofree char *word = g_strndup(at, strcspn(at, BLANKS ":("));

    Farm__Verdict verdict = verdict_of(word);
    if (verdict == FARM__VERDICT__NONE) {
        farm_reading_incomplete(&reader->reading,
                                "line %zu has no PASS, FAIL or SKIP right after the name: %s",
                                line_number, text);
        return;
    }
    g_autoptr(FarmDraft) draft = farm_draft_new(name, verdict);
    g_autofree char *message = message_of(at + strlen(word));
    farm_detail_add_line(draft->message, message);
    farm_reading_emit(&reader->reading, draft);
}

static void read_line(FarmLine *line, void *reader)
{
    /* After a progress bar's lone CR, a result starts the line that a person sees. */
    for (char *rest = farm_line_plain(line); rest;)
        read_result(reader, strsep(&rest, "\r"), line->number);
}

static void *open_reader(FarmCaseSink sink, void *user)
{
    Reader *reader = g_new(Reader, 1);
    *reader = (Reader){{.sink = sink, .user = user}, farm_lines_new(read_line, reader)};
    return reader;
}

static void feed(void *state, const char *data, size_t size)
{
    Reader *reader = state;
    farm_lines_feed(reader->lines, data, size);
}

static Farm__Result__Flaw close_reader(void *state, char **detail)
{
    g_autofree Reader *reader = state;
    farm_lines_finish(reader->lines);
    farm_lines_free(reader->lines);
    return farm_reading_end(&reader->reading, detail);
}

const FarmFormat farm_result_lines_format = {"result-lines", FARM_SOURCE_OUTPUT, open_reader, feed,
                                             close_reader};
