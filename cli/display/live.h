/* A run while it lasts: a line for each verdict, and below those, on a terminal, what is running
 * where. Elsewhere a heartbeat line stands in for that. */
#pragma once
#include "cli/display/terminal.h"
#include "cli/view.h"

typedef struct FarmLive FarmLive;

FarmLive *farm_live_new(const FarmView *view, FarmScreen screen);
/* Leaves only the lines that are meant to stay. */
void farm_live_free(FarmLive *live);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmLive, farm_live_free)

void farm_live_update(FarmLive *live, const Farm__Progress *progress);
void farm_live_note(FarmLive *live, const char *heading, const char *text);

/* Prints how far the run has come and what is running, to stay. */
void farm_live_print_state(const FarmView *view, const FarmScreen *screen,
                           const Farm__Progress *progress);
