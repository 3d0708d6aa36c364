/* Joins JUnit files into one that is well-formed whatever they held, whose totals count its cases,
 * and that is green only if they all were. It streams, through a temporary file. */
#pragma once
#include "base/error.h"

#include <stdint.h>
#include <stdio.h>

/* How a joined file starts. */
#define FARM_JOINED_START                                                                          \
    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"farm merge\""

typedef struct {
    uint64_t tests, failures, errors, skipped, duration_us;
} FarmJunitTotals;

typedef struct FarmJoin FarmJoin;

FarmJoin *farm_join_new(GError **error);
void farm_join_free(FarmJoin *join);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmJoin, farm_join_free)

/* Fails with the reason, and adds nothing, if the file is not a whole report. Sets `*warning` if it
 * has a failure that no case shows. */
bool farm_join_add_file(FarmJoin *join, const char *path, char **warning, GError **error);
/* Adds a case with an <error>, for an input that gave none of its own. */
void farm_join_add_loss(FarmJoin *join, const char *name, const char *reason);

FarmJunitTotals farm_join_totals(const FarmJoin *join);
/* The caller checks the stream for errors. */
bool farm_join_write(FarmJoin *join, FILE *stream, GError **error);
