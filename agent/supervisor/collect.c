/* Collects an attempt's artifacts. Trouble with one file costs neither the others nor the verdict.
 */
#include "agent/supervisor/slot.h"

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

static bool add_out_folder(const FarmTask *task, FarmTreeBuilder *builder, GError **error)
{
    /* Making and removing a folder costs a tenth as much as running a short unit. */
    if (is_as_new(task)) {
        task->slot->spare_out_folder = g_strdup(task->out_folder);
        return true;
    }
    if (rmdir(task->out_folder) == 0 || errno == ENOENT)
        return true;
    if (errno == ENOTDIR)
        return farm_fail(error, FARM_ERROR_INPUT, "$FARM_OUT is no longer a folder");
    return farm_tree_builder_add(builder, task->out_folder, "", error);
}

static bool add_from_workspace(const FarmTask *task, FarmTreeBuilder *builder, FarmStamps *stamps,
                               const char *path, GError **error)
{
    /* Units share a workspace, so one must not be credited with what another left there. */
    FarmSlot *slot = task->slot;
    if (!farm_stamps_match(stamps, path))
        g_hash_table_add(slot->written_by_units, g_strdup(path));
    else if (g_hash_table_contains(slot->written_by_units, path))
        return true;

    g_autofree char *source = g_canonicalize_filename(path, slot->workspace);
    g_autofree char *inside = g_strconcat(slot->workspace, "/", NULL);
    g_autofree char *in_out = g_strconcat(task->out_folder, "/", NULL);
    if (g_str_has_prefix(source, in_out))
        return true;
    if (!g_str_has_prefix(source, inside))
        return farm_fail(error, FARM_ERROR_INPUT, "%s is outside the workspace", path);

    const char *relative = source + strlen(inside);
    g_autofree char *name = farm_tree_builder_is_free(builder, relative)
                                ? g_strdup(relative)
                                : g_build_filename("workspace", relative, NULL);
    return farm_tree_builder_add(builder, source, name, error);
}

void farm_collect_artifacts(FarmTask *task, GStrv globs, FarmStamps *stamps)
{
    g_autoptr(FarmTreeBuilder) builder = farm_tree_builder_new(task->blobs);
    g_autoptr(GError) trouble = NULL;
    add_out_folder(task, builder, &trouble);
    g_autoptr(GPtrArray) paths =
        globs ? farm_stamps_find_files(task->slot->workspace, globs, FARM_LINKS_KEPT, &trouble)
              : NULL;
    for (guint i = 0; paths && i < paths->len; i++)
        add_from_workspace(task, builder, stamps, paths->pdata[i], farm_first_error(&trouble));
    farm_tree_builder_finish(builder, &task->result->artifacts, farm_first_error(&trouble));

    if (trouble)
        task->result->trouble = farm_text_clean(trouble->message, -1, FARM_MAX_DETAIL_BYTES);
}
