/* Recognises what kcov leaves in its output folder:
 *
 *     NAME.HEX/            one run
 *     NAME                 an absolute symlink to it, or a copy once an archive has followed that
 *     kcov-merged/         the runs together, without their counts
 *     merged-kcov-output/  the state behind that, from `kcov --merge` */
#pragma once
#include <glib.h>
#include <stdbool.h>

typedef enum {
    FARM_KCOV_NONE,
    FARM_KCOV_REPORTS, /* a run under another name, perhaps among other things */
    FARM_KCOV_RUN,
    FARM_KCOV_MERGED,
    FARM_KCOV_STATE,
} FarmKcovFolder;

/* Takes a real path. */
FarmKcovFolder farm_kcov_folder_kind(const char *folder);
/* Whether kcov gives this name to a file of a run, or to one in its metadata folder. */
bool farm_kcov_is_part(const char *name);
bool farm_kcov_is_metadata(const char *name);
bool farm_kcov_has_part(const char *folder, const char *name);
/* "DIR/NAME" for "DIR/NAME.HEX", or else NULL. */
char *farm_kcov_alias(const char *run);
/* If this is kcov's symlink, the path beside it that it stands for. Or else NULL. */
char *farm_kcov_link_target(const char *path);
