/* Reads SimpleCov's result sets, which bashcov writes too. Every command counts, whatever its name
 * and age. */
#include "artifacts/coverage/read.h"

#include <string.h>

typedef struct {
    const char *name;
    uint64_t hits;
} Arm;

typedef struct {
    FarmScanner *scanner;
    FarmSheet *sheet;
    bool command_has_coverage;
    GArray *arms; /* of the condition that is being read */
} Reader;

/* Reads the value of this key. */
typedef bool (*MemberReader)(Reader *reader, const char *key);

static bool read_object(Reader *reader, MemberReader read_member)
{
    if (!farm_json_take(reader->scanner, '{'))
        return false;
    if (farm_json_take(reader->scanner, '}'))
        return true;
    g_autoptr(GString) key = g_string_new(NULL);
    do {
        if (!farm_json_key(reader->scanner, key) || !read_member(reader, key->str))
            return false;
    } while (farm_json_take(reader->scanner, ','));
    return farm_json_take(reader->scanner, '}');
}

static bool parse_count(Reader *reader, const char *word, uint64_t *count)
{
    return farm_sheet_scan_count(reader->sheet, &word, count) && !*word;
}

static bool read_lines(Reader *reader)
{
    if (!farm_json_take(reader->scanner, '['))
        return false;
    if (farm_json_take(reader->scanner, ']'))
        return true;
    int next = ',';
    for (uint32_t line = 1; next == ','; line++) {
        char word[FARM_JSON_WORD_BYTES];
        next = farm_json_word(reader->scanner, word);
        uint64_t hits = 0;
        if (*word != 'n' && parse_count(reader, word, &hits))
            farm_sheet_add_line(reader->sheet, line, hits, 0);
        else if (strcmp(word, "null") != 0)
            return false;
    }
    return next == ']';
}

static bool read_arm(Reader *reader, const char *name)
{
    char word[FARM_JSON_WORD_BYTES];
    Arm arm = {0};
    ungetc(farm_json_word(reader->scanner, word), reader->scanner->file);
    if (!parse_count(reader, word, &arm.hits))
        return false;
    arm.name = g_strdup(name);
    g_array_append_val(reader->arms, arm);
    return true;
}

static void arm_clear(void *arm)
{
    g_free((char *)((Arm *)arm)->name);
}

/* The key is "[:if, ID, LINE, COLUMN, END_LINE, END_COLUMN]". */
static bool read_condition(Reader *reader, const char *key)
{
    g_auto(GStrv) fields = g_strsplit(key, ",", 4);
    const char *third = g_strv_length(fields) == 4 ? g_strchug(fields[2]) : "";
    uint32_t line = 0;
    g_array_set_size(reader->arms, 0);
    if (!farm_scan_line_number(&third, &line) || !read_object(reader, read_arm))
        return false;

    const Arm *arms = (Arm *)reader->arms->data;
    bool is_reached = false;
    for (guint i = 0; i < reader->arms->len; i++)
        is_reached |= arms[i].hits > 0;
    for (guint i = 0; i < reader->arms->len; i++)
        farm_sheet_add_branch(reader->sheet, line, key, arms[i].name, arms[i].hits, is_reached);
    return true;
}

static bool read_criterion(Reader *reader, const char *key)
{
    if (g_str_equal(key, "lines"))
        return read_lines(reader);
    if (g_str_equal(key, "branches") && farm_json_peek(reader->scanner) == '{')
        return read_object(reader, read_condition);
    return farm_json_skip_value(reader->scanner);
}

static bool read_file(Reader *reader, const char *path)
{
    bool is_bare = farm_json_peek(reader->scanner) == '[';
    if (!*path || !(is_bare ? read_lines(reader) : read_object(reader, read_criterion)))
        return false;
    farm_sheet_end_file(reader->sheet, path);
    return true;
}

static bool read_command_field(Reader *reader, const char *key)
{
    if (!g_str_equal(key, "coverage"))
        return farm_json_skip_value(reader->scanner);
    reader->command_has_coverage = true;
    return read_object(reader, read_file);
}

static bool read_command(Reader *reader, const char *name)
{
    farm_sheet_end_run(reader->sheet);
    farm_sheet_set_tool(reader->sheet, name, "farm ", FARM_TOOL(SIMPLECOV));
    reader->command_has_coverage = false;
    return read_object(reader, read_command_field) && reader->command_has_coverage;
}

bool farm_read_simplecov(FarmScanner *scanner, FarmSheet *sheet, GError **error)
{
    g_autoptr(GArray) arms = g_array_new(FALSE, FALSE, sizeof(Arm));
    g_array_set_clear_func(arms, arm_clear);
    Reader reader = {.scanner = scanner, .sheet = sheet, .arms = arms};
    bool ok = false;
    do /* `cat` may have joined several */
        ok = read_object(&reader, read_command);
    while (ok && farm_json_peek(scanner) != EOF);
    return (ok && farm_scanner_is_done(scanner)) ||
           farm_scanner_fail(scanner, "the JSON of a SimpleCov result set", error);
}
