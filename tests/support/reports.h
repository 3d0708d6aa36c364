/* Checking what a reader of results makes of a report. */
#pragma once
#include "shard/formats/format.h"
#include "tests/support/testing.h"

#define SOUND FARM__RESULT__FLAW__SOUND
#define INCOMPLETE FARM__RESULT__FLAW__INCOMPLETE
#define FAILED FARM__RESULT__FLAW__FAILED

typedef struct {
    GString *cases; /* a line each: `verdict name (1500us): message`, less the parts it lacks */
    Farm__Counts counts;
    Farm__Result__Flaw flaw;
    char *detail;
} ReadReport;

void read_report_free(ReadReport *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReadReport, read_report_free)

/* Also asserts what every reader promises: texts within the limits, a detail for each flaw, and the
 * same answer however the bytes are cut. A negative size means that the data ends at its NUL. */
ReadReport *read_report(const char *format, const char *data, gssize size);

/* Nothing failed, nothing is amiss, and something ran. */
bool is_green(const ReadReport *report);

typedef struct {
    const char *name;
    const char *input;
    const char *cases;
    Farm__Result__Flaw flaw;
    const char *detail; /* a part of it */
} ReportRow;

void check_report_row(const char *format, const ReportRow *row);

/* Asserts that the report is green, and that no start of it shorter than `needed` bytes is. */
void check_cuts_are_not_green(const char *format, const char *input, size_t needed);
