/* A key is a row of `keys` and a function that stores its value in the recipe. A value that a later
 * layer replaces is not read for that cell, since it may only make sense for the others. */
#include "shard/recipe.h"

#include "base/text.h"
#include "shard/formats/format.h"
#include "shard/keys.h"
#include "shard/units.h"

#include <signal.h>
#include <string.h>

enum {
    DEFAULT_TIMEOUT_MS = 60 * 60 * 1000,
    DEFAULT_GRACE_MS = 5 * 1000,
};

typedef struct {
    Farm__Recipe *recipe;
    FarmScope *scope;
} Draft;

/* ---- Values ---- */

static bool store_text(const FarmYaml *node, char **field, GError **error)
{
    if (!farm_yaml_expect(node, FARM_YAML_TEXT, error))
        return false;
    farm_message_set_text(field, node->text);
    return true;
}

static bool store_command(const FarmYaml *node, char **field, GError **error)
{
    if (!store_text(node, field, error))
        return false;
    return node->text[strspn(node->text, " \t\r\n")] ||
           farm_yaml_fail(node, error, "'%s' needs a command", node->key);
}

static bool store_flag(const FarmYaml *node, protobuf_c_boolean *field, GError **error)
{
    bool value = false;
    if (!farm_yaml_bool(node, &value, error))
        return false;
    *field = value;
    return true;
}

/* Takes the words, which are NULL if reading them failed. */
static bool store_words(GStrv words, char ***field, size_t *n_field)
{
    *field = words;
    *n_field = words ? g_strv_length(words) : 0;
    return words != NULL;
}

/* ---- Keys ---- */

static bool read_run(Draft *draft, const FarmYaml *node, GError **error)
{
    return store_command(node, &draft->recipe->run, error);
}

static bool read_setup(Draft *draft, const FarmYaml *node, GError **error)
{
    return store_text(node, &draft->recipe->setup, error);
}

static bool read_teardown(Draft *draft, const FarmYaml *node, GError **error)
{
    return store_text(node, &draft->recipe->teardown, error);
}

static bool read_list(Draft *draft, const FarmYaml *node, GError **error)
{
    return store_command(node, &draft->recipe->list, error);
}

static bool read_files(Draft *draft, const FarmYaml *node, GError **error)
{
    Farm__Recipe *recipe = draft->recipe;
    if (!store_words(farm_read_project_globs(node, error), &recipe->files, &recipe->n_files))
        return false;
    return recipe->n_files > 0 || farm_yaml_fail(node, error, "'files' needs at least one glob");
}

static GStrv read_shell_words(const FarmYaml *node, GError **error)
{
    GStrv words = NULL;
    if (node->kind == FARM_YAML_TEXT) {
        g_autoptr(GError) cause = NULL;
        if (!g_shell_parse_argv(node->text, NULL, &words, &cause))
            farm_yaml_fail(node, error, "'shell' cannot be split into words: %s", cause->message);
        return words;
    }
    g_autoptr(GPtrArray) texts = farm_yaml_texts(node, error);
    if (!texts)
        return NULL;
    words = g_new0(char *, texts->len + 1);
    for (size_t i = 0; i < texts->len; i++)
        words[i] = g_strdup(((const FarmYaml *)texts->pdata[i])->text);
    return words;
}

static bool read_shell(Draft *draft, const FarmYaml *node, GError **error)
{
    Farm__Recipe *recipe = draft->recipe;
    if (!store_words(read_shell_words(node, error), &recipe->shell, &recipe->n_shell))
        return false;
    return (recipe->n_shell > 0 && *recipe->shell[0]) ||
           farm_yaml_fail(node, error, "'shell' needs a program, such as bash");
}

static bool read_format(Draft *draft, const FarmYaml *node, GError **error)
{
    g_autofree const char **names = farm_format_names();
    size_t index = 0;
    return farm_yaml_choice(node, names, &index, error) &&
           store_text(node, &draft->recipe->format, error);
}

static bool read_results(Draft *draft, const FarmYaml *node, GError **error)
{
    Farm__Recipe *recipe = draft->recipe;
    return store_words(farm_read_globs(node, error), &recipe->results, &recipe->n_results);
}

static bool read_artifacts(Draft *draft, const FarmYaml *node, GError **error)
{
    Farm__Recipe *recipe = draft->recipe;
    return store_words(farm_read_project_globs(node, error), &recipe->artifacts,
                       &recipe->n_artifacts);
}

static bool read_timeout(Draft *draft, const FarmYaml *node, GError **error)
{
    return farm_read_timeout(node, &draft->recipe->timeout_ms, error);
}

static bool read_setup_timeout(Draft *draft, const FarmYaml *node, GError **error)
{
    return farm_read_timeout(node, &draft->recipe->setup_timeout_ms, error);
}

static bool read_signal(Draft *draft, const FarmYaml *node, GError **error)
{
    if (!farm_yaml_expect(node, FARM_YAML_TEXT, error))
        return false;
    g_autofree char *upper = g_ascii_strup(node->text, -1);
    const char *typed = g_str_has_prefix(upper, "SIG") ? upper + strlen("SIG") : upper;
    guint64 typed_number = 0;
    g_ascii_string_to_unsigned(node->text, 10, 1, NSIG, &typed_number, NULL);

    const char *names[NSIG] = {0};
    size_t n_names = 0;
    for (int number = 1; number < NSIG; number++) {
        const char *name = sigabbrev_np(number);
        if (!name)
            continue;
        if (number == (int)typed_number || g_str_equal(name, typed)) {
            farm_message_set_text(&draft->recipe->stop_signal, name);
            return true;
        }
        names[n_names++] = name;
    }
    g_autofree char *suggestion = farm_text_suggestion(typed, names);
    return farm_yaml_fail(node, error, "'%s' is not a signal%s", node->text, suggestion);
}

static bool read_stop(Draft *draft, const FarmYaml *node, GError **error)
{
    if (!farm_yaml_check_keys(node, (const char *const[]){"signal", "grace", NULL}, error) ||
        !farm_scope_expand(draft->scope, &node, FARM_EXPAND_TEXT, error))
        return false;
    if (!node)
        return true;
    const FarmYaml *name = farm_yaml_find(node, "signal");
    const FarmYaml *grace = farm_yaml_find(node, "grace");
    return (!name || read_signal(draft, name, error)) &&
           (!grace || farm_yaml_duration(grace, &draft->recipe->stop_grace_ms, error));
}

static bool read_retries(Draft *draft, const FarmYaml *node, GError **error)
{
    uint64_t retries = 0;
    if (!farm_yaml_integer(node, 0, FARM_MAX_RETRIES, &retries, error))
        return false;
    draft->recipe->retries = retries;
    return true;
}

static bool read_flaky(Draft *draft, const FarmYaml *node, GError **error)
{
    size_t index = 0;
    if (!farm_yaml_choice(node, (const char *const[]){"pass", "fail", NULL}, &index, error))
        return false;
    draft->recipe->flaky_fails = index == 1;
    return true;
}

static bool read_require_run(Draft *draft, const FarmYaml *node, GError **error)
{
    return store_flag(node, &draft->recipe->require_run, error);
}

static bool read_allow_empty(Draft *draft, const FarmYaml *node, GError **error)
{
    return store_flag(node, &draft->recipe->allow_empty, error);
}

static bool read_exit_rule(const FarmYaml *entry, Farm__ExitRule *rule, GError **error)
{
    static const Farm__Verdict verdicts[] = {FARM__VERDICT__PASS,  FARM__VERDICT__FAIL,
                                             FARM__VERDICT__SKIP,  FARM__VERDICT__ERROR,
                                             FARM__VERDICT__FLAKY, FARM__VERDICT__BUSY};
    const char *names[G_N_ELEMENTS(verdicts) + 1] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(verdicts); i++)
        names[i] = farm_verdict_name(verdicts[i]);

    guint64 code = 0;
    if (!g_ascii_string_to_unsigned(entry->key, 10, 0, UINT32_MAX, &code, NULL))
        return farm_yaml_fail(entry, error,
                              "'%s' is not an exit code; write CODE: VERDICT with a code from 0 "
                              "to %u",
                              entry->key, UINT32_MAX);
    size_t index = 0;
    if (!farm_yaml_choice(entry, names, &index, error))
        return false;
    rule->code = code;
    rule->verdict = verdicts[index];
    return true;
}

static bool read_exit_codes(Draft *draft, const FarmYaml *node, GError **error)
{
    if (!farm_yaml_expect(node, FARM_YAML_MAP, error))
        return false;
    g_autoptr(GHashTable) codes = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < node->n_items; i++) {
        Farm__ExitRule *rule = farm_message_new(&farm__exit_rule__descriptor);
        FARM_MESSAGE_APPEND(draft->recipe, exit_codes, rule);
        if (!read_exit_rule(node->items[i], rule, error))
            return false;
        if (!g_hash_table_add(codes, GUINT_TO_POINTER(rule->code)))
            return farm_yaml_fail(node->items[i], error, "exit code %u is given twice", rule->code);
    }
    return true;
}

typedef enum {
    KEY_JOB_ONLY = 1 << 0,    /* no override may set it */
    KEY_PER_UNIT = 1 << 1,    /* an override that picks units may set it */
    KEY_UNIT_SOURCE = 1 << 2, /* these replace each other */
    KEY_MERGES = 1 << 3,      /* every layer's value is read, not just the last */
} KeyTrait;

typedef struct {
    const char *name;
    /* NULL if the key is read elsewhere. */
    bool (*read)(Draft *draft, const FarmYaml *node, GError **error);
    FarmExpansion expansion; /* applied before `read` */
    unsigned traits;
} Key;

static const Key keys[] = {
    {"units", NULL, FARM_EXPAND_NOTHING, KEY_UNIT_SOURCE},
    {"files", read_files, FARM_EXPAND_GLOB, KEY_UNIT_SOURCE},
    {"list", read_list, FARM_EXPAND_NOTHING, KEY_UNIT_SOURCE},
    {"run", read_run, FARM_EXPAND_NOTHING, 0},
    {"setup", read_setup, FARM_EXPAND_NOTHING, 0},
    {"teardown", read_teardown, FARM_EXPAND_NOTHING, 0},
    {"shell", read_shell, FARM_EXPAND_TEXT, 0},
    {"env", NULL, FARM_EXPAND_NOTHING, KEY_PER_UNIT},
    {"format", read_format, FARM_EXPAND_TEXT, 0},
    {"results", read_results, FARM_EXPAND_NOTHING, 0},
    {"artifacts", read_artifacts, FARM_EXPAND_NOTHING, 0},
    {"timeout", read_timeout, FARM_EXPAND_TEXT, KEY_PER_UNIT},
    {"setup_timeout", read_setup_timeout, FARM_EXPAND_TEXT, 0},
    {"stop", read_stop, FARM_EXPAND_NOTHING, KEY_MERGES},
    {"retries", read_retries, FARM_EXPAND_TEXT, 0},
    {"flaky", read_flaky, FARM_EXPAND_TEXT, 0},
    {"require_run", read_require_run, FARM_EXPAND_TEXT, 0},
    {"allow_empty", read_allow_empty, FARM_EXPAND_TEXT, 0},
    {"exit_codes", read_exit_codes, FARM_EXPAND_TEXT, 0},
    {"matrix", NULL, FARM_EXPAND_NOTHING, KEY_JOB_ONLY},
    {"exclude", NULL, FARM_EXPAND_NOTHING, KEY_JOB_ONLY},
    {"aliases", NULL, FARM_EXPAND_NOTHING, KEY_JOB_ONLY},
    {"overrides", NULL, FARM_EXPAND_NOTHING, KEY_JOB_ONLY},
    {"default", NULL, FARM_EXPAND_NOTHING, KEY_JOB_ONLY},
};

static const char *const reserved_keys[] = {
    "batch",    "secrets",  "needs", "slots",  "locks",   "image", "isolate",    "workdir",
    "revision", "coverage", "after", "preset", "weights", "keep",  "quarantine", NULL};

static const Key *find_key(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (g_str_equal(keys[i].name, name))
            return &keys[i];
    return NULL;
}

/* A value that needs an open variable is passed over; it is read with each cell. */
static bool read_key(Draft *draft, const Key *key, const FarmYaml *node, GError **error)
{
    return farm_scope_expand(draft->scope, &node, key->expansion, error) &&
           (!node || key->read(draft, node, error));
}

/* ---- Checking one layer ---- */

static bool allows(const FarmLayer *layer, const Key *key)
{
    if (layer->unit_globs)
        return key->traits & KEY_PER_UNIT;
    return !layer->is_override || !(key->traits & KEY_JOB_ONLY);
}

static bool check_key(const FarmLayer *layer, const FarmYaml *entry, GError **error)
{
    const Key *key = find_key(entry->key);
    if (key && allows(layer, key))
        return true;
    if (key && layer->unit_globs)
        return farm_yaml_fail(entry, error,
                              "'%s' cannot be set for single units; only 'env' and 'timeout' can",
                              entry->key);
    if (key)
        return farm_yaml_fail(entry, error, "'%s' cannot be overridden", entry->key);
    if (layer->unit_globs && !farm_key_check_reserved(entry->key, farm_reserved_unit_keys, error))
        return farm_yaml_blame(entry, error);

    const char *known[G_N_ELEMENTS(keys) + 2] = {0};
    size_t n_known = 0;
    if (layer->is_override)
        known[n_known++] = "when";
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (allows(layer, &keys[i]))
            known[n_known++] = keys[i].name;
    return farm_key_check(entry, known, reserved_keys, error);
}

static bool is_unit_source(const FarmYaml *entry)
{
    const Key *key = find_key(entry->key);
    return key && key->traits & KEY_UNIT_SOURCE;
}

bool farm_layer_check_keys(const FarmLayer *layer, GError **error)
{
    if (!farm_yaml_expect(layer->map, FARM_YAML_MAP, error))
        return false;
    const FarmYaml *source = NULL;
    for (size_t i = 0; i < layer->map->n_items; i++) {
        const FarmYaml *entry = layer->map->items[i];
        if (!farm_key_is_ignored(entry->key) && !check_key(layer, entry, error))
            return false;
        if (!is_unit_source(entry))
            continue;
        if (source)
            return farm_yaml_fail(entry, error,
                                  "'%s' and '%s' (line %zu) both give the units; keep one",
                                  entry->key, source->key, source->line);
        source = entry;
    }
    return true;
}

static bool check_value(Draft *draft, const FarmYaml *entry, GError **error)
{
    if (g_str_equal(entry->key, "env"))
        return farm_env_check(entry, draft->scope, error);
    if (g_str_equal(entry->key, "units")) {
        g_autoptr(GPtrArray) units = g_ptr_array_new_with_free_func(farm_message_free);
        return farm_units_read(entry, draft->scope, units, error);
    }
    const Key *key = find_key(entry->key);
    return !key || !key->read || read_key(draft, key, entry, error);
}

bool farm_layer_check_values(const FarmLayer *layer, FarmScope *scope, GError **error)
{
    g_autoptr(Farm__Recipe) scratch = farm_message_new(&farm__recipe__descriptor);
    if (layer->unit_globs)
        return farm_unit_rule_read(layer->map, layer->unit_globs, scope, scratch, error);
    for (size_t i = 0; i < layer->map->n_items; i++)
        if (!check_value(&(Draft){scratch, scope}, layer->map->items[i], error))
            return false;
    return true;
}

/* ---- Combining layers ---- */

static const FarmYaml *cell_value(const FarmLayer *layer, const char *key)
{
    return layer->unit_globs ? NULL : farm_yaml_find(layer->map, key);
}

static const FarmYaml *last_value(const GPtrArray *layers, const char *key)
{
    const FarmYaml *value = NULL;
    for (size_t i = layers->len; i > 0 && !value; i--)
        value = cell_value(layers->pdata[i - 1], key);
    return value;
}

const FarmYaml *farm_layers_unit_source(const GPtrArray *layers)
{
    for (size_t i = layers->len; i > 0; i--) {
        const FarmYaml *map = ((const FarmLayer *)layers->pdata[i - 1])->map;
        for (size_t j = 0; j < map->n_items; j++)
            if (is_unit_source(map->items[j]))
                return map->items[j];
    }
    return NULL;
}

/* A variable that is set again keeps its place, so those after it see the new value. */
static bool fill_env(Draft *draft, const GPtrArray *layers, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GHashTable) entries = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < layers->len; i++) {
        const FarmYaml *env = cell_value(layers->pdata[i], "env");
        for (size_t j = 0; env && j < env->n_items; j++) {
            char *name = (char *)env->items[j]->key;
            if (g_hash_table_insert(entries, name, (FarmYaml *)env->items[j]))
                g_ptr_array_add(names, name);
        }
    }
    for (size_t i = 0; i < names->len; i++) {
        const FarmYaml *entry = g_hash_table_lookup(entries, names->pdata[i]);
        FARM_MESSAGE_APPEND(draft->recipe, env, farm_variable_new(entry->key, entry->text, true));
        if (!farm_scope_add_variable(draft->scope, entry, error))
            return false;
    }
    return true;
}

static bool fill_key(Draft *draft, const Key *key, const GPtrArray *layers, GError **error)
{
    if (key->traits & KEY_MERGES) {
        for (size_t i = 0; i < layers->len; i++) {
            const FarmYaml *value = cell_value(layers->pdata[i], key->name);
            if (value && !read_key(draft, key, value, error))
                return false;
        }
        return true;
    }
    const FarmYaml *value = last_value(layers, key->name);
    if (!value || (key->traits & KEY_UNIT_SOURCE && value != farm_layers_unit_source(layers)))
        return true;
    return read_key(draft, key, value, error);
}

static bool fill_unit_rules(Draft *draft, const GPtrArray *layers, GError **error)
{
    for (size_t i = 0; i < layers->len; i++) {
        const FarmLayer *layer = layers->pdata[i];
        if (layer->unit_globs &&
            !farm_unit_rule_read(layer->map, layer->unit_globs, draft->scope, draft->recipe, error))
            return false;
    }
    return true;
}

/* The defaults that depend on other values. */
static void complete(Farm__Recipe *recipe)
{
    if (recipe->n_shell == 0)
        FARM_MESSAGE_APPEND(recipe, shell, g_strdup("sh"));
    if (recipe->n_shell == 1)
        FARM_MESSAGE_APPEND(recipe, shell, g_strdup("-c"));
    if (recipe->setup_timeout_ms == 0)
        recipe->setup_timeout_ms = MAX(recipe->timeout_ms, DEFAULT_TIMEOUT_MS);
}

static bool check_whole(const Farm__Recipe *recipe, const GPtrArray *layers, GError **error)
{
    const FarmYaml *job = ((const FarmLayer *)layers->pdata[0])->map;
    if (!*recipe->run)
        return farm_yaml_fail(job, error, "job '%s' has no 'run'", recipe->job);
    if (recipe->n_results > 0 && farm_format_find(recipe->format)->source != FARM_SOURCE_FILES)
        return farm_yaml_fail(last_value(layers, "results"), error,
                              "'results' needs a format that reads files, such as junit, not '%s'",
                              recipe->format);
    if (farm_message_size(recipe) > FARM_MAX_RECIPE_BYTES)
        return farm_yaml_fail(job, error,
                              "job '%s' is past the limit of %d KiB; move long commands to scripts",
                              recipe->job, FARM_MAX_RECIPE_BYTES / 1024);
    return true;
}

bool farm_recipe_fill(Farm__Recipe *recipe, const GPtrArray *layers, FarmScope *scope,
                      GError **error)
{
    farm_message_set_text(&recipe->format, "exit");
    farm_message_set_text(&recipe->stop_signal, "TERM");
    recipe->stop_grace_ms = DEFAULT_GRACE_MS;
    recipe->timeout_ms = DEFAULT_TIMEOUT_MS;

    Draft draft = {recipe, scope};
    if (!fill_env(&draft, layers, error) || !fill_unit_rules(&draft, layers, error))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (keys[i].read && !fill_key(&draft, &keys[i], layers, error))
            return false;
    complete(recipe);
    return check_whole(recipe, layers, error);
}
