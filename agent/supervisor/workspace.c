/* A shard's folders: its workspace, and $FARM_IN. */
#include "agent/supervisor/slot.h"

#include "agent/stash.h"
#include "agent/supervisor.h"
#include "artifacts/tree.h"

static bool unpack_snapshot(FarmSlot *slot, const FarmBlobs *cache, GError **error)
{
    const Farm__ShardOpening *opening = slot->opening;
    slot->workspace = g_build_filename(slot->folder, "src", opening->folder, NULL);
    g_autofree char *key = farm_stash_key(opening);
    if (!key)
        return farm_tree_unpack(cache, opening->snapshot, slot->workspace, error);

    g_autofree char *stash = farm_stash_path(slot->home, slot->name, key);
    g_autoptr(FarmKeep) keep = farm_keep_new(stash, slot->workspace, opening->recipe);
    if (!farm_keep_unpack(keep, cache, opening->snapshot, error))
        return false;
    slot->keep = g_steal_pointer(&keep);
    return true;
}

bool farm_workspace_make(FarmSlot *slot, GError **error)
{
    if (slot->opening->recipe->image) {
        slot->workspace = g_build_filename(slot->folder, "from-guest", NULL);
        return farm_remove_tree(slot->folder, error) && farm_make_folder(slot->folder, error);
    }
    g_autofree char *cache_path = farm_supervisor_cache_path(slot->home);
    g_autoptr(FarmBlobs) cache = farm_blobs_new(cache_path, FARM_BLOBS_SCRATCH);
    if (*slot->provisions->workdir)
        slot->workspace = g_strdup(slot->provisions->workdir);
    if (!farm_remove_tree(slot->folder, error) ||
        (!slot->workspace && !unpack_snapshot(slot, cache, error))) {
        g_prefix_error(error, "cannot make the workspace: ");
        return false;
    }

    if (!slot->opening->input_tree)
        return true;
    slot->in_folder = g_build_filename(slot->folder, "in", NULL);
    if (farm_tree_unpack(cache, slot->opening->input_tree, slot->in_folder, error))
        return true;
    g_prefix_error(error, "cannot make $FARM_IN: ");
    return false;
}

static bool verify_blob(const FarmBlobs *cache, const Farm__Blob *blob)
{
    g_autoptr(GError) error = NULL;
    if (!farm_blob_is_apart(blob) || farm_blobs_verify(cache, blob->digest, &error))
        return true;
    if (farm_error_is(error, FARM_ERROR_CORRUPT))
        farm_log("in this host's cache, %s", error->message);
    return false;
}

static bool verify_tree(const FarmBlobs *cache, const Farm__Blob *tree)
{
    bool is_whole = verify_blob(cache, tree);
    g_autoptr(GPtrArray) contents = tree ? farm_tree_contents(cache, tree, NULL) : NULL;
    for (guint i = 0; contents && i < contents->len; i++)
        is_whole &= verify_blob(cache, contents->pdata[i]);
    return is_whole;
}

bool farm_workspace_verify_cache(const FarmSlot *slot)
{
    g_autofree char *cache_path = farm_supervisor_cache_path(slot->home);
    g_autoptr(FarmBlobs) cache = farm_blobs_new(cache_path, FARM_BLOBS_SCRATCH);
    bool has_snapshot =
        *slot->opening->recipe->workdir || verify_tree(cache, slot->opening->snapshot);
    return verify_tree(cache, slot->opening->input_tree) && has_snapshot;
}

void farm_workspace_remove(FarmSlot *slot)
{
    g_autoptr(GError) not_kept = NULL;
    g_autoptr(GError) not_removed = NULL;
    if (slot->keep && !farm_keep_stash(slot->keep, &not_kept))
        farm_log("%s", not_kept->message);
    if (!farm_remove_tree(slot->folder, &not_removed))
        farm_log("%s", not_removed->message);
    g_clear_pointer(&slot->keep, farm_keep_free);
    g_clear_pointer(&slot->workspace, g_free);
    g_clear_pointer(&slot->in_folder, g_free);
}
