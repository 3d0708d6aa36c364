/* getline() with a limit, which is high because a patch may hold a line of minified code. */
#pragma once
#include "base/error.h"

#include <stdio.h>

enum {
    FARM_MAX_LONG_LINE_MIB = 64,
    FARM_LINE_END = -1, /* of the stream, or a failure to read it */
    FARM_LINE_TOO_LONG = -2,
};

/* The line's size, with its newline if it has one, or one of the two above. `*line` is for g_free.
 */
gssize farm_long_line_read(FILE *stream, char **line, size_t *room);
bool farm_long_line_fail(size_t number, GError **error);
