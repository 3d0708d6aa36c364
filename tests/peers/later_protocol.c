/* Linked into farm or desk-agent, it makes a stand-in for a later version: each request claims the
 * next protocol. */
#include "proto/messages.h"

size_t pack_as_it_is(const Farm__Request *request,
                     uint8_t *out) __asm__("__real_farm__request__pack");
size_t pack_as_later(const Farm__Request *request,
                     uint8_t *out) __asm__("__wrap_farm__request__pack");

size_t pack_as_later(const Farm__Request *request, uint8_t *out)
{
    Farm__Request later = *request;
    later.version++;
    return pack_as_it_is(&later, out);
}
