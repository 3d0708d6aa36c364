/* The agent's supervisors: one process a slot, started when first needed. */
#pragma once
#include "proto/messages.h"

typedef struct FarmSlots FarmSlots;

typedef struct {
    const char *home;
    const char *host;
    size_t n_slots;
    /* Never called from within farm_slots_order(). */
    void (*on_event)(const Farm__SlotEvent *event, void *user);
    void (*on_death)(size_t slot, const char *how, void *user);
    void *user;
} FarmSlotsSetup;

FarmSlots *farm_slots_new(const FarmSlotsSetup *setup);
/* Dismisses the supervisors, and waits until they have stopped their work and torn down. */
void farm_slots_free(FarmSlots *slots);

/* Starts its supervisor ahead of need, as loading one takes a while. */
void farm_slots_prepare(FarmSlots *slots, size_t slot);
void farm_slots_order(FarmSlots *slots, size_t slot, const Farm__ShardOrder *order);

/* To be called on SIGCHLD. Kills whatever a dead supervisor has left. */
void farm_slots_reap(FarmSlots *slots);
