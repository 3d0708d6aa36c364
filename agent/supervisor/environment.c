#include "agent/supervisor/slot.h"

#include "base/glob.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_EXPANDED_MIB = 1,
};

typedef struct {
    GStrv env;
    bool is_for_glob;
    size_t added_bytes;
} Expansion;

static GStrv inherited_environment(char *const *inherited)
{
    GPtrArray *env = g_ptr_array_new();
    for (char *const *entry = inherited; *entry; entry++)
        if (!g_str_has_prefix(*entry, "FARM_"))
            g_ptr_array_add(env, g_strdup(*entry));
    g_ptr_array_add(env, NULL);
    return (GStrv)g_ptr_array_free(env, FALSE);
}

static void set_number(GStrv *env, const char *name, uint64_t number)
{
    g_autofree char *value = g_strdup_printf("%" PRIu64, number);
    *env = g_environ_setenv(*env, name, value, TRUE);
}

static bool check_size(const Expansion *expansion, GError **error)
{
    return expansion->added_bytes <= (size_t)MAX_EXPANDED_MIB << 20 ||
           farm_fail(error, FARM_ERROR_INPUT,
                     "the variables in its %s expand past the limit of %d MiB",
                     expansion->is_for_glob ? "globs" : "'env'", MAX_EXPANDED_MIB);
}

/* Each variable can double the one before it, so this stops before the memory is spent. */
static char *look_up(const char *name, void *user)
{
    Expansion *expansion = user;
    const char *value = g_environ_getenv(expansion->env, name);
    expansion->added_bytes += value ? strlen(value) : 0;
    if (!value || !check_size(expansion, NULL))
        return NULL;
    return expansion->is_for_glob ? farm_glob_escape(value) : g_strdup(value);
}

/* With `opening`, leaves alone what --env has set. */
static void set_variables(Expansion *expansion, Farm__Variable *const *variables,
                          size_t n_variables, const Farm__ShardOpening *opening)
{
    for (size_t i = 0; i < n_variables; i++) {
        const Farm__Variable *variable = variables[i];
        if (!farm_is_variable_name(variable->name) ||
            (opening && farm_variables_have(opening->env, opening->n_env, variable->name)))
            continue;
        g_autofree char *value = variable->expand
                                     ? farm_text_expand(variable->value, look_up, expansion)
                                     : g_strdup(variable->value);
        expansion->env = g_environ_setenv(expansion->env, variable->name, value, TRUE);
    }
}

GStrv farm_environment_new(const FarmSlot *slot, const Farm__Assignment *assignment,
                           const FarmPlace *place, GError **error)
{
    const Farm__ShardOpening *opening = slot->opening;
    const Farm__Unit *unit = assignment ? assignment->unit : NULL;
    GStrv env = inherited_environment(place->inherited);
    env = g_environ_setenv(env, "PWD", place->workspace, TRUE);
    env = g_environ_setenv(env, "FARM_HOST", slot->host, TRUE);
    env = g_environ_setenv(env, "FARM_OUT", place->out_folder, TRUE);
    set_number(&env, "FARM_RUN", opening->run);
    if (place->in_folder)
        env = g_environ_setenv(env, "FARM_IN", place->in_folder, TRUE);
    if (unit)
        set_number(&env, "FARM_ATTEMPT", assignment->attempt);
    /* Not for a batch of one either, or a command that needs it would work only at times. */
    if (unit && opening->recipe->batch <= 1)
        env = g_environ_setenv(env, "FARM_UNIT", unit->name, TRUE);

    Expansion expansion = {.env = env};
    set_variables(&expansion, slot->provisions->secrets, slot->provisions->n_secrets, NULL);
    set_variables(&expansion, opening->env, opening->n_env, NULL);
    set_variables(&expansion, opening->recipe->axes, opening->recipe->n_axes, NULL);
    set_variables(&expansion, opening->recipe->env, opening->recipe->n_env, opening);
    if (unit)
        set_variables(&expansion, unit->env, unit->n_env, opening);
    if (!check_size(&expansion, error))
        g_clear_pointer(&expansion.env, g_strfreev);
    return expansion.env;
}

GStrv farm_environment_expand_globs(GStrv env, char *const *globs, size_t n_globs, GError **error)
{
    Expansion expansion = {.env = env, .is_for_glob = true};
    g_auto(GStrv) expanded = g_new0(char *, n_globs + 1);
    for (size_t i = 0; i < n_globs; i++)
        expanded[i] = farm_text_expand(globs[i], look_up, &expansion);
    return check_size(&expansion, error) && farm_glob_check_all(expanded, n_globs, error)
               ? g_steal_pointer(&expanded)
               : NULL;
}
