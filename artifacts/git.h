/* Asks the git program which files belong to a project. Folders are given as real paths, with no
 * symlink in them. Variables such as GIT_DIR, which a hook inherits, have no say. */
#pragma once
#include "base/error.h"

/* Whether the folder is the top of a work tree. Starts no process. */
bool farm_git_is_top(const char *folder);
/* The top of the work tree that holds the folder, or NULL. Starts no process. */
char *farm_git_find_top(const char *folder);

bool farm_git_is_installed(void);

/* The tracked and untracked-but-not-ignored paths below `folder`, relative to it, as git lists
 * them: some may be gone or repeated, and a repository inside is one path. */
GPtrArray *farm_git_list(const char *top, const char *folder, GError **error);

/* Sets whether the repository's ignore rules cover the folder as a whole. */
bool farm_git_ignores(const char *top, const char *folder, bool *ignored, GError **error);
