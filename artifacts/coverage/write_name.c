#include "artifacts/coverage/write_name.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

/* Passes each character to `write`, which returns false for one that it cannot write. */
static void write_characters(FILE *stream, const char *name, bool (*write)(FILE *, gunichar))
{
    while (*name) {
        gunichar character = g_utf8_get_char_validated(name, -1);
        if (g_unichar_validate(character) && write(stream, character))
            name = g_utf8_next_char(name);
        else
            fprintf(stream, "%%%02X", (unsigned char)*name++);
    }
}

static void write_plain(FILE *stream, gunichar character)
{
    char bytes[6];
    fwrite(bytes, 1, g_unichar_to_utf8(character, bytes), stream);
}

static bool write_json_character(FILE *stream, gunichar character)
{
    if (character == '"' || character == '\\')
        fputc('\\', stream);
    if (g_unichar_iscntrl(character))
        fprintf(stream, "\\u%04x", character);
    else
        write_plain(stream, character);
    return true;
}

void farm_write_json_name(FILE *stream, const char *name)
{
    fputc('"', stream);
    write_characters(stream, name, write_json_character);
    fputc('"', stream);
}

static bool write_xml_character(FILE *stream, gunichar character)
{
    if (character < 0x80 && strchr("&<>\"\t\n\r", (int)character))
        fprintf(stream, "&#%u;", character);
    else if (character >= ' ' && character != 0xfffe && character != 0xffff)
        write_plain(stream, character);
    else
        return false;
    return true;
}

void farm_write_xml_attribute(FILE *stream, const char *attribute, const char *name)
{
    fprintf(stream, " %s=\"", attribute);
    write_characters(stream, name, write_xml_character);
    fputc('"', stream);
}

void farm_write_line_name(FILE *stream, const char *name)
{
    for (; *name; name++) {
        if (*name == '\n' || *name == '\r')
            fprintf(stream, "%%%02X", *name);
        else
            fputc(*name, stream);
    }
}
