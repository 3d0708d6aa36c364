/* The JUnit files among a command's inputs, which are told by their content. Each counts once,
 * however many names lead to it, and they are joined in the order of their paths. */
#pragma once
#include "cli/junit/join.h"

typedef struct FarmJunitInputs FarmJunitInputs;

/* Unless it is thorough, a search of a folder opens only .xml files. */
FarmJunitInputs *farm_junit_inputs_new(bool is_thorough);
void farm_junit_inputs_free(FarmJunitInputs *inputs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmJunitInputs, farm_junit_inputs_free)

/* A search of a folder leaves this file out. */
void farm_junit_inputs_pass_over(FarmJunitInputs *inputs, const char *path);
/* Returns whether the file is a report, or the folder holds one. */
bool farm_junit_inputs_add(FarmJunitInputs *inputs, const char *path);
/* Names an input that might have held a report. */
void farm_junit_inputs_add_loss(FarmJunitInputs *inputs, const char *name, const char *reason);
bool farm_junit_inputs_have(const FarmJunitInputs *inputs, const char *path);

/* Adds an owned sentence to `losses` for each input that became an error case. */
FarmJoin *farm_junit_inputs_join(const FarmJunitInputs *inputs, GPtrArray *losses,
                                 GPtrArray *warnings, GError **error);
