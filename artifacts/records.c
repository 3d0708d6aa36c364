#include "artifacts/records.h"

#include <string.h>

enum {
    LENGTH_BYTES = sizeof(uint32_t),
};

struct FarmRecordReader {
    const ProtobufCMessageDescriptor *type;
    FarmRecordSink sink;
    void *user;
    GByteArray *pending;
};

bool farm_record_write(const void *record, FarmSink sink, void *user, GError **error)
{
    size_t size = farm_message_size(record);
    if (size > FARM_MAX_MESSAGE_BYTES)
        return farm_fail(error, FARM_ERROR_INPUT,
                         "a %s record of %zu bytes is too large for the limit of %d MiB",
                         ((const ProtobufCMessage *)record)->descriptor->short_name, size,
                         FARM_MAX_MESSAGE_BYTES >> 20);

    uint32_t length = GUINT32_TO_LE(size);
    g_autofree uint8_t *bytes = g_malloc(LENGTH_BYTES + size);
    memcpy(bytes, &length, LENGTH_BYTES);
    protobuf_c_message_pack(record, bytes + LENGTH_BYTES);
    return sink(bytes, LENGTH_BYTES + size, user, error);
}

bool farm_record_collect(const void *record, void *array, GError **error G_GNUC_UNUSED)
{
    g_ptr_array_add(array, farm_message_copy(record));
    return true;
}

FarmRecordReader *farm_record_reader_new(const ProtobufCMessageDescriptor *type,
                                         FarmRecordSink sink, void *user)
{
    FarmRecordReader *reader = g_new0(FarmRecordReader, 1);
    *reader = (FarmRecordReader){type, sink, user, g_byte_array_new()};
    return reader;
}

void farm_record_reader_free(FarmRecordReader *reader)
{
    if (!reader)
        return;
    g_byte_array_unref(reader->pending);
    g_free(reader);
}

static bool fail_malformed(const FarmRecordReader *reader, GError **error)
{
    return farm_fail(error, FARM_ERROR_CORRUPT, "a list of %s records is malformed",
                     reader->type->short_name);
}

bool farm_record_reader_write(const void *data, size_t size, void *reader, GError **error)
{
    FarmRecordReader *self = reader;
    GByteArray *pending = g_byte_array_append(self->pending, data, size);
    size_t used = 0;
    while (pending->len - used >= LENGTH_BYTES) {
        uint32_t length = 0;
        memcpy(&length, pending->data + used, LENGTH_BYTES);
        length = GUINT32_FROM_LE(length);
        if (length > FARM_MAX_MESSAGE_BYTES)
            return farm_fail(error, FARM_ERROR_CORRUPT,
                             "a list of %s records is malformed: one is past the limit of %d MiB",
                             self->type->short_name, FARM_MAX_MESSAGE_BYTES >> 20);
        if (pending->len - used - LENGTH_BYTES < length)
            break;

        void *record = farm_message_unpack(self->type, pending->data + used + LENGTH_BYTES, length);
        if (!record)
            return fail_malformed(self, error);
        bool ok = self->sink(record, self->user, error);
        farm_message_free(record);
        if (!ok)
            return false;
        used += LENGTH_BYTES + length;
    }
    g_byte_array_remove_range(pending, 0, used);
    return true;
}

bool farm_record_reader_finish(FarmRecordReader *reader, GError **error)
{
    return reader->pending->len == 0 || fail_malformed(reader, error);
}
