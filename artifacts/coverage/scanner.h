/* Reads a file of coverage by lines, or as JSON a value at a time, in constant memory. Errors do
 * not name the file, since they become the reason of a gap that does. */
#pragma once
#include "base/error.h"

#include <stdio.h>

typedef struct {
    FILE *file;
    size_t line_number;
    char *line; /* the last one read, without its ending */
    size_t line_room;
    bool line_has_nul;
} FarmScanner;

/* Starts after a UTF-8 byte order mark. Refuses all but regular files, so that it cannot hang. */
FarmScanner *farm_scanner_open(const char *path, GError **error);
void farm_scanner_free(FarmScanner *scanner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmScanner, farm_scanner_free)

/* False at the end, and at a line with a NUL. */
bool farm_scanner_next_line(FarmScanner *scanner);
/* Whether all was read, without trouble. */
bool farm_scanner_is_done(const FarmScanner *scanner);
/* Fails with "it is cut short" at the end of the file, or else says what the line should have. */
bool farm_scanner_fail(FarmScanner *scanner, const char *expected, GError **error);

/* ---- JSON. A function that returns false leaves the reason to farm_scanner_fail(). ---- */

/* The next character that is not white space, or EOF. It stays unread. */
int farm_json_peek(FarmScanner *scanner);
/* Reads that character if it is this one. */
bool farm_json_take(FarmScanner *scanner, char character);
/* Reads a string and the colon after it. Its bytes need not be UTF-8. */
bool farm_json_key(FarmScanner *scanner, GString *key);
enum {
    FARM_JSON_WORD_BYTES = 64,
};
/* Reads a number, `null`, `true` or `false`, and the comma or bracket after it, which it returns.
 */
int farm_json_word(FarmScanner *scanner, char word[FARM_JSON_WORD_BYTES]);
bool farm_json_skip_value(FarmScanner *scanner);
