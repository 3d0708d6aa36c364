/* An entry of the image folder is a folder, in files/ or warm/. A pin is a shared flock on it, and
 * its modification time is its last use. Whoever removes it first takes the exclusive flock, and
 * renames it away before letting go. */
#pragma once
#include "agent/images/images.h"

#define FARM_FILES_FOLDER "files"
#define FARM_WARM_FOLDER "warm"
#define FARM_OWNED_FOLDER "owned"
#define FARM_DRAFTS_FOLDER "drafts"

/* In an entry. */
#define FARM_DATA_FILE "data"
#define FARM_SOURCE_FILE ".source" /* where a file came from, for people */
#define FARM_SEAL_FILE ".seal"     /* see seal.h */
#define FARM_RECORD_FILE ".record" /* a warm state's image */
#define FARM_OWNED_MARK ".owned"   /* it was made for an owned image, and goes when that does */
#define FARM_BROKEN_MARK ".broken" /* it goes once it is not pinned */

enum {
    /* A system libvirt runs QEMU as another user, who must be able to pass through. */
    FARM_IMAGE_FOLDER_MODE = 0711,
};

struct FarmPin {
    int fd;
    char *path;
};

/* Makes the image folder and its parts. */
bool farm_image_folder_make(const char *folder, GError **error);

/* FARM_ERROR_NOT_FOUND if there is no such entry. `file`, if not NULL, is what farm_pin_path() is
 * to name in it. */
FarmPin *farm_pin_take(const char *entry, const char *file, GError **error);

/* A mark is an empty file that notes what is known of an entry. */
bool farm_pin_has_mark(const FarmPin *pin, const char *mark);
bool farm_pin_set_mark(const FarmPin *pin, const char *mark, GError **error);

/* Keeps pins off the entry until the returned descriptor is closed. -1 if it is pinned or gone. */
int farm_pin_exclude(const char *entry);
