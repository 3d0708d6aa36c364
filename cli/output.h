/* A file that a command was told to write. */
#pragma once
#include "base/error.h"

#include <stdio.h>

typedef struct {
    FILE *stream;
    char *name;
} FarmOutput;

/* "-" is standard output. A file's folder is made if need be. */
bool farm_output_open(FarmOutput *output, const char *path, GError **error);
/* A sink whose `user` is a FarmOutput. */
bool farm_output_write(const void *data, size_t size, void *output, GError **error);
/* Fails if anything that was put on the stream is lost. */
bool farm_output_finish(FarmOutput *output, GError **error);
void farm_output_clear(FarmOutput *output);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FarmOutput, farm_output_clear)

static inline bool farm_is_standard_stream(const char *path)
{
    return g_strcmp0(path, "-") == 0;
}
