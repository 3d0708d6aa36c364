/* What a host offers: to the coordinator by name, and to its supervisors in fact. */
#pragma once
#include "agent/config.h"

/* The command line's part of it, as typed. Each may be NULL. */
typedef struct {
    char *name, *slots, *config, *libvirt;
    GStrv labels;
    gboolean vms_only;
} FarmHostOptions;
void farm_host_options_clear(FarmHostOptions *options);

/* Reads the config file and applies the options. `config`, if not NULL, gets the former. The labels
 * that come from commands are left to agent/labels.h. */
Farm__Host *farm_host_describe(const FarmHostOptions *options, FarmConfig **config, GError **error);
/* Unless it has that value already. */
void farm_host_add_label(Farm__Host *host, const char *name, const char *value);

/* The lock files, folder and secrets behind a recipe's names, and the settings for its VM. */
Farm__Provisions *farm_host_provide(const FarmConfig *config, const Farm__Recipe *recipe);
