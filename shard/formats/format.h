/* Readers that turn what a test printed or wrote into cases. They stream in bounded memory, accept
 * any bytes, and do no I/O. Green needs a complete report, so each says when one is not. */
#pragma once
#include "proto/messages.h"

typedef enum {
    FARM_SOURCE_EXIT_CODE, /* nothing to read: the command is the one case */
    FARM_SOURCE_STDOUT,
    FARM_SOURCE_OUTPUT, /* standard output and standard error, in the order written */
    FARM_SOURCE_FILES,  /* each file that `results` matches, with a reader of its own */
} FarmSource;

/* The case is borrowed. Its name and message are valid UTF-8, cut to FARM_MAX_NAME_BYTES and
 * FARM_MAX_DETAIL_BYTES. */
typedef void (*FarmCaseSink)(const Farm__Case *test_case, void *user);

typedef struct {
    const char *name;
    FarmSource source;
    /* These are NULL for FARM_SOURCE_EXIT_CODE. */
    void *(*open)(FarmCaseSink sink, void *user);
    void (*feed)(void *reader, const char *data, size_t size);
    /* Gives the last cases and frees the reader. Sets `*detail`, a phrase for people, unless the
     * report is SOUND. A report with no case may be SOUND: the verdict rules catch that. */
    Farm__Result__Flaw (*close)(void *reader, char **detail);
} FarmFormat;

/* NULL if there is none of that name. */
const FarmFormat *farm_format_find(const char *name);
/* Ends with NULL. The caller frees the array but not the names. */
const char **farm_format_names(void);
