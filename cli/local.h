/* The farm of one machine: a coordinator that is started when the folder has none, and the agent
 * of a `farm run`. Each leaves by itself if we are killed. */
#pragma once
#include "agent/host.h"

#define FARM_LOCAL_READY "ready"

#define FARM_LOCAL_HOST_OPTIONS(host)                                                              \
    FARM_TEXT("slots", 'j', &(host).slots, "SLOTS",                                                \
              "Units to run at once (default: one a processor)"),                                  \
        FARM_TEXTS("label", 0, &(host).labels, "K=V", "Give this machine a label"),                \
        FARM_TEXT("config", 0, &(host).config, "FILE",                                             \
                  "This machine's settings, as for desk-agent")

typedef struct FarmLocal FarmLocal;

/* Returns once a coordinator listens in `home`. */
FarmLocal *farm_local_enter(const char *home, GError **error);
/* Waits until whatever only we needed has gone. */
void farm_local_leave(FarmLocal *local);

/* Starts another coordinator if the last one has gone. */
bool farm_local_ensure_coordinator(FarmLocal *local, GError **error);

/* The host that the agent will be. Without `asks_commands`, it lacks the labels that come from
 * commands. */
Farm__Host *farm_local_describe_host(const FarmHostOptions *options, bool asks_commands,
                                     GError **error);
bool farm_local_start_agent(FarmLocal *local, const char *run_id, const FarmHostOptions *options,
                            GError **error);
/* Replaces an agent that was killed, and fails if it gave up. */
bool farm_local_tend_agent(FarmLocal *local, GError **error);
/* Tells the agent to leave, without waiting for it. */
void farm_local_dismiss_agent(FarmLocal *local);
/* The same, and farm_local_leave() will not wait for it either. */
void farm_local_abandon_agent(FarmLocal *local);
