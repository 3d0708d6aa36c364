/* A folder of generated files, which may hold other people's files too. A list in it names ours, so
 * that writing it again removes all of those and no other. */
#pragma once
#include "base/files.h"

typedef struct FarmPages FarmPages;

/* Makes the folder if need be, and removes what was written there before. */
FarmPages *farm_pages_open(const char *folder, GError **error);
void farm_pages_free(FarmPages *pages);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmPages, farm_pages_free)

/* For a folder that farm names below the one that it was given: fails if that is a symlink. */
bool farm_pages_check_subfolder(const char *folder, GError **error);

/* Removes what was written there before, and the folder if that leaves it empty. A symlink is left
 * alone. */
bool farm_pages_remove(const char *folder, GError **error);

/* Adds to a file, which the first call for it makes. Fails if someone else's is in the way. `name`
 * is "FILE" or "FOLDER/FILE", of lower-case letters, digits, '-' and '.'. */
bool farm_pages_write(FarmPages *pages, const char *name, const void *data, size_t size,
                      GError **error);
bool farm_pages_write_text(FarmPages *pages, const char *name, const char *text, GError **error);
bool farm_pages_have(const FarmPages *pages, const char *name);
