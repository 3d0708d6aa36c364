/* Moves the agent's bulk data, on threads and connections apart from its heartbeats: one for files
 * and one for logs, so that a large artifact does not hold up a live log. A transfer is tried until
 * it succeeds or cannot succeed. */
#pragma once
#include "proto/keys.h"
#include "proto/messages.h"

typedef struct FarmCouriers FarmCouriers;

typedef struct {
    const char *home;
    const FarmCredentials *credentials;
    /* Called on the main loop. `failure` is NULL on success. `gathered` is the opening after
     * farm_inputs_fetch(), or NULL if it has no inputs. */
    void (*on_fetched)(uint64_t shard, const Farm__ShardOpening *gathered, const char *failure,
                       void *user);
    void (*on_uploaded)(uint64_t task, const char *failure, void *user);
    void *user;
    uint64_t cache_bytes; /* the limit of the cache */
} FarmCouriersSetup;

FarmCouriers *farm_couriers_new(const FarmCouriersSetup *setup);
/* Breaks off whatever is under way, without calling back. */
void farm_couriers_free(FarmCouriers *couriers);

/* What it fetches stays in the cache until the shard's teardown is forgotten. */
void farm_couriers_fetch(FarmCouriers *couriers, uint64_t shard, const Farm__ShardOpening *opening);
void farm_couriers_upload(FarmCouriers *couriers, const Farm__Result *result);

/* Sends what a running task's log has gained. */
void farm_couriers_follow_log(FarmCouriers *couriers, uint64_t task);
void farm_couriers_unfollow_log(FarmCouriers *couriers, uint64_t task);

/* The agent has no more to do with the task. */
void farm_couriers_forget(FarmCouriers *couriers, uint64_t task);
