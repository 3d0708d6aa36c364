#include "agent/images/draft.h"

#include "artifacts/entry.h"
#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define LOCK_SUFFIX ".lock"

enum {
    POLL_MS = 50,
};

/* The lock's file is unlinked before it is let go, so a lock on a file with no name is void. */
typedef struct {
    char *path, *lock_path;
    int lock;
    bool is_held;
} Draft;

static Draft draft_at(const char *folder, const char *name)
{
    char *path = g_build_filename(folder, FARM_DRAFTS_FOLDER, name, NULL);
    return (Draft){path, g_strconcat(path, LOCK_SUFFIX, NULL), -1, false};
}

static void unlink_lock(Draft *draft)
{
    if (draft->is_held)
        unlink(draft->lock_path);
    draft->is_held = false;
}

static void draft_clear(Draft *draft)
{
    unlink_lock(draft);
    farm_close(&draft->lock);
    g_free(draft->lock_path);
    g_free(draft->path);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Draft, draft_clear)

/* Whether the flock was granted, be it void. */
static bool try_lock(Draft *draft)
{
    if (draft->lock < 0)
        draft->lock = open(draft->lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    struct stat status;
    if (draft->lock < 0 || flock(draft->lock, LOCK_EX | LOCK_NB) < 0 ||
        fstat(draft->lock, &status) < 0)
        return false;
    draft->is_held = status.st_nlink > 0;
    return true;
}

static void clean(const Draft *draft)
{
    g_autoptr(GPtrArray) names = farm_entry_names_in(draft->path, NULL);
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *path = g_build_filename(draft->path, names->pdata[i], NULL);
        if (!g_str_equal(names->pdata[i], FARM_DOWNLOAD_FILE))
            farm_remove_tree(path, NULL);
    }
    rmdir(draft->path);
}

void farm_drafts_sweep(const char *folder)
{
    g_autofree char *drafts = g_build_filename(folder, FARM_DRAFTS_FOLDER, NULL);
    g_autoptr(GPtrArray) names = farm_entry_names_in(drafts, NULL);
    for (guint i = 0; names && i < names->len; i++) {
        char *name = names->pdata[i];
        if (g_str_has_suffix(name, LOCK_SUFFIX))
            name[strlen(name) - strlen(LOCK_SUFFIX)] = '\0';
        g_auto(Draft) draft = draft_at(folder, name);
        if (try_lock(&draft) && draft.is_held)
            clean(&draft);
    }
}

bool farm_draft_discard(const char *folder, const char *name)
{
    g_auto(Draft) draft = draft_at(folder, name);
    return try_lock(&draft) && draft.is_held && farm_remove_tree(draft.path, NULL);
}

bool farm_draft_is_busy(const char *folder, const char *name)
{
    g_auto(Draft) draft = draft_at(folder, name);
    return !try_lock(&draft) && errno == EWOULDBLOCK;
}

bool farm_draft_with_scratch(const char *folder,
                             bool (*use)(const char *draft, void *user, GError **error), void *user,
                             GError **error)
{
    g_autofree char *name = farm_uuid_new();
    g_auto(Draft) draft = draft_at(folder, name);
    /* A sweep may see the new lock file before it is locked. */
    while (!draft.is_held) {
        farm_close(&draft.lock);
        if (!try_lock(&draft) && errno != EWOULDBLOCK)
            return farm_fail_errno(error, "cannot lock %s", draft.lock_path);
    }
    bool ok = farm_make_folder(draft.path, error) && use(draft.path, user, error);
    clean(&draft);
    return ok;
}

/* ---- Failures, which reach the waiters through the lock's file that they have open ---- */

static char *note_head(const FarmDraftOrder *order)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, order->method, -1);
}

static void leave_note(Draft *draft, const FarmDraftOrder *order, const GError *cause)
{
    unlink_lock(draft);
    g_autofree char *head = note_head(order);
    if (cause->domain == FARM_ERROR && cause->code != FARM_ERROR_INTERRUPTED)
        dprintf(draft->lock, "%s%d %s", head, cause->code, cause->message);
}

static bool check_note(const Draft *draft, const FarmDraftOrder *order, GError **error)
{
    g_autofree char *head = note_head(order);
    char note[FARM_MAX_DETAIL_BYTES] = "";
    if (pread(draft->lock, note, sizeof note - 1, 0) <= 0 || !g_str_has_prefix(note, head))
        return true;
    char *rest = NULL;
    long code = strtol(note + strlen(head), &rest, 10);
    g_autofree char *message = g_utf8_make_valid(g_strchug(rest), -1);
    return farm_fail(error, (FarmErrorCode)code, "%s", message);
}

/* ---- Making ---- */

static bool await_lock(Draft *draft, const FarmDraftOrder *order, bool *has_said,
                       const FarmProgress *progress, GError **error)
{
    for (int round = 0; !try_lock(draft); round++) {
        if (errno != EWOULDBLOCK)
            return farm_fail_errno(error, "cannot lock %s", draft->lock_path);
        /* Not at once, since a sweep holds the lock for a moment too. */
        if (round > 0 && !*has_said) {
            farm_progress_say(progress, "waiting for another process to %s", order->work);
            *has_said = true;
        }
        if (!farm_progress_pause(progress, POLL_MS, error))
            return false;
    }
    return draft->is_held || check_note(draft, order, error);
}

static bool flush_files(const char *entry, GError **error)
{
    g_autoptr(GPtrArray) names = farm_entry_names_in(entry, error);
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *path = g_build_filename(entry, names->pdata[i], NULL);
        struct stat status;
        if (lstat(path, &status) < 0)
            return farm_fail_errno(error, "cannot read %s", path);
        if (S_ISDIR(status.st_mode) && !flush_files(path, error))
            return false;
        /* A system libvirt leaves files that only root can open, and flushes those itself. */
        bool can_flush = S_ISREG(status.st_mode) && access(path, R_OK) == 0;
        if (can_flush && !farm_sync_path(path, error))
            return false;
    }
    return names && farm_sync_path(entry, error);
}

static FarmPin *make_entry(const Draft *draft, const FarmDraftOrder *order, const char *final,
                           GError **error)
{
    g_autofree char *entry = g_build_filename(draft->path, "entry", NULL);
    clean(draft);
    if (g_mkdir_with_parents(entry, FARM_IMAGE_FOLDER_MODE) < 0) {
        farm_fail_errno(error, "cannot make the folder %s", entry);
        return NULL;
    }
    if (!order->make(draft->path, entry, order->user, error) || !flush_files(entry, error))
        return NULL;
    /* Pinned before it has its name, so that it cannot be evicted in between. */
    g_autoptr(FarmPin) early = farm_pin_take(entry, NULL, error);
    return early && farm_rename_durably(entry, final, error)
               ? farm_pin_take(final, order->file, error)
               : NULL;
}

FarmPin *farm_draft_pin_or_make(const FarmDraftOrder *order, const FarmProgress *progress,
                                GError **error)
{
    g_autofree char *final = g_build_filename(order->folder, order->part, order->name, NULL);
    g_auto(Draft) draft = draft_at(order->folder, order->name);
    g_autoptr(GError) cause = NULL;
    FarmPin *pin = NULL;
    for (bool has_said = false; !(pin = farm_pin_take(final, order->file, &cause));) {
        if (!farm_error_is(cause, FARM_ERROR_NOT_FOUND))
            break;
        g_clear_error(&cause);
        if (draft.is_held) {
            pin = make_entry(&draft, order, final, &cause);
            clean(&draft);
            if (cause)
                leave_note(&draft, order, cause);
            break;
        }
        farm_close(&draft.lock);
        if (!await_lock(&draft, order, &has_said, progress, &cause))
            break;
    }
    if (cause)
        g_propagate_error(error, g_steal_pointer(&cause));
    return pin;
}
