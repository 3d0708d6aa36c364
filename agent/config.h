/* A host's config file: what the host is, and what it owns. */
#pragma once
#include "proto/messages.h"

typedef struct {
    char *name;     /* may be NULL */
    uint32_t slots; /* 0: not given */
    /* Farm__Variable, in the file's order. Paths are absolute. */
    GPtrArray *labels, *locks, *workdirs, *secrets;
    char *lock_folder; /* for the locks that the file does not map; the caller sets it */
} FarmConfig;

/* With no `path`, reads the default file, or gives an empty config if there is none. */
FarmConfig *farm_config_read(const char *path, GError **error);
void farm_config_free(FarmConfig *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmConfig, farm_config_free)
