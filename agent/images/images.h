/* A host's image folder: golden files, warm states, and the images that the host owns.
 *
 * Any number of processes may share it. An entry appears whole or not at all, is made by one of
 * them while the others wait, and is never written again. It cannot be removed while it is pinned.
 * Beyond the size limit, the entries that were pinned longest ago go. */
#pragma once
#include "agent/progress.h"
#include "proto/keys.h"
#include "proto/messages.h"

typedef struct FarmImages FarmImages;

/* `settings` is borrowed. `credentials`, for files that the coordinator has, may be NULL. */
FarmImages *farm_images_open(const Farm__VmSettings *settings, const FarmCredentials *credentials,
                             GError **error);
void farm_images_close(FarmImages *images);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmImages, farm_images_close)

/* Holds an entry until it is freed, or the process dies. */
typedef struct FarmPin FarmPin;
void farm_pin_free(FarmPin *pin);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmPin, farm_pin_free)
/* Of a file, or of a warm state's folder. It is the same for the same content, each time. */
const char *farm_pin_path(const FarmPin *pin);

/* An image with its files on this host, checked and unpacked. */
typedef struct {
    Farm__Image *image; /* whole, even if it was asked for by name alone */
    bool is_owned;
    FarmPin *disk, *kernel, *initrd; /* the last two may be NULL */
    const char *disk_format;         /* "qcow2" or "raw" */
} FarmGolden;

/* Fetches whatever is missing. An image with no `disk` is looked up among those that are owned. */
FarmGolden *farm_images_get_golden(FarmImages *images, const Farm__Image *image,
                                   const FarmProgress *progress, GError **error);
void farm_golden_free(FarmGolden *golden);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmGolden, farm_golden_free)

/* Fills an empty folder, which is then renamed. */
typedef bool (*FarmWarmMaker)(const char *folder, void *user, GError **error);

/* The image's warm state, which is made if there is none. `variant` is any text that stands for all
 * else that a state depends on, such as the accelerator and the emulator's version. If `make`
 * fails, those who were waiting for it get the same error. */
FarmPin *farm_images_get_warm(FarmImages *images, const FarmGolden *golden, const char *variant,
                              FarmWarmMaker make, void *user, const FarmProgress *progress,
                              GError **error);

/* Frees the pin of a warm state that does not work. The state goes once no one else has it pinned,
 * and is made anew after that. */
void farm_images_retire_warm(FarmImages *images, FarmPin *warm);

/* Makes the host own the image, in place of any other of that name. Each of its files is given by
 * a `path` on this machine, and is copied in. */
bool farm_images_add(FarmImages *images, const Farm__Image *image, const FarmProgress *progress,
                     GError **error);
