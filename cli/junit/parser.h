/* XML as test runners write it, as events. Names lose their namespaces, so that a part of a
 * document can stand without its root. No DTD is loaded, and no entity expanded. */
#pragma once
#include <glib.h>
#include <stdbool.h>

typedef struct {
    /* `attributes` holds names and values by turns, without colours, and ends with NULL. */
    void (*on_start)(const char *name, char *const *attributes, void *user);
    /* These two may be NULL. The text's colours are masked, as in xml_mask.h. */
    void (*on_end)(const char *name, void *user);
    void (*on_text)(const char *text, size_t size, void *user);
    void *user;
} FarmXmlHandler;

typedef struct FarmXmlParser FarmXmlParser;

FarmXmlParser *farm_xml_parser_new(const FarmXmlHandler *handler);
/* Returns false once the document is known to be malformed. */
bool farm_xml_parser_feed(FarmXmlParser *parser, const char *data, size_t size);
/* Frees the parser, and says whether the document was whole and well-formed. */
bool farm_xml_parser_close(FarmXmlParser *parser);
