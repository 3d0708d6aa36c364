/* The process that owns a slot: its workspace, and every process that a shard starts there. It is
 * apart from the agent so that it can stop the unit and run `teardown` even if the agent dies. */
#pragma once
#include "base/error.h"

/* Serves the agent on FARM_CHANNEL_FD until that closes. */
bool farm_supervisor_serve(const char *home, const char *slot, const char *host, GError **error);

/* Removes the workspaces that no supervisor is using. */
void farm_supervisor_sweep(const char *home);

/* The agent's copies of snapshots. */
char *farm_supervisor_cache_path(const char *home);
