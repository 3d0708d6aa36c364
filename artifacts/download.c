#include "artifacts/transfer.h"

#include "artifacts/tree.h"

#include <unistd.h>

enum {
    STAT_BATCH = 1024,
    CREDIT = 16,
};

typedef struct {
    size_t blob;
    uint64_t offset;
} Position;

/* The coordinator answers the Gets of one connection in order. */
typedef struct {
    FarmClient *client;
    Farm__Blob *const *blobs;
    size_t n_blobs;
    FarmSink take; /* the packed bytes of each blob in turn */
    bool (*end)(const Farm__Blob *blob, void *user, GError **error);
    void *user;

    uint64_t sizes[STAT_BATCH];
    Position received;
} Download;

static bool learn_sizes(Download *download, GError **error)
{
    char *digests[STAT_BATCH];
    for (size_t i = 0; i < download->n_blobs; i++)
        digests[i] = download->blobs[i]->digest;
    Farm__StatRequest stat = FARM__STAT_REQUEST__INIT;
    stat.digests = digests;
    stat.n_digests = download->n_blobs;

    g_autoptr(Farm__Reply) reply = farm_client_call(
        download->client, &FARM_REQUEST(STAT, stat, &stat), FARM__REPLY__BODY_STAT, error);
    if (!reply)
        return false;
    for (size_t i = 0; i < download->n_blobs; i++) {
        if (i >= reply->stat->n_blobs || !reply->stat->blobs[i]->stored)
            return farm_fail(error, FARM_ERROR_NOT_FOUND, "the coordinator has lost blob %s",
                             digests[i]);
        download->sizes[i] = reply->stat->blobs[i]->size;
    }
    return true;
}

static void advance(const Download *download, Position *position)
{
    position->offset += FARM_CHUNK_BYTES;
    if (position->offset >= download->sizes[position->blob])
        *position = (Position){position->blob + 1, 0};
}

static bool receive_chunk(Download *download, GError **error)
{
    g_autoptr(Farm__Reply) reply =
        farm_client_receive(download->client, FARM__REPLY__BODY_CHUNK, error);
    if (!reply ||
        !download->take(reply->chunk->data.data, reply->chunk->data.len, download->user, error))
        return false;
    const Farm__Blob *blob = download->blobs[download->received.blob];
    advance(download, &download->received);
    return download->received.offset > 0 || download->end(blob, download->user, error);
}

static bool fetch_rest(Download *download, GError **error)
{
    Position asked = download->received;
    for (size_t in_flight = 0; download->received.blob < download->n_blobs; in_flight--) {
        for (; in_flight < CREDIT && asked.blob < download->n_blobs; in_flight++) {
            Farm__GetRequest get = FARM__GET_REQUEST__INIT;
            get.digest = download->blobs[asked.blob]->digest;
            get.offset = asked.offset;
            if (!farm_client_send(download->client, &FARM_REQUEST(GET, get, &get), error))
                return false;
            advance(download, &asked);
        }
        if (!receive_chunk(download, error))
            return false;
    }
    return true;
}

static bool fetch(Download *download, GError **error)
{
    if (!learn_sizes(download, error))
        return false;
    GError *cause = NULL;
    do {
        if (fetch_rest(download, &cause))
            return true;
        farm_client_disconnect(download->client);
    } while (farm_client_retry(download->client, &cause));
    g_propagate_error(error, cause);
    return false;
}

static bool finish_unpacking(const Farm__Blob *blob G_GNUC_UNUSED, void *unpacker, GError **error)
{
    return farm_unpacker_finish(unpacker, error);
}

bool farm_transfer_read(FarmClient *client, const Farm__Blob *blob, FarmSink sink, void *user,
                        GError **error)
{
    if (blob->packed.len > 0)
        return farm_unpack_in_place(blob, NULL, NULL, error) &&
               farm_unpack_in_place(blob, sink, user, error);

    g_autoptr(FarmUnpacker) unpacker = farm_unpacker_new(blob, sink, user);
    Download download = {.client = client,
                         .blobs = (Farm__Blob *const *)&blob,
                         .n_blobs = 1,
                         .take = farm_unpacker_write,
                         .end = finish_unpacking,
                         .user = unpacker};
    return fetch(&download, error);
}

bool farm_transfer_read_records(FarmClient *client, const Farm__Blob *blob,
                                const ProtobufCMessageDescriptor *type, FarmRecordSink sink,
                                void *user, GError **error)
{
    g_autoptr(FarmRecordReader) reader = farm_record_reader_new(type, sink, user);
    return farm_transfer_read(client, blob, farm_record_reader_write, reader, error) &&
           farm_record_reader_finish(reader, error);
}

typedef struct {
    FarmBlobs *store;
    char *path;
    int fd;
} Draft;

static void draft_clear(Draft *draft)
{
    farm_close(&draft->fd);
    if (draft->path)
        unlink(draft->path);
    g_clear_pointer(&draft->path, g_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Draft, draft_clear)

static bool draft_write(const void *data, size_t size, void *user, GError **error)
{
    Draft *draft = user;
    if (draft->fd < 0)
        draft->fd = farm_blobs_open_draft(draft->store, &draft->path, error);
    return draft->fd >= 0 &&
           farm_file_write(data, size, &(FarmFile){draft->fd, draft->path}, error);
}

static bool draft_adopt(const Farm__Blob *blob, void *user, GError **error)
{
    Draft *draft = user;
    g_autofree char *path = g_steal_pointer(&draft->path);
    farm_close(&draft->fd);
    return farm_blobs_adopt(draft->store, path, blob, error);
}

static bool get_missing(FarmClient *client, Farm__Blob *const *blobs, size_t n_blobs,
                        FarmBlobs *into, GError **error)
{
    g_autoptr(GPtrArray) missing = g_ptr_array_new();
    for (size_t i = 0; i < n_blobs; i++)
        if (farm_blob_is_apart(blobs[i]) && !farm_blobs_has(into, blobs[i]->digest))
            g_ptr_array_add(missing, blobs[i]);

    g_auto(Draft) draft = {into, NULL, -1};
    for (size_t first = 0; first < missing->len; first += STAT_BATCH) {
        Download download = {.client = client,
                             .blobs = (Farm__Blob **)missing->pdata + first,
                             .n_blobs = MIN(missing->len - first, STAT_BATCH),
                             .take = draft_write,
                             .end = draft_adopt,
                             .user = &draft};
        if (!fetch(&download, error))
            return false;
    }
    return true;
}

bool farm_transfer_get_tree(FarmClient *client, const Farm__Blob *tree, FarmBlobs *into,
                            GError **error)
{
    if (farm_blob_is_apart(tree))
        farm_blobs_verify(into, tree->digest, NULL);
    if (!get_missing(client, (Farm__Blob *const *)&tree, 1, into, error))
        return false;
    g_autoptr(GPtrArray) contents = farm_tree_contents(into, tree, error);
    return contents &&
           get_missing(client, (Farm__Blob **)contents->pdata, contents->len, into, error);
}
