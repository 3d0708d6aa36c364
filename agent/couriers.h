/* Moves the agent's bulk data, on threads and connections apart from its heartbeats: one for files
 * and one for logs, so that a large artifact does not hold up a live log. A transfer is tried until
 * it succeeds or cannot succeed. */
#pragma once
#include "proto/keys.h"
#include "proto/messages.h"

typedef struct FarmCouriers FarmCouriers;

/* Called on the main loop. `failure` is NULL on success. */
typedef void (*FarmDelivered)(uint64_t id, const char *failure, void *user);

typedef struct {
    const char *home;
    const FarmCredentials *credentials;
    FarmDelivered on_fetched;  /* of a shard */
    FarmDelivered on_uploaded; /* of a task */
    void *user;
} FarmCouriersSetup;

FarmCouriers *farm_couriers_new(const FarmCouriersSetup *setup);
/* Breaks off whatever is under way, without calling back. */
void farm_couriers_free(FarmCouriers *couriers);

void farm_couriers_fetch(FarmCouriers *couriers, uint64_t shard, const Farm__Blob *snapshot);
void farm_couriers_upload(FarmCouriers *couriers, const Farm__Result *result);

/* Sends what a running task's log has gained. */
void farm_couriers_follow_log(FarmCouriers *couriers, uint64_t task);
void farm_couriers_unfollow_log(FarmCouriers *couriers, uint64_t task);
