#include "cli/junit/parser.h"

#include "shard/formats/xml_mask.h"
#include "shard/formats/xml_push.h"

struct FarmXmlParser {
    FarmXmlHandler handler;
    FarmXmlMask *mask;
    xmlParserCtxt *context;
    bool is_broken;
};

/* As libxml2 passes them. */
typedef struct {
    const char *name, *prefix, *uri, *value, *value_end;
} Attribute;

static char *value_of(const Attribute *attribute)
{
    GString *value = g_string_new_len(attribute->value, attribute->value_end - attribute->value);
    /* Unless it may expand entities, libxml2 leaves this one reference in attributes. */
    g_string_replace(value, "&#38;", "&", 0);
    farm_xml_strip_colours(value);
    return g_string_free(value, FALSE);
}

static void on_start(void *state, const xmlChar *name, const xmlChar *prefix G_GNUC_UNUSED,
                     const xmlChar *uri G_GNUC_UNUSED, int n_namespaces G_GNUC_UNUSED,
                     const xmlChar **namespaces G_GNUC_UNUSED, int n_attributes, int n_defaulted,
                     const xmlChar **fields)
{
    const FarmXmlHandler *handler = state;
    const Attribute *attributes = (const Attribute *)fields;
    g_auto(GStrv) pairs = g_new0(char *, 2 * n_attributes + 1);
    for (int i = 0, n_kept = 0; i < n_attributes - n_defaulted; i++) {
        if (attributes[i].prefix)
            continue;
        pairs[n_kept++] = g_strdup(attributes[i].name);
        pairs[n_kept++] = value_of(&attributes[i]);
    }
    handler->on_start((const char *)name, pairs, handler->user);
}

static void on_end(void *state, const xmlChar *name, const xmlChar *prefix G_GNUC_UNUSED,
                   const xmlChar *uri G_GNUC_UNUSED)
{
    const FarmXmlHandler *handler = state;
    if (handler->on_end)
        handler->on_end((const char *)name, handler->user);
}

static void on_text(void *state, const xmlChar *text, int size)
{
    const FarmXmlHandler *handler = state;
    if (handler->on_text)
        handler->on_text((const char *)text, size, handler->user);
}

static void on_error(void *state, const xmlError *error)
{
    ((FarmXmlParser *)state)->is_broken |= error->level == XML_ERR_FATAL;
}

static void parse_block(const char *block, size_t size, void *user)
{
    FarmXmlParser *parser = user;
    if (!parser->is_broken && !farm_xml_push(parser->context, block, size, block == NULL))
        parser->is_broken = true;
}

FarmXmlParser *farm_xml_parser_new(const FarmXmlHandler *handler)
{
    xmlSAXHandler callbacks = {
        .initialized = XML_SAX2_MAGIC,
        .serror = (xmlStructuredErrorFunc)on_error,
        .startElementNs = on_start,
        .characters = on_text,
        .ignorableWhitespace = on_text,
        .endElementNs = on_end,
    };
    xmlInitParser();
    FarmXmlParser *parser = g_new(FarmXmlParser, 1);
    *parser = (FarmXmlParser){*handler, farm_xml_mask_new(parse_block, parser),
                              xmlCreatePushParserCtxt(&callbacks, parser, NULL, 0, NULL), false};
    if (!parser->context)
        g_error("out of memory for an XML parser");
    xmlCtxtUseOptions(parser->context, XML_PARSE_NONET);
    return parser;
}

bool farm_xml_parser_feed(FarmXmlParser *parser, const char *data, size_t size)
{
    farm_xml_mask_feed(parser->mask, data, size);
    return !parser->is_broken;
}

bool farm_xml_parser_close(FarmXmlParser *owned_parser)
{
    g_autofree FarmXmlParser *parser = owned_parser;
    farm_xml_mask_close(parser->mask);
    parse_block(NULL, 0, parser);
    xmlFreeDoc(parser->context->myDoc);
    xmlFreeParserCtxt(parser->context);
    return !parser->is_broken;
}
