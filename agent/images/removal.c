#include "agent/images/removal.h"

#include "agent/images/draft.h"
#include "base/files.h"
#include "base/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MIN_PREFIX_CHARS = 4,
};

int farm_images_lock(const char *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder, FARM_OWNED_FOLDER, NULL);
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) == 0)
        return fd;
    farm_fail_errno(error, "cannot lock %s", path);
    farm_close(&fd);
    return -1;
}

bool farm_item_is_in_use(const char *folder, const FarmItem *item)
{
    if (item->kind == FARM_ITEM_DRAFT)
        return farm_draft_is_busy(folder, item->name);
    g_auto(FarmFd) fd = farm_pin_exclude(item->path);
    return fd < 0;
}

/* Makes an entry a draft with no maker, in one step, for the next sweep. */
static bool throw_away(const char *folder, const FarmItem *item, GError **error)
{
    g_autofree char *id = farm_uuid_new();
    g_autofree char *path = g_build_filename(folder, FARM_DRAFTS_FOLDER, id, NULL);
    return rename(item->path, path) == 0 || farm_fail_errno(error, "cannot remove %s", item->path);
}

static bool depends_on(const FarmItem *item, const FarmItem *file)
{
    return item->kind == FARM_ITEM_WARM && item->image && file->kind == FARM_ITEM_FILE &&
           farm_image_has_file(item->image, file->name);
}

/* ---- Eviction ---- */

static bool is_useless(const FarmCatalog *catalog, const FarmItem *item)
{
    if (item->kind == FARM_ITEM_WARM && item->image &&
        !farm_catalog_has_files(catalog, item->image))
        return true;
    g_autofree char *mark = g_build_filename(item->path, FARM_BROKEN_MARK, NULL);
    return g_file_test(mark, G_FILE_TEST_EXISTS) ||
           (item->has_owned_mark && !farm_catalog_owner(catalog, item, NULL));
}

/* A file's warm states come before it in the catalog, so one that is still there is in use. */
static bool is_needed(const FarmCatalog *catalog, const FarmItem *item)
{
    for (guint i = 0; i < catalog->len; i++)
        if (depends_on(catalog->pdata[i], item))
            return true;
    return item->kind == FARM_ITEM_OWNED ||
           (item->kind == FARM_ITEM_FILE && farm_catalog_owner(catalog, item, NULL));
}

static bool evict(const char *folder, const FarmCatalog *catalog, const FarmItem *item)
{
    if (item->kind == FARM_ITEM_DRAFT)
        return farm_draft_discard(folder, item->name);
    g_auto(FarmFd) fd = is_needed(catalog, item) ? -1 : farm_pin_exclude(item->path);
    return fd >= 0 && throw_away(folder, item, NULL);
}

static void trim(const Farm__VmSettings *settings, uint64_t more_bytes)
{
    g_auto(FarmFd) lock = farm_images_lock(settings->folder, NULL);
    if (lock < 0)
        return;
    g_autoptr(FarmCatalog) catalog = farm_catalog_read(settings->folder);
    uint64_t total = more_bytes;
    for (guint i = 0; i < catalog->len;) {
        const FarmItem *item = catalog->pdata[i];
        if (is_useless(catalog, item) && evict(settings->folder, catalog, item)) {
            g_ptr_array_remove_index(catalog, i);
        } else {
            total += farm_item_bytes(item);
            i++;
        }
    }
    for (guint i = 0; i < catalog->len && settings->limit_bytes && total > settings->limit_bytes;) {
        uint64_t bytes = farm_item_bytes(catalog->pdata[i]);
        if (evict(settings->folder, catalog, catalog->pdata[i])) {
            total -= MIN(bytes, total);
            g_ptr_array_remove_index(catalog, i);
        } else {
            i++;
        }
    }
}

void farm_images_trim(const Farm__VmSettings *settings, uint64_t more_bytes)
{
    farm_drafts_sweep(settings->folder);
    trim(settings, more_bytes);
    farm_drafts_sweep(settings->folder);
}

bool farm_images_discard(const Farm__VmSettings *settings, const FarmPin *pin, GError **error)
{
    g_autofree char *entry = g_path_get_dirname(pin->path);
    g_auto(FarmFd) lock = farm_images_lock(settings->folder, error);
    struct stat held, named;
    bool is_there = lock >= 0 && fstat(pin->fd, &held) == 0 && stat(entry, &named) == 0 &&
                    held.st_ino == named.st_ino;
    if (lock < 0 || (is_there && !throw_away(settings->folder, &(FarmItem){.path = entry}, error)))
        return false;
    farm_close(&lock);
    farm_images_trim(settings, 0);
    return true;
}

/* ---- On request ---- */

static const FarmItem *find_target(const FarmCatalog *catalog, const char *what, GError **error)
{
    const FarmItem *found = farm_catalog_find(catalog, FARM_ITEM_OWNED, what);
    if (found)
        return found;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < catalog->len; i++) {
        const FarmItem *item = catalog->pdata[i];
        if (item->kind == FARM_ITEM_OWNED) {
            g_ptr_array_add(names, item->name);
        } else if (strlen(what) >= MIN_PREFIX_CHARS && g_str_has_prefix(item->name, what)) {
            if (found) {
                farm_fail(error, FARM_ERROR_INPUT, "'%s' starts both %s and %s; give more of it",
                          what, found->name, item->name);
                return NULL;
            }
            found = item;
        }
    }
    g_ptr_array_add(names, NULL);
    const char *nearest = farm_text_nearest(what, (const char **)names->pdata);
    if (!found && nearest)
        farm_fail(error, FARM_ERROR_NOT_FOUND, "there is no image '%s'; did you mean '%s'?", what,
                  nearest);
    else if (!found)
        farm_fail(error, FARM_ERROR_NOT_FOUND,
                  "there is no image '%s'; give a name or an ID from `desk-agent image list`",
                  what);
    return found;
}

static bool goes_with(const FarmCatalog *catalog, const FarmItem *item, const FarmItem *target)
{
    if (target->kind != FARM_ITEM_OWNED)
        return item == target;
    return farm_catalog_owner(catalog, item, NULL) && !farm_catalog_owner(catalog, item, target);
}

/* The entries to remove, warm states first, so that a crash leaves none without its files. */
static GPtrArray *list_victims(const FarmCatalog *catalog, const FarmItem *target)
{
    GPtrArray *victims = g_ptr_array_new();
    for (guint i = 0; i < catalog->len; i++) {
        FarmItem *item = catalog->pdata[i];
        bool goes = goes_with(catalog, item, target);
        for (guint j = 0; j < catalog->len && !goes; j++)
            goes = depends_on(item, catalog->pdata[j]) &&
                   goes_with(catalog, catalog->pdata[j], target);
        if (goes)
            g_ptr_array_insert(victims, item->kind == FARM_ITEM_WARM ? 0 : -1, item);
    }
    return victims;
}

static bool fail_in_use(const char *what, GError **error)
{
    return farm_fail(error, FARM_ERROR_BUSY,
                     "'%s' is in use, so nothing was removed; try again when its shards have ended",
                     what);
}

static bool remove_entries(const char *folder, const FarmCatalog *catalog, const FarmItem *target,
                           const char *what, uint64_t *freed_bytes, GError **error)
{
    g_autoptr(GPtrArray) victims = list_victims(catalog, target);
    g_autoptr(GArray) locks = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_set_clear_func(locks, (GDestroyNotify)farm_close);
    for (guint i = 0; i < victims->len; i++) {
        int fd = farm_pin_exclude(((FarmItem *)victims->pdata[i])->path);
        if (fd < 0)
            return fail_in_use(what, error);
        g_array_append_val(locks, fd);
    }
    if (target->kind == FARM_ITEM_OWNED) {
        g_autofree char *parent = g_path_get_dirname(target->path);
        if (!farm_remove_tree(target->path, error) || !farm_sync_path(parent, error))
            return false;
    }
    for (guint i = 0; i < victims->len; i++) {
        *freed_bytes += farm_item_bytes(victims->pdata[i]);
        if (!throw_away(folder, victims->pdata[i], error))
            return false;
    }
    return true;
}

static bool remove_target(const char *folder, const char *what, uint64_t *freed_bytes,
                          GError **error)
{
    g_auto(FarmFd) lock = farm_images_lock(folder, error);
    if (lock < 0)
        return false;
    g_autoptr(FarmCatalog) catalog = farm_catalog_read(folder);
    const FarmItem *target = find_target(catalog, what, error);
    if (!target)
        return false;
    if (target->kind == FARM_ITEM_DRAFT) {
        *freed_bytes = farm_item_bytes(target);
        return farm_draft_discard(folder, target->name) || fail_in_use(what, error);
    }
    if (target->kind == FARM_ITEM_OWNED && farm_error_is(target->fault, FARM_ERROR_VERSION))
        return farm_fail(error, FARM_ERROR_VERSION, "%s", target->fault->message);
    const FarmItem *owner =
        target->kind == FARM_ITEM_FILE ? farm_catalog_owner(catalog, target, NULL) : NULL;
    if (owner)
        return farm_fail(error, FARM_ERROR_INPUT,
                         "%s is a file of the image '%s'; remove that by its name", what,
                         owner->name);
    return remove_entries(folder, catalog, target, what, freed_bytes, error);
}

bool farm_images_remove(const char *folder, const char *what, uint64_t *freed_bytes, GError **error)
{
    *freed_bytes = 0;
    bool ok =
        farm_image_folder_make(folder, error) && remove_target(folder, what, freed_bytes, error);
    farm_drafts_sweep(folder);
    return ok;
}
