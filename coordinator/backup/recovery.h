/* Puts a backup in the place of what a home holds. */
#pragma once
#include "base/error.h"

#include <stdint.h>

typedef struct {
    const char *folder, *home;
    bool skips_damaged; /* blobs, that is: the database and the keys are needed */
    bool replaces;      /* even a database that is sound, or of a later version */
    void (*on_damage)(const GError *cause);
} FarmRecoveryOptions;

typedef struct {
    uint64_t n_blobs, n_damaged;
    uint64_t last_run, next_run;
    GString *open_runs; /* the caller's; their numbers are added, each after a space */
    char *aside; /* the folder with the files that were replaced, or NULL; the caller's to free */
} FarmRecovery;

/* Reads all of the backup, and writes nothing. */
bool farm_backup_check(const FarmRecoveryOptions *options, FarmRecovery *outcome, GError **error);
/* If it is cut off, the home is as it was or is refused as damaged, and it can be run again. */
bool farm_backup_recover(const FarmRecoveryOptions *options, FarmRecovery *outcome, GError **error);
