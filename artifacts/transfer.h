/* Moves blobs to and from a coordinator, packed, in chunks, with a bounded number in flight. Each
 * function retries as the client's policy says, and resumes where it was cut off. */
#pragma once
#include "artifacts/blobs.h"
#include "proto/client.h"

/* Passes the packed bytes of blob `index` to the sink. It must give the same bytes each time. */
typedef bool (*FarmProducer)(size_t index, FarmSink sink, void *sink_user, void *user,
                             GError **error);

typedef struct {
    Farm__Blob *const *blobs; /* distinct, and none in place */
    size_t n_blobs;
    FarmProducer produce;
    void *user;
    uint64_t task; /* if the one blob is this task's log, of which a part may have been sent */
    /* Whom the coordinator holds the blobs for until it names them: a task, or what
     * farm_transfer_owner_of() gives. With 0 it holds them for a day. */
    uint64_t owner;

    size_t sent_blobs;
    uint64_t sent_bytes;
} FarmUpload;

uint64_t farm_transfer_owner_of(const Farm__Submission *submission);
bool farm_transfer_is_of_submission(uint64_t owner);

/* Sends those blobs that the coordinator lacks. On success they are on its disk. */
bool farm_transfer_put(FarmClient *client, FarmUpload *upload, GError **error);
/* The same for blobs in a store. Those that are in place are passed over. */
bool farm_transfer_put_stored(FarmClient *client, const FarmBlobs *from, Farm__Blob *const *blobs,
                              size_t n_blobs, uint64_t owner, GError **error);
/* Sends the part of a growing log that lies beyond `*offset`, and moves that on as far as it has
 * arrived, even if it fails. It does not retry: the log is sent whole when the task ends. */
bool farm_transfer_put_live(FarmClient *client, uint64_t task, const char *path, uint64_t *offset,
                            GError **error);

/* Passes a blob's plain bytes to the sink. The coordinator checks them first, and we at the end. */
bool farm_transfer_read(FarmClient *client, const Farm__Blob *blob, FarmSink sink, void *user,
                        GError **error);
bool farm_transfer_read_records(FarmClient *client, const Farm__Blob *blob,
                                const ProtobufCMessageDescriptor *type, FarmRecordSink sink,
                                void *user, GError **error);
/* Fetches whatever `into` lacks of a tree and its contents. */
bool farm_transfer_get_tree(FarmClient *client, const Farm__Blob *tree, FarmBlobs *into,
                            GError **error);
