#include "coordinator/grants.h"

#include "base/clock.h"
#include "shard/image.h"

enum {
    IDLE_SCOPE_MS = 60 * 1000,
};

/* Some trees with their contents: a run's snapshot, or the outputs of some of its cells, which
 * have ended. Hosts share it. */
typedef struct {
    int64_t used_at_ms;
    /* Once it is made, only farm_grant_check() touches these. */
    GPtrArray *unread; /* Farm__Blob */
    GHashTable *digests;
} Scope;

struct FarmGrants {
    GHashTable *scopes; /* by the run's number, followed by those of the cells */
};

struct FarmGrant {
    GPtrArray *scopes;
    GPtrArray *image_files; /* digests */
};

static void scope_clear(gpointer scope)
{
    g_ptr_array_unref(((Scope *)scope)->unread);
    g_hash_table_unref(((Scope *)scope)->digests);
}

static void scope_release(gpointer scope)
{
    g_rc_box_release_full(scope, scope_clear);
}

FarmGrants *farm_grants_new(void)
{
    FarmGrants *grants = g_new(FarmGrants, 1);
    grants->scopes = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
                                           (GDestroyNotify)g_bytes_unref, scope_release);
    return grants;
}

void farm_grants_free(FarmGrants *grants)
{
    if (!grants)
        return;
    g_hash_table_unref(grants->scopes);
    g_free(grants);
}

/* ---- Granting ---- */

static void add_tree(Scope *scope, const Farm__Blob *tree)
{
    if (farm_blob_is_apart(tree))
        g_hash_table_add(scope->digests, g_strdup(tree->digest));
    if (tree)
        g_ptr_array_add(scope->unread, farm_message_copy(tree));
}

static bool add_output(const FarmRow *row, void *scope)
{
    add_tree(scope, ((Farm__Output *)row->message)->tree);
    farm_message_free(row->message);
    return true;
}

static Scope *scope_new(FarmStore *store, const Farm__Run *run, const uint32_t *cells,
                        size_t n_cells)
{
    Scope *scope = g_rc_box_new0(Scope);
    scope->unread = g_ptr_array_new_with_free_func(farm_message_free);
    scope->digests = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (n_cells == 0)
        add_tree(scope, run->submission->snapshot);
    for (size_t i = 0; i < n_cells; i++) {
        Farm__PageRequest filter = FARM__PAGE_REQUEST__INIT;
        filter.run = run->number;
        filter.cell = cells[i];
        farm_store_each(store, FARM_QUERY_OUTPUTS, &filter, add_output, scope);
    }
    return scope;
}

static gboolean is_idle(gpointer key G_GNUC_UNUSED, gpointer scope, gpointer user G_GNUC_UNUSED)
{
    return ((Scope *)scope)->used_at_ms + IDLE_SCOPE_MS < farm_now_ms();
}

/* With no cells, that of the snapshot. */
static Scope *acquire_scope(FarmGrants *grants, FarmStore *store, const Farm__Run *run,
                            const uint32_t *cells, size_t n_cells)
{
    GString *numbers = g_string_new_len((const char *)&run->number, sizeof run->number);
    if (n_cells > 0)
        g_string_append_len(numbers, (const char *)cells, (gssize)(n_cells * sizeof *cells));
    g_autoptr(GBytes) key = g_string_free_to_bytes(numbers);
    Scope *scope = g_hash_table_lookup(grants->scopes, key);
    if (!scope) {
        g_hash_table_foreach_remove(grants->scopes, is_idle, NULL);
        scope = scope_new(store, run, cells, n_cells);
        g_hash_table_insert(grants->scopes, g_bytes_ref(key), scope);
    }
    scope->used_at_ms = farm_now_ms();
    return g_rc_box_acquire(scope);
}

static void add_image_files(FarmGrant *grant, const Farm__Image *image)
{
    for (size_t i = 0; image && i < FARM_IMAGE_FILES; i++) {
        const Farm__ImageFile *file = farm_image_file(image, i);
        if (file && file->content)
            g_ptr_array_add(grant->image_files, g_strdup(file->content->digest));
    }
}

FarmGrant *farm_grants_of_host(FarmGrants *grants, const FarmScheduler *scheduler, FarmStore *store,
                               const char *host_id)
{
    FarmGrant *grant = g_new(FarmGrant, 1);
    grant->scopes = g_ptr_array_new_with_free_func(scope_release);
    grant->image_files = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) cells = farm_scheduler_cells_on(scheduler, host_id);
    for (guint i = 0; i < cells->len; i++) {
        const Farm__Cell *cell = cells->pdata[i];
        const Farm__Recipe *recipe = cell->recipe;
        const Farm__Run *run = farm_scheduler_find_run(scheduler, cell->run);
        if (!*recipe->workdir)
            g_ptr_array_add(grant->scopes, acquire_scope(grants, store, run, NULL, 0));
        if (recipe->n_after_cells > 0)
            g_ptr_array_add(grant->scopes, acquire_scope(grants, store, run, recipe->after_cells,
                                                         recipe->n_after_cells));
        add_image_files(grant, recipe->image);
    }
    return grant;
}

void farm_grant_free(FarmGrant *grant)
{
    if (!grant)
        return;
    g_ptr_array_unref(grant->scopes);
    g_ptr_array_unref(grant->image_files);
    g_free(grant);
}

bool farm_host_has_work(const FarmScheduler *scheduler, const char *host_id)
{
    g_autoptr(GPtrArray) cells = farm_scheduler_cells_on(scheduler, host_id);
    return cells->len > 0;
}

bool farm_host_needs_outputs(const FarmScheduler *scheduler, const char *host_id, uint64_t run,
                             uint32_t cell)
{
    g_autoptr(GPtrArray) cells = farm_scheduler_cells_on(scheduler, host_id);
    for (guint i = 0; i < cells->len; i++) {
        const Farm__Cell *own = cells->pdata[i];
        if (own->run == run &&
            farm_cells_have(own->recipe->after_cells, own->recipe->n_after_cells, cell))
            return true;
    }
    return false;
}

/* ---- Checking ---- */

static bool collect_digest(const void *record, void *digests, GError **error G_GNUC_UNUSED)
{
    const Farm__TreeEntry *entry = record;
    if (entry->content)
        g_ptr_array_add(digests, g_strdup(entry->content->digest));
    return true;
}

/* A tree that cannot be read grants nothing, and is tried again, since it may heal. */
static void read_trees(Scope *scope, const FarmBlobs *blobs, GError **first_error)
{
    for (guint i = scope->unread->len; i-- > 0;) {
        g_autoptr(GPtrArray) digests = g_ptr_array_new_with_free_func(g_free);
        if (!farm_blobs_read_records(blobs, scope->unread->pdata[i], &farm__tree_entry__descriptor,
                                     collect_digest, digests, farm_first_error(first_error)))
            continue;
        for (guint j = 0; j < digests->len; j++)
            g_hash_table_add(scope->digests, g_steal_pointer(&digests->pdata[j]));
        g_ptr_array_remove_index_fast(scope->unread, i);
    }
}

bool farm_grant_check(const FarmGrant *grant, const FarmBlobs *blobs, const char *digest,
                      GError **error)
{
    if (g_ptr_array_find_with_equal_func(grant->image_files, digest, g_str_equal, NULL))
        return true;
    g_autoptr(GError) unreadable = NULL;
    for (guint i = 0; i < grant->scopes->len; i++) {
        Scope *scope = grant->scopes->pdata[i];
        if (!g_hash_table_contains(scope->digests, digest))
            read_trees(scope, blobs, &unreadable);
        if (g_hash_table_contains(scope->digests, digest))
            return true;
    }
    if (!unreadable)
        return farm_fail(error, FARM_ERROR_REFUSED, "no work of this host needs blob %s", digest);
    g_propagate_error(error, g_steal_pointer(&unreadable));
    return false;
}
