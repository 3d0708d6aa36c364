/* Reads the keys by which a job asks something of a host. Their values are already expanded. */
#pragma once
#include "shard/settings.h"

/* Each label of the map replaces the recipe's of that name. */
bool farm_demand_needs(FarmDraft *draft, const FarmYaml *node, GError **error);
bool farm_demand_prefers(FarmDraft *draft, const FarmYaml *node, GError **error);
bool farm_demand_slots(FarmDraft *draft, const FarmYaml *node, GError **error);
bool farm_demand_locks(FarmDraft *draft, const FarmYaml *node, GError **error);
/* The recipe has its `env` and its unit rules by now. */
bool farm_demand_secrets(FarmDraft *draft, const FarmYaml *node, GError **error);
bool farm_demand_workdir(FarmDraft *draft, const FarmYaml *node, GError **error);
bool farm_demand_keep(FarmDraft *draft, const FarmYaml *node, GError **error);

/* Appends the `needs` or `prefers` of a unit or a rule to a repeated field. */
bool farm_demand_unit_labels(const FarmYaml *node, Farm__Variable ***labels, size_t *n_labels,
                             GError **error);
