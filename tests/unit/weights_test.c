/* Weights files, and the fixed shards that are made from them. */
#include "shard/split.h"
#include "tests/support/testing.h"

#include <string.h>

static FarmWeights *parse(const char *text)
{
    g_autoptr(GError) error = NULL;
    FarmWeights *weights = farm_weights_parse("w", text, strlen(text), &error);
    assert_no_error(error);
    return weights;
}

static const struct file_case {
    const char *name;
    const char *text;
    const char *expected; /* written back without white space, or the start of the error */
} files[] = {
    {"both keys", "{\"weights\": {\"b\": 95, \"a\": 0.25}, \"default\": 6}",
     "{\"default\":6,\"weights\":{\"a\":0.25,\"b\":95}}"},
    {"neither key", "{}", "{\"weights\":{}}"},
    {"a byte order mark and CRLF", "\xef\xbb\xbf{\r\n\"default\": 1e2\r\n}\r\n",
     "{\"default\":100,\"weights\":{}}"},
    {"zero is short, not unknown", "{\"weights\": {\"a\": 0}}", "{\"weights\":{\"a\":0.001}}"},
    {"names are escaped", "{\"weights\": {\"\\\"é\\n\": 1}}", "{\"weights\":{\"\\\"é\\n\":1}}"},
    {"a comment", "{\"_note\": \"by: me\"}", "{\"weights\":{}}"},
    {"an empty file", "", "w:1: weights must be JSON"},
    {"a trailing comma", "{\n\"default\": 1,\n}", "w:3: weights must be JSON"},
    {"a name twice", "{\"weights\": {\"a\": 1,\n\"a\": 2}}",
     "w:2: weights must be JSON in UTF-8: duplicate"},
    {"a list", "[1]", "w:1: weights are written as"},
    {"a mistyped key", "{\"default\": 1,\n\"wieghts\": {}}",
     "w:2: unknown key 'wieghts'; did you mean 'weights'?"},
    {"text for a number",
     "{\"weights\": {\n\"a\\\":\\\\\": 1,\n\"b::c\": 2,\n\"d\": \"3\",\n\"e\": 4}}",
     "w:4: 'd' must be a number of seconds"},
    {"a negative default", "{\"weights\": {\"a\": 1},\n\n\"default\": -1}",
     "w:3: 'default' must be"},
    {"an age", "{\"default\": 1e30}", "w:1: 'default' must be"},
    {"an empty name", "{\"weights\": {\"\": 1}}", "w:1: a unit's name has 1 to"},
};

static void test_file(void **state)
{
    const struct file_case *c = *state;
    g_autoptr(GError) error = NULL;
    g_autoptr(FarmWeights) weights = farm_weights_parse("w", c->text, strlen(c->text), &error);
    if (!weights) {
        assert_contains(error->message, c->expected);
        return;
    }
    g_autofree char *text = farm_weights_text(weights);
    g_auto(GStrv) words = g_strsplit_set(text, " \n", -1);
    g_autofree char *compact = g_strjoinv("", words);
    assert_string_equal(compact, c->expected);
}

/* The shards, with '|' between them. */
static char *split_all(const GPtrArray *names, const FarmWeights *weights, size_t n_shards)
{
    GString *out = g_string_new(NULL);
    for (size_t shard = 0; shard < n_shards; shard++) {
        g_autoptr(GPtrArray) chosen = farm_split(names, weights, shard, n_shards);
        g_string_append(out, shard > 0 ? "|" : "");
        for (size_t i = 0; i < chosen->len; i++)
            g_string_append_printf(out, "%s%s", i > 0 ? " " : "", (char *)chosen->pdata[i]);
    }
    return g_string_free(out, FALSE);
}

static const struct split_case {
    const char *name;
    const char *names, *weights;
    size_t n_shards;
    const char *expected;
} splits[] = {
    {"without weights, names take turns", "e d c b a", "{}", 2, "a c e|b d"},
    {"a slow one is alone", "a b c d", "{\"default\": 1, \"weights\": {\"c\": 3}}", 2, "c|a b d"},
    {"a repeat counts once", "a b a", "{}", 2, "a|b"},
    {"spare shards are empty", "a b", "{}", 4, "a|b||"},
    {"no names", "", "{}", 2, "|"},
    {"an unknown name gets the mean of those present", "a b x",
     "{\"weights\": {\"a\": 9, \"b\": 1, \"gone\": 900}}", 2, "a|x b"},
    {"a swap mends longest first", "a b c d e",
     "{\"default\": 2, \"weights\": {\"a\": 3, \"b\": 3}}", 2, "c d e|a b"},
};

static void test_split(void **state)
{
    const struct split_case *c = *state;
    g_autoptr(FarmWeights) weights = parse(c->weights);
    g_auto(GStrv) words = g_strsplit(c->names, " ", -1);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (char **word = words; *word; word++)
        g_ptr_array_add(names, *word);
    g_autofree char *actual = split_all(names, weights, c->n_shards);
    assert_string_equal(actual, c->expected);
}

static void test_any_order_gives_the_same_partition(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 200; round++) {
        g_autoptr(FarmWeights) weights = farm_weights_new();
        g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
        g_autoptr(GPtrArray) shuffled = g_ptr_array_new();
        int n_names = g_rand_int_range(random, 1, 40);
        for (int i = 0; i < n_names; i++) {
            char *name = g_strdup_printf("<%d>", i);
            g_ptr_array_add(names, name);
            g_ptr_array_insert(shuffled, g_rand_int_range(random, 0, i + 1), name);
            if (g_rand_int_range(random, 0, 4) > 0)
                farm_weights_set(weights, name, g_rand_int_range(random, 1, 12));
        }

        size_t n_shards = g_rand_int_range(random, 1, 8);
        g_autofree char *first = split_all(names, weights, n_shards);
        g_autofree char *second = split_all(shuffled, weights, n_shards);
        assert_string_equal(first, second);
        for (size_t i = 0; i < names->len; i++) {
            assert_contains(first, names->pdata[i]);
            assert_ptr_equal(strstr(first, names->pdata[i]), g_strrstr(first, names->pdata[i]));
        }
    }
}

int main(void)
{
    const struct CMUnitTest others[] = {cmocka_unit_test(test_any_order_gives_the_same_partition)};
    return run_table(files, test_file) + run_table(splits, test_split) +
           cmocka_run_group_tests(others, NULL, NULL);
}
