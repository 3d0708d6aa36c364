/* Writes a run as JUnit XML that is well-formed whatever the tests printed, and that is green only
 * if the run was. It streams: one case is held at a time. */
#pragma once
#include "artifacts/records.h"

typedef struct FarmJunitWriter FarmJunitWriter;

typedef struct {
    const Farm__Recipe *recipe;
    const Farm__UnitState *state;
    /* Passes each Farm__Case of the last attempt. It is called twice, as the counts come first. */
    bool (*each_case)(const void *source, FarmRecordSink sink, void *user, GError **error);
    const void *source;
    GBytes *log_tail; /* raw bytes; may be NULL */
} FarmJunitUnit;

FarmJunitWriter *farm_junit_writer_new(const Farm__Run *run, FarmSink sink, void *user);
void farm_junit_writer_free(FarmJunitWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmJunitWriter, farm_junit_writer_free)

/* A unit is a <testsuite>. One whose verdict its cases do not explain gets a case that does. */
bool farm_junit_writer_add_unit(FarmJunitWriter *writer, const FarmJunitUnit *unit, GError **error);
/* `recipe` is NULL for a problem of the whole run. */
bool farm_junit_writer_add_problem(FarmJunitWriter *writer, const Farm__Recipe *recipe,
                                   const Farm__Problem *problem, GError **error);
bool farm_junit_writer_finish(FarmJunitWriter *writer, GError **error);
