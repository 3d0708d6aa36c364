/* Finds coverage among files and folders, tells its format from its content, and reads it with
 * paths that start at the checkout's root. Each run of a tool counts once, however many names or
 * copies lead to it. */
#pragma once
#include "artifacts/coverage/coverage.h"

/* Each list ends with NULL, and may be NULL. */
typedef struct {
    /* Where the checkout was when an input was written. A path below none is left out. */
    const char *const *roots;
    /* Relative paths, and with no roots all, are matched against the files in this folder. */
    const char *checkout;
    /* Path globs, as in a snapshot: one that matches a folder covers all in it. */
    const char *const *include, *const *exclude;
    /* For a unit of a run: the roots are its workspace, and nobody could give another. */
    bool is_workspace;
} FarmIntakeRules;

typedef struct FarmIntake FarmIntake;

/* The rules are borrowed. */
FarmIntake *farm_intake_new(const FarmIntakeRules *rules);
void farm_intake_free(FarmIntake *intake);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmIntake, farm_intake_free)

/* Takes this folder for empty, wherever it is met. Call it before adding anything. */
void farm_intake_pass_over(FarmIntake *intake, const char *folder);

/* A file or a folder that has to hold coverage. Whatever of it is missing, empty, cut short or
 * malformed becomes a gap under its path, and adds no line. */
void farm_intake_add(FarmIntake *intake, const char *path);
/* The same for files as if a folder held just these: those that are not coverage are passed over,
 * and finding none is no gap. kcov's files beside one of them are read even if they are not listed.
 * Returns the owned paths of what was taken as coverage, damaged or not: files, and the folders of
 * kcov's runs. */
GPtrArray *farm_intake_add_found(FarmIntake *intake, const GPtrArray *paths);

/* Reads the inputs, which have to be there until now. Fails only where it takes a --root to tell
 * what a path means. An input with no line below the roots is a gap, unlike one of which `include`
 * and `exclude` leave nothing. */
FarmCoverage *farm_intake_finish(FarmIntake *intake, GError **error);
