/* farm's real programs, for tests that say to them what the command line cannot. */
#pragma once
#include "proto/client.h"
#include "tests/support/folders.h"

enum {
    LIVE_PATIENCE_MS = 60 * 1000,
};

/* Starts a script as run_script() would, with farm's programs on its PATH and FARM_HOME at `home`
 * in the folder. It should `exec` the program, which dies with this process. */
GPid live_start(const char *folder, const char *script);
/* Sends SIGTERM, and expects exit status 0. */
void live_stop(GPid pid);

/* A coordinator on loopback. */
typedef struct {
    char *folder;
    GPid pid;
    FarmClient *admin;
} LiveFarm;

/* Fixtures that put one in `*state`. */
int live_farm_setup(void **state);
int live_farm_teardown(void **state);
#define live_test(function)                                                                        \
    cmocka_unit_test_setup_teardown(function, live_farm_setup, live_farm_teardown)
void live_farm_restart(LiveFarm *farm);

/* Runs a script in the project's folder, where `farm` is the admin's. It must print `expected`. */
void live_run(const LiveFarm *farm, const char *script, const char *expected);

/* A FarmRetryPolicy. */
bool live_be_patient(GError *cause, int64_t failing_ms, void *user);
/* Clients with a new token, and with a key that one was traded for. */
FarmClient *live_token(const LiveFarm *farm, Farm__Role role, uint64_t ttl_ms);
FarmClient *live_key(const LiveFarm *farm, Farm__Role role, const char *name);
void live_revoke(const LiveFarm *farm, const FarmClient *client);

/* A connection whose handshake is done. Unlike a client's, it outlasts a refusal. */
FarmLink *live_link(const FarmClient *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmLink, farm_link_close)
void live_send(FarmLink *link, const Farm__Request *request);
/* A Failure becomes the error. */
Farm__Reply *live_receive(FarmLink *link, GError **error);
/* The error that a request gets, or NULL. */
GError *live_ask(FarmLink *link, const Farm__Request *request);

/* Plays a host with one slot, whose label `name` is its name. */
typedef struct {
    FarmClient *client;
    FarmLink *link;
    uint64_t sequence;
    Farm__ShardOpening *opening; /* the last */
    uint64_t task;               /* of the last unit that it was given */
} LiveHost;

LiveHost *live_host_new(const LiveFarm *farm, const char *name);
void live_host_free(LiveHost *host);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LiveHost, live_host_free)

/* Waits for a shard, passes its setup, and waits for a unit. */
void live_host_take_unit(LiveHost *host);
/* The result of a unit that passed. */
Farm__Result live_pass(uint64_t task);
/* Waits until it is acknowledged. */
void live_host_report(LiveHost *host, const Farm__Result *result);
