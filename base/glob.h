/* Globs for paths and for names.
 *
 * In a path glob, `*`, `?` and `[...]` work as in a shell, within one part of the path, and skip
 * names that start with a dot. A part that is just `**` stands for any number of folders, none
 * included. `{a,b}` gives alternatives, and a backslash makes the next character plain. A leading
 * `./` and a trailing `/` mean nothing, and `.` is the root itself.
 *
 * Like `*`, `**` skips names that start with a dot. As the last part, it matches files too. */
#pragma once
#include "base/error.h"

enum {
    FARM_MAX_GLOB_BYTES = 4096,
    FARM_MAX_GLOB_ALTERNATIVES = 1000,
};

/* Whether a path glob is within the limits. The functions below need that, and may else miss some
 * of its alternatives. */
bool farm_glob_check(const char *glob, GError **error);
bool farm_glob_check_all(char *const *globs, size_t n_globs, GError **error);

/* Whether the glob matches this relative path. */
bool farm_glob_matches(const char *glob, const char *path);
/* Whether the glob matches the path or one of the folders above it. */
bool farm_glob_covers(const char *glob, const char *path);

/* The paths that any of the globs match, files and folders alike, sorted by bytes, each once. They
 * are relative to `root`, except that an absolute glob gives absolute paths. `**` never follows a
 * symlink. A glob that matches nothing is no error; a folder that cannot be read is. */
GPtrArray *farm_glob_find(const char *root, char *const *globs, size_t n_globs, GError **error);
/* The same, but passes over what cannot be read, and sets `*trouble` to the first such cause. */
GPtrArray *farm_glob_find_readable(const char *root, char *const *globs, size_t n_globs,
                                   GError **trouble);

/* Whether a unit's name is the pattern itself, or matches it with `*` standing for any text, '/'
 * included. Braces are plain here. */
bool farm_glob_matches_name(const char *pattern, const char *name);

/* A glob, of either kind, that matches just this text. */
char *farm_glob_escape(const char *text);
