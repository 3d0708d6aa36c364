/* Text for cmd.exe.
 *
 * A batch file that starts another without `call` never goes on, and has the other's exit code:
 * `npm install` and then `npm test` would pass with no test run. From outside that looks just like
 * `exit /b 0`, so the script gets lines that note whether it has come to a place where it may end.
 */
#include "agent/guest/windows.h"

#include <string.h>

/* `PROGRAM || exit /b` is not among these, since it ends the script only with a failure. */
#define MAY_END_WELL "^[\\s@]*exit\\b|\\bexit\\s+/b\\s+0\\b|\\bgoto\\s*:eof\\b"
#define DOES_NOTHING "^[\\s@]*(:|rem\\b|\\z)"

char *farm_windows_crlf(const char *text)
{
    GString *lines = g_string_new(text);
    g_string_replace(lines, "\r\n", "\n", 0);
    g_string_replace(lines, "\n", "\r\n", 0);
    return g_string_free(lines, FALSE);
}

static bool matches(const char *pattern, const char *line)
{
    return g_regex_match_simple(pattern, line, G_REGEX_CASELESS, 0);
}

static bool is_continued(const char *line, const char *end)
{
    size_t n_carets = 0;
    for (end -= end > line && end[-1] == '\r'; end > line && end[-1] == '^'; end--)
        n_carets++;
    return n_carets % 2 == 1;
}

/* Lines that a caret joins stay together. */
static GPtrArray *split_lines(const char *text)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    for (const char *line = text, *end = text; *end; line = end += *end == '\n') {
        end = strchrnul(line, '\n');
        while (*end && is_continued(line, end))
            end = strchrnul(end + 1, '\n');
        g_ptr_array_add(lines, g_strndup(line, end - line));
    }
    return lines;
}

/* A file, since `endlocal` would undo a variable; and `echo` leaves the exit code as it is. */
static void append_note(GString *script, const char *end_path, const char *note)
{
    g_string_append_printf(script, "@echo %s>%s\n", note, end_path);
}

char *farm_windows_batch(const char *text, const char *end_path)
{
    g_autoptr(GPtrArray) lines = split_lines(text);
    guint n_active = lines->len;
    while (n_active > 0 && matches(DOES_NOTHING, lines->pdata[n_active - 1]))
        n_active--;

    g_autoptr(GString) script = g_string_new("@setlocal EnableDelayedExpansion\n");
    for (guint i = 0; i < n_active; i++) {
        const char *line = lines->pdata[i];
        /* Before a bracket, a note might become an item in the list of a `for`. */
        bool may_end = !matches(DOES_NOTHING, line) && !matches("^\\s*\\)", line) &&
                       (i + 1 == n_active || matches(MAY_END_WELL, line));
        if (may_end)
            append_note(script, end_path, "yes");
        g_string_append_printf(script, "%s\n", line);
        if (may_end && i + 1 < n_active)
            append_note(script, end_path, "no");
    }
    for (guint i = n_active; i < lines->len; i++)
        g_string_append_printf(script, "%s\n", (const char *)lines->pdata[i]);
    g_string_append_c(script, '\n'); /* for a last caret to take */
    append_note(script, end_path, "yes");
    /* Not every cmd hands a whole code back through `call`. The script's variables go first. */
    g_string_append(script, FARM_BATCH_END);
    return farm_windows_crlf(script->str);
}

char *farm_windows_escape(const char *value)
{
    GString *escaped = g_string_new(NULL);
    while (*value) {
        size_t n_backslashes = strspn(value, "\\");
        char next = value[n_backslashes];
        g_string_append_len(escaped, value, (gssize)n_backslashes);
        if (!next || next == '"')
            g_string_append_len(escaped, value, (gssize)n_backslashes);
        if (next == '"')
            g_string_append_c(escaped, '\\');
        if (next)
            g_string_append_c(escaped, next);
        value += n_backslashes + (next != '\0');
    }
    return g_string_free(escaped, FALSE);
}
