/* The real daemon in the test's own process, without its socket. Its loop turns only when the test
 * says so. Every request comes from its admin. */
#pragma once
#include "coordinator/daemon.h"
#include "proto/client.h"
#include "tests/support/testing.h"

typedef struct {
    char *home;
    FarmCoordinatorOptions options;
    FarmDaemon daemon;
    Farm__Reply *reply;
    GPtrArray *orders; /* every Farm__ToAgent so far */
    int64_t deadline_ms;
} Rig;

/* Its home is `name` in `folder`. */
Rig *rig_open(const char *folder, const char *name);
void rig_close(Rig *rig);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rig, rig_close)

/* One pass of the loop. */
void rig_go_on(const Rig *rig);
/* Handles the request in a turn of its own, and waits for nothing. */
void rig_tell(Rig *rig, Farm__Request request);
/* Runs the loop until there is an answer. A Failure becomes the error. */
Farm__Reply *rig_ask(Rig *rig, Farm__Request request, GError **error);
/* The same for a request that must succeed. */
Farm__Reply *rig_demand(Rig *rig, Farm__Request request);
