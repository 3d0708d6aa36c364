/* A job's `coverage` key. */
#pragma once
#include "shard/settings.h"

bool farm_read_coverage(FarmDraft *draft, const FarmYaml *node, GError **error);
