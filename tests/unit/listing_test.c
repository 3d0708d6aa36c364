#include "shard/lines.h"
#include "shard/listing.h"
#include "tests/support/testing.h"

#include <string.h>

static bool describe_unit(const Farm__Unit *unit, void *out, GError **error G_GNUC_UNUSED)
{
    g_string_append_printf(out, "<%s", unit->name);
    for (size_t i = 0; i < unit->n_env; i++) {
        assert_false(unit->env[i]->expand);
        g_string_append_printf(out, " %s=%s", unit->env[i]->name, unit->env[i]->value);
    }
    if (unit->timeout_ms)
        g_string_append_printf(out, " %dms", (int)unit->timeout_ms);
    for (size_t i = 0; i < unit->n_needs; i++)
        g_string_append_printf(out, " +%s=%s", unit->needs[i]->name, unit->needs[i]->value);
    for (size_t i = 0; i < unit->n_prefers; i++)
        g_string_append_printf(out, " ~%s=%s", unit->prefers[i]->name, unit->prefers[i]->value);
    if (*unit->group)
        g_string_append_printf(out, " @%s", unit->group);
    g_string_append_c(out, '>');
    return true;
}

/* The units that were passed on, followed by the error if there was one. */
static char *read_in_pieces(const char *text, size_t size, size_t piece)
{
    GString *out = g_string_new(NULL);
    g_autoptr(FarmListing) listing = farm_listing_new(describe_unit, out);
    g_autoptr(GError) error = NULL;
    bool ok = true;
    for (size_t at = 0; ok && at < size; at += piece)
        ok = farm_listing_write(text + at, MIN(piece, size - at), listing, &error);
    if (!ok || !farm_listing_finish(listing, &error))
        g_string_append(out, error->message);
    return g_string_free(out, FALSE);
}

static const struct listing_case {
    const char *name;
    const char *text;
    const char *expected;
} listings[] = {
    {"no output", "", ""},
    {"names stay as printed", " a b \n-n\n$(x) 'é'\n# c\n[1]\n {x}",
     "< a b ><-n><$(x) 'é'><# c><[1]>< {x}>"},
    {"CRLF and a byte order mark", "\xef\xbb\xbf{\"name\":\"a\"}\r\nb\r\n", "<a><b>"},
    {"blank lines", "\na\n \t\n\r\nb\n\n", "<a><b>"},
    {"settings", "{\"name\":\"a\",\"env\":{\"X\":\"$Y\"},\"timeout\":\"2m\"}", "<a X=$Y 120000ms>"},
    {"a timeout in seconds", "{\"name\":\"a\",\"timeout\":1.5}", "<a 1500ms>"},
    {"numbers and booleans become text",
     "{\"name\":\"a\",\"env\":{\"I\":-7,\"R\":0.1,\"L\":0.30000000000000004,\"B\":false}}",
     "<a I=-7 R=0.1 L=0.30000000000000004 B=false>"},
    {"a repeat counts once", "a\nb\na\n{\"name\":\"b\"}", "<a><b>"},
    {"a repeat may order its keys otherwise",
     "{\"name\":\"a\",\"env\":{\"X\":1,\"Y\":2}}\n{\"env\":{\"Y\":2,\"X\":1},\"name\":\"a\"}",
     "<a X=1 Y=2>"},
    {"a repeat with another timeout", "a\n\n{\"name\":\"a\",\"timeout\":1}",
     "<a>line 3: unit 'a' has other settings on line 1"},
    {"a repeat with another value",
     "{\"name\":\"a\",\"env\":{\"X\":1}}\n{\"name\":\"a\",\"env\":{\"X\":2}}",
     "<a X=1>line 2: unit 'a' has other settings on line 1"},
    {"nothing is passed on after an error", "a\n{}\nb\n",
     "<a>line 2: the unit needs a 'name' that is a string"},
    {"an empty name", "{\"name\":\"\"}", "line 1: the unit's name is empty"},
    {"a mistyped key", "{\"nmae\":\"a\"}", "line 1: unknown key 'nmae'; did you mean 'name'?"},
    {"needs and a group", "{\"name\":\"a\",\"group\":\"g\",\"needs\":{\"p\":[\"x\",2],\"q\":true}}",
     "<a +p=x +p=2 +q=true @g>"},
    {"null is no group", "{\"name\":\"a\",\"group\":null}", "<a>"},
    {"preferences", "{\"name\":\"a\",\"prefers\":{\"p\":[\"x\",2]}}", "<a ~p=x ~p=2>"},
    {"preferences in a list", "{\"name\":\"a\",\"prefers\":[\"p\"]}",
     "line 1: 'prefers' must be an object"},
    {"a need without a value", "{\"name\":\"a\",\"needs\":{\"p\":[]}}",
     "line 1: 'p' in 'needs' must be a value or a list of values"},
    {"a repeat in another group", "a\n{\"name\":\"a\",\"group\":\"g\"}",
     "<a>line 2: unit 'a' has other settings on line 1"},
    {"a repeat that needs what it had set",
     "{\"name\":\"a\",\"env\":{\"X\":1}}\n{\"name\":\"a\",\"needs\":{\"X\":1}}",
     "<a X=1>line 2: unit 'a' has other settings on line 1"},
    {"env that is not an object", "{\"name\":\"a\",\"env\":[]}", "line 1: 'env' must be an object"},
    {"null in env", "{\"name\":\"a\",\"env\":{\"X\":null}}",
     "line 1: 'X' in 'env' must be a string, a number, true or false"},
    {"one of farm's variables", "{\"name\":\"a\",\"env\":{\"FARM_OUT\":\"x\"}}",
     "line 1: 'FARM_OUT' cannot be set: names that start with FARM_ are farm's own"},
    {"a timeout of zero", "{\"name\":\"a\",\"timeout\":0}",
     "line 1: 'timeout' must be a duration above zero, such as 90 or \"10m\""},
    {"an escaped NUL", "{\"name\":\"a\\u0000\"}", "line 1: a string holds a NUL character"},
    {"Latin-1", "a\ncaf\xe9\n", "<a>line 2: the name 'caf\xef\xbf\xbd' is not UTF-8"},
};

static void test_listing(void **state)
{
    const struct listing_case *c = *state;
    g_autofree char *whole = read_in_pieces(c->text, strlen(c->text), strlen(c->text));
    g_autofree char *bytewise = read_in_pieces(c->text, strlen(c->text), 1);
    assert_string_equal(whole, c->expected);
    assert_string_equal(bytewise, c->expected);
}

/* The line is `head`, then `n_fill` times `fill`, then `tail`. */
static const struct bad_line_case {
    const char *name;
    const char *head;
    char fill;
    size_t n_fill;
    const char *tail;
    const char *cause;
} bad_lines[] = {
    {"JSON cut short", "{\"name\":", ' ', 0, "", "must be one JSON object"},
    {"two objects", "{\"name\":\"a\"}", ' ', 1, "{}", "must be one JSON object"},
    {"a repeated key", "{\"name\":\"a\",", ' ', 0, "\"name\":\"b\"}", "duplicate"},
    {"names parted by NUL", "a", '\0', 1, "b", "NUL byte"},
    {"a long name", "", 'x', FARM_MAX_NAME_BYTES + 1, "", "limit of 4096 bytes"},
    {"a large unit", "{\"name\":\"a\",\"env\":{\"X\":\"", 'x', FARM_MAX_UNIT_BYTES, "\"}}",
     "limit of 32 KiB"},
    {"a long line", "{\"name\":\"a\"}", ' ', FARM_MAX_LINE_BYTES, "x", "limit of 64 KiB"},
};

static void test_bad_line(void **state)
{
    const struct bad_line_case *c = *state;
    g_autoptr(GString) text = g_string_new("first\n");
    g_string_append(text, c->head);
    for (size_t i = 0; i < c->n_fill; i++)
        g_string_append_c(text, c->fill);
    g_string_append(text, c->tail);

    g_autofree char *actual = read_in_pieces(text->str, text->len, 1000);
    assert_contains(actual, "<first>line 2: ");
    assert_contains(actual, c->cause);
}

static bool refuse_unit(const Farm__Unit *unit, void *user G_GNUC_UNUSED, GError **error)
{
    return farm_fail(error, FARM_ERROR_IO, "no room for %s", unit->name);
}

static void test_error_of_the_sink_keeps_its_code(void **state G_GNUC_UNUSED)
{
    g_autoptr(FarmListing) listing = farm_listing_new(refuse_unit, NULL);
    g_autoptr(GError) error = NULL;
    assert_false(farm_listing_write("a\nb\n", 4, listing, &error));
    assert_true(farm_error_is(error, FARM_ERROR_IO));
    assert_string_equal(error->message, "line 1: no room for a");
    assert_false(farm_listing_finish(listing, NULL));
}

int main(void)
{
    const struct CMUnitTest others[] = {cmocka_unit_test(test_error_of_the_sink_keeps_its_code)};
    return run_table(listings, test_listing) + run_table(bad_lines, test_bad_line) +
           cmocka_run_group_tests(others, NULL, NULL);
}
