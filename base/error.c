#include "base/error.h"

#include "base/text.h"

#include <errno.h>
#include <stdio.h>

GQuark farm_error_quark(void)
{
    return g_quark_from_static_string("farm-error");
}

bool farm_fail(GError **error, FarmErrorCode code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(FARM_ERROR, code, format, args));
    va_end(args);
    return false;
}

bool farm_fail_errno(GError **error, const char *format, ...)
{
    int cause = errno;
    va_list args;
    va_start(args, format);
    g_autofree char *what = g_strdup_vprintf(format, args);
    va_end(args);
    return farm_fail(error, cause == ENOENT ? FARM_ERROR_NOT_FOUND : FARM_ERROR_IO, "%s: %s", what,
                     g_strerror(cause));
}

bool farm_error_is(const GError *error, FarmErrorCode code)
{
    return g_error_matches(error, FARM_ERROR, code);
}

void farm_log(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);

    g_autofree char *line = farm_text_printable(message);
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%FT%TZ");
    fprintf(stderr, "%s %s\n", time, line);
}
