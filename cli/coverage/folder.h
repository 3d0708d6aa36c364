/* The folder that --out names. It may hold other people's files: ours are told by how they start,
 * and no other is replaced or removed. */
#pragma once
#include "artifacts/coverage/sources.h"
#include "cli/coverage/findings.h"

/* Leaves nothing of an earlier result's coverage. Fails if another's
 * file is in the way. */
bool farm_out_folder_write(const char *folder, const FarmFindings *findings,
                           const FarmSources *sources, const char *title, GError **error);
bool farm_out_folder_remove_coverage(const char *folder, GError **error);
bool farm_out_folder_has_coverage(const char *folder);

/* Fails if there is a file at `path` that does not start so. */
bool farm_out_file_check(const char *path, const char *start, GError **error);
/* Removes the file if it starts so. */
bool farm_out_file_remove(const char *path, const char *start, GError **error);

#define FARM_OUT_OPTION(target)                                                                    \
    FARM_TEXT("out", 'o', target, "DIR", "Write HTML, JSON, lcov, Cobertura, SimpleCov and badges")
