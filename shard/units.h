/* What a job file says about single units: the `units` list, and overrides that pick units. */
#pragma once
#include "proto/messages.h"
#include "shard/scope.h"

/* Whether the node can be the `env` of a job, a unit or a rule. */
bool farm_env_check(const FarmYaml *env, const FarmScope *scope, GError **error);

/* Appends a Farm__Unit for each item of the list. */
bool farm_units_read(const FarmYaml *list, FarmScope *scope, GPtrArray *units, GError **error);
/* Whether the units of that list leave the recipe's secrets alone. */
bool farm_units_check_secrets(const FarmYaml *list, const Farm__Recipe *recipe, GError **error);

/* Appends a rule to the recipe. `globs` is the `unit` in the override's `when`. */
bool farm_unit_rule_read(const FarmYaml *override, const FarmYaml *globs, FarmScope *scope,
                         Farm__Recipe *recipe, GError **error);
/* Whether no unit that was read from the list needs what the recipe's image is not. */
bool farm_units_check_needs(const FarmYaml *list, const GPtrArray *units,
                            const Farm__Recipe *recipe, GError **error);
