#include "base/text.h"

#include "tests/support/testing.h"

#define ODD "\xef\xbf\xbd" /* what stands for an invalid byte */
#define REFUSED UINT64_MAX

typedef struct {
    const char *name, *text;
    uint64_t ms;
} DurationRow;

static const DurationRow parse_rows[] = {
    {"a bare number is seconds", "90", 90000},
    {"a fraction", "1.5s", 1500},
    {"milliseconds", "250ms", 250},
    {"parts add up", "1h30m", 5400000},
    {"spaces and longer units", "1 min 5 sec", 65000},
    {"days", "2d", 172800000},
    {"zero", "0", 0},
    {"a trace of time is not zero", "0.1ms", 1},
    {"nothing", "", REFUSED},
    {"a negative number", "-1s", REFUSED},
    {"an unknown unit", "5w", REFUSED},
    {"a unit alone", "s", REFUSED},
    {"a last part with no unit", "1h30", REFUSED},
    {"two points", "1.2.3s", REFUSED},
    {"an exponent", "1e3", REFUSED},
    {"too long to count", "99999999999999999999d", REFUSED},
};

static void test_parse(void **state)
{
    const DurationRow *row = *state;
    uint64_t ms = REFUSED;
    g_autoptr(GError) error = NULL;
    assert_int_equal(farm_duration_parse(row->text, &ms, &error), row->ms != REFUSED);
    assert_int_equal(ms, row->ms);
    if (row->ms == REFUSED)
        assert_error(error, FARM_ERROR_INPUT, "is not a duration");
}

static const DurationRow show_rows[] = {
    {"under a second", "999ms", 999}, {"whole seconds", "4s", 4050},
    {"tenths", "4.2s", 4290},         {"just under a minute", "59.9s", 59999},
    {"minutes", "3m05s", 185000},     {"hours", "2h10m", 7800000},
};

static void test_show(void **state)
{
    const DurationRow *row = *state;
    g_autofree char *text = farm_duration_text(row->ms);
    assert_string_equal(text, row->text);
}

typedef struct {
    const char *name, *text, *shown; /* NULL: it is refused */
} SizeRow;

static const SizeRow size_rows[] = {
    {"a letter", "512M", "512 MiB"},
    {"a fraction in small letters", "1.5gb", "1.5 GiB"},
    {"a space", "2048 KiB", "2 MiB"},
    {"bytes are shown whole", "0.5K", "512 B"},
    {"rounding up to the next unit", "1023.99M", "1 GiB"},
    {"no unit", "512", NULL},
    {"no number", "G", NULL},
    {"an unknown unit", "2Gx", NULL},
    {"a negative size", "-1G", NULL},
    {"too large to count", "99999999T", NULL},
};

static void test_size(void **state)
{
    const SizeRow *row = *state;
    uint64_t bytes = 0;
    assert_int_equal(farm_size_parse(row->text, &bytes, NULL), row->shown != NULL);
    g_autofree char *shown = farm_size_text(bytes);
    assert_string_equal(shown, row->shown ? row->shown : "0 B");
}

static char *suggest(const char *typed)
{
    return farm_text_suggestion(typed, (const char *[]){"run", "retries", "timeout", NULL});
}

static char *suggest_from_nothing(const char *typed)
{
    return farm_text_suggestion(typed, (const char *[]){NULL});
}

static char *strip(const char *text)
{
    char *copy = g_strdup(text);
    farm_text_strip_escapes(copy);
    return copy;
}

static char *cut_to_six(const char *text)
{
    return farm_text_clean(text, -1, 6);
}

static char *look_up(const char *name, void *user G_GNUC_UNUSED)
{
    if (g_str_equal(name, "os"))
        return g_strdup("bsd");
    return g_str_equal(name, "again") ? g_strdup("$os") : NULL;
}

static char *expand(const char *text)
{
    return farm_text_expand(text, look_up, NULL);
}

static const struct change_row {
    const char *name;
    char *(*change)(const char *text);
    const char *from, *to;
} change_rows[] = {
    {"a missing letter", suggest, "timout", "; did you mean 'timeout'?"},
    {"swapped letters", suggest, "rnu", "; did you mean 'run'?"},
    {"swapped capitals", suggest, "RNU", "; did you mean 'run'?"},
    {"nothing near", suggest, "image", "; choose from: run, retries, timeout"},
    {"nothing to choose from", suggest_from_nothing, "run", ""},

    {"text that fits", cut_to_six, "abcdef", "abcdef"},
    {"text that is cut", cut_to_six, "abcdefg", "abcdef…"},
    {"a cut never splits a letter", cut_to_six, "abcd𝄞", "abcd…"},
    {"invalid bytes are replaced", cut_to_six, "a\xff", "a" ODD},
    {"replacements count towards the limit", cut_to_six, "\xff\xff\xff\xff", ODD ODD "…"},

    {"control characters are spelt out", farm_text_printable, "a\n\t\033\x7f", "a\\n\\t\\x1b\\x7f"},
    {"so are those above ASCII", farm_text_printable, "é\xc2\x9b\xff", "é\\x9b" ODD},

    {"colours", strip, "\033[1;31mred\033[m", "red"},
    {"a hyperlink", strip, "\033]8;;url\033\\text\033]8;;\a", "text"},
    {"a character set", strip, "\033(Bplain", "plain"},
    {"an unended title stops at the line", strip, "\033]0;title\nnext", "\nnext"},
    {"a cut sequence", strip, "end\033[1;", "end"},

    {"a plain word", farm_text_shell_word, "os=a/b.c", "os=a/b.c"},
    {"an empty word", farm_text_shell_word, "", "''"},
    {"a word with a quote", farm_text_shell_word, "it's $x", "'it'\\''s $x'"},

    {"both forms of a variable", expand, "$os-${os}x", "bsd-bsdx"},
    {"an unknown variable stays", expand, "$osx ${no}", "$osx ${no}"},
    {"a value is not expanded again", expand, "$again", "$os"},
    {"two dollars are one", expand, "$$os $$$os", "$os $bsd"},
    {"what is no variable stays", expand, "$1 ${} ${os $", "$1 ${} ${os $"},
};

static void test_change(void **state)
{
    const struct change_row *row = *state;
    g_autofree char *changed = row->change(row->from);
    assert_string_equal(changed, row->to);
}

static void test_sized_text_may_hold_a_nul(void **state G_GNUC_UNUSED)
{
    g_autofree char *clean = farm_text_clean("a\0z and more", 3, SIZE_MAX);
    assert_string_equal(clean, "a" ODD "z");
    g_autofree char *empty = farm_text_clean(NULL, 0, 10);
    assert_string_equal(empty, "");
    g_autofree char *no_room = farm_text_clean("é", 2, 0);
    assert_string_equal(no_room, "…");
}

static void test_variable_names(void **state G_GNUC_UNUSED)
{
    assert_true(farm_is_variable_name("_Os2"));
    assert_false(farm_is_variable_name(""));
    assert_false(farm_is_variable_name("2os"));
    assert_false(farm_is_variable_name("a-b"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_sized_text_may_hold_a_nul),
        cmocka_unit_test(test_variable_names),
    };
    return run_table(parse_rows, test_parse) + run_table(show_rows, test_show) +
           run_table(size_rows, test_size) + run_table(change_rows, test_change) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
