#include "artifacts/report/markdown.h"

#include "base/text.h"

#include <string.h>

enum {
    CODE_BYTES = 300,
    LOG_LINES = 15,
    /* cmark takes any fence of over 255 backticks for one of 255, which a line could close. */
    LOG_LINE_BYTES = 200,
};

static char *one_line(const char *text, size_t max_bytes)
{
    g_autofree char *plain = g_strdup(text);
    farm_text_strip_escapes(plain);
    g_autofree char *printable = farm_text_printable(plain);
    return farm_text_clean(printable, -1, max_bytes);
}

/* The fewest backticks that the text has no run of. More than 80 would not end a span. */
static size_t unused_run(const char *text)
{
    bool is_used[CODE_BYTES + 2] = {0};
    for (const char *at = strchr(text, '`'); at; at = strchr(at + strspn(at, "`"), '`'))
        is_used[strspn(at, "`")] = true;
    size_t length = 1;
    while (is_used[length])
        length++;
    return length;
}

void farm_markdown_code(GString *page, const char *text)
{
    g_autofree char *line = one_line(text, CODE_BYTES);
    g_autofree char *ticks = g_strnfill(unused_run(line), '`');
    /* A space at both ends is taken off again. */
    const char *pad =
        !*line || strchr("` ", *line) || strchr("` ", line[strlen(line) - 1]) ? " " : "";
    g_string_append_printf(page, "%s%s%s%s%s", ticks, pad, line, pad, ticks);
}

void farm_markdown_cell(GString *page, const char *text)
{
    g_autoptr(GString) code = g_string_new(NULL);
    farm_markdown_code(code, text);
    g_string_replace(code, "|", "\\|", 0);
    g_string_append(page, code->str);
}

static void add_log_line(GString *log, char *text)
{
    const char *last_return = strrchr(g_strchomp(text), '\r');
    g_autoptr(GString) shown = g_string_new(last_return ? last_return + 1 : text);
    g_string_replace(shown, "\t", "    ", 0);
    g_autofree char *line = one_line(shown->str, LOG_LINE_BYTES);
    g_string_append_printf(log, "%s\n", line);
}

void farm_markdown_log(GString *page, GBytes *tail)
{
    g_autofree char *text =
        farm_text_clean(g_bytes_get_data(tail, NULL), g_bytes_get_size(tail), SIZE_MAX);
    farm_text_strip_escapes(text);
    g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);
    g_autoptr(GString) log = g_string_new(NULL);
    guint n_lines = g_strv_length(lines);
    for (guint i = n_lines - MIN(n_lines, LOG_LINES); i < n_lines; i++)
        add_log_line(log, lines[i]);
    if (n_lines == 0)
        return;

    g_autoptr(GString) fence = g_string_new("```");
    while (strstr(log->str, fence->str))
        g_string_append_c(fence, '`');
    g_string_append_printf(
        page, "<details><summary>End of the log</summary>\n\n%stext\n%s%s\n\n</details>\n\n",
        fence->str, log->str, fence->str);
}

void farm_markdown_list_clear(FarmMarkdownList *list)
{
    if (list->text)
        g_string_free(list->text, TRUE);
}

bool farm_markdown_list_fits(const FarmMarkdownList *list, const GString *item)
{
    return list->n_left_out == 0 && item->len <= list->room;
}

void farm_markdown_list_add(FarmMarkdownList *list, const GString *item)
{
    list->n_items++;
    if (!farm_markdown_list_fits(list, item)) {
        list->n_left_out++;
        return;
    }
    list->text = list->text ? g_string_append(list->text, item->str) : g_string_new(item->str);
    list->room -= item->len;
}

void farm_markdown_list_add_code(FarmMarkdownList *list, const char *label, const char *text)
{
    g_autoptr(GString) item = g_string_new("- ");
    g_string_append(item, label);
    farm_markdown_code(item, text);
    farm_markdown_list_add(list, g_string_append_c(item, '\n'));
}

void farm_markdown_list_write(const FarmMarkdownList *list, const char *heading, GString *page)
{
    if (list->n_items == 0)
        return;
    g_string_append_printf(page, "%s%s", heading, list->text ? list->text->str : "");
    if (!g_str_has_suffix(page->str, "\n\n"))
        g_string_append_c(page, '\n');
    if (list->n_left_out > 0)
        g_string_append_printf(page, "And %u more.\n\n", list->n_left_out);
}
