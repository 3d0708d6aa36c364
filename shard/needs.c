#include "shard/needs.h"

#include "base/glob.h"

bool farm_submission_picks(const Farm__Submission *submission, const char *unit)
{
    for (size_t i = 0; i < submission->n_only; i++)
        if (farm_glob_matches_name(submission->only[i], unit))
            return true;
    return submission->n_only == 0;
}

uint32_t farm_copies_per_unit(const Farm__Submission *submission, const Farm__Recipe *recipe)
{
    return recipe->is_prerequisite ? 1 : MAX(submission->repeat, 1);
}

uint64_t farm_count_copies(const Farm__Submission *submission, const Farm__Recipe *recipe,
                           Farm__Unit *const *units, size_t n_units)
{
    uint64_t n_picked = 0;
    for (size_t i = 0; i < n_units; i++)
        n_picked += recipe->is_prerequisite || farm_submission_picks(submission, units[i]->name);
    return n_picked * farm_copies_per_unit(submission, recipe);
}

static bool rule_matches(const Farm__UnitRule *rule, const char *name)
{
    for (size_t i = 0; i < rule->n_globs; i++)
        if (farm_glob_matches_name(rule->globs[i], name))
            return true;
    return false;
}

static void apply_rule(const Farm__UnitRule *rule, Farm__Unit *unit)
{
    for (size_t i = 0; i < rule->n_env; i++)
        FARM_MESSAGE_APPEND(unit, env, farm_message_copy(rule->env[i]));
    if (rule->timeout_ms)
        unit->timeout_ms = rule->timeout_ms;
    if (*rule->group)
        farm_message_set_text(&unit->group, rule->group);

    size_t n_kept = 0;
    for (size_t i = 0; i < unit->n_needs; i++) {
        if (farm_variables_have(rule->needs, rule->n_needs, unit->needs[i]->name))
            farm_message_free(unit->needs[i]);
        else
            unit->needs[n_kept++] = unit->needs[i];
    }
    unit->n_needs = n_kept;
    for (size_t i = 0; i < rule->n_needs; i++)
        FARM_MESSAGE_APPEND(unit, needs, farm_message_copy(rule->needs[i]));
}

Farm__Unit *farm_unit_with_rules(const Farm__Recipe *recipe, const Farm__Unit *unit)
{
    Farm__Unit *ruled = farm_message_copy(unit);
    for (size_t i = 0; i < recipe->n_unit_rules; i++)
        if (rule_matches(recipe->unit_rules[i], unit->name))
            apply_rule(recipe->unit_rules[i], ruled);
    return ruled;
}

const char *farm_label_value(const char *name, const char *value)
{
    if (!g_str_equal(name, "arch"))
        return value;
    return g_str_equal(value, "amd64") ? "x86_64" : g_str_equal(value, "arm64") ? "aarch64" : value;
}

GPtrArray *farm_needs_of(const Farm__Recipe *recipe, const Farm__Unit *unit)
{
    GPtrArray *needs = g_ptr_array_new();
    for (size_t i = 0; i < recipe->n_needs; i++)
        if (!unit || !farm_variables_have(unit->needs, unit->n_needs, recipe->needs[i]->name))
            g_ptr_array_add(needs, recipe->needs[i]);
    for (size_t i = 0; unit && i < unit->n_needs; i++)
        g_ptr_array_add(needs, unit->needs[i]);
    return needs;
}

static gboolean is_same_need(gconstpointer a, gconstpointer b)
{
    const Farm__Variable *left = a, *right = b;
    return g_str_equal(left->name, right->name) && g_str_equal(left->value, right->value);
}

void farm_needs_merge(GPtrArray *needs, const GPtrArray *more)
{
    for (guint i = 0; i < more->len; i++)
        if (!g_ptr_array_find_with_equal_func(needs, more->pdata[i], is_same_need, NULL))
            g_ptr_array_add(needs, more->pdata[i]);
}

static bool has_label(const Farm__Host *host, const Farm__Variable *need)
{
    const char *wanted = farm_label_value(need->name, need->value);
    for (size_t i = 0; i < host->n_labels; i++)
        if (g_str_equal(host->labels[i]->name, need->name) &&
            g_str_equal(farm_label_value(need->name, host->labels[i]->value), wanted))
            return true;
    return false;
}

static bool has_text(char *const *texts, size_t n_texts, const char *text)
{
    for (size_t i = 0; i < n_texts; i++)
        if (g_str_equal(texts[i], text))
            return true;
    return false;
}

/* Counts what the host lacks, and names each in `lacks` if that is set. */
static unsigned count_lacks(const Farm__Host *host, const Farm__Recipe *recipe,
                            const GPtrArray *needs, GString *lacks)
{
    unsigned count = 0;
#define LACKS(format, ...)                                                                         \
    (count++,                                                                                      \
     lacks ? g_string_append_printf(lacks, "%s" format, lacks->len ? " and " : "", __VA_ARGS__)    \
           : (void)0)
    for (guint i = 0; i < needs->len; i++) {
        const Farm__Variable *need = needs->pdata[i];
        if (!has_label(host, need))
            LACKS("the label %s=%s", need->name, need->value);
    }
    if (!recipe->all_slots && recipe->slots > host->slots)
        LACKS("the %u slots that a shard takes (it has %u)", recipe->slots, host->slots);
    if (*recipe->workdir && !has_text(host->workdirs, host->n_workdirs, recipe->workdir))
        LACKS("the workdir '%s'", recipe->workdir);
    for (size_t i = 0; i < recipe->n_secrets; i++)
        if (!has_text(host->secrets, host->n_secrets, recipe->secrets[i]))
            LACKS("the secret %s", recipe->secrets[i]);
#undef LACKS
    return count;
}

bool farm_host_fits(const Farm__Host *host, const Farm__Recipe *recipe, const GPtrArray *needs)
{
    return count_lacks(host, recipe, needs, NULL) == 0;
}

char *farm_hosts_lack(const GPtrArray *hosts, const Farm__Recipe *recipe, const GPtrArray *needs)
{
    static const Farm__Host bare = FARM__HOST__INIT;
    const Farm__Host *nearest = &bare;
    unsigned fewest = G_MAXUINT;
    for (guint i = 0; i < hosts->len; i++) {
        unsigned count = count_lacks(hosts->pdata[i], recipe, needs, NULL);
        if (count < fewest) {
            fewest = count;
            nearest = hosts->pdata[i];
        }
    }
    g_autoptr(GString) lacks = g_string_new(NULL);
    count_lacks(nearest, recipe, needs, lacks);
    if (hosts->len == 0)
        return g_strconcat("no host is up", lacks->len ? " with " : "", lacks->str, NULL);
    return g_strdup_printf("no host fits: %s%s lacks %s", nearest->name,
                           hosts->len > 1 ? ", which comes nearest," : "", lacks->str);
}

uint32_t farm_recipe_slots_on(const Farm__Recipe *recipe, const Farm__Host *host)
{
    return recipe->all_slots ? host->slots : MAX(recipe->slots, 1);
}

bool farm_lock_is_wide(const char *lock)
{
    return g_str_has_prefix(lock, FARM_WIDE_LOCK_PREFIX);
}

bool farm_recipe_has_wide_lock(const Farm__Recipe *recipe)
{
    for (size_t i = 0; i < recipe->n_locks; i++)
        if (farm_lock_is_wide(recipe->locks[i]))
            return true;
    return false;
}

int64_t farm_recipe_fence_ms(const Farm__Recipe *recipe, int64_t lease_ms)
{
    return (int64_t)recipe->stop_grace_ms + (*recipe->teardown ? lease_ms : 0);
}
