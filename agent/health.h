/* Watches the disks that a host's work needs: those of its home, its temporary folder, its images
 * and its workdirs. */
#pragma once
#include "agent/config.h"

typedef struct FarmHealthWatch FarmHealthWatch;
/* Gets what ails the host, or "", on the main loop whenever that has changed. */
typedef void (*FarmHealthListener)(const char *ailment, void *user);

/* It looks once before it returns, and then twice a second. */
FarmHealthWatch *farm_health_watch_new(const char *home, const FarmConfig *config,
                                       FarmHealthListener listener, void *user);
void farm_health_watch_free(FarmHealthWatch *watch);
void farm_health_watch_look(FarmHealthWatch *watch);
/* Takes in what a supervisor saw, which holds until the next look. */
void farm_health_watch_note(FarmHealthWatch *watch, const char *ailment);

/* What ails the disks that this shard uses, or NULL. */
char *farm_health_of_shard(const char *home, const Farm__Provisions *provisions);
