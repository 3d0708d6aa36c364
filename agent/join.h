/* The agent's key: made once, in trade for a token, and then kept in its folder. */
#pragma once
#include "proto/keys.h"

/* `token` may be NULL, and is used only if there is no key that its coordinator accepts. While the
 * coordinator is down, this says so and waits. */
FarmCredentials *farm_agent_join(const char *home, const char *token, const char *name,
                                 GError **error);
