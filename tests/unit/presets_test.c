/* Every preset is a sound job file, and a job that starts from one can change any of it. */
#include "shard/job.h"
#include "shard/presets.h"
#include "tests/support/testing.h"

#include <string.h>

static FarmJobFile *parse(const char *text, GError **error)
{
    return farm_job_file_parse("f", text, strlen(text), error);
}

static void test_each_is_a_job_file(void **state G_GNUC_UNUSED)
{
    g_autofree const char **names = farm_preset_names();
    assert_non_null(*names);
    for (const char **name = names; *name; name++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(FarmPreset) preset = farm_preset_open(*name, &error);
        farm_job_file_free(parse(preset->text, &error));
        assert_no_error(error);
        /* These would not reach a job that starts from it. */
        const FarmYaml *jobs = farm_yaml_find(preset->root, "jobs");
        assert_null(farm_yaml_find(preset->root, "images"));
        for (size_t i = 0; i < jobs->n_items; i++)
            assert_true(!farm_yaml_find(jobs->items[i], "exclude") &&
                        !farm_yaml_find(jobs->items[i], "preset"));
    }
}

static const char sample[] = "run: theirs\n"
                             "list: their-list\n"
                             "default: false\n"
                             "env: {A: 1, B: $A}\n"
                             "coverage: {from: out, min: 1}\n"
                             "matrix: {profile: [gnome, plasma, server]}\n"
                             "aliases: {profile: {kde: plasma}}\n"
                             "overrides: [{when: {profile: [gnome, server]}, run: special}]\n";

static const struct layering_case {
    const char *name, *keys, *cells;
} layerings[] = {
    {"it gives all", "{}", "gnome:special plasma(kde):theirs server:special"},
    {"a key wins over its overrides too", "run: ours", "gnome:ours plasma(kde):ours server:ours"},
    {"values can be dropped", "matrix: {profile: [server, niri]}", "server:special niri:theirs"},
    {"a value can be given by its alias", "matrix: {profile: kde}", "plasma(kde):theirs"},
    {"an axis can be added", "matrix: {disk: plain, profile: gnome}", "gnome,plain:special"},
    {"its alias can be repeated", "matrix: {profile: plasma}\naliases: {profile: {kde: plasma}}",
     "plasma(kde):theirs"},
    {"its alias serves the job's keys",
     "exclude: [{profile: gnome}]\noverrides: [{when: {profile: kde}, run: ours}]",
     "plasma(kde):ours server:special"},
    {"and exclude", "exclude: [{profile: [kde, gnome]}]", "server:special"},
};

typedef struct {
    FarmYamlDocument *preset, *own;
    FarmCatalogue *images;
    FarmJob *job;
} Layered;

static Layered layer(const char *keys)
{
    g_autoptr(GError) error = NULL;
    Layered layered = {farm_yaml_parse("p", sample, strlen(sample), NULL),
                       farm_yaml_parse("f", keys, strlen(keys), NULL),
                       farm_catalogue_read(NULL, NULL), NULL};
    FarmYaml *entry = (FarmYaml *)farm_yaml_root(layered.own);
    entry->key = "j";
    layered.job = farm_job_read(entry, farm_yaml_root(layered.preset), layered.images,
                                &(FarmJobTotals){0}, &error);
    assert_no_error(error);
    return layered;
}

static void layered_clear(Layered *layered)
{
    farm_job_free(layered->job);
    farm_catalogue_free(layered->images);
    farm_yaml_document_free(layered->own);
    farm_yaml_document_free(layered->preset);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Layered, layered_clear)

static void test_layering(void **state)
{
    const struct layering_case *c = *state;
    g_auto(Layered) layered = layer(c->keys);
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < layered.job->matrix->n_cells; i++) {
        if (farm_matrix_excludes(layered.job->matrix, i))
            continue;
        g_autoptr(FarmPlannedCell) cell = farm_job_plan_cell(layered.job, i, NULL);
        for (size_t j = 0; j < cell->recipe->n_axes; j++)
            g_string_append_printf(text, "%s%s", j ? "," : "", cell->recipe->axes[j]->value);
        for (size_t j = 0; j < cell->recipe->n_aliases; j++)
            g_string_append_printf(text, "(%s)", cell->recipe->aliases[j]->value);
        g_string_append_printf(text, ":%s ", cell->recipe->run);
    }
    assert_string_equal(g_strchomp(text->str), c->cells);
    assert_false(layered.job->is_default);
}

static void test_maps_merge_and_units_replace(void **state G_GNUC_UNUSED)
{
    g_auto(Layered) layered =
        layer("{env: {A: 2}, coverage: {min: 80}, units: [u], default: true}");
    g_autoptr(FarmPlannedCell) cell = farm_job_plan_cell(layered.job, 0, NULL);
    const Farm__Recipe *recipe = cell->recipe;
    assert_int_equal(recipe->n_env, 2);
    assert_string_equal(recipe->env[0]->value, "2");
    assert_string_equal(recipe->coverage->from[0], "out");
    assert_int_equal(recipe->coverage->min_hundredths, 8000);
    assert_string_equal(recipe->list, "");
    assert_int_equal(cell->units->len, 1);
    assert_true(layered.job->is_default);
}

static const struct mistake_case {
    const char *name, *text, *message;
} mistakes[] = {
    {"a mistyped preset", "jobs:\n j:\n  preset: bast",
     "f:3: there is no preset 'bast'; did you mean 'bats'?"},
    {"a job that it lacks", "jobs: {j: {preset: bats/x}}",
     "has no job 'x'; choose from: bats/bats"},
    {"a list of presets", "jobs: {j: {preset: [bats]}}", "f:1: 'preset' must be"},
    {"a preset in an override",
     "jobs: {j: {run: r, matrix: {a: 1}, overrides: [{when: {a: 1}, preset: bats}]}}",
     "'preset' cannot be overridden"},
};

static void test_mistake(void **state)
{
    const struct mistake_case *c = *state;
    g_autoptr(GError) error = NULL;
    assert_null(parse(c->text, &error));
    assert_error(error, FARM_ERROR_INPUT, c->message);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_is_a_job_file),
        cmocka_unit_test(test_maps_merge_and_units_replace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) + run_table(layerings, test_layering) +
           run_table(mistakes, test_mistake);
}
