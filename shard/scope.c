#include "shard/scope.h"

#include "base/glob.h"
#include "base/text.h"
#include "proto/messages.h"

#include <string.h>

typedef struct {
    bool is_axis;
    const char *value;     /* NULL: open */
    const char *host_name; /* a variable in the value that only the host knows */
} Binding;

struct FarmScope {
    GHashTable *bindings;
    GPtrArray *memory;
    bool is_open;
};

/* One pass over one text, and what it came across. */
typedef struct {
    FarmScope *scope;
    FarmExpansion how;
    size_t added_bytes;
    bool needs_open_value;
    const char *unknown;
    const char *unknown_through; /* the variable whose value holds `unknown` */
} Pass;

FarmScope *farm_scope_new(void)
{
    FarmScope *scope = g_new0(FarmScope, 1);
    scope->bindings = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    scope->memory = g_ptr_array_new_with_free_func(g_free);
    return scope;
}

FarmScope *farm_scope_new_open(void)
{
    FarmScope *scope = farm_scope_new();
    scope->is_open = true;
    return scope;
}

void farm_scope_free(FarmScope *scope)
{
    if (!scope)
        return;
    g_hash_table_unref(scope->bindings);
    g_ptr_array_unref(scope->memory);
    g_free(scope);
}

static void *keep(FarmScope *scope, void *memory)
{
    g_ptr_array_add(scope->memory, memory);
    return memory;
}

static void bind_name(FarmScope *scope, const char *name, Binding binding)
{
    g_hash_table_insert(scope->bindings, (char *)name, g_memdup2(&binding, sizeof binding));
}

void farm_scope_add_axis(FarmScope *scope, const char *name, const char *value)
{
    bind_name(scope, name, (Binding){.is_axis = true, .value = value});
}

void farm_scope_add_open_variable(FarmScope *scope, const char *name)
{
    if (!g_hash_table_contains(scope->bindings, name))
        bind_name(scope, name, (Binding){0});
}

bool farm_scope_has_axis(const FarmScope *scope, const char *name)
{
    const Binding *binding = g_hash_table_lookup(scope->bindings, name);
    return binding && binding->is_axis;
}

static char *look_up(const char *name, void *user)
{
    Pass *pass = user;
    static const Binding open = {0};
    const Binding *binding =
        pass->scope->is_open ? &open : g_hash_table_lookup(pass->scope->bindings, name);
    if (!pass->unknown && (!binding || binding->host_name)) {
        const char *kept_name = keep(pass->scope, g_strdup(name));
        pass->unknown = binding ? binding->host_name : kept_name;
        pass->unknown_through = binding ? kept_name : NULL;
    }
    pass->needs_open_value |= binding && !binding->value;
    if (!binding || !binding->value)
        return NULL;

    /* Each variable can double the one before it, so stop before the memory is spent. */
    pass->added_bytes += strlen(binding->value);
    if (pass->added_bytes > FARM_MAX_RECIPE_BYTES)
        return NULL;
    return pass->how == FARM_EXPAND_GLOB ? farm_glob_escape(binding->value)
                                         : g_strdup(binding->value);
}

static const char *run_pass(Pass *pass, const FarmYaml *node, GError **error)
{
    g_autoptr(GString) text = g_string_new(node->text);
    if (pass->how == FARM_EXPAND_UNIT_NAME)
        g_string_replace(text, "$$", "$$$$", 0);
    const char *expanded = keep(pass->scope, farm_text_expand(text->str, look_up, pass));
    if (pass->added_bytes <= FARM_MAX_RECIPE_BYTES)
        return expanded;
    farm_yaml_fail(node, error, "the variables in '%s' expand to more than %d KiB", node->key,
                   FARM_MAX_RECIPE_BYTES / 1024);
    return NULL;
}

bool farm_scope_add_variable(FarmScope *scope, const FarmYaml *entry, GError **error)
{
    Pass pass = {.scope = scope, .how = FARM_EXPAND_TEXT};
    const char *value = run_pass(&pass, entry, error);
    if (!value)
        return false;
    bind_name(scope, entry->key, (Binding){.value = value, .host_name = pass.unknown});
    return true;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool fail_unknown(const Pass *pass, const FarmYaml *node, GError **error)
{
    if (pass->unknown_through)
        return farm_yaml_fail(node, error,
                              "'%s' cannot use $%s, whose value holds $%s, which only a host knows",
                              node->key, pass->unknown_through, pass->unknown);

    guint n_names = 0;
    g_autofree const char **names =
        (const char **)g_hash_table_get_keys_as_array(pass->scope->bindings, &n_names);
    qsort(names, n_names, sizeof *names, compare_names);
    g_autofree char *suggestion = farm_text_suggestion(pass->unknown, names);
    return farm_yaml_fail(node, error, "$%s in '%s' is neither an axis nor in the job's 'env'%s",
                          pass->unknown, node->key, suggestion);
}

static bool expand_text(FarmScope *scope, const FarmYaml **node, FarmExpansion how, GError **error)
{
    Pass pass = {.scope = scope, .how = how};
    FarmYaml *copy = keep(scope, g_memdup2(*node, sizeof **node));
    copy->text = run_pass(&pass, *node, error);
    if (!copy->text)
        return false;

    bool is_strict = how != FARM_EXPAND_UNIT_NAME;
    if (is_strict && pass.unknown)
        return fail_unknown(&pass, *node, error);
    *node = is_strict && pass.needs_open_value ? NULL : copy;
    return true;
}

static bool expand_items(FarmScope *scope, const FarmYaml **node, FarmExpansion how, GError **error)
{
    FarmYaml *copy = keep(scope, g_memdup2(*node, sizeof **node));
    copy->items = keep(scope, g_memdup2(copy->items, copy->n_items * sizeof *copy->items));
    *node = copy;
    for (size_t i = 0; i < copy->n_items; i++) {
        if (!farm_scope_expand(scope, &copy->items[i], how, error))
            return false;
        if (!copy->items[i])
            *node = NULL;
    }
    return true;
}

bool farm_scope_expand(FarmScope *scope, const FarmYaml **node, FarmExpansion how, GError **error)
{
    if (how == FARM_EXPAND_NOTHING)
        return true;
    if ((*node)->n_items > 0)
        return expand_items(scope, node, how, error);
    return !strchr((*node)->text, '$') || expand_text(scope, node, how, error);
}
