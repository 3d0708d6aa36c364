/* What run, submit and rerun share: the options for how a run is carried out, and starting it. */
#pragma once
#include "cli/commands.h"
#include "cli/view.h"

/* As typed. Each text may be NULL. */
typedef struct {
    char *priority, *repeat, *host_wait;
    gboolean fail_fast, json, detach;
} FarmManner;

void farm_manner_clear(FarmManner *manner);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FarmManner, farm_manner_clear)

#define FARM_MANNER_OPTIONS(manner)                                                                \
    FARM_TEXT("priority", 0, &(manner).priority, "N",                                              \
              "Higher goes first; may be negative (default: 0)"),                                  \
        FARM_FLAG("fail-fast", 0, &(manner).fail_fast, "Stop the run at the first failure"),       \
        FARM_TEXT("repeat", 0, &(manner).repeat, "N",                                              \
                  "Run each unit N times, to find flaky ones"),                                    \
        FARM_JSON_FLAG(&(manner).json)

/* Those that only make sense on a farm. */
#define FARM_MANNER_FARM_OPTIONS(manner)                                                           \
    FARM_FLAG("detach", 0, &(manner).detach, "Print the run's number, and do not follow it"),      \
        FARM_TEXT("host-wait", 0, &(manner).host_wait, "DURATION",                                 \
                  "How long to wait for a host that fits (default: 10m)")

/* Sets every field that the options stand for, whether or not they were given. */
bool farm_manner_apply(const FarmManner *manner, Farm__Submission *submission, GError **error);

/* Starts the run, whose blobs the coordinator has, and makes it the one that `last` names. `detail`
 * ends the line that says so. */
Farm__Run *farm_launch_submit(FarmSession *session, Farm__Submission *submission,
                              const char *detail, GError **error);
/* Follows the run, unless the manner is detached. Returns the exit status, or -1. */
int farm_launch_attend(FarmView *view, const FarmManner *manner, int signals, GError **error);
