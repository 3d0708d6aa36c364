#include "coordinator/store_body.h"

#include "proto/check.h"

/* A body is a zero, with which no message starts, then a checksum, and then the message.
 * SQLite checks its own structure but no content, and one flipped bit makes a `fail` a `flaky`. */
enum {
    SEAL_BYTES = 1 + sizeof(uint32_t),
};

static uint32_t checksum_of(const uint8_t *body, size_t size)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_MD5);
    g_checksum_update(checksum, body + SEAL_BYTES, (gssize)(size - SEAL_BYTES));
    uint32_t digest[4];
    g_checksum_get_digest(checksum, (uint8_t *)digest, &(gsize){sizeof digest});
    return digest[0];
}

uint8_t *farm_body_pack(const void *message, size_t *packed_size)
{
    size_t size = SEAL_BYTES + farm_message_size(message);
    uint8_t *body = g_malloc(size);
    protobuf_c_message_pack(message, body + SEAL_BYTES);
    body[0] = 0;
    memcpy(body + 1, &(uint32_t){checksum_of(body, size)}, sizeof(uint32_t));
    *packed_size = size;
    return body;
}

void *farm_body_unpack(const ProtobufCMessageDescriptor *type, const uint8_t *body, size_t size)
{
    if (size == 0)
        return NULL;
    if (body[0] == 0)
        return size >= SEAL_BYTES &&
                       memcmp(body + 1, &(uint32_t){checksum_of(body, size)}, sizeof(uint32_t)) == 0
                   ? farm_message_unpack(type, body + SEAL_BYTES, size - SEAL_BYTES)
                   : NULL;

    /* Early versions sealed nothing, so this is trusted no more than what comes over the wire. */
    void *message = farm_message_unpack(type, body, size);
    if (message && !farm_message_check(message, NULL))
        g_clear_pointer(&message, farm_message_free);
    return message;
}
