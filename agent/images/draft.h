/* Making an entry, one process at a time. The maker holds drafts/NAME.lock and works in
 * drafts/NAME/, so a draft whose lock is free was left by a process that died. */
#pragma once
#include "agent/images/pin.h"

/* The one thing in a draft that outlives its maker, so that the next can resume it. */
#define FARM_DOWNLOAD_FILE "download"

typedef struct {
    const char *folder; /* the image folder */
    const char *part;   /* FARM_FILES_FOLDER or FARM_WARM_FOLDER */
    const char *name;
    const char *file; /* as for farm_pin_take() */
    const char *work; /* completes "waiting for another process to " */
    /* Those who waited for a maker with the same `method` share its failure and do not repeat it.
     */
    const char *method;
    /* Fills the empty folder `entry`, which is in `draft`. */
    bool (*make)(const char *draft, const char *entry, void *user, GError **error);
    void *user;
} FarmDraftOrder;

/* Pins the entry, which is first made or waited for if it is missing. */
FarmPin *farm_draft_pin_or_make(const FarmDraftOrder *order, const FarmProgress *progress,
                                GError **error);

/* Calls `use` with an empty draft that becomes no entry, and is removed afterwards. */
bool farm_draft_with_scratch(const char *folder,
                             bool (*use)(const char *draft, void *user, GError **error), void *user,
                             GError **error);

/* Removes what dead processes left, but for downloads. */
void farm_drafts_sweep(const char *folder);
/* Removes a draft with its download. False if someone is at work on it. */
bool farm_draft_discard(const char *folder, const char *name);
bool farm_draft_is_busy(const char *folder, const char *name);
