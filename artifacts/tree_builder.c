#include "artifacts/tree.h"

#include "artifacts/entry.h"

#include <string.h>

struct FarmTreeBuilder {
    FarmBlobs *blobs;
    FarmBlobWriter *writer; /* NULL until there is an entry */
    GHashTable *leaves;     /* the source of each file and symlink, by name */
    GHashTable *folders;    /* the names of folders, those that are only implied too */
    FarmTally weighed, added;
    bool flattens_links;
};

FarmTreeBuilder *farm_tree_builder_new(FarmBlobs *blobs)
{
    FarmTreeBuilder *builder = g_new0(FarmTreeBuilder, 1);
    builder->blobs = blobs;
    builder->weighed = builder->added = farm_tally_of_artifacts();
    builder->leaves = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    builder->folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return builder;
}

void farm_tree_builder_free(FarmTreeBuilder *builder)
{
    if (!builder)
        return;
    farm_blob_writer_free(builder->writer);
    g_hash_table_unref(builder->leaves);
    g_hash_table_unref(builder->folders);
    g_free(builder);
}

void farm_tree_builder_flatten_links(FarmTreeBuilder *builder)
{
    builder->flattens_links = true;
}

static uint64_t content_bytes(const struct stat *status)
{
    return S_ISREG(status->st_mode) ? status->st_size : 0;
}

bool farm_tree_builder_weigh(FarmTreeBuilder *builder, const char *source, GError **error)
{
    struct stat status;
    if (lstat(source, &status) < 0 || content_bytes(&status) > builder->weighed.max_file_bytes)
        return true;
    g_autofree char *name = g_path_get_basename(source);
    if (!farm_tally_add(&builder->weighed, name, content_bytes(&status), error))
        return false;
    g_autoptr(GPtrArray) children =
        S_ISDIR(status.st_mode) ? farm_entry_names_in(source, NULL) : NULL;
    for (size_t i = 0; children && i < children->len; i++) {
        g_autofree char *child = g_build_filename(source, children->pdata[i], NULL);
        if (!farm_tree_builder_weigh(builder, child, error))
            return false;
    }
    return true;
}

static bool is_free(const FarmTreeBuilder *builder, const char *name)
{
    for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
        g_autofree char *above = g_strndup(name, slash - name);
        if (g_hash_table_contains(builder->leaves, above))
            return false;
    }
    return *name && !g_hash_table_contains(builder->leaves, name) &&
           !g_hash_table_contains(builder->folders, name);
}

bool farm_tree_builder_is_free(const FarmTreeBuilder *builder, const char *name)
{
    g_autofree char *tidy = farm_entry_tidy_path(name, NULL);
    return tidy && is_free(builder, tidy);
}

static void take_name(FarmTreeBuilder *builder, const char *source, mode_t mode, const char *name)
{
    for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/'))
        g_hash_table_add(builder->folders, g_strndup(name, slash - name));
    if (S_ISDIR(mode))
        g_hash_table_add(builder->folders, g_strdup(name));
    else
        g_hash_table_insert(builder->leaves, g_strdup(name), g_strdup(source));
}

static bool flatten_if_it_leaves(Farm__TreeEntry *link, const char *name, FarmBlobWriter *content,
                                 GError **error)
{
    g_autofree char *target = g_strndup((const char *)link->target.data, link->target.len);
    if (!farm_entry_link_leaves(name, target))
        return true;
    link->kind = FARM__TREE_ENTRY__KIND__FILE;
    link->mode = FARM_FLAT_LINK_MODE;
    g_free(link->target.data);
    link->target = (ProtobufCBinaryData){0};
    return farm_blob_writer_write(target, strlen(target), content, error);
}

static bool add_entry(FarmTreeBuilder *builder, const char *source, const struct stat *status,
                      const char *name, GError **error)
{
    mode_t mode = status->st_mode;
    if (!is_free(builder, name))
        return farm_fail(error, FARM_ERROR_INPUT, "cannot keep %s as '%s': that name is taken",
                         source, name);
    FarmTally foreseen = builder->added;
    if (!farm_tally_add(&foreseen, name, content_bytes(status), error))
        return false;

    g_autoptr(FarmBlobWriter) content = farm_blob_writer_new(builder->blobs, FARM_BLOB_STORED);
    g_autoptr(Farm__TreeEntry) entry =
        farm_entry_read(source, mode, name, farm_blob_writer_write, content, error);
    if (!entry || (S_ISLNK(mode) && builder->flattens_links &&
                   !flatten_if_it_leaves(entry, name, content, error)))
        return false;
    if (entry->kind == FARM__TREE_ENTRY__KIND__FILE) {
        entry->content = farm_blob_writer_finish(content, error);
        if (!entry->content)
            return false;
    }
    /* The file may have grown, and its readers will count it as it is now. */
    if (!farm_tally_add_entry(&builder->added, name, entry, error))
        return false;

    take_name(builder, source, mode, name);
    if (!builder->writer)
        builder->writer = farm_blob_writer_new(builder->blobs, FARM_BLOB_IN_PLACE_IF_SMALL);
    return farm_blob_writer_add(builder->writer, entry, error);
}

static bool add_all(FarmTreeBuilder *builder, const char *source, const char *name, GError **error)
{
    struct stat status;
    if (lstat(source, &status) < 0)
        return farm_fail_errno(error, "cannot read %s", source);
    if (!farm_entry_can_travel(status.st_mode))
        return true;
    if (!S_ISDIR(status.st_mode))
        return g_strcmp0(g_hash_table_lookup(builder->leaves, name), source) == 0 ||
               add_entry(builder, source, &status, name, error);

    bool is_new = *name && !g_hash_table_contains(builder->folders, name);
    if (is_new && !add_entry(builder, source, &status, name, error))
        return false;
    g_autoptr(GPtrArray) children = farm_entry_names_in(source, error);
    if (!children)
        return false;
    bool ok = true;
    for (size_t i = 0; i < children->len; i++) {
        g_autofree char *child_source = g_build_filename(source, children->pdata[i], NULL);
        g_autofree char *child_name = g_build_filename(name, children->pdata[i], NULL);
        ok &= add_all(builder, child_source, child_name, farm_first_error(error));
    }
    return ok;
}

bool farm_tree_builder_add(FarmTreeBuilder *builder, const char *source, const char *name,
                           GError **error)
{
    g_autofree char *tidy = farm_entry_tidy_path(name, error);
    return tidy && add_all(builder, source, tidy, error);
}

bool farm_tree_builder_finish(FarmTreeBuilder *builder, Farm__Blob **tree, GError **error)
{
    *tree = builder->writer ? farm_blob_writer_finish(builder->writer, error) : NULL;
    return *tree || !builder->writer;
}
