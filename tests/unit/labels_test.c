/* What becomes of a label's command. */
#include "agent/host.h"
#include "agent/labels.h"
#include "tests/support/folders.h"

static const struct row {
    const char *name, *command, *values;
} rows[] = {
    {"a value for each line", "echo a; echo b c", "a;b c;"},
    {"a BOM, CRLF, blanks, repeats and no last newline",
     "printf \"\\357\\273\\277a\\r\\n\\n  a \\nb\"", "a;b;"},
    {"no output", "true", ""},
    {"standard error is no value", "echo a >&2; echo b", "b;"},
    {"much standard error", "seq 100000 >&2; echo a", "a;"},
    {"it starts beside the config file", "ls", "c.yaml;"},
    {"it does not see the token", "echo \"a$FARM_TOKEN\"", "a;"},
    {"a child that stays is not waited for", "sleep 600 & echo a", "a;"},
    {"a failure after some values", "echo a; exit 1", ""},
    {"a crash", "echo a; kill -KILL $$", ""},
    {"the whole group is killed", "echo a; kill -KILL 0", ""},
    {"bytes that are not UTF-8", "printf \"a\\n\\377\"", ""},
    {"a NUL", "printf \"a\\0b\"", ""},
    {"output without end", "yes", ""},
    {"more values than a host can have", "seq 3000", ""},
};

#define LABEL "a-label-with-quite-a-long-name"

static void test_row(void **state)
{
    const struct row *row = *state;
    g_auto(TestFolder) folder = folder_made_by("true");
    g_autofree char *path = g_build_filename(folder, "c.yaml", NULL);
    g_autofree char *text = g_strdup_printf("labels: {" LABEL ": {command: '%s'}}", row->command);
    assert_true(g_file_set_contents(path, text, -1, NULL));
    g_autoptr(FarmConfig) config = NULL;
    g_autoptr(Farm__Host) fixed =
        farm_host_describe(&(FarmHostOptions){.config = path}, &config, NULL);
    assert_non_null(fixed);

    g_autoptr(Farm__Host) host = farm_labels_ask(config, fixed);
    g_autoptr(GString) values = g_string_new(NULL);
    for (size_t i = fixed->n_labels; i < host->n_labels; i++) {
        assert_string_equal(host->labels[i]->name, LABEL);
        g_string_append_printf(values, "%s;", host->labels[i]->value);
    }
    assert_string_equal(values->str, row->values);
}

int main(void)
{
    g_setenv("FARM_TOKEN", "secret", TRUE);
    return run_table(rows, test_row);
}
