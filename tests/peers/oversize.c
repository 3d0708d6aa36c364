/* Sends this FARM_HOME's coordinator what `farm` itself would refuse, and prints the answer.
 * Usage: oversize KIND. It exits 2 if that was refused, and 0 if it was taken. */
#include "artifacts/transfer.h"
#include "cli/session.h"

#include <stdio.h>

#define SOME_DIGEST "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

enum {
    MIB = 1024 * 1024,
    /* zstd's frame with a window of 128 KiB, and a block that repeats one byte to fill that. */
    FRAME_HEADER_BYTES = 6,
    BLOCK_BYTES = 4,
};

static const char *kind;

static bool is(const char *name)
{
    return g_str_equal(kind, name);
}

static Farm__Blob *write_plan(FarmBlobs *blobs)
{
    g_autoptr(FarmBlobWriter) writer = farm_blob_writer_new(blobs, FARM_BLOB_STORED);
    Farm__Recipe recipe = FARM__RECIPE__INIT;
    recipe.job = "t";
    recipe.shell = (char *[]){"sh"};
    recipe.n_shell = 1;
    recipe.retries = is("retries") ? FARM_MAX_RETRIES + 1 : 0;
    recipe.files = (char *[]){"{a,b,c,d}{a,b,c,d}{a,b,c,d}{a,b,c,d}{a,b,c,d}"};
    recipe.n_files = is("glob");
    Farm__PlanEntry entry = FARM__PLAN_ENTRY__INIT;
    entry.entry_case = FARM__PLAN_ENTRY__ENTRY_CELL;
    entry.cell = &recipe;
    for (int i = 0; i < (is("cells") ? FARM_MAX_CELLS + 1 : 1); i++)
        farm_blob_writer_add(writer, &entry, NULL);

    g_autofree char *name = g_strnfill(3 * MIB, 'x');
    Farm__Timing weight = FARM__TIMING__INIT;
    weight.unit = name;
    weight.is_weight = true;
    entry.entry_case = FARM__PLAN_ENTRY__ENTRY_WEIGHT;
    entry.weight = &weight;
    for (int i = 0; is("weights") && i < 350; i++)
        farm_blob_writer_add(writer, &entry, NULL);
    if (is("record"))
        farm_blob_writer_write("\xff\xff\xff\x7f", 4, writer, NULL);
    return farm_blob_writer_finish(writer, NULL);
}

static Farm__Blob *write_snapshot(FarmBlobs *blobs)
{
    g_autoptr(FarmBlobWriter) writer = farm_blob_writer_new(blobs, FARM_BLOB_STORED);
    Farm__Blob content = FARM__BLOB__INIT;
    content.digest = SOME_DIGEST;
    content.size = (uint64_t)17 << 30;
    Farm__TreeEntry entry = FARM__TREE_ENTRY__INIT;
    entry.path = (ProtobufCBinaryData){4, (uint8_t *)(is("path") ? "../a" : "huge")};
    entry.kind = is("file") ? FARM__TREE_ENTRY__KIND__FILE : FARM__TREE_ENTRY__KIND__FOLDER;
    entry.content = is("file") ? &content : NULL;
    farm_blob_writer_add(writer, &entry, NULL);
    return farm_blob_writer_finish(writer, NULL);
}

static bool submit(FarmClient *client, GError **error)
{
    g_autoptr(FarmBlobs) blobs = farm_blobs_new_temporary(error);
    if (!blobs)
        return false;
    g_autoptr(Farm__Submission) submission = farm_message_new(&farm__submission__descriptor);
    submission->id = farm_uuid_new();
    submission->folder = g_strdup("oversize");
    submission->plan = write_plan(blobs);
    submission->snapshot = write_snapshot(blobs);
    Farm__Blob *lists[] = {submission->plan, submission->snapshot};
    if (!farm_transfer_put_stored(client, blobs, lists, G_N_ELEMENTS(lists),
                                  farm_transfer_owner_of(submission), error))
        return false;
    g_autoptr(Farm__Reply) reply = farm_client_call(
        client, &FARM_REQUEST(SUBMIT, submit, submission), FARM__REPLY__BODY_RUN, error);
    return reply != NULL;
}

/* 4 MiB that unpack to 128 GiB. */
static bool produce_bomb(size_t index G_GNUC_UNUSED, FarmSink sink, void *sink_user,
                         void *user G_GNUC_UNUSED, GError **error)
{
    bool ok = sink("\x28\xb5\x2f\xfd\x00\x38", FRAME_HEADER_BYTES, sink_user, error);
    for (int i = 0; ok && i < MIB; i++)
        ok = sink("\x02\x00\x10x", BLOCK_BYTES, sink_user, error);
    return ok;
}

static bool upload_bomb(FarmClient *client, uint64_t claimed_bytes, GError **error)
{
    Farm__Blob blob = FARM__BLOB__INIT;
    blob.digest = SOME_DIGEST;
    blob.size = claimed_bytes;
    FarmUpload upload = {.blobs = (Farm__Blob *[]){&blob}, .n_blobs = 1, .produce = produce_bomb};
    return farm_transfer_put(client, &upload, error);
}

static bool try_kind(FarmClient *client, GError **error)
{
    if (is("bomb"))
        return upload_bomb(client, 8 * MIB, error);
    if (is("upload"))
        return upload_bomb(client, 1, error);
    if (is("blob"))
        return upload_bomb(client, UINT64_MAX, error);
    return submit(client, error);
}

int main(int argc, char **argv)
{
    kind = argc == 2 ? argv[1] : "";
    g_autoptr(GError) error = NULL;
    g_autoptr(FarmSession) session = farm_session_open(FARM_REACH_FARM, &error);
    if (session && try_kind(session->client, &error))
        return 0;
    fprintf(stderr, "%s\n", error->message);
    return 2;
}
