/* The database as a file: its damage, and its copies.
 *
 * A damaged record fails the commit that follows its reading. A damaged file fails every commit
 * from then on, and is not written to again. Either way the error is FARM_ERROR_CORRUPT, and names
 * the way back. */
#pragma once
#include "coordinator/store.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmStore, farm_store_close)

/* For a database that was there before. One that is missing or empty is damaged, and not made. */
FarmStore *farm_store_reopen(const char *path, GError **error);

/* The same, but the file stays as it is, even one of an earlier version. */
FarmStore *farm_store_inspect(const char *path, GError **error);

/* For records that do not fit together. The next commit fails. */
void farm_store_note_damage(FarmStore *store, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Whether the next commit will fail, so that what was read may not be all. */
bool farm_store_has_failed(const FarmStore *store);

/* Looks for damage in every page, if the file is small enough for that to take a moment. */
bool farm_store_check_if_quick(FarmStore *store, GError **error);
/* Checks every page, index and record, and shows each record to `visit`, if there is one,
 * which borrows it. A log that the database holds is put back in its task. */
bool farm_store_check_all(FarmStore *store, void (*visit)(const void *record, void *user),
                          void *user, GError **error);

/* Between turns. Until it is thawed, commits go to the -wal file alone, and the main file is a
 * whole database that any thread may read. Returns its descriptor, which must be neither closed nor
 * duplicated, or -1. */
int farm_store_freeze(FarmStore *store, GError **error);
void farm_store_thaw(FarmStore *store);

/* Errors speak of `name`. Setting `*stop`, if there is one, fails whatever takes long. */
FarmStore *farm_store_open_copy(const char *path, const char *name, int *stop, GError **error);

/* Later runs and tasks get higher numbers than these. */
void farm_store_skip_to(FarmStore *store, uint64_t last_run, uint64_t last_task, int64_t wall_ms);
/* When that was last done, or 0. */
int64_t farm_store_restored_at_ms(FarmStore *store);
bool farm_store_has_skipped(FarmStore *store, uint64_t run);
