#include "tests/support/reports.h"

#define RUNNING(suite) " -------  Running " suite "  -------\n"
#define SUMMARY(rows)                                                                              \
    " ======== Summary ========\n | SUITE  STATUS  PASS  FAIL  SKIP  TIME\n" rows                  \
    " | TOTAL  1 suite(s)  9  9  9  0.4s\n"
#define ROW(suite, status, counts) " | " suite "     " status "    " counts "    0.412s\n"
#define FAILING " -------  Failing cases  -------\n"
#define BANNER " ====== 1/1 test suites passed (0.4s) ======\n"

static const char passing[] =
    RUNNING("w") " | a        OK\n" SUMMARY(ROW("w", "PASS", "1 0 0")) BANNER;

static const ReportRow rows[] = {
    {"each verdict, with its details",
     RUNNING("w") " | resolves  a path   OK\n | needs zsh   SKIPPED (no zsh)\n | rejects   FAILED\n"
                  "      want: 1\n      got: 2\nnoise\n  [sh] -- timed  OK (0.036s)\n" SUMMARY(
                      ROW("w", "FAILED (1)", "2 1 1")) FAILING " | w: rejects\n" BANNER,
     "fail rejects: want: 1\ngot: 2\npass resolves  a path\npass [sh] -- timed (36000us)\n"
     "skip needs zsh: no zsh\n",
     SOUND, NULL},
    {"the summary counts, whatever was printed",
     RUNNING("w") " | a  OK\n | s  SKIPPED\n | quoted  FAILED\n" SUMMARY(ROW("w", "PASS", "2 0 0"))
         BANNER,
     "pass a\npass pass 2 of 2\n", SOUND, NULL},
    {"failures beyond their notes",
     SUMMARY(ROW("w", "FAILED (2)", "0 2 0")) FAILING " | w: 2 files\n" BANNER,
     "fail 2 files\nfail fail 2 of 2\n", SOUND, NULL},
    {"a skipped suite",
     RUNNING("w") "docker not reachable, skipping\n" SUMMARY(ROW("w", "SKIPPED", "- - -")) BANNER,
     "skip all cases: docker not reachable, skipping\n", SOUND, NULL},
    {"a skipped suite without --verbose",
     RUNNING("w") " | w     SKIPPED (no docker)\n" SUMMARY(ROW("w", "SKIPPED", "- - -")) BANNER,
     "skip all cases: no docker\n", SOUND, NULL},
    {"a hung and a missing suite",
     SUMMARY(ROW("w", "FAILED (hung)", "- - -") ROW("x", "MISSING", "- - -")) FAILING
     " | w: hung for 600s in: a\n | x: script missing\n" BANNER,
     "fail w: hung for 600s in: a\nfail x: script missing\n", SOUND, NULL},
    {"an allowed flake is not also a pass",
     RUNNING("w") " | a  OK\n | b  FLAKY\n      failed once\n" SUMMARY(ROW(
         "w", "PASS", "2 0 0")) " ----  Flaky cases (failed, then passed a rerun)  ----\n | w: b\n"
                                " ----  Slowest cases  ----\n | w: not a flake\n" BANNER,
     "flaky b: failed once\npass a\n", SOUND, NULL},
    {"only the last summary counts",
     RUNNING("w") SUMMARY(ROW("inner", "FAILED (1)", "0 1 0")) FAILING
     " | inner: x\n" BANNER " | a  OK\n" SUMMARY(ROW("w", "PASS", "1 0 0")) BANNER,
     "pass a\n", SOUND, NULL},
    {"a runner that died after a nested one",
     RUNNING("w") RUNNING("inner") SUMMARY(ROW("inner", "PASS", "1 0 0")) BANNER " | a  OK\n",
     "pass a\n", INCOMPLETE, "did not finish"},
    {"or in its next suite", SUMMARY(ROW("inner", "PASS", "1 0 0")) BANNER RUNNING("w"),
     "pass pass 1 of 1\n", INCOMPLETE, "did not finish"},
    {"colours and CRLF",
     "\033[1m ======== Summary ========\033[0m\r\n\033[32m | w  PASS  1  0  0  1s\033[0m\r\n" BANNER,
     "pass pass 1 of 1\n", SOUND, NULL},
    {"a pass with no tally", SUMMARY(ROW("w", "PASS", "- - -")) BANNER, "", INCOMPLETE,
     "w exited 0, but counted no case"},
    {"an unknown status", SUMMARY(ROW("w", "ABORTED", "1 0 0")) BANNER,
     "fail fail 1 of 1\npass pass 1 of 1\n", SOUND, NULL},
    {"a row in another form", SUMMARY(" | w PASS\n") BANNER, "", INCOMPLETE, "cannot be read"},
    {"an absurd count", SUMMARY(ROW("w", "PASS", "99999999999 0 0")) BANNER, "", INCOMPLETE,
     "over a million"},
    {"no summary", "no test suite matches: x\n", "", INCOMPLETE, "did not finish"},
};

static void test_row(void **state)
{
    check_report_row("say-hi", *state);
}

static void test_cut_is_not_green(void **state G_GNUC_UNUSED)
{
    check_cuts_are_not_green("say-hi", passing, sizeof passing - sizeof "==\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_cut_is_not_green)};
    return run_table(rows, test_row) + cmocka_run_group_tests(tests, NULL, NULL);
}
