/* Collects an attempt's artifacts. Trouble with one file costs neither the others nor the verdict.
 */
#include "agent/supervisor/bounds.h"

#include "artifacts/tree.h"
#include "base/text.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static bool is_empty(const char *folder)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    return listing && !g_dir_read_name(listing);
}

static bool is_as_new(const FarmTask *task)
{
    const struct stat *made = &task->new_out_folder;
    struct stat now;
    return lstat(task->out_folder, &now) == 0 && now.st_ino == made->st_ino &&
           now.st_mode == made->st_mode && now.st_uid == made->st_uid &&
           now.st_gid == made->st_gid && is_empty(task->out_folder);
}

static bool out_folder_has_files(const FarmTask *task, GError **error)
{
    /* Making and removing a folder costs a tenth as much as running a short unit. */
    if (is_as_new(task)) {
        task->slot->spare_out_folder = g_strdup(task->out_folder);
        return false;
    }
    if (rmdir(task->out_folder) == 0 || errno == ENOENT)
        return false;
    return errno != ENOTDIR ||
           farm_fail(error, FARM_ERROR_INPUT, "$FARM_OUT is no longer a folder");
}

/* Units share a workspace, so one must not be credited with what another left there. */
bool farm_collect_is_due(FarmSlot *slot, const char *path, bool was_written)
{
    if (was_written)
        g_hash_table_add(slot->written_by_units, g_strdup(path));
    return was_written || !g_hash_table_contains(slot->written_by_units, path);
}

/* Adds the absolute path to `sources`, if it is one to keep from the workspace. */
static bool choose(const FarmTask *task, const char *path, GPtrArray *sources, GError **error)
{
    const FarmSlot *slot = task->slot;
    g_autofree char *source = g_canonicalize_filename(path, slot->workspace);
    g_autofree char *inside = g_strconcat(slot->workspace, "/", NULL);
    g_autofree char *in_out = g_strconcat(task->out_folder, "/", NULL);
    if (g_str_has_prefix(source, in_out))
        return true;
    if (!g_str_has_prefix(source, inside))
        return farm_fail(error, FARM_ERROR_INPUT, "%s is outside the workspace", path);
    if (!farm_bounds_check(task, source, error))
        return false;
    g_ptr_array_add(sources, g_steal_pointer(&source));
    return true;
}

static void add_chosen(FarmTask *task, FarmTreeBuilder *builder, bool with_out_folder,
                       const GPtrArray *sources)
{
    /* Or else the slot would pack for an hour before it met the limit. */
    g_autoptr(GError) excess = NULL;
    if (with_out_folder)
        farm_tree_builder_weigh(builder, task->out_folder, &excess);
    for (guint i = 0; !excess && i < sources->len; i++)
        farm_tree_builder_weigh(builder, sources->pdata[i], &excess);
    if (excess) {
        g_clear_error(&task->trouble);
        farm_fail(&task->trouble, FARM_ERROR_INPUT, "%s, so none is kept", excess->message);
        return;
    }

    if (with_out_folder)
        farm_tree_builder_add(builder, task->out_folder, "", farm_first_error(&task->trouble));
    for (guint i = 0; i < sources->len; i++) {
        const char *source = sources->pdata[i];
        const char *relative = source + strlen(task->slot->workspace) + 1;
        g_autofree char *name = farm_tree_builder_is_free(builder, relative)
                                    ? g_strdup(relative)
                                    : g_build_filename("workspace", relative, NULL);
        farm_tree_builder_add(builder, source, name, farm_first_error(&task->trouble));
    }
}

static void finish(FarmTask *task, FarmTreeBuilder *builder)
{
    farm_tree_builder_finish(builder, &task->result->artifacts, farm_first_error(&task->trouble));
    if (task->trouble)
        task->result->trouble = farm_text_clean(task->trouble->message, -1, FARM_MAX_DETAIL_BYTES);
}

void farm_collect_artifacts(FarmTask *task, GStrv globs, FarmStamps *stamps)
{
    FarmSlot *slot = task->slot;
    g_autoptr(FarmTreeBuilder) builder = farm_tree_builder_new(task->blobs);
    bool with_out_folder = out_folder_has_files(task, &task->trouble);
    g_autoptr(GPtrArray) sources = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) paths =
        globs ? farm_stamps_find_files(slot->workspace, globs, FARM_LINKS_KEPT, &task->trouble)
              : NULL;
    for (guint i = 0; paths && i < paths->len; i++)
        if (farm_collect_is_due(slot, paths->pdata[i], !farm_stamps_match(stamps, paths->pdata[i])))
            choose(task, paths->pdata[i], sources, farm_first_error(&task->trouble));
    add_chosen(task, builder, with_out_folder, sources);
    finish(task, builder);
}

static void add_evidence(FarmTask *task, FarmTreeBuilder *builder)
{
    g_autofree char *name = g_strdup("guest");
    for (unsigned i = 2; !farm_tree_builder_is_free(builder, name); i++) {
        g_free(name);
        name = g_strdup_printf("guest-%u", i);
    }
    farm_tree_builder_add(builder, task->evidence_folder, name, farm_first_error(&task->trouble));
}

static bool is_folder(const char *path)
{
    return path && g_file_test(path, G_FILE_TEST_IS_DIR);
}

void farm_collect_from_guest(FarmTask *task)
{
    const char *workspace = task->slot->workspace;
    g_autoptr(FarmTreeBuilder) builder = farm_tree_builder_new(task->blobs);
    /* In the $FARM_IN of a later job, they would lead to a host's files. */
    farm_tree_builder_flatten_links(builder);
    g_autoptr(GPtrArray) sources = g_ptr_array_new_with_free_func(g_free);
    /* What is there is walked, since a name from the guest could lead through a symlink. */
    g_autoptr(GPtrArray) paths = is_folder(workspace)
                                     ? farm_stamps_find_files(workspace, (char *[]){".", NULL},
                                                              FARM_LINKS_KEPT, &task->trouble)
                                     : NULL;
    for (guint i = 0; paths && i < paths->len; i++)
        choose(task, paths->pdata[i], sources, farm_first_error(&task->trouble));
    add_chosen(task, builder, is_folder(task->out_folder), sources);
    if (is_folder(task->evidence_folder))
        add_evidence(task, builder);
    /* With a lost guest the verdict says it all. */
    if (task->result->guest_lost || task->result->ending == FARM__RESULT__ENDING__STOPPED)
        g_clear_error(&task->trouble);
    finish(task, builder);

    farm_remove_tree(workspace, NULL);
    farm_remove_tree(task->out_folder, NULL);
    if (task->evidence_folder)
        farm_remove_tree(task->evidence_folder, NULL);
}
