#include "shard/coverage.h"

#include "base/text.h"
#include "shard/keys.h"

/* Leaves `*value` NULL if the key is absent, or needs a variable that is still open. */
static bool find_expanded(FarmDraft *draft, const FarmYaml *map, const char *key, FarmExpansion how,
                          const FarmYaml **value, GError **error)
{
    *value = farm_yaml_find(map, key);
    return !*value || farm_scope_expand(draft->scope, value, how, error);
}

static bool read_filter(FarmDraft *draft, const FarmYaml *map, const char *key, char ***field,
                        size_t *n_field, GError **error)
{
    const FarmYaml *globs = NULL;
    return find_expanded(draft, map, key, FARM_EXPAND_GLOB, &globs, error) &&
           (!globs || farm_keep_words(farm_read_project_globs(globs, error), field, n_field));
}

static bool read_min(FarmDraft *draft, const FarmYaml *map, GError **error)
{
    Farm__CoverageRules *rules = draft->recipe->coverage;
    const FarmYaml *min = NULL;
    if (!find_expanded(draft, map, "min", FARM_EXPAND_TEXT, &min, error))
        return false;
    if (!min)
        return true;
    rules->threshold_case = FARM__COVERAGE_RULES__THRESHOLD_MIN_HUNDREDTHS;
    return farm_yaml_expect(min, FARM_YAML_TEXT, error) &&
           (farm_percent_parse(min->text, &rules->min_hundredths, error) ||
            farm_yaml_blame(min, error));
}

static bool read_map(FarmDraft *draft, const FarmYaml *map, GError **error)
{
    static const char *const keys[] = {"from", "include", "exclude", "min", NULL};
    Farm__CoverageRules *rules = draft->recipe->coverage;
    const FarmYaml *from = farm_yaml_find(map, "from");
    return farm_yaml_check_keys(map, keys, error) &&
           (!from || farm_keep_words(farm_read_globs(from, error), &rules->from, &rules->n_from)) &&
           read_filter(draft, map, "include", &rules->include, &rules->n_include, error) &&
           read_filter(draft, map, "exclude", &rules->exclude, &rules->n_exclude, error) &&
           read_min(draft, map, error);
}

bool farm_read_coverage(FarmDraft *draft, const FarmYaml *node, GError **error)
{
    bool is_map = node->kind == FARM_YAML_MAP, is_wanted = is_map;
    if (!is_map && !farm_scope_expand(draft->scope, &node, FARM_EXPAND_TEXT, error))
        return false;
    if (!is_map && node && !farm_yaml_bool(node, &is_wanted, NULL))
        return farm_yaml_fail(node, error,
                              "'coverage' takes true, false, or a map of 'from', 'include', "
                              "'exclude' and 'min'");
    if (!is_wanted)
        g_clear_pointer(&draft->recipe->coverage, farm_message_free);
    else if (!draft->recipe->coverage)
        draft->recipe->coverage = farm_message_new(&farm__coverage_rules__descriptor);
    return !is_map || read_map(draft, node, error);
}
