/* A run as a site that opens from disk. */
#pragma once
#include "cli/view.h"

/* Writes FOLDER/index.html and what that needs, in place of a site that was written there. */
bool farm_site_write(FarmView *view, const char *folder, GError **error);
