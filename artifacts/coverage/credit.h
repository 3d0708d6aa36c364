/* What a unit of a run adds to its cell's coverage: that of one attempt, or a gap. */
#pragma once
#include "artifacts/coverage/coverage.h"
#include "artifacts/records.h"

/* Passes the CoverageEntry records of a blob to the sink. */
typedef bool (*FarmEntryReader)(const Farm__Blob *blob, FarmRecordSink sink, void *sink_user,
                                void *user, GError **error);

typedef struct {
    const char *cell; /* its label */
    const Farm__UnitState *unit;
    const Farm__Task *attempt; /* its `coverage_task`, or NULL */
} FarmCredit;

/* A blob that cannot be read is a gap too. Returns a bit for each tool that gave lines. */
unsigned farm_coverage_credit(FarmCoverage *coverage, const FarmCredit *credit,
                              FarmEntryReader read, void *user);
/* For a cell whose units are unknown. */
void farm_coverage_credit_unlisted(FarmCoverage *coverage, const char *cell);
