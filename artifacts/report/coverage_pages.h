/* Coverage as pages that open from disk: an index, and each file's annotated source. */
#pragma once
#include "artifacts/coverage/coverage.h"
#include "artifacts/coverage/sources.h"

/* Writes FOLDER/index.html and what that needs, all below the folder, which is made if need be. A
 * file with no source is shown by its line numbers. `back_link`, which may be NULL, is the relative
 * address of the page that leads here. */
bool farm_coverage_pages_write(const FarmCoverage *coverage, const FarmSources *sources,
                               const char *title, const char *back_link, const char *folder,
                               GError **error);
