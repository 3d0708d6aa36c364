/* Feeds libxml2's push parser in bounded memory. */
#pragma once
#include <libxml/parser.h>
#include <stdbool.h>

/* Returns false if the bytes are not in the declared encoding, which no callback hears of. */
bool farm_xml_push(xmlParserCtxt *parser, const char *block, size_t size, bool is_last);
