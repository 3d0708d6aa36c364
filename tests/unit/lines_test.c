#include "shard/lines.h"
#include "tests/support/testing.h"

#include <string.h>

static void show_line(FarmLine *line, void *shown)
{
    assert_int_equal(line->text[line->size], '\0');
    g_string_append_printf(shown, "%zu[", line->number);
    g_string_append_len(shown, line->text, line->size);
    g_string_append(shown, line->too_long ? "]+" : "]");
}

static GString *show_lines(const char *data, size_t size, size_t piece)
{
    GString *shown = g_string_new(NULL);
    FarmLines *lines = farm_lines_new(show_line, shown);
    for (size_t at = 0; at < size; at += piece)
        farm_lines_feed(lines, data + at, MIN(piece, size - at));
    farm_lines_finish(lines);
    farm_lines_free(lines);
    return shown;
}

static void check_lines(const char *data, const char *expected)
{
    g_autoptr(GString) whole = show_lines(data, strlen(data), strlen(data));
    g_autoptr(GString) by_byte = show_lines(data, strlen(data), 1);
    assert_string_equal(whole->str, expected);
    assert_string_equal(by_byte->str, expected);
}

static const struct row {
    const char *name, *data, *lines;
} rows[] = {
    {"nothing has no line", "", ""},
    {"empty lines count", "a\n\nb\n", "1[a]2[]3[b]"},
    {"the last line needs no newline", "a\nb", "1[a]2[b]"},
    {"CRLF ends a line", "a\r\nb\r\n", "1[a]2[b]"},
    {"a lone CR does not", "a\rb\n", "1[a\rb]"},
    {"only the first line loses a BOM", "\ufeffx\n\ufeffy\n", "1[x]2[\ufeffy]"},
};

static void test_row(void **state)
{
    const struct row *row = *state;
    check_lines(row->data, row->lines);
}

static void test_only_a_line_over_the_limit_is_cut(void **state G_GNUC_UNUSED)
{
    g_autofree char *longest = g_strnfill(FARM_MAX_LINE_BYTES, 'x');
    g_autofree char *data = g_strdup_printf("%s\n%sy\nz\n", longest, longest);
    g_autofree char *expected = g_strdup_printf("1[%s]2[%s]+3[z]", longest, longest);
    check_lines(data, expected);
}

static void test_a_line_may_hold_nul(void **state G_GNUC_UNUSED)
{
    g_autoptr(GString) shown = show_lines("a\0b\n", 4, 4);
    assert_int_equal(shown->len, 6);
    assert_memory_equal(shown->str, "1[a\0b]", 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_a_line_over_the_limit_is_cut),
        cmocka_unit_test(test_a_line_may_hold_nul),
    };
    return run_table(rows, test_row) + cmocka_run_group_tests(tests, NULL, NULL);
}
