#include "agent/inputs.h"

#include "artifacts/transfer.h"
#include "base/text.h"

#include <string.h>

enum {
    FOLDER_MODE = 0755,
};

typedef struct {
    FarmClient *client;
    FarmBlobs *cache;
    FarmBlobWriter *tree;
    const char *folder; /* where the entries that are being read go */
} Gathering;

static bool add_folder(const Gathering *gathering, const char *path, GError **error)
{
    Farm__TreeEntry entry = FARM__TREE_ENTRY__INIT;
    entry.path = (ProtobufCBinaryData){strlen(path), (uint8_t *)path};
    entry.kind = FARM__TREE_ENTRY__KIND__FOLDER;
    entry.mode = FOLDER_MODE;
    return farm_blob_writer_add(gathering->tree, &entry, error);
}

static bool add_entry(const void *record, void *user, GError **error)
{
    const Gathering *gathering = user;
    Farm__TreeEntry entry = *(const Farm__TreeEntry *)record;
    g_autoptr(GString) path = g_string_append_c(g_string_new(gathering->folder), '/');
    g_string_append_len(path, (const char *)entry.path.data, (gssize)entry.path.len);
    entry.path = (ProtobufCBinaryData){path->len, (uint8_t *)path->str};
    return farm_blob_writer_add(gathering->tree, &entry, error);
}

static bool add_output(Gathering gathering, const Farm__Input *input, const Farm__Output *output,
                       GError **error)
{
    g_autofree char *name = input->folder_per_unit ? farm_text_folder_name(output->name) : NULL;
    g_autofree char *folder = g_build_filename(input->folder, name, NULL);
    gathering.folder = folder;
    if (!output->tree)
        return add_folder(&gathering, folder, error);
    return farm_transfer_get_tree(gathering.client, output->tree, gathering.cache, error) &&
           farm_blobs_read_records(gathering.cache, output->tree, &farm__tree_entry__descriptor,
                                   add_entry, &gathering, error);
}

static bool add_input(const Gathering *gathering, uint64_t run, const Farm__Input *input,
                      GError **error)
{
    if (!add_folder(gathering, input->folder, error))
        return false;
    Farm__PageRequest request = FARM__PAGE_REQUEST__INIT;
    request.run = run;
    request.cell = input->cell;
    do {
        g_autoptr(Farm__Reply) reply =
            farm_client_call(gathering->client, &FARM_REQUEST(OUTPUTS, outputs, &request),
                             FARM__REPLY__BODY_PAGE, error);
        if (!reply)
            return false;
        for (size_t i = 0; i < reply->page->n_outputs; i++)
            if (!add_output(*gathering, input, reply->page->outputs[i], error))
                return false;
        request.after = reply->page->next;
    } while (request.after);
    return true;
}

Farm__Blob *farm_inputs_fetch(FarmClient *client, const Farm__ShardOpening *opening,
                              FarmBlobs *cache, GError **error)
{
    g_autoptr(FarmBlobWriter) tree = farm_blob_writer_new(cache, FARM_BLOB_STORED);
    for (size_t i = 0; i < opening->n_inputs; i++) {
        const Farm__Input *input = opening->inputs[i];
        if (!add_input(&(Gathering){client, cache, tree, NULL}, opening->run, input, error)) {
            g_prefix_error(error, "cannot fetch the artifacts of %s: ", input->folder);
            return NULL;
        }
    }
    return farm_blob_writer_finish(tree, error);
}
