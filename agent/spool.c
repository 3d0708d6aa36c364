#include "agent/spool.h"

#include "proto/check.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define SPOOL_VERSION "1"

enum {
    /* The journal is written anew once it has this much more than twice what it had at first. */
    JOURNAL_SLACK_BYTES = 1024 * 1024,
};

struct FarmSpool {
    char *home;
    char *folder;
    char *version_path, *journal_path;
    int journal;
    bool torn; /* a write failed, and may have left half a record */
    size_t journal_bytes, rewrite_at_bytes;
    GTree *results; /* Farm__Result by task */
};

char *farm_spool_task_folder(const char *home, uint64_t task)
{
    return g_strdup_printf("%s/spool/%" PRIu64, home, task);
}

char *farm_spool_log_path(const char *home, uint64_t task)
{
    g_autofree char *folder = farm_spool_task_folder(home, task);
    return g_build_filename(folder, "log", NULL);
}

FarmBlobs *farm_spool_task_blobs(const char *home, uint64_t task)
{
    g_autofree char *folder = farm_spool_task_folder(home, task);
    g_autofree char *blobs = g_build_filename(folder, "blobs", NULL);
    return farm_blobs_new(blobs, FARM_BLOBS_SCRATCH);
}

static gint compare_tasks(gconstpointer a, gconstpointer b, gpointer unused G_GNUC_UNUSED)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static bool remember(const void *record, void *user, GError **error G_GNUC_UNUSED)
{
    FarmSpool *spool = user;
    if (((const Farm__Result *)record)->task != 0 && farm_message_check(record, NULL)) {
        Farm__Result *result = farm_message_copy(record);
        g_tree_replace(spool->results, &result->task, result);
    }
    return true;
}

static bool append(FarmSpool *spool, const Farm__Result *result, GError **error)
{
    spool->journal_bytes += farm_message_size(result);
    return farm_record_write(result, farm_file_write,
                             &(FarmFile){spool->journal, spool->journal_path}, error);
}

static bool write_version(const FarmSpool *spool, GError **error)
{
    return g_file_test(spool->version_path, G_FILE_TEST_EXISTS) ||
           (farm_make_folder(spool->folder, error) &&
            farm_write_durably(spool->version_path, SPOOL_VERSION "\n", error));
}

/* If this fails, the journal is as it was. */
static bool rewrite_journal(FarmSpool *spool, GError **error)
{
    if (!write_version(spool, error))
        return false;
    g_autofree char *draft = g_strconcat(spool->journal_path, ".new", NULL);
    farm_close(&spool->journal);
    spool->journal = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (spool->journal < 0)
        return farm_fail_errno(error, "cannot write %s", draft);

    spool->journal_bytes = 0;
    for (GTreeNode *node = g_tree_node_first(spool->results); node; node = g_tree_node_next(node))
        if (!append(spool, g_tree_node_value(node), error))
            return false;
    spool->rewrite_at_bytes = 2 * spool->journal_bytes + JOURNAL_SLACK_BYTES;
    return rename(draft, spool->journal_path) == 0 ||
           farm_fail_errno(error, "cannot write %s", spool->journal_path);
}

bool farm_spool_check_version(const char *home, GError **error)
{
    g_autofree char *folder = g_build_filename(home, "spool", NULL);
    g_autofree char *path = g_build_filename(folder, "version", NULL);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return true;

    g_autofree char *version = NULL;
    if (!g_file_get_contents(path, &version, NULL, error))
        return false;
    return g_str_equal(g_strstrip(version), SPOOL_VERSION) ||
           farm_fail(error, FARM_ERROR_VERSION,
                     "%s: a later version of desk-agent wrote it; upgrade desk-agent", folder);
}

static bool check_access(const FarmSpool *spool, GError **error)
{
    return access(spool->folder, R_OK | W_OK | X_OK) == 0 || errno == ENOENT ||
           farm_fail_errno(error, "cannot write in %s", spool->folder);
}

static void remove_unfinished_tasks(FarmSpool *spool)
{
    g_autoptr(GDir) listing = g_dir_open(spool->folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        guint64 task = 0;
        if (g_ascii_string_to_unsigned(name, 10, 1, G_MAXUINT64, &task, NULL) &&
            !g_tree_lookup(spool->results, &task))
            farm_spool_forget(spool, task);
    }
}

FarmSpool *farm_spool_open(const char *home,
                           void (*restore)(const Farm__Result *result, void *user), void *user,
                           GError **error)
{
    FarmSpool *spool = g_new0(FarmSpool, 1);
    spool->home = g_strdup(home);
    spool->folder = g_build_filename(home, "spool", NULL);
    spool->journal_path = g_build_filename(spool->folder, "journal", NULL);
    spool->version_path = g_build_filename(spool->folder, "version", NULL);
    spool->journal = -1;
    spool->results = g_tree_new_full(compare_tasks, NULL, NULL, farm_message_free);

    /* Whatever follows a torn record is lost, and so is run again. */
    g_autoptr(FarmRecordReader) reader =
        farm_record_reader_new(&farm__result__descriptor, remember, spool);
    farm_read_path(spool->journal_path, farm_record_reader_write, reader, NULL);
    if (!farm_spool_check_version(home, error) || !check_access(spool, error)) {
        farm_spool_close(spool);
        return NULL;
    }

    remove_unfinished_tasks(spool);
    /* A full disk must not keep the agent from saying so, or from delivering what it has. */
    spool->torn = !rewrite_journal(spool, NULL);
    for (GTreeNode *node = g_tree_node_first(spool->results); node; node = g_tree_node_next(node))
        restore(g_tree_node_value(node), user);
    return spool;
}

void farm_spool_close(FarmSpool *spool)
{
    if (!spool)
        return;
    if (spool->journal >= 0 && g_tree_nnodes(spool->results) == 0)
        unlink(spool->journal_path);
    farm_close(&spool->journal);
    g_tree_unref(spool->results);
    g_free(spool->version_path);
    g_free(spool->journal_path);
    g_free(spool->folder);
    g_free(spool->home);
    g_free(spool);
}

bool farm_spool_keep(FarmSpool *spool, const Farm__Result *result, GError **error)
{
    remember(result, spool, NULL);
    bool afresh = spool->torn || spool->journal_bytes >= spool->rewrite_at_bytes;
    spool->torn = !(afresh ? rewrite_journal(spool, error) : append(spool, result, error));
    return !spool->torn;
}

void farm_spool_forget(FarmSpool *spool, uint64_t task)
{
    g_tree_remove(spool->results, &task);
    g_autofree char *folder = farm_spool_task_folder(spool->home, task);
    farm_remove_tree(folder, NULL);
}
