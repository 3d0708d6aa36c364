/* The job files that are built in, from presets/. Beside its jobs, each has:
 *
 *     x-about   a line for `farm preset list`
 *     x-detect  a shell command that succeeds in a project that the preset is for
 *     x-init    a shell command that prints that project's entries for `jobs`
 *
 * Both commands only read the project's files, and run nothing of it. */
#pragma once
#include "base/yaml.h"

typedef struct {
    const char *name, *text;
    const char *about, *detect, *init;
    const FarmYaml *root;
    FarmYamlDocument *document;
} FarmPreset;

/* Ends with NULL. The caller frees the array but not the names. */
const char **farm_preset_names(void);
FarmPreset *farm_preset_open(const char *name, GError **error);
void farm_preset_free(FarmPreset *preset);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmPreset, farm_preset_free)

/* The job called `asked`. If that is NULL: its only job, or else the one called like the user's. */
const FarmYaml *farm_preset_job(const FarmPreset *preset, const char *asked, const char *users_job,
                                GError **error);
