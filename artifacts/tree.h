/* A tree is a blob of TreeEntry records: a snapshot, or the artifacts of a task. Trees come from
 * other machines, so nothing in one can reach outside the folder that it is unpacked in. */
#pragma once
#include "artifacts/blobs.h"
#include "artifacts/tally.h"

/* The distinct contents that the tree's files need, as owned Farm__Blob, with checked digests. The
 * tree itself must be in place or in `blobs`. */
GPtrArray *farm_tree_contents(const FarmBlobs *blobs, const Farm__Blob *tree, GError **error);

/* Writes the tree into `folder`, which is made if need be. Files that are in the way are replaced,
 * and no symlink is followed. A path that is absolute, or has an empty, `.` or `..` part, is
 * FARM_ERROR_INPUT. A folder in the way of a file is an error, and is left as it is. */
bool farm_tree_unpack(const FarmBlobs *blobs, const Farm__Blob *tree, const char *folder,
                      GError **error);

/* The same for a person, whose tools may follow symlinks: one that could lead out of the tree
 * becomes a file that holds its target, and is added to `*n_flattened`. The tree goes in the
 * relative path `below`, which may be empty, and is not reached through a symlink either. */
bool farm_tree_export(const FarmBlobs *blobs, const Farm__Blob *tree, const char *folder,
                      const char *below, uint64_t *n_flattened, GError **error);

/* Whether each entry is sound, and the tree is within the tally's limits. */
bool farm_tree_check(const FarmBlobs *blobs, const Farm__Blob *tree, FarmTally tally,
                     GError **error);

/* Builds a tree, storing the contents of its files in `blobs`. Cheap if nothing is added. */
typedef struct FarmTreeBuilder FarmTreeBuilder;

FarmTreeBuilder *farm_tree_builder_new(FarmBlobs *blobs);
void farm_tree_builder_free(FarmTreeBuilder *builder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmTreeBuilder, farm_tree_builder_free)

/* From now on, a symlink that could lead out of the tree is kept as a file that holds its target.
 */
void farm_tree_builder_flatten_links(FarmTreeBuilder *builder);

/* Counts what adding `source` would bring, without reading any file, and fails once all that was
 * weighed is past a limit. Whatever is at fault by itself is left for the adding to name. */
bool farm_tree_builder_weigh(FarmTreeBuilder *builder, const char *source, GError **error);

/* Adds what is at `source` under the relative path `name`, and all below it if it is a folder. An
 * empty name adds a folder's contents at the top. Symlinks are kept as symlinks; sockets, pipes
 * and devices are left out. Folders of one name merge, and adding a source again under the same
 * name changes nothing. Any other clash, or a name that leads outside, is FARM_ERROR_INPUT. After
 * an error, all else that is in the folder has still been added. */
bool farm_tree_builder_add(FarmTreeBuilder *builder, const char *source, const char *name,
                           GError **error);
/* Whether a file could be added under this name without clashing with what was added before. */
bool farm_tree_builder_is_free(const FarmTreeBuilder *builder, const char *name);
/* Sets `*tree`, which is in place if it is small, and NULL if nothing was added. */
bool farm_tree_builder_finish(FarmTreeBuilder *builder, Farm__Blob **tree, GError **error);
