/* Reads which lines a unified patch adds or changes. */
#pragma once
#include "base/error.h"

#include <stdio.h>

typedef struct {
    char *path; /* after the patch */
    /* A patch that is not git's does not say where the root is. Up to this many of the path's first
     * folders may be above it. */
    unsigned n_doubtful_folders;
    GArray *lines; /* uint32_t, rising, as they are numbered after the patch; never empty */
} FarmPatchedFile;

/* FarmPatchedFile, sorted by path. An empty stream is a patch that changes nothing. In a series of
 * commits, the lines that one adds are followed through the later ones. */
GPtrArray *farm_patch_read(FILE *stream, GError **error);
