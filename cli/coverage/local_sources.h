/* Sources from folders on this machine. A path in an input never leads out of them. */
#pragma once
#include "artifacts/coverage/sources.h"

/* Tries each of the roots, which may be NULL, and then the current folder. */
FarmSources *farm_local_sources_new(char *const *roots);
void farm_local_sources_free(FarmSources *sources);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmSources, farm_local_sources_free)
