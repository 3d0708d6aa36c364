/* What the job file, the scheduler and the hosts agree on about images. */
#pragma once
#include "proto/messages.h"

enum {
    FARM_DEFAULT_MEMORY_MIB = 1024,
    FARM_DEFAULT_BOOT_TIMEOUT_MS = 5 * 60 * 1000,
};

/* An x86_64 Linux image with the default sizes and no files yet. */
Farm__Image *farm_image_new(const char *name);

/* What names the file's content on every host, or NULL if that is not known yet. Borrowed. */
const char *farm_image_file_digest(const Farm__ImageFile *file);

/* Equal for images that boot to the same state, whatever they are called and wherever their files
 * come from. NULL while the content of a file is unknown, as for an image that a host owns. */
char *farm_image_key(const Farm__Image *image);

/* NULL if there is none for that architecture. */
const Farm__Emulator *farm_emulator_find(Farm__Emulator *const *emulators, size_t n_emulators,
                                         const char *arch);

static inline bool farm_image_is_windows(const Farm__Image *image)
{
    return g_str_equal(image->os, "windows");
}
