/* The end of a turn: commit, and only then send. The daemon and the simulator both end their turns
 * here, and send in no other way, so nothing is acknowledged before it is on disk. */
#pragma once
#include "coordinator/store.h"

#define FARM_REPLY(CASE, field, value)                                                             \
    ((Farm__Reply){.base = PROTOBUF_C_MESSAGE_INIT(&farm__reply__descriptor),                      \
                   .body_case = FARM__REPLY__BODY_##CASE,                                          \
                   .field = (value)})

typedef struct FarmOutbox FarmOutbox;

typedef struct {
    void (*send)(const FarmRoute *route, GBytes *reply, void *user);
    /* The turn's writes were undone: go back to what is on disk, as a restart would. */
    void (*go_back)(const GError *failure, void *user);
    void *user;
} FarmOutboxSetup;

FarmOutbox *farm_outbox_new(const FarmOutboxSetup *setup);
/* Sends nothing. */
void farm_outbox_free(FarmOutbox *outbox);

/* `id` is the request's, or 0 for a message to an agent. */
void farm_outbox_post(FarmOutbox *outbox, const FarmRoute *route, uint64_t id, Farm__Reply reply);
void farm_outbox_post_error(FarmOutbox *outbox, const FarmRoute *route, uint64_t id,
                            const GError *error);

/* The request ran into a damaged record. Trying again would not help it, so it is told why. */
void farm_outbox_blame(FarmOutbox *outbox, const FarmRoute *route, uint64_t id);

/* If the commit fails, nothing that was posted goes out, and each request is told to try again. */
void farm_outbox_commit_and_send(FarmOutbox *outbox, FarmStore *store);
