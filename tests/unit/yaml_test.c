#include "base/yaml.h"
#include "tests/support/testing.h"

#include <string.h>

static void describe(const FarmYaml *node, GString *out)
{
    bool is_map = node->kind == FARM_YAML_MAP;
    if (!is_map && node->kind != FARM_YAML_LIST) {
        g_string_append_printf(out, node->kind == FARM_YAML_TEXT ? "'%s'" : "_%s", node->text);
        return;
    }
    g_string_append_c(out, is_map ? '{' : '[');
    for (size_t i = 0; i < node->n_items; i++) {
        g_string_append(out, i > 0 ? " " : "");
        if (is_map)
            g_string_append_printf(out, "%s@%zu=", node->items[i]->key, node->items[i]->line);
        describe(node->items[i], out);
    }
    g_string_append_c(out, is_map ? '}' : ']');
}

/* The tree, with each key's line, or else the error. */
static char *read_back(const char *text, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(FarmYamlDocument) document = farm_yaml_parse("f", text, size, &error);
    if (!document)
        return g_strdup(error->message);
    GString *out = g_string_new(NULL);
    describe(farm_yaml_root(document), out);
    return g_string_free(out, FALSE);
}

static const struct document_case {
    const char *name;
    const char *text;
    const char *expected;
    size_t size; /* 0: up to the NUL */
} documents[] = {
    {"scalars keep their spelling", "[no, 3.10, 007, ~, null, 1e3]",
     "['no' '3.10' '007' '~' 'null' '1e3']", 0},
    {"blank differs from empty text", "a:\nb: ''", "{a@1=_ b@2=''}", 0},
    {"an entry has the line of its key", "\na:\n\n  b: 1", "{a@2={b@4='1'}}", 0},
    {"CRLF leaves no CR in block text", "a: |\r\n  x\r\n  y\r\nb: 2\r\n", "{a@1='x\ny\n' b@4='2'}",
     0},
    {"a byte order mark is dropped", "\xef\xbb\xbfk: 1", "{k@1='1'}", 0},
    {"UTF-16 is decoded", "\xff\xfek\0:\0 \0\xe9\0", "{k@1='é'}", 10},
    {"document markers are allowed", "---\na: 1\n...\n", "{a@2='1'}", 0},
    {"an alias has its own key and line", "a: &x [1]\nb: *x", "{a@1=['1'] b@2=['1']}", 0},
    {"an anchor can be defined again", "[&x 1, &x 2, *x]", "['1' '2' '2']", 0},
    {"own keys win over merged ones", "- &x {a: 1, b: 1, c: 1}\n- {a: 2, <<: *x, c: 2}",
     "[{a@1='1' b@1='1' c@1='1'} {a@2='2' b@1='1' c@2='2'}]", 0},
    {"the first of several merges wins", "<<: [{a: 1}, {a: 2, b: 2}]", "{a@1='1' b@1='2'}", 0},
    {"a quoted << is a plain key", "'<<': 1", "{<<@1='1'}", 0},
    {"the string tag is harmless", "a: !!str 1", "{a@1='1'}", 0},
};

static void test_document(void **state)
{
    const struct document_case *c = *state;
    g_autofree char *actual = read_back(c->text, c->size ? c->size : strlen(c->text));
    assert_string_equal(actual, c->expected);
}

static const struct mistake_case {
    const char *name;
    const char *text;
    const char *place;
    const char *cause;
} mistakes[] = {
    {"no bytes", "", "f:1: ", "the file is empty"},
    {"only comments", "# a\n\n", "f:1: ", "the file is empty"},
    {"a second document", "a: 1\n---\nb: 2", "f:2: ", "a second document"},
    {"a repeated key", "a: 1\nb: 2\na: 3", "f:3: ", "'a' is given twice, first on line 1"},
    {"a repeated merge", "<<: {}\n<<: {}", "f:2: ", "<<: [*a, *b]"},
    {"a merge of text", "a: 1\n<<: b", "f:2: ", "takes a map"},
    {"a tab under a key", "a:\n\tb: 1", "f:2: ", "not tabs"},
    {"a tab after a value", "a:\n  b: 1\n\tc: 1", "f:3: ", "not tabs"},
    {"a tab in block text", "a: |\n\tb", "f:2: ", "not tabs"},
    {"an escaped NUL", "a: 1\nb: \"x\\0y\"", "f:2: ", "NUL"},
    {"Latin-1", "a: 1\nb: caf\xe9 noir\n", "f:2: ", "UTF-8"},
    {"a cycle", "a: &x\n  b: *x", "f:2: ", "inside its own anchor"},
    {"an alias without an anchor", "a: *x", "f:1: ", "no &x comes before *x"},
    {"a glob that looks like an alias", "a: *.bats", "f:1: ", "in quotes"},
    {"a negated command", "a: ! grep x", "f:1: ", "YAML tag"},
    {"a colon in plain text", "a: echo b: c", "f:1: ", "quote text that holds ': '"},
    {"an open quote", "a: 1\nb: 'x\nc: 1\n", "f:2: ", "a quote is not closed"},
    {"an open bracket", "a: [1\nb: 2\nc: 3\n", "f:1: ", "close the bracket"},
    {"a key without a colon", "a: 1\nb\n\nc: 1", "f:2: ", "key: value"},
    {"a Windows path in double quotes", "a: \"C:\\dir\"", "f:1: ", "backslash"},
    {"a template as a value", "a: {{ b }}", "f:1: ", "a key must be text"},
};

static void test_mistake(void **state)
{
    const struct mistake_case *c = *state;
    g_autofree char *message = read_back(c->text, strlen(c->text));
    assert_contains(message, c->place);
    assert_contains(message, c->cause);
}

static char *nested(const char *core, size_t depth)
{
    g_autofree char *open = g_strnfill(depth, '[');
    g_autofree char *close = g_strnfill(depth, ']');
    return g_strconcat(open, core, close, NULL);
}

static void test_nesting_is_bounded(void **state G_GNUC_UNUSED)
{
    g_autofree char *deepest = nested("'x'", FARM_YAML_MAX_DEPTH);
    g_autofree char *tree = read_back(deepest, strlen(deepest));
    assert_string_equal(tree, deepest);

    g_autofree char *too_deep = nested("x", 100000);
    g_autofree char *message = read_back(too_deep, strlen(too_deep));
    assert_contains(message, "nested more than 64 deep");
}

static void test_aliases_count_as_nesting(void **state G_GNUC_UNUSED)
{
    g_autofree char *anchor = nested("x", 40);
    g_autofree char *alias = nested("*a", 40);
    g_autofree char *text = g_strdup_printf("a: &a %s\nb: %s", anchor, alias);
    g_autofree char *message = read_back(text, strlen(text));
    assert_contains(message, "f:2: lists and maps are nested");
}

static void test_alias_expansion_is_bounded(void **state G_GNUC_UNUSED)
{
    g_autoptr(GString) text = g_string_new("- &a0 x\n");
    for (int i = 0; i < 40; i++)
        g_string_append_printf(text, "- &a%d [*a%d, *a%d]\n", i + 1, i, i);
    g_autoptr(GError) error = NULL;
    assert_null(farm_yaml_parse("f", text->str, text->len, &error));
    assert_contains(error->message, "aliases expand to more than 256 MiB");
}

/* Each of these gives the value as text, or NULL with an error. */
static char *as_bool(const FarmYaml *node, GError **error)
{
    bool value = false;
    return farm_yaml_bool(node, &value, error) ? g_strdup_printf("%d", value) : NULL;
}

static char *as_integer(const FarmYaml *node, GError **error)
{
    uint64_t value = 0;
    return farm_yaml_integer(node, 1, 99, &value, error) ? g_strdup_printf("%d", (int)value) : NULL;
}

static char *as_duration(const FarmYaml *node, GError **error)
{
    uint64_t ms = 0;
    return farm_yaml_duration(node, &ms, error) ? g_strdup_printf("%d", (int)ms) : NULL;
}

static const char *const colours[] = {"red", "green", NULL};

static char *as_colour(const FarmYaml *node, GError **error)
{
    size_t index = 0;
    return farm_yaml_choice(node, colours, &index, error) ? g_strdup_printf("%zu", index) : NULL;
}

static char *as_colour_map(const FarmYaml *node, GError **error)
{
    return farm_yaml_check_keys(node, colours, error) ? g_strdup("ok") : NULL;
}

static char *as_count_of_texts(const FarmYaml *node, GError **error)
{
    g_autoptr(GPtrArray) texts = farm_yaml_texts(node, error);
    return texts ? g_strdup_printf("%u", texts->len) : NULL;
}

static const struct getter_case {
    const char *name;
    char *(*get)(const FarmYaml *node, GError **error);
    const char *text;
    const char *expected;
} getters[] = {
    {"True", as_bool, "k: True", "1"},
    {"no", as_bool, "k: no", "0"},
    {"a mistyped false", as_bool, "k: flase", "f:1: 'k' must be true or false, not 'flase'"},
    {"a blank flag", as_bool, "k:", "f:1: 'k' must be true or false, not nothing"},
    {"a leading zero is not octal", as_integer, "k: 010", "10"},
    {"a number with a unit", as_integer, "k: 10m",
     "f:1: 'k' must be a whole number from 1 to 99, not '10m'"},
    {"a number out of range", as_integer, "k: 100",
     "f:1: 'k' must be a whole number from 1 to 99, not '100'"},
    {"a duration", as_duration, "k: 1m30s", "90000"},
    {"a list for a duration", as_duration, "k: [1]",
     "f:1: 'k' must be a duration such as 90s, 10m or 1h30m, not a list"},
    {"a choice", as_colour, "k: green", "1"},
    {"a mistyped choice", as_colour, "k: gren", "f:1: 'k' cannot be 'gren'; did you mean 'green'?"},
    {"a message stays on one line", as_colour, "k: \"red\\n\"",
     "f:1: 'k' cannot be 'red\\n'; did you mean 'red'?"},
    {"known keys", as_colour_map, "k: {red: 1}", "ok"},
    {"blank is an empty map", as_colour_map, "k:", "ok"},
    {"a mistyped key", as_colour_map, "k:\n  rde: 1",
     "f:2: unknown key 'rde'; did you mean 'red'?"},
    {"a key run into its value", as_colour_map, "k:\n  red:1",
     "f:1: 'k' must be a map, not 'red:1'; a key needs a space after its colon"},
    {"text is a list of one", as_count_of_texts, "k: a b", "1"},
    {"a list of texts", as_count_of_texts, "k: [a, '']", "2"},
    {"blank is an empty list", as_count_of_texts, "k:", "0"},
    {"a list in a list", as_count_of_texts, "k:\n- a\n- [b]",
     "f:3: an item of 'k' must be text, not a list"},
    {"a map for a list", as_count_of_texts, "k: {a: b}",
     "f:1: 'k' must be text or a list, not a map"},
};

static void test_getter(void **state)
{
    const struct getter_case *c = *state;
    g_autoptr(GError) error = NULL;
    g_autoptr(FarmYamlDocument) document = farm_yaml_parse("f", c->text, strlen(c->text), &error);
    assert_no_error(error);

    g_autofree char *value = c->get(farm_yaml_find(farm_yaml_root(document), "k"), &error);
    assert_string_equal(value ? value : error->message, c->expected);
}

int main(void)
{
    const struct CMUnitTest limits[] = {
        cmocka_unit_test(test_nesting_is_bounded),
        cmocka_unit_test(test_aliases_count_as_nesting),
        cmocka_unit_test(test_alias_expansion_is_bounded),
    };
    return run_table(documents, test_document) + run_table(mistakes, test_mistake) +
           run_table(getters, test_getter) + cmocka_run_group_tests(limits, NULL, NULL);
}
