/* Opens a file of coverage, and reads it by lines. Errors do not name the file, since they become
 * the reason of a gap that does. */
#pragma once
#include "base/error.h"

#include <stdio.h>

typedef struct {
    FILE *file;
    size_t line_number;
    char *line; /* the last one read, without white space at its end */
    size_t line_room;
    bool line_has_nul, line_is_too_long;
} FarmScanner;

/* Starts after a UTF-8 byte order mark. Refuses all but regular files, so that it cannot hang. */
FarmScanner *farm_scanner_open(const char *path, GError **error);
void farm_scanner_free(FarmScanner *scanner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmScanner, farm_scanner_free)

/* False at the end, and at a line that is too long or has a NUL. */
bool farm_scanner_next_line(FarmScanner *scanner);
/* Whether all was read, without trouble. */
bool farm_scanner_is_done(const FarmScanner *scanner);
/* Fails with "it is cut short" at the end of the file, or else says what the line should have. */
bool farm_scanner_fail(FarmScanner *scanner, const char *expected, GError **error);
