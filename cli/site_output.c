#include "cli/site_output.h"

#include "artifacts/report/excerpt.h"
#include "artifacts/transfer.h"
#include "base/text.h"

#include <string.h>

enum {
    KIB = 1024,
    MIB = 1024 * KIB,

    MAX_CASES = 2000, /* that failed, and as many others; a batch's units share them */
    MIN_CASES_IN_BATCH = 20,
    MAX_MESSAGE_BYTES = 8 * KIB,

    MAX_LISTED_FILES = 200,
    MAX_PICTURES = 24,
    MAX_PICTURE_BYTES = 8 * MIB,
    MAX_TEXT_FILES = 4,
    MAX_TEXT_FILE_BYTES = 16 * MIB,

    MAX_REMEMBERED = 20 * 1000,
};

typedef struct {
    size_t head_bytes, tail_bytes;
    int64_t bytes_left;
    GHashTable *items; /* by kind and digest */
} Room;

struct FarmSiteOutput {
    FarmView *view;
    FarmSiteFiles *files;
    Room for_failures, for_others;
    uint32_t no_room_item;
};

typedef struct {
    FarmSiteOutput *output;
    const Farm__Task *task;
    Room *room;
} Copying;

/* Returns an item, or 0 on error. */
typedef uint32_t (*Copier)(const Copying *copying, const Farm__Blob *blob, GError **error);

static Room room_new(size_t head_bytes, size_t tail_bytes, int64_t bytes)
{
    return (Room){head_bytes, tail_bytes, bytes,
                  g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

FarmSiteOutput *farm_site_output_new(FarmView *view, FarmSiteFiles *files)
{
    FarmSiteOutput *output = g_new(FarmSiteOutput, 1);
    *output = (FarmSiteOutput){.view = view,
                               .files = files,
                               .for_failures = room_new(64 * KIB, 192 * KIB, 256 * MIB),
                               .for_others = room_new(16 * KIB, 48 * KIB, 128 * MIB)};
    return output;
}

void farm_site_output_free(FarmSiteOutput *output)
{
    if (!output)
        return;
    g_hash_table_unref(output->for_failures.items);
    g_hash_table_unref(output->for_others.items);
    g_free(output);
}

static FarmClient *client_of(const Copying *copying)
{
    return copying->output->view->session->client;
}

static uint32_t add_absence(FarmSiteOutput *output, const char *why, GError **error)
{
    return farm_site_add_item(output->files, json_pack("{so}", "absence", farm_site_text(why)),
                              error);
}

static uint32_t copy_if_there_is_room(const Copying *copying, Copier copier, const Farm__Blob *blob,
                                      GError **error)
{
    FarmSiteOutput *output = copying->output;
    if (copying->room->bytes_left <= 0) {
        if (!output->no_room_item)
            output->no_room_item = add_absence(output, "the report reached its size limit", error);
        return output->no_room_item;
    }

    g_autoptr(GError) cause = NULL;
    uint32_t item = copier(copying, blob, &cause);
    if (farm_error_is(cause, FARM_ERROR_NOT_FOUND) || farm_error_is(cause, FARM_ERROR_CORRUPT)) {
        /* The rest of the blob may still be on its way. */
        farm_client_disconnect(client_of(copying));
        return add_absence(output, cause->message, error);
    }
    if (cause)
        g_propagate_error(error, g_steal_pointer(&cause));
    return item;
}

/* Sets `key`, which also tells the kind of item. A NULL blob is the log of a task that runs. */
static bool copy(const Copying *copying, Copier copier, const Farm__Blob *blob, json_t *object,
                 const char *key, GError **error)
{
    GHashTable *items = copying->room->items;
    g_autofree char *name = blob ? g_strconcat(key, blob->digest, NULL) : NULL;
    uint32_t item = name ? GPOINTER_TO_UINT(g_hash_table_lookup(items, name)) : 0;
    if (!item && !(item = copy_if_there_is_room(copying, copier, blob, error)))
        return false;
    if (g_hash_table_size(items) >= MAX_REMEMBERED)
        g_hash_table_remove_all(items);
    if (name)
        g_hash_table_insert(items, g_steal_pointer(&name), GUINT_TO_POINTER(item));
    json_object_set_new(object, key, json_integer(item));
    return true;
}

/* ---- Logs ---- */

static json_t *text_of(const char *bytes, gssize size, size_t max_bytes)
{
    g_autofree char *text = farm_text_clean(bytes, size, max_bytes);
    return json_string_nocheck(text);
}

static uint32_t add_excerpt(const Copying *copying, FarmExcerpt *text, GError **error)
{
    uint64_t cut_bytes = farm_excerpt_finish(text);
    json_t *item = json_pack("{so}", "head", text_of(text->head->str, text->head->len, SIZE_MAX));
    if (cut_bytes) {
        json_object_set_new(item, "cut", json_integer((json_int_t)cut_bytes));
        json_object_set_new(item, "tail", text_of(text->tail->str, text->tail->len, SIZE_MAX));
    }
    return farm_site_add_item(copying->output->files, item, error);
}

static uint32_t copy_text(const Copying *copying, const Farm__Blob *blob, GError **error)
{
    const Room *room = copying->room;
    g_auto(FarmExcerpt) text = farm_excerpt_new(room->head_bytes, room->tail_bytes);
    return farm_transfer_read(client_of(copying), blob, farm_excerpt_write, &text, error)
               ? add_excerpt(copying, &text, error)
               : 0;
}

static uint32_t copy_log(const Copying *copying, const Farm__Blob *blob, GError **error)
{
    if (blob && !farm_blob_is_apart(blob))
        return copy_text(copying, blob, error);
    const Room *room = copying->room;
    g_auto(FarmExcerpt) log = farm_excerpt_new(room->head_bytes, room->tail_bytes);
    return farm_view_read_log(copying->output->view, copying->task->id, false, farm_excerpt_write,
                              &log, error)
               ? add_excerpt(copying, &log, error)
               : 0;
}

/* ---- Cases ---- */

typedef struct {
    json_t *rows;
    uint32_t limit;
    uint32_t n_kept[FARM_MAX_BATCH + 1][2]; /* by member, and by whether they are bad */
} Cases;

static bool keep_case(const void *record, void *user, GError **error G_GNUC_UNUSED)
{
    const Farm__Case *test_case = record;
    Cases *cases = user;
    uint32_t member = CLAMP(test_case->member, 1, FARM_MAX_BATCH);
    bool is_bad =
        test_case->verdict == FARM__VERDICT__FAIL || test_case->verdict == FARM__VERDICT__FLAKY;
    bool is_timed = test_case->timing_case == FARM__CASE__TIMING_DURATION_US;
    if (cases->n_kept[member][is_bad] == cases->limit)
        return true;
    cases->n_kept[member][is_bad]++;
    json_array_append_new(
        cases->rows, json_pack("[i s? o o o?]", member, farm_verdict_name(test_case->verdict),
                               farm_site_text(test_case->name),
                               text_of(test_case->message, -1, MAX_MESSAGE_BYTES),
                               is_timed ? json_integer((json_int_t)test_case->duration_us) : NULL));
    return true;
}

/* The units of a batch have one blob of cases, so it is read once for all of them. */
static uint32_t copy_cases(const Copying *copying, const Farm__Blob *blob, GError **error)
{
    json_auto_t *rows = json_array();
    Cases cases = {.rows = rows,
                   .limit = MAX(MAX_CASES / MAX(copying->task->batch_size, 1), MIN_CASES_IN_BATCH)};
    if (!farm_transfer_read_records(client_of(copying), blob, &farm__case__descriptor, keep_case,
                                    &cases, error))
        return 0;
    return farm_site_add_item(copying->output->files, json_pack("{sO}", "rows", rows), error);
}

/* ---- Artifacts ---- */

typedef enum {
    OTHER_FILE,
    PICTURE,
    TEXT_FILE,
    N_FILE_KINDS,
} FileKind;

typedef struct {
    bool wants_text;
    GPtrArray *kept[N_FILE_KINDS]; /* Farm__TreeEntry */
    json_int_t n_more;
} Tree;

static void tree_clear(Tree *tree)
{
    for (size_t kind = 0; kind < N_FILE_KINDS; kind++)
        g_ptr_array_unref(tree->kept[kind]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tree, tree_clear)

static FileKind kind_of(const Farm__TreeEntry *entry, bool wants_text)
{
    static const char *const pictures[] = {".png", ".jpg", ".jpeg", ".gif", ".webp", NULL};
    static const char *const texts[] = {".log", ".txt", NULL};
    if (!entry->content || entry->path.len == 0)
        return OTHER_FILE;
    g_autofree char *path = g_ascii_strdown((const char *)entry->path.data, entry->path.len);
    const char *ending = strrchr(path, '.');
    if (ending && g_strv_contains(pictures, ending) && entry->content->size <= MAX_PICTURE_BYTES)
        return PICTURE;
    return ending && wants_text && g_strv_contains(texts, ending) &&
                   entry->content->size <= MAX_TEXT_FILE_BYTES
               ? TEXT_FILE
               : OTHER_FILE;
}

static bool keep_entry(const void *record, void *user, GError **error G_GNUC_UNUSED)
{
    static const guint limits[N_FILE_KINDS] = {MAX_LISTED_FILES, MAX_PICTURES, MAX_TEXT_FILES};
    const Farm__TreeEntry *entry = record;
    Tree *tree = user;
    if (entry->kind == FARM__TREE_ENTRY__KIND__FOLDER)
        return true;
    FileKind kind = kind_of(entry, tree->wants_text);
    kind = tree->kept[kind]->len < limits[kind] ? kind : OTHER_FILE;
    if (tree->kept[kind]->len < limits[kind])
        g_ptr_array_add(tree->kept[kind], farm_message_copy(entry));
    else
        tree->n_more++;
    return true;
}

static uint32_t copy_picture(const Copying *copying, const Farm__Blob *blob, GError **error)
{
    g_auto(FarmExcerpt) whole = farm_excerpt_new(MAX_PICTURE_BYTES, 0);
    return farm_transfer_read(client_of(copying), blob, farm_excerpt_write, &whole, error)
               ? farm_site_add_picture(copying->output->files, whole.head, error)
               : 0;
}

static bool copy_file(const Copying *copying, const Farm__TreeEntry *entry, FileKind kind,
                      json_t *files, GError **error)
{
    const Farm__Blob *content = entry->content;
    json_t *file = json_pack("{so so*}", "path",
                             text_of((const char *)entry->path.data, entry->path.len, SIZE_MAX),
                             "size", content ? json_integer((json_int_t)content->size) : NULL);
    json_array_append_new(files, file);
    if (kind == PICTURE)
        return copy(copying, copy_picture, content, file, "picture", error);
    return kind != TEXT_FILE || copy(copying, copy_text, content, file, "log", error);
}

static uint32_t copy_tree(const Copying *copying, const Farm__Blob *blob, GError **error)
{
    g_auto(Tree) tree = {.wants_text = copying->room == &copying->output->for_failures};
    for (size_t kind = 0; kind < N_FILE_KINDS; kind++)
        tree.kept[kind] = g_ptr_array_new_with_free_func(farm_message_free);
    if (!farm_transfer_read_records(client_of(copying), blob, &farm__tree_entry__descriptor,
                                    keep_entry, &tree, error))
        return 0;

    json_auto_t *files = json_array();
    for (FileKind kind = 0; kind < N_FILE_KINDS; kind++)
        for (guint i = 0; i < tree.kept[kind]->len; i++)
            if (!copy_file(copying, tree.kept[kind]->pdata[i], kind, files, error))
                return 0;
    return farm_site_add_item(copying->output->files,
                              json_pack("{sO sI}", "files", files, "more", tree.n_more), error);
}

bool farm_site_output_add(FarmSiteOutput *output, const Farm__Task *task, bool is_failure,
                          json_t *object, GError **error)
{
    Copying copying = {output, task, is_failure ? &output->for_failures : &output->for_others};
    const Farm__Result *result = task->result;
    uint64_t before = farm_site_bytes(output->files);

    /* A host that was lost gave no result of its own, but may have sent a part of the log. */
    bool is_live = !result || (result->ending == FARM__RESULT__ENDING__LOST && !result->log);
    const Farm__Blob *log = result ? result->log : NULL;
    const Farm__Blob *cases = result ? result->cases : NULL, *tree = farm_task_artifacts(task);
    bool is_copied = (!cases || copy(&copying, copy_cases, cases, object, "cases", error)) &&
                     (!(log || is_live) || copy(&copying, copy_log, log, object, "log", error)) &&
                     (!tree || copy(&copying, copy_tree, tree, object, "artifacts", error));
    copying.room->bytes_left -= (int64_t)(farm_site_bytes(output->files) - before);
    return is_copied;
}
