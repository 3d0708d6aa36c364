/* Reads SimpleCov's result sets, which bashcov writes too. Every command counts, whatever its name
 * and age:
 *
 *     {COMMAND: {"coverage": {PATH: LINES or {"lines": LINES, "branches": {CONDITION: {ARM: N}}}}}}
 */
#include "artifacts/coverage/read.h"

#include <string.h>
#include <yajl/yajl_parse.h>

enum {
    MAX_DEPTH = 1000,
    MAX_VALUE_KIB = 256, /* yajl holds a value whole, and scans it anew with each block */
};

/* What a value is. Each up to ARM lies inside the one before it. */
typedef enum {
    RESULT_SET,
    COMMAND,
    FILES,
    ENTRY,
    BRANCHES,
    CONDITION,
    ARM,
    LINES,
    OTHER,
} Role;

typedef struct {
    char *name;
    uint64_t hits;
} Arm;

typedef struct {
    FarmSheet *sheet;
    Role next;
    size_t depth;       /* of the open objects, which is the role of their members */
    size_t other_depth; /* inside a value that is passed over */
    GString *keys[ARM + 1];
    bool is_in_lines, command_has_files;
    uint32_t line;
    size_t pending_bytes; /* read since the block in which a value last ended */
    GArray *arms;         /* of the open condition */
} Reader;

static void arm_clear(void *arm)
{
    g_free(((Arm *)arm)->name);
}

/* Its key is "[:if, ID, LINE, COLUMN, END_LINE, END_COLUMN]". */
static bool end_condition(Reader *reader)
{
    const char *key = reader->keys[CONDITION]->str;
    g_auto(GStrv) fields = g_strsplit(key, ",", 4);
    const char *third = g_strv_length(fields) == 4 ? g_strchug(fields[2]) : "";
    uint32_t line = 0;
    if (!farm_scan_line_number(&third, &line))
        return false;

    const Arm *arms = (Arm *)reader->arms->data;
    bool is_reached = false;
    for (guint i = 0; i < reader->arms->len; i++)
        is_reached |= arms[i].hits > 0;
    for (guint i = 0; i < reader->arms->len; i++)
        farm_sheet_add_branch(reader->sheet, line, key, arms[i].name, arms[i].hits, is_reached);
    g_array_set_size(reader->arms, 0);
    return true;
}

/* ---- yajl's callbacks, which return whether the value may be there ---- */

static int on_key(void *state, const unsigned char *text, size_t size)
{
    Reader *reader = state;
    reader->pending_bytes = 0;
    if (reader->other_depth > 0)
        return true;
    Role role = reader->next = reader->depth;
    GString *key = g_string_truncate(reader->keys[role], 0);
    g_string_append_len(key, (const char *)text, size);
    if (role == COMMAND) {
        farm_sheet_end_run(reader->sheet);
        farm_sheet_set_tool(reader->sheet, key->str, "farm ", FARM_TOOL(SIMPLECOV));
        reader->command_has_files = false;
    } else if (role == FILES && !g_str_equal(key->str, "coverage")) {
        reader->next = OTHER;
    } else if (role == BRANCHES && !g_str_equal(key->str, "branches")) {
        reader->next = g_str_equal(key->str, "lines") ? LINES : OTHER;
    }
    return role != ENTRY || (size > 0 && strlen(key->str) == size);
}

static int on_object_start(void *state)
{
    Reader *reader = state;
    if (reader->next >= ARM)
        return reader->next == OTHER && ++reader->other_depth <= MAX_DEPTH;
    reader->command_has_files |= reader->next == FILES;
    reader->depth++;
    return true;
}

static int on_object_end(void *state)
{
    Reader *reader = state;
    if (reader->other_depth > 0) {
        reader->other_depth--;
        return true;
    }
    Role role = reader->next = --reader->depth;
    if (role == ENTRY)
        farm_sheet_end_file(reader->sheet, reader->keys[ENTRY]->str);
    return role == CONDITION ? end_condition(reader) : role != COMMAND || reader->command_has_files;
}

static int on_array_start(void *state)
{
    Reader *reader = state;
    if (reader->next == OTHER)
        return ++reader->other_depth <= MAX_DEPTH;
    if (reader->is_in_lines || (reader->next != ENTRY && reader->next != LINES))
        return false;
    reader->next = LINES;
    reader->is_in_lines = true;
    reader->line = 0;
    return true;
}

static int on_array_end(void *state)
{
    Reader *reader = state;
    if (reader->other_depth > 0)
        reader->other_depth--;
    else if (reader->depth == ENTRY)
        farm_sheet_end_file(reader->sheet, reader->keys[ENTRY]->str);
    reader->is_in_lines = false;
    return true;
}

static int on_number(void *state, const char *text, size_t size)
{
    Reader *reader = state;
    reader->pending_bytes = 0;
    if (!reader->is_in_lines && reader->next != ARM)
        return reader->next == OTHER;
    char word[G_ASCII_DTOSTR_BUF_SIZE] = "";
    const char *at = memcpy(word, text, MIN(size, sizeof word - 1));
    uint64_t hits = 0;
    if (!farm_sheet_scan_count(reader->sheet, &at, &hits))
        return false;
    if (reader->is_in_lines)
        farm_sheet_add_line(reader->sheet, ++reader->line, hits, 0);
    else
        g_array_append_vals(reader->arms, &(Arm){g_strdup(reader->keys[ARM]->str), hits}, 1);
    return true;
}

static int on_null(void *state)
{
    Reader *reader = state;
    reader->pending_bytes = 0;
    reader->line++;
    return reader->is_in_lines || reader->next == OTHER || reader->next == BRANCHES;
}

static int on_boolean(void *state, int value G_GNUC_UNUSED)
{
    Reader *reader = state;
    reader->pending_bytes = 0;
    return reader->next == OTHER;
}

static int on_string(void *reader, const unsigned char *text G_GNUC_UNUSED,
                     size_t size G_GNUC_UNUSED)
{
    return on_boolean(reader, false);
}

static bool parse(yajl_handle parser, Reader *reader, FarmScanner *scanner, GError **error)
{
    unsigned char block[BUFSIZ];
    for (size_t size, done = 0; (size = fread(block, 1, sizeof block, scanner->file)) > 0;
         done += size) {
        reader->pending_bytes += size;
        bool is_sound = yajl_parse(parser, block, size) == yajl_status_ok;
        if (reader->other_depth > MAX_DEPTH)
            return farm_fail(error, FARM_ERROR_INPUT, "its nesting is past the limit of %d levels",
                             MAX_DEPTH);
        if (reader->pending_bytes > (size_t)MAX_VALUE_KIB << 10)
            return farm_fail(error, FARM_ERROR_INPUT,
                             "a value near byte %zu is past the limit of %d KiB", done,
                             MAX_VALUE_KIB);
        if (!is_sound)
            return farm_fail(error, FARM_ERROR_CORRUPT,
                             "it is malformed near byte %zu: expected a result set of SimpleCov",
                             done + yajl_get_bytes_consumed(parser));
    }
    return (reader->depth == 0 && farm_scanner_is_done(scanner) &&
            yajl_complete_parse(parser) == yajl_status_ok) ||
           farm_scanner_fail(scanner, "}", error);
}

bool farm_read_simplecov(FarmScanner *scanner, FarmSheet *sheet, GError **error)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object_start,
        .yajl_map_key = on_key,
        .yajl_end_map = on_object_end,
        .yajl_start_array = on_array_start,
        .yajl_end_array = on_array_end,
    };
    g_autoptr(GArray) arms = g_array_new(FALSE, FALSE, sizeof(Arm));
    g_array_set_clear_func(arms, arm_clear);
    Reader reader = {.sheet = sheet, .arms = arms};
    for (size_t i = 0; i < G_N_ELEMENTS(reader.keys); i++)
        reader.keys[i] = g_string_new(NULL);

    yajl_handle parser = yajl_alloc(&callbacks, NULL, &reader);
    yajl_config(parser, yajl_dont_validate_strings, true); /* a path need not be UTF-8 */
    yajl_config(parser, yajl_allow_multiple_values, true); /* `cat` may have joined several */
    bool ok = parse(parser, &reader, scanner, error);
    yajl_free(parser);
    for (size_t i = 0; i < G_N_ELEMENTS(reader.keys); i++)
        g_string_free(reader.keys[i], TRUE);
    return ok;
}
