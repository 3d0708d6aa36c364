/* The golden files of an image folder, each named by the SHA-256 of the bytes that came. */
#pragma once
#include "agent/images/images.h"

typedef struct {
    const Farm__VmSettings *settings;
    const FarmCredentials *credentials; /* may be NULL */
    const FarmProgress *progress;
    /* For a disk: gets its format, and what is no disk is refused. Otherwise NULL. */
    const char **format;
} FarmFileOrder;

/* NULL if it is not there. Nothing about it is checked. */
FarmPin *farm_files_pin(const char *folder, const char *digest);

/* Fetches it if it is missing or damaged. One with neither a URL nor content is
 * FARM_ERROR_NOT_FOUND if missing. */
FarmPin *farm_files_get(const FarmFileOrder *order, const Farm__ImageFile *file, GError **error);

/* Copies a file of this machine in, for an owned image, and sets `*digest`. */
FarmPin *farm_files_import(const FarmFileOrder *order, const char *path, char **digest,
                           GError **error);

/* Where the file comes from, as people may see it. */
char *farm_files_source_text(const Farm__ImageFile *file);
