/* What retention asks of the store. Whatever has no small bound goes a batch at a time. */
#pragma once
#include "coordinator/store.h"

enum {
    /* For how long an upload that nothing has come of is kept. */
    FARM_UPLOAD_PATIENCE_MS = 24 * 3600 * 1000,
};

void farm_store_pin(FarmStore *store, uint64_t run, bool is_kept);

/* Holds the blobs for `owner`: for a task while it is open, and for any other until it is released
 * or has asked for nothing in FARM_UPLOAD_PATIENCE_MS. */
void farm_store_hold(FarmStore *store, uint64_t owner, const Farm__StatRequest *blobs,
                     int64_t wall_ms);
void farm_store_release(FarmStore *store, uint64_t owner);
void farm_store_drop_ended_holds(FarmStore *store, int64_t wall_ms);
/* Adds the digests of the next hold after `*position`, or those of the logs that wait for their
 * results once there is none. Returns whether there is more. */
bool farm_store_read_hold(FarmStore *store, int64_t *position, GPtrArray *digests);

/* How far the rows of a run have been read. It starts as zeroes. */
typedef struct {
    size_t table;
    int64_t major, minor;
    bool has_damage; /* a row could not be read, and was passed over */
} FarmRowCursor;

/* Adds the run's next cells, tasks and outputs: the rows that can name blobs. Returns whether there
 * are more. */
bool farm_store_read_naming_rows(FarmStore *store, uint64_t run, FarmRowCursor *cursor,
                                 GPtrArray *messages);

/* Makes the run unknown in one step, unless it is open or pinned. Its other rows stay until they
 * are purged. */
bool farm_store_remove_run(FarmStore *store, uint64_t number);
/* 0 unless the run with this UUID is among those removed last. */
uint64_t farm_store_removed_number(FarmStore *store, const char *uuid);

/* Each does a batch, and returns whether there is more. */
bool farm_store_purge_rows(FarmStore *store);
/* `*position` starts at 0. */
bool farm_store_purge_small_logs(FarmStore *store, int64_t *position,
                                 bool (*is_needed)(const char *digest, void *user), void *user);
/* Forgets the durations that neither a stored run nor a recent one has seen. `*position` starts as
 * NULL, and is the caller's to free. */
bool farm_store_purge_timings(FarmStore *store, GStrv *position);
/* Gives free pages back to the file system. */
bool farm_store_shrink(FarmStore *store);

/* The size of the pages in use. */
uint64_t farm_store_used_bytes(FarmStore *store);
