/* Reads what a `list` command prints: a unit a line, as a name or as a JSON object. It streams. */
#pragma once
#include "proto/messages.h"

typedef struct FarmListing FarmListing;

/* The unit is borrowed, and has passed farm_unit_check(). */
typedef bool (*FarmUnitSink)(const Farm__Unit *unit, void *user, GError **error);

FarmListing *farm_listing_new(FarmUnitSink sink, void *user);
void farm_listing_free(FarmListing *listing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmListing, farm_listing_free)

/* A sink whose `user` is the listing. Blank lines are passed over, and a unit that is listed twice
 * in the same way counts once. Errors start with "line N: ". */
bool farm_listing_write(const void *data, size_t size, void *listing, GError **error);
bool farm_listing_finish(FarmListing *listing, GError **error);

/* Whether the unit can be run: its name is UTF-8 and not empty, its variables have proper names,
 * and it is within the limits. */
bool farm_unit_check(const Farm__Unit *unit, GError **error);
