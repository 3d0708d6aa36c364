#include "shard/formats/xml_mask.h"

#include "base/text.h"

#include <libxml/encoding.h>
#include <string.h>

enum {
    ESC = 0x1b,
    MASKED_ESC = 0x7f, /* DEL: allowed in XML, and one code unit as ESC is */
    MASKED_OTHER = '?',
    SIGNATURE_BYTES = 4,
    MAX_REFERENCE_UNITS = 12,
};

struct FarmXmlMask {
    FarmXmlSink sink;
    void *user;
    GString *block;
    /* In UTF-16, a byte of 0x1b may be half of a letter, so the mask works on code units. */
    size_t unit_bytes; /* 0 until the signature has come */
    size_t low_byte;
    char reference[MAX_REFERENCE_UNITS + 1]; /* the end of the block, if it is like "&#2" */
    size_t reference_units;
};

FarmXmlMask *farm_xml_mask_new(FarmXmlSink sink, void *user)
{
    FarmXmlMask *mask = g_new(FarmXmlMask, 1);
    *mask = (FarmXmlMask){.sink = sink, .user = user, .block = g_string_new(NULL)};
    return mask;
}

static bool is_forbidden(guint64 character)
{
    return character < ' ' && character != '\t' && character != '\n' && character != '\r';
}

static char mask_for(guint64 character)
{
    return character == ESC ? MASKED_ESC : MASKED_OTHER;
}

/* Replaces the reference that has just ended, if it names a forbidden character. */
static void mask_reference(FarmXmlMask *mask)
{
    const char *text = mask->reference;
    if (text[1] != '#')
        return;
    bool is_hex = text[2] == 'x';
    guint64 character = 0;
    if (!g_ascii_string_to_unsigned(text + 2 + is_hex, is_hex ? 16 : 10, 0, G_MAXUINT, &character,
                                    NULL) ||
        !is_forbidden(character))
        return;

    GString *block = mask->block;
    g_string_truncate(block, block->len - mask->reference_units * mask->unit_bytes);
    block->str[block->len - mask->unit_bytes + mask->low_byte] = mask_for(character);
}

static void mask_last_unit(FarmXmlMask *mask)
{
    char *unit = mask->block->str + mask->block->len - mask->unit_bytes;
    unsigned char character = unit[mask->low_byte];
    if (mask->unit_bytes == 2 && unit[1 - mask->low_byte] != 0) {
        mask->reference_units = 0;
        return;
    }
    /* A NUL stays an error: a run of them is what a crash leaves in place of lost data. */
    if (character != 0 && is_forbidden(character))
        unit[mask->low_byte] = mask_for(character);

    if (character == ';' && mask->reference_units > 0)
        mask_reference(mask);
    if (character == ';' || character == '&' || mask->reference_units == MAX_REFERENCE_UNITS)
        mask->reference_units = 0;
    if (character == '&' || mask->reference_units > 0) {
        mask->reference[mask->reference_units++] = character;
        mask->reference[mask->reference_units] = '\0';
    }
}

void farm_xml_mask_feed(FarmXmlMask *mask, const char *data, size_t size)
{
    GString *block = mask->block;
    for (size_t i = 0; i < size; i++) {
        g_string_append_c(block, data[i]);
        if (mask->unit_bytes == 0 && block->len == SIGNATURE_BYTES) {
            xmlCharEncoding encoding = xmlDetectCharEncoding((xmlChar *)block->str, block->len);
            mask->low_byte = encoding == XML_CHAR_ENCODING_UTF16BE;
            mask->unit_bytes = mask->low_byte || encoding == XML_CHAR_ENCODING_UTF16LE ? 2 : 1;
        }
        if (mask->unit_bytes == 0 || (mask->unit_bytes == 2 && block->len % 2 != 0))
            continue;

        mask_last_unit(mask);
        if (block->len >= FARM_XML_BLOCK_BYTES && mask->reference_units <= 1) {
            size_t ready = block->len - mask->reference_units * mask->unit_bytes;
            mask->sink(block->str, ready, mask->user);
            g_string_erase(block, 0, ready);
        }
    }
}

void farm_xml_mask_close(FarmXmlMask *mask)
{
    if (mask->block->len > 0)
        mask->sink(mask->block->str, mask->block->len, mask->user);
    g_string_free(mask->block, TRUE);
    g_free(mask);
}

void farm_xml_strip_colours(GString *text)
{
    for (char *at = text->str; (at = strchr(at, MASKED_ESC)); at++)
        if (at[1] == '[' || at[1] == '(')
            *at = ESC;
    farm_text_strip_escapes(text->str);
    g_string_truncate(text, strlen(text->str));
}
