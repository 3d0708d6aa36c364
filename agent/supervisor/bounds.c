#include "agent/supervisor/bounds.h"

#include "artifacts/entry.h"

#include <stdlib.h>
#include <string.h>

/* Where the folder was made. Resolving it now would follow a symlink that a test put in its place.
 * A workdir is the host's own, and may be one. */
static char *home_of(const FarmSlot *slot, const char *folder)
{
    if (!farm_entry_is_within(folder, slot->folder))
        return realpath(folder, NULL);
    g_autofree char *real = realpath(slot->folder, NULL);
    return real ? g_strconcat(real, folder + strlen(slot->folder), NULL) : NULL;
}

static bool is_really_in(const FarmSlot *slot, const char *real_path, const char *folder)
{
    g_autofree char *home = home_of(slot, folder);
    return home && farm_entry_is_within(real_path, home);
}

bool farm_bounds_check(const FarmTask *task, const char *path, GError **error)
{
    const FarmSlot *slot = task->slot;
    g_autofree char *workspace = g_canonicalize_filename(slot->workspace, "/");
    if (!farm_entry_is_within(path, workspace) && !farm_entry_is_within(path, task->out_folder))
        return true;
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *real = realpath(parent, NULL);
    if (!real)
        return farm_fail_errno(error, "cannot read %s", parent);
    return is_really_in(slot, real, workspace) || is_really_in(slot, real, task->out_folder) ||
           farm_fail(error, FARM_ERROR_INPUT,
                     "a symlink puts %s outside the workspace, in %s; copy it in instead", path,
                     real);
}
