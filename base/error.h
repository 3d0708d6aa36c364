/* The one error domain. The codes travel on the wire, so their numbers never change. */
#pragma once
#include <glib.h>
#include <stdbool.h>

#define FARM_ERROR (farm_error_quark())
GQuark farm_error_quark(void);

typedef enum {
    FARM_ERROR_INPUT = 1, /* what a person or a peer gave us is wrong */
    FARM_ERROR_IO = 2,
    FARM_ERROR_CORRUPT = 3,
    FARM_ERROR_NOT_FOUND = 4,
    FARM_ERROR_UNREACHABLE = 5, /* worth trying again */
    FARM_ERROR_REFUSED = 6,
    FARM_ERROR_VERSION = 7,
    FARM_ERROR_BUSY = 8,
    FARM_ERROR_INTERRUPTED = 9,
} FarmErrorCode;

/* Both set the error and return false. The second appends the text for errno. */
bool farm_fail(GError **error, FarmErrorCode code, const char *format, ...) G_GNUC_PRINTF(3, 4);
bool farm_fail_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* For work that goes on after a failure: where a call may put its error, so that the first stays.
 */
static inline GError **farm_first_error(GError **first)
{
    return first && !*first ? first : NULL;
}

bool farm_error_is(const GError *error, FarmErrorCode code);

/* A line on standard error with the time, for the daemons. */
void farm_log(const char *format, ...) G_GNUC_PRINTF(1, 2);
