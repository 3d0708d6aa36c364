/* Brings an attempt's reports, coverage and artifacts out of its guest, by the rules that hold on a
 * host. */
#include "agent/supervisor/slot.h"

#include <string.h>

struct FarmHarvest {
    FarmTask *task;
    FarmGuest *guest;
    const char *workspace;
    GStrv artifact_globs;
    GHashTable *old_to_read, *old_artifacts; /* the stamp of each path */
    char *read_folder;                       /* on the host */
    GHashTable *originals;                   /* the guest's path for each file there */
};

static bool is_in(const char *path, const char *folder)
{
    return g_str_has_prefix(path, folder) && path[strlen(folder)] == '/';
}

/* Asking a guest is slow, and $FARM_OUT is known to be empty. */
static bool only_look_in(GStrv globs, const char *folder)
{
    for (char **glob = globs; glob && *glob; glob++)
        if (!is_in(*glob, folder) || strstr(*glob, ".."))
            return false;
    return true;
}

static GHashTable *take_stamps(const FarmHarvest *harvest, GStrv globs, FarmGuestFinding finding,
                               GError **error)
{
    g_autoptr(GHashTable) stamps = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (only_look_in(globs, harvest->task->guest_out_folder))
        return g_steal_pointer(&stamps);
    g_autoptr(GPtrArray) files =
        farm_guest_find(harvest->guest, harvest->workspace, globs, finding, error);
    for (guint i = 0; files && i < files->len; i++) {
        const FarmGuestFile *file = files->pdata[i];
        g_hash_table_insert(stamps, g_strdup(file->path), g_strdup(file->stamp));
    }
    return files ? g_steal_pointer(&stamps) : NULL;
}

static bool is_unchanged(GHashTable *stamps, const FarmGuestFile *file)
{
    return g_strcmp0(g_hash_table_lookup(stamps, file->path), file->stamp) == 0;
}

FarmHarvest *farm_harvest_new(FarmTask *task, GStrv read_globs, GStrv artifact_globs,
                              GError **error)
{
    const FarmVmShard *shard = task->slot->vm_shard;
    g_autoptr(FarmHarvest) harvest = g_new(FarmHarvest, 1);
    *harvest =
        (FarmHarvest){task,
                      farm_vm_shard_guest(shard),
                      farm_vm_shard_workspace(shard),
                      artifact_globs,
                      .read_folder = g_strconcat(task->out_folder, ".read", NULL),
                      .originals = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    harvest->old_to_read = take_stamps(harvest, read_globs, FARM_GUEST_FOLLOWING_LINKS, error);
    if (harvest->old_to_read)
        harvest->old_artifacts =
            take_stamps(harvest, artifact_globs, FARM_GUEST_KEEPING_LINKS, error);
    return harvest->old_artifacts ? g_steal_pointer(&harvest) : NULL;
}

void farm_harvest_free(FarmHarvest *harvest)
{
    if (!harvest)
        return;
    farm_remove_tree(harvest->read_folder, NULL);
    g_clear_pointer(&harvest->old_to_read, g_hash_table_unref);
    g_clear_pointer(&harvest->old_artifacts, g_hash_table_unref);
    g_free(harvest->read_folder);
    g_hash_table_unref(harvest->originals);
    g_free(harvest);
}

/* The names start at `root`, which is "/" or a drive. */
static void fetch_to_read(const FarmHarvest *harvest, const char *root, GPtrArray *names,
                          GPtrArray *paths, GError **unreadable)
{
    g_autofree char *folder =
        g_strdup_printf("%s/%u", harvest->read_folder, g_hash_table_size(harvest->originals));
    farm_guest_fetch(harvest->guest, root, names, true, folder, farm_first_error(unreadable));
    for (guint i = 0; i < names->len; i++) {
        char *path = g_build_filename(folder, names->pdata[i], NULL);
        g_hash_table_insert(harvest->originals, g_strdup(path),
                            g_strconcat(root, names->pdata[i], NULL));
        g_ptr_array_add(paths, path);
    }
    g_ptr_array_set_size(names, 0);
}

GPtrArray *farm_harvest_new_files(FarmHarvest *harvest, GStrv globs, GError **unreadable)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) files = farm_guest_find(harvest->guest, harvest->workspace, globs,
                                                 FARM_GUEST_FOLLOWING_LINKS, unreadable);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autofree char *root = NULL;
    for (guint i = 0; files && i < files->len; i++) {
        FarmGuestFile *file = files->pdata[i];
        if (is_unchanged(harvest->old_to_read, file))
            continue;
        if (root && !g_str_has_prefix(file->path, root))
            fetch_to_read(harvest, root, names, paths, unreadable);
        g_free(root);
        root = g_strndup(file->path, strcspn(file->path, "/") + 1);
        g_ptr_array_add(names, file->path + strlen(root));
    }
    if (root)
        fetch_to_read(harvest, root, names, paths, unreadable);
    return paths;
}

bool farm_harvest_remove(FarmHarvest *harvest, const GPtrArray *paths, GError **error)
{
    g_autoptr(GPtrArray) originals = g_ptr_array_new();
    for (guint i = 0; i < paths->len; i++) {
        char *original = g_hash_table_lookup(harvest->originals, paths->pdata[i]);
        if (!is_in(original, harvest->task->guest_out_folder))
            g_ptr_array_add(originals, original);
    }
    return farm_guest_remove(harvest->guest, originals, error);
}

static void fetch_from_workspace(const FarmHarvest *harvest, GError **trouble)
{
    const FarmTask *task = harvest->task;
    g_autoptr(GPtrArray) files =
        farm_guest_find(harvest->guest, harvest->workspace, harvest->artifact_globs,
                        FARM_GUEST_KEEPING_LINKS, farm_first_error(trouble));
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; files && i < files->len; i++) {
        FarmGuestFile *file = files->pdata[i];
        if (!farm_collect_is_due(task->slot, file->path,
                                 !is_unchanged(harvest->old_artifacts, file)) ||
            is_in(file->path, task->guest_out_folder))
            continue;
        if (is_in(file->path, harvest->workspace))
            g_ptr_array_add(names, file->path + strlen(harvest->workspace) + 1);
        else
            farm_fail(farm_first_error(trouble), FARM_ERROR_INPUT, "%s is outside the workspace",
                      file->path);
    }
    farm_guest_fetch(harvest->guest, harvest->workspace, names, false, task->slot->workspace,
                     farm_first_error(trouble));
}

void farm_harvest_artifacts(FarmHarvest *harvest)
{
    FarmTask *task = harvest->task;
    if (task->guest_wrote_files) {
        g_autoptr(GPtrArray) all = g_ptr_array_new();
        g_ptr_array_add(all, ".");
        farm_guest_fetch(harvest->guest, task->guest_out_folder, all, false, task->out_folder,
                         farm_first_error(&task->trouble));
    }
    if (harvest->artifact_globs)
        fetch_from_workspace(harvest, &task->trouble);
}
