/* Cuts a stream into lines, in bounded memory. */
#pragma once
#include <glib.h>
#include <stdbool.h>

enum {
    FARM_MAX_LINE_BYTES = 64 * 1024,
};

typedef struct {
    /* Without its LF or CRLF, or the stream's BOM. It ends with a NUL, may hold others, and may be
     * changed in place. */
    char *text;
    size_t size;
    bool too_long; /* only its first FARM_MAX_LINE_BYTES are here, and it may not have ended yet */
    size_t number; /* from 1 */
} FarmLine;

typedef void (*FarmLineSink)(FarmLine *line, void *user);

typedef struct FarmLines FarmLines;

FarmLines *farm_lines_new(FarmLineSink sink, void *user);
void farm_lines_free(FarmLines *lines);

/* From now on, a line that is too long comes in pieces, and nothing of it is lost. A piece ends at
 * a CR if it can; if not, the next starts with an ellipsis and the last few KiB again. */
void farm_lines_wrap(FarmLines *lines);

void farm_lines_feed(FarmLines *lines, const char *data, size_t size);
/* Passes on a last line that has no newline. */
void farm_lines_finish(FarmLines *lines);
