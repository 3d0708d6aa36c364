/* A host's config file: what the host is, and what it owns. */
#pragma once
#include "proto/messages.h"

typedef enum {
    FARM_ACCEL_AUTO,
    FARM_ACCEL_KVM,
    FARM_ACCEL_TCG,
} FarmAccel;

/* A label whose values a command prints. */
typedef struct {
    char *name, *command;
    char *folder; /* the config file's */
    uint64_t every_ms, timeout_ms;
} FarmLabelCommand;

typedef struct {
    char *name;     /* may be NULL */
    uint32_t slots; /* 0: not given */
    /* Farm__Variable, in the file's order. Paths are absolute. */
    GPtrArray *labels, *locks, *workdirs, *secrets;
    GPtrArray *label_commands;
    uint64_t cache_bytes; /* the limit of the snapshot cache */
    Farm__VmSettings *vm; /* with its defaults, but no emulators yet */
    uint64_t memory_mib;  /* 0: not given */
    FarmAccel accel;
    bool vms_only;

    /* The caller sets these. */
    char *lock_folder; /* for the locks that the file does not map */
    char *token;       /* the agent's credentials */
} FarmConfig;

/* With no `path`, reads the default file, or gives an empty config if there is none. */
FarmConfig *farm_config_read(const char *path, GError **error);
void farm_config_free(FarmConfig *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmConfig, farm_config_free)

/* Leaves the setting alone if `uri` is NULL. */
bool farm_config_set_libvirt(FarmConfig *config, const char *uri, GError **error);
