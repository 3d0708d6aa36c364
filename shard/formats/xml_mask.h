/* Test runners put control characters, such as the ESC of a colour, in their XML, though XML 1.0
 * forbids them. libxml2's recovery mode is no way round that: it still stops at one in CDATA, and
 * loses the element when one is in an attribute. So they are masked before it sees them, and it can
 * stay strict about everything else. */
#pragma once
#include <glib.h>

enum {
    FARM_XML_BLOCK_BYTES = 4096,
};

typedef void (*FarmXmlSink)(const char *block, size_t size, void *user);

typedef struct FarmXmlMask FarmXmlMask;

/* The sink gets the masked document in blocks of at most about FARM_XML_BLOCK_BYTES, which are the
 * same however the document was cut into pieces. */
FarmXmlMask *farm_xml_mask_new(FarmXmlSink sink, void *user);
void farm_xml_mask_feed(FarmXmlMask *mask, const char *data, size_t size);
/* Passes on the last block and frees the mask. */
void farm_xml_mask_close(FarmXmlMask *mask);

/* Removes the colours from text that came through a mask. */
void farm_xml_strip_colours(GString *text);
