/* The variables that are known while a cell is planned: its axes and its job's `env`. */
#pragma once
#include "base/yaml.h"

typedef struct FarmScope FarmScope;

typedef enum {
    FARM_EXPAND_NOTHING,
    FARM_EXPAND_TEXT,      /* an unknown name is an error, and $$ gives $ */
    FARM_EXPAND_GLOB,      /* likewise, and a value matches only itself */
    FARM_EXPAND_UNIT_NAME, /* whatever is not a known name stays as it is */
} FarmExpansion;

/* A scope borrows the names that it is given. */
FarmScope *farm_scope_new(void);
/* One in which every name is open. */
FarmScope *farm_scope_new_open(void);
void farm_scope_free(FarmScope *scope);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmScope, farm_scope_free)

/* NULL leaves the value open, for checking a job apart from any one cell. */
void farm_scope_add_axis(FarmScope *scope, const char *name, const char *value);
void farm_scope_add_open_variable(FarmScope *scope, const char *name);
/* Adds an entry of `env`, whose text may use what was added before. */
bool farm_scope_add_variable(FarmScope *scope, const FarmYaml *entry, GError **error);

bool farm_scope_has_axis(const FarmScope *scope, const char *name);

/* Replaces `*node` by one with the variables in all of its text expanded, which lasts as long as
 * the scope; or by NULL if that needs an open value. A unit's name keeps open names as written. */
bool farm_scope_expand(FarmScope *scope, const FarmYaml **node, FarmExpansion how, GError **error);
