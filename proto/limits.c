#include "proto/limits.h"

#include <string.h>

enum {
    MAX_BLOB_TIB = 1,
    MAX_PLAN_GIB = 1,
};

bool farm_limit_blob(const char *what, uint64_t plain_bytes, GError **error)
{
    return plain_bytes <= (uint64_t)MAX_BLOB_TIB << 40 ||
           farm_fail(error, FARM_ERROR_INPUT, "%s is past the limit of %d TiB", what, MAX_BLOB_TIB);
}

static size_t memory_behind(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    if ((field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) &&
        G_STRUCT_MEMBER(uint32_t, message, field->quantifier_offset) != field->id)
        return 0;

    void *const *items = G_STRUCT_MEMBER_P(message, field->offset);
    size_t n_items = 1, bytes = 0;
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        n_items = G_STRUCT_MEMBER(size_t, message, field->quantifier_offset);
        items = *items;
        bytes = n_items * sizeof *items;
    }
    for (size_t i = 0; i < n_items; i++) {
        if (field->type == PROTOBUF_C_TYPE_STRING && items[i])
            bytes += strlen(items[i]);
        else if (field->type == PROTOBUF_C_TYPE_MESSAGE && items[i])
            bytes += farm_message_memory(items[i]);
        else if (field->type == PROTOBUF_C_TYPE_BYTES)
            bytes += ((const ProtobufCBinaryData *)items)[i].len;
    }
    return bytes;
}

size_t farm_message_memory(const void *any_message)
{
    const ProtobufCMessage *message = any_message;
    size_t bytes = message->descriptor->sizeof_message;
    for (size_t i = 0; i < message->descriptor->n_fields; i++)
        bytes += memory_behind(message, &message->descriptor->fields[i]);
    for (size_t i = 0; i < message->n_unknown_fields; i++)
        bytes += sizeof *message->unknown_fields + message->unknown_fields[i].len;
    return bytes;
}

bool farm_limit_plan(uint64_t *plan_bytes, const void *message, uint64_t copies, GError **error)
{
    *plan_bytes += farm_message_memory(message) * copies;
    return *plan_bytes <= (uint64_t)MAX_PLAN_GIB << 30 ||
           farm_fail(error, FARM_ERROR_INPUT,
                     "the run's cells and units are past the limit of %d GiB of memory; shorten "
                     "their names and 'env', or run fewer at once",
                     MAX_PLAN_GIB);
}
