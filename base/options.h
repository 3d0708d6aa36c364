/* Command lines, as both programs read them. */
#pragma once
#include "base/error.h"

#include <stdint.h>

enum {
    FARM_EXIT_PASS = 0,
    FARM_EXIT_FAIL = 1,
    FARM_EXIT_ERROR = 2,
    FARM_EXIT_CANCELLED = 130,
};

typedef struct {
    const char *name;     /* as typed, such as "farm logs" */
    const char *operands; /* such as "RUN UNIT"; may be NULL */
    const char *summary;
    const char *details; /* follows the options in --help; may be NULL */
    size_t min_operands, max_operands;
} FarmUsage;

/* Reads `args`, whose first is the command's name, and returns the operands. Exits on --help. Give
 * text options the type FILENAME, so that no locale converts them. */
GStrv farm_options_parse(const FarmUsage *usage, const GOptionEntry *entries, char **args,
                         GError **error);

/* Each leaves the value alone if `text` is NULL. */
bool farm_option_number(const char *option, const char *text, uint32_t min, uint32_t max,
                        uint32_t *value, GError **error);
bool farm_option_duration(const char *option, const char *text, uint64_t min_ms, uint64_t *ms,
                          GError **error);

/* Prints "PROGRAM: MESSAGE" on standard error, and returns FARM_EXIT_ERROR. */
int farm_report_error(const char *program, const GError *error);
