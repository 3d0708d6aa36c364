#include "tests/support/reports.h"

#include <inttypes.h>
#include <string.h>

void read_report_free(ReadReport *report)
{
    g_string_free(report->cases, TRUE);
    g_free(report->detail);
    g_free(report);
}

static void add_case(const Farm__Case *test_case, void *user)
{
    assert_true(g_utf8_validate(test_case->name, -1, NULL));
    assert_true(g_utf8_validate(test_case->message, -1, NULL));
    assert_in_range(strlen(test_case->name), 1, FARM_MAX_NAME_BYTES);
    assert_in_range(strlen(test_case->message), 0, FARM_MAX_DETAIL_BYTES);

    ReadReport *report = user;
    farm_counts_add(&report->counts, test_case->verdict);
    g_string_append_printf(report->cases, "%s %s", farm_verdict_name(test_case->verdict),
                           test_case->name);
    if (test_case->timing_case == FARM__CASE__TIMING_DURATION_US)
        g_string_append_printf(report->cases, " (%" PRIu64 "us)", test_case->duration_us);
    g_string_append_printf(report->cases, "%s%s\n", *test_case->message ? ": " : "",
                           test_case->message);
}

static ReadReport *read_in_pieces(const char *name, const char *data, size_t size, size_t piece)
{
    const FarmFormat *format = farm_format_find(name);
    ReadReport *report = g_new(ReadReport, 1);
    *report = (ReadReport){.cases = g_string_new(NULL), .counts = FARM__COUNTS__INIT};
    void *reader = format->open(add_case, report);
    for (size_t at = 0; at < size; at += piece)
        format->feed(reader, data + at, MIN(piece, size - at));
    report->flaw = format->close(reader, &report->detail);
    return report;
}

ReadReport *read_report(const char *format, const char *data, gssize size)
{
    size_t length = size < 0 ? strlen(data) : (size_t)size;
    ReadReport *whole = read_in_pieces(format, data, length, length);
    assert_int_equal(whole->flaw == SOUND, whole->detail == NULL);
    assert_true(!whole->detail || g_utf8_validate(whole->detail, -1, NULL));

    static const size_t pieces[] = {1, 7};
    for (size_t i = 0; i < G_N_ELEMENTS(pieces); i++) {
        g_autoptr(ReadReport) cut = read_in_pieces(format, data, length, pieces[i]);
        assert_string_equal(cut->cases->str, whole->cases->str);
        assert_int_equal(cut->flaw, whole->flaw);
        assert_int_equal(g_strcmp0(cut->detail, whole->detail), 0);
    }
    return whole;
}

bool is_green(const ReadReport *report)
{
    const Farm__Counts *counts = &report->counts;
    return report->flaw == SOUND && counts->fail == 0 && counts->pass + counts->flaky > 0;
}

void check_report_row(const char *format, const ReportRow *row)
{
    g_autoptr(ReadReport) report = read_report(format, row->input, -1);
    assert_string_equal(report->cases->str, row->cases);
    if (row->detail)
        assert_contains(report->detail, row->detail);
    else if (report->detail)
        fail_msg("unexpected flaw: %s", report->detail);
    assert_int_equal(report->flaw, row->flaw);
}

void check_cuts_are_not_green(const char *format, const char *input, size_t needed)
{
    g_autoptr(ReadReport) whole = read_report(format, input, -1);
    assert_true(is_green(whole));
    for (size_t size = 0; size < needed; size++) {
        g_autoptr(ReadReport) cut = read_in_pieces(format, input, size, size);
        if (is_green(cut))
            fail_msg("green after %zu bytes: %.*s", size, (int)size, input);
    }
}
