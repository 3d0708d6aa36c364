/* Finds the cells and the unit of a run that a command line means. */
#pragma once
#include "cli/commands.h"
#include "cli/view.h"

/* As typed. Each may be NULL. */
typedef struct {
    char *job;
    GStrv sets, profiles;
    char *attempt;
} FarmPick;

void farm_pick_clear(FarmPick *pick);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FarmPick, farm_pick_clear)

#define FARM_PICK_CELL_OPTIONS(pick)                                                               \
    FARM_TEXT("job", 0, &(pick).job, "JOB", "Look only in this job"),                              \
        FARM_TEXTS("set", 0, &(pick).sets, "AXIS=A", "Look only in cells with this matrix value"), \
        FARM_TEXTS("profile", 'p', &(pick).profiles, "PROFILE", "Short for --set profile=PROFILE")
#define FARM_PICK_OPTIONS(pick)                                                                    \
    FARM_PICK_CELL_OPTIONS(pick),                                                                  \
        FARM_TEXT("attempt", 0, &(pick).attempt, "N", "This attempt, from 1 (default: the last)")

bool farm_pick_has_cell(const FarmPick *pick, const Farm__Recipe *recipe);
/* Whether any cell of the run is picked. */
bool farm_pick_check(const FarmPick *pick, const FarmView *view, GError **error);
/* The index of the one cell that is picked, or 0. */
uint32_t farm_pick_cell(const FarmPick *pick, const FarmView *view, GError **error);
/* `unit` is a name or an id. None is FARM_ERROR_NOT_FOUND, and several FARM_ERROR_INPUT. */
Farm__UnitReport *farm_pick_unit(const FarmPick *pick, FarmView *view, const char *unit,
                                 GError **error);
/* The attempt with this number, or the last one for 0. NULL if there is none. */
const Farm__Task *farm_pick_attempt(const Farm__UnitReport *unit, uint32_t number);
