/* A run's coverage and the sources that it measured, as a client reads them. */
#pragma once
#include "artifacts/coverage/coverage.h"
#include "artifacts/coverage/sources.h"
#include "cli/pick.h"

/* Whether a picked cell has `coverage`. A NULL `pick`, here and below, picks all. */
bool farm_view_measures_coverage(const FarmView *view, const FarmPick *pick);
/* The merge of the picked cells. In a run that has not ended, the units to come are gaps. */
FarmCoverage *farm_view_coverage(FarmView *view, const FarmPick *pick, GError **error);
/* The same for one cell, from 1. */
FarmCoverage *farm_view_cell_coverage(FarmView *view, uint32_t cell, GError **error);

/* Reads from the run's snapshot. The view must outlive it. */
FarmSources *farm_view_sources_new(FarmView *view);
void farm_view_sources_free(FarmSources *sources);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmSources, farm_view_sources_free)
