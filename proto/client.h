/* Blocking requests to a coordinator, for the command line and for threads that move bulk data. */
#pragma once
#include "proto/link.h"

typedef struct FarmClient FarmClient;

/* Decides whether to try again, when the coordinator has been unreachable for `failing_ms`. */
typedef bool (*FarmRetryPolicy)(GError *cause, int64_t failing_ms, void *user);

/* Connects when first used. With no policy it tries for a moment, in case the coordinator is just
 * starting. */
FarmClient *farm_client_new(const FarmCredentials *credentials);
void farm_client_free(FarmClient *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmClient, farm_client_free)

void farm_client_set_policy(FarmClient *client, FarmRetryPolicy policy, void *user);
/* While `fd` can be read, every wait fails with FARM_ERROR_INTERRUPTED. */
void farm_client_set_interrupt(FarmClient *client, int fd);
const FarmCredentials *farm_client_credentials(const FarmClient *client);

/* Sends a request until it is answered or the policy gives up. A Failure becomes the error. */
Farm__Reply *farm_client_call(FarmClient *client, Farm__Request *request,
                              Farm__Reply__BodyCase expected, GError **error);

/* The parts of a call, for several requests in flight. An error drops the connection with all that
 * was in flight, and a caller that gives up midway must do the same. */
bool farm_client_send(FarmClient *client, Farm__Request *request, GError **error);
Farm__Reply *farm_client_receive(FarmClient *client, Farm__Reply__BodyCase expected,
                                 GError **error);
void farm_client_disconnect(FarmClient *client);
/* If the policy wants another try, pauses, clears `*cause` and returns true. */
bool farm_client_retry(FarmClient *client, GError **cause);

/* Trades the client's token for a new key. */
FarmCredentials *farm_client_enrol(FarmClient *client, const char *name, bool as_agent,
                                   Farm__Role *role, GError **error);

/* A request with one of its bodies set: FARM_REQUEST(CANCEL, cancel, 12). */
#define FARM_REQUEST(CASE, field, value)                                                           \
    ((Farm__Request){.base = PROTOBUF_C_MESSAGE_INIT(&farm__request__descriptor),                  \
                     .body_case = FARM__REQUEST__BODY_##CASE,                                      \
                     .field = (value)})
