/* The text of the files that were measured. */
#pragma once
#include "base/error.h"

typedef struct {
    /* NULL with no error if there is no such file. */
    GBytes *(*read)(const char *path, void *user, GError **error);
    void *user;
} FarmSources;
