#include "artifacts/coverage/long_line.h"

enum {
    FIRST_ROOM_BYTES = 256,
};

gssize farm_long_line_read(FILE *stream, char **line, size_t *room)
{
    size_t size = 0;
    for (int byte = 0; byte != '\n' && (byte = getc_unlocked(stream)) != EOF;) {
        if (size + 1 >= *room) {
            const size_t most = (size_t)FARM_MAX_LONG_LINE_MIB << 20;
            if (size == most)
                return FARM_LINE_TOO_LONG;
            *room = CLAMP(2 * *room, FIRST_ROOM_BYTES, most + 1);
            *line = g_realloc(*line, *room);
        }
        (*line)[size++] = (char)byte;
    }
    if (size == 0)
        return FARM_LINE_END;
    (*line)[size] = '\0';
    return (gssize)size;
}

bool farm_long_line_fail(size_t number, GError **error)
{
    return farm_fail(error, FARM_ERROR_INPUT, "line %zu is past the limit of %d MiB", number,
                     FARM_MAX_LONG_LINE_MIB);
}
