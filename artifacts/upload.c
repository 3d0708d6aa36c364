#include "artifacts/transfer.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
    STAT_BATCH = 1024,
    CREDIT = 16,
};

typedef struct {
    FarmClient *client;
    Farm__PutRequest put; /* the next one */
    GByteArray *pending;
    uint64_t to_skip; /* bytes that the coordinator has from an earlier try */
    size_t n_sent, in_flight;
    uint64_t ends[CREDIT]; /* of the chunks in flight */
    uint64_t confirmed_offset;
    uint64_t sent_bytes;
} Sender;

static void sender_clear(Sender *sender)
{
    if (sender->in_flight > 0)
        farm_client_disconnect(sender->client);
    g_byte_array_unref(sender->pending);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sender, sender_clear)

static Sender sender_for(FarmClient *client, uint64_t uploader, uint64_t task)
{
    Sender sender = {client, FARM__PUT_REQUEST__INIT, .pending = g_byte_array_new()};
    sender.put.uploader = uploader;
    sender.put.task = task;
    return sender;
}

static bool await_credit(Sender *sender, size_t max_in_flight, GError **error)
{
    for (; sender->in_flight > max_in_flight; sender->in_flight--) {
        g_autoptr(Farm__Reply) reply =
            farm_client_receive(sender->client, FARM__REPLY__BODY_DONE, error);
        if (!reply)
            return false;
        sender->confirmed_offset = sender->ends[(sender->n_sent - sender->in_flight) % CREDIT];
    }
    return true;
}

static bool send_pending(Sender *sender, bool last, GError **error)
{
    sender->put.data = (ProtobufCBinaryData){sender->pending->len, sender->pending->data};
    sender->put.last = last;
    if (!await_credit(sender, CREDIT - 1, error) ||
        !farm_client_send(sender->client, &FARM_REQUEST(PUT, put, &sender->put), error))
        return false;
    sender->in_flight++;
    sender->put.offset += sender->pending->len;
    sender->ends[sender->n_sent++ % CREDIT] = sender->put.offset;
    sender->sent_bytes += sender->pending->len;
    g_byte_array_set_size(sender->pending, 0);
    return true;
}

static bool take_packed(const void *data, size_t size, void *user, GError **error)
{
    Sender *sender = user;
    size_t skipped = MIN(size, sender->to_skip);
    sender->to_skip -= skipped;
    g_byte_array_append(sender->pending, (const uint8_t *)data + skipped, size - skipped);
    return sender->pending->len < FARM_CHUNK_BYTES || send_pending(sender, false, error);
}

static bool put_batch(Sender *sender, FarmUpload *upload, size_t first, GError **error)
{
    char *digests[STAT_BATCH];
    Farm__StatRequest stat = FARM__STAT_REQUEST__INIT;
    stat.uploader = sender->put.uploader;
    stat.task = upload->task;
    stat.digests = digests;
    stat.n_digests = MIN(upload->n_blobs - first, STAT_BATCH);
    for (size_t i = 0; i < stat.n_digests; i++)
        digests[i] = upload->blobs[first + i]->digest;

    g_autoptr(Farm__Reply) reply =
        farm_client_send(sender->client, &FARM_REQUEST(STAT, stat, &stat), error)
            ? farm_client_receive(sender->client, FARM__REPLY__BODY_STAT, error)
            : NULL;
    if (!reply)
        return false;

    for (size_t i = 0; i < stat.n_digests; i++) {
        const Farm__BlobStatus *status = i < reply->stat->n_blobs ? reply->stat->blobs[i] : NULL;
        if (status && status->stored)
            continue;
        sender->put.blob = upload->blobs[first + i];
        sender->put.offset = sender->to_skip = status ? status->size : 0;
        if (!upload->produce(first + i, take_packed, sender, upload->user, error) ||
            !send_pending(sender, true, error))
            return false;
        upload->sent_blobs++;
    }
    return await_credit(sender, 0, error);
}

uint64_t farm_transfer_owner_of(const Farm__Submission *submission)
{
    /* The end of a UUID is random. The high bit sets it apart from every task. */
    const char *end = strrchr(submission->id, '-');
    return 1ULL << 63 | g_ascii_strtoull(end ? end + 1 : "", NULL, 16);
}

bool farm_transfer_is_of_submission(uint64_t owner)
{
    return owner >> 63;
}

bool farm_transfer_put(FarmClient *client, FarmUpload *upload, GError **error)
{
    uint64_t uploader = upload->owner ? upload->owner : farm_random_id();
    bool has_started_over = false;
    for (size_t first = 0; first < upload->n_blobs;) {
        GError *cause = NULL;
        Sender sender = sender_for(client, uploader, upload->task);
        bool ok = put_batch(&sender, upload, first, &cause);
        upload->sent_bytes += sender.sent_bytes;
        sender_clear(&sender);

        if (ok) {
            first += STAT_BATCH;
        } else if (farm_error_is(cause, FARM_ERROR_CORRUPT) && !has_started_over) {
            /* The part that the coordinator had from earlier may be what was damaged. It has
             * dropped that now. */
            has_started_over = true;
            g_error_free(cause);
        } else if (!farm_client_retry(client, &cause)) {
            g_propagate_error(error, cause);
            return false;
        }
    }
    return true;
}

typedef struct {
    const FarmBlobs *store;
    GPtrArray *blobs;
} Stored;

static bool produce_stored(size_t index, FarmSink sink, void *sink_user, void *user, GError **error)
{
    const Stored *stored = user;
    const Farm__Blob *blob = stored->blobs->pdata[index];
    g_autofree char *path = farm_blobs_path(stored->store, blob->digest);
    return farm_read_path(path, sink, sink_user, error);
}

bool farm_transfer_put_stored(FarmClient *client, const FarmBlobs *from, Farm__Blob *const *blobs,
                              size_t n_blobs, uint64_t owner, GError **error)
{
    g_autoptr(GPtrArray) wanted = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < n_blobs; i++)
        if (farm_blob_is_apart(blobs[i]) && g_hash_table_add(seen, blobs[i]->digest))
            g_ptr_array_add(wanted, blobs[i]);

    FarmUpload upload = {.blobs = (Farm__Blob **)wanted->pdata,
                         .n_blobs = wanted->len,
                         .produce = produce_stored,
                         .user = &(Stored){from, wanted},
                         .owner = owner};
    return farm_transfer_put(client, &upload, error);
}

bool farm_transfer_put_live(FarmClient *client, uint64_t task, const char *path, uint64_t *offset,
                            GError **error)
{
    g_auto(FarmFd) fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || lseek(fd, (off_t)*offset, SEEK_SET) < 0)
        return farm_fail_errno(error, "cannot read %s", path);

    g_auto(Sender) sender = sender_for(client, 0, task);
    sender.put.offset = sender.confirmed_offset = *offset;
    bool ok = farm_file_read(&(FarmFile){fd, path}, take_packed, &sender, error) &&
              (sender.pending->len == 0 || send_pending(&sender, false, error)) &&
              await_credit(&sender, 0, error);
    *offset = sender.confirmed_offset;
    return ok;
}
