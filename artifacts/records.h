/* A stream of messages of one type, each after its length in four bytes, low byte first. */
#pragma once
#include "base/files.h"
#include "proto/messages.h"

/* Takes the next record, which is borrowed. */
typedef bool (*FarmRecordSink)(const void *record, void *user, GError **error);

/* Gives the sink the whole record in one piece. */
bool farm_record_write(const void *record, FarmSink sink, void *user, GError **error);

/* A record sink whose `user` is a GPtrArray, to which it adds a copy. */
bool farm_record_collect(const void *record, void *array, GError **error);

typedef struct FarmRecordReader FarmRecordReader;

FarmRecordReader *farm_record_reader_new(const ProtobufCMessageDescriptor *type,
                                         FarmRecordSink sink, void *user);
void farm_record_reader_free(FarmRecordReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmRecordReader, farm_record_reader_free)

/* A sink whose `user` is the reader. */
bool farm_record_reader_write(const void *data, size_t size, void *reader, GError **error);
/* Fails if the stream ended inside a record. */
bool farm_record_reader_finish(FarmRecordReader *reader, GError **error);
