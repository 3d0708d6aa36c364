#include "shard/formats/xml_push.h"

enum {
    /* libxml2 2.9 passes on this much of an unfinished CDATA section at each call. */
    CDATA_STEP_BYTES = 300,
};

bool farm_xml_push(xmlParserCtxt *parser, const char *block, size_t size, bool is_last)
{
    int status = xmlParseChunk(parser, block, size, is_last);
    /* Otherwise a long log piles up in the parser, which gives up at 10 MB. A byte of the file may
     * have become three of UTF-8. */
    for (size_t taken = 0; taken < 3 * size && status != XML_ERR_INVALID_ENCODING &&
                           parser->instate == XML_PARSER_CDATA_SECTION;
         taken += CDATA_STEP_BYTES)
        status = xmlParseChunk(parser, NULL, 0, false);
    return status != XML_ERR_INVALID_ENCODING;
}
