#include "tests/support/reports.h"

#include <string.h>

#define EVENT(package, action, rest)                                                               \
    "{\"Action\":\"" action "\",\"Package\":\"" package "\"" rest "}\n"
#define TEST(action, name) EVENT("p", action, ",\"Test\":\"" name "\"")
#define SAYS(name, text) EVENT("p", "output", ",\"Test\":\"" name "\",\"Output\":\"" text "\\n\"")
#define PRINTS(text) EVENT("p", "output", ",\"Output\":\"" text "\\n\"")
#define RUN(name) TEST("run", name) SAYS(name, "=== RUN   " name)
#define WHOLE(action, name) RUN(name) TEST(action, name)
#define PASSES PRINTS("PASS") PRINTS("ok  \\tp\\t0.1s") EVENT("p", "pass", "")
#define FAILS EVENT("p", "fail", "")

/* clang-format off */
static const ReportRow rows[] = {
    {"each verdict",
     RUN("A") SAYS("A", "noise") EVENT("p", "pass", ",\"Test\":\"A\",\"Elapsed\":0.25")
     RUN("B") SAYS("B", "why\\u0000") SAYS("B", "--- FAIL: B (0.00s)") TEST("fail", "B")
     RUN("C") SAYS("C", "later") TEST("skip", "C") FAILS "FAIL\n",
     "pass p A (250000us)\nfail p B: why\nskip p C: later\n", SOUND, NULL},
    {"packages and tests interleave",
     RUN("A") RUN("B") EVENT("q", "run", ",\"Test\":\"A\"") SAYS("A", "a") SAYS("B", "b")
     EVENT("q", "fail", ",\"Test\":\"A\"") EVENT("q", "fail", "") TEST("fail", "A") TEST("skip", "B") FAILS,
     "fail q A\nfail p A: a\nskip p B: b\n", SOUND, NULL},
    {"subtests stand for their parent",
     RUN("A") WHOLE("pass", "A/x") WHOLE("fail", "A/y/z") TEST("fail", "A")
     RUN("B") WHOLE("skip", "B/x") TEST("pass", "B")
     RUN("C") WHOLE("skip", "C/x") TEST("skip", "C") FAILS,
     "pass p A/x\nfail p A/y/z\nskip p B/x\nskip p C/x\n", SOUND, NULL},
    {"a parent that says more is a case",
     RUN("A") WHOLE("pass", "A/x") TEST("fail", "A") RUN("B") WHOLE("pass", "B/x") TEST("skip", "B")
     RUN("C") WHOLE("fail", "C/x") SAYS("C", "panic: no") TEST("fail", "C") FAILS,
     "pass p A/x\nfail p A\npass p B/x\nskip p B\nfail p C/x\nfail p C: panic: no\n", SOUND, NULL},
    {"a timeout fails the tests that were running",
     RUN("A") TEST("pause", "A") RUN("B") TEST("pause", "B") TEST("cont", "B") RUN("B/x")
     SAYS("B/x", "panic: test timed out") FAILS,
     "fail p B/x: it did not finish\npanic: test timed out\n", SOUND, NULL},
    {"a test that was paused and went on is running",
     RUN("A") TEST("pause", "A") TEST("cont", "A") FAILS, "fail p A: it did not finish\n", SOUND, NULL},
    {"a package that fails by itself is a case",
     WHOLE("pass", "A") PRINTS("PASS") PRINTS("leak") FAILS,
     "pass p A\nfail p: PASS\nleak\n", SOUND, NULL},
    {"a TestMain that hides a failure",
     WHOLE("fail", "A") PRINTS("FAIL") EVENT("p", "pass", ""), "fail p A\n", SOUND, NULL},
    {"a TestMain that exits at once",
     PRINTS("ok  \\tp\\t0.1s") EVENT("p", "pass", ""), "", INCOMPLETE, "p exited before"},
    {"a test that exits", RUN("A") PASSES, "", INCOMPLETE, "p stopped in A"},
    {"a test that exits and is given the package's pass",
     RUN("A") SAYS("A", "ok  \\tp\\t0.1s") TEST("pass", "A"), "", INCOMPLETE, "p stopped in A"},
    {"a result line behind other output",
     RUN("A") SAYS("A", "text--- SKIP: A (0.00s)") RUN("B") SAYS("B", "--- PASS: C (0.00s)") FAILS,
     "fail p B: it did not finish\nskip p A: text--- SKIP: A (0.00s)\n", SOUND, NULL},
    {"a benchmark passes", RUN("BenchmarkA") PASSES, "pass p BenchmarkA\n", SOUND, NULL},
    {"packages without tests",
     PRINTS("testing: warning: no tests to run") PASSES PRINTS("?\\tp\\t[no test files]") EVENT("p", "skip", "")
     PRINTS("\\tp\\t\\tcoverage: 0.0% of statements") EVENT("p", "pass", ""), "", SOUND, NULL},
    {"a failed build, as a line", "FAIL\tq [build failed]\n" WHOLE("fail", "A") FAILS,
     "fail p A\n", INCOMPLETE, "q could not be built"},
    {"a failed build, as events",
     "{\"ImportPath\":\"p\",\"Action\":\"build-fail\"}\n" PRINTS("FAIL\\tp [setup failed]") FAILS,
     "", INCOMPLETE, "p could not be built"},
    {"a warning of the build",
     "{\"ImportPath\":\"p\",\"Action\":\"build-output\"}\nother text\n" WHOLE("pass", "A") PASSES,
     "pass p A\n", SOUND, NULL},
    {"a failure outside the events", WHOLE("pass", "A") PASSES "FAIL: code 1\n",
     "pass p A\n", INCOMPLETE, "no test explains 'FAIL: code 1'"},
    {"a broken event", "{\"Action\":\"fail\n" WHOLE("pass", "A") PASSES,
     "pass p A\n", INCOMPLETE, "line 1 is not"},
    {"a BOM, CRLF and no final newline",
     "\xef\xbb\xbf" TEST("pass", "A") PRINTS("PASS") "\r\n{\"Action\":\"pass\",\"Package\":\"p\"}\r",
     "pass p A\n", SOUND, NULL},
};
/* clang-format on */

static void test_row(void **state)
{
    check_report_row("go", *state);
}

static void test_no_cut_is_green(void **state G_GNUC_UNUSED)
{
    const char *input = WHOLE("pass", "A") WHOLE("pass", "B") PASSES;
    check_cuts_are_not_green("go", input, strlen(input) - 1);
}

static void test_long_output_keeps_the_reason(void **state G_GNUC_UNUSED)
{
    g_autoptr(GString) noise = g_string_new(NULL);
    for (int i = 0; i < 1000; i++)
        g_string_append(noise, SAYS("A", "a line of noise"));
    g_autofree char *input =
        g_strconcat(RUN("A"), noise->str, SAYS("A", "at the end") TEST("fail", "A") RUN("A"),
                    noise->str, SAYS("A", "panic: before a trace"), noise->str, FAILS, NULL);
    g_autoptr(ReadReport) report = read_report("go", input, -1);
    assert_non_null(strstr(report->cases->str, "at the end"));
    assert_non_null(strstr(report->cases->str, "panic: before a trace"));
}

static void test_more_open_tests_than_are_held(void **state G_GNUC_UNUSED)
{
    enum {
        N_TESTS = 10100
    };
    g_autoptr(GString) input = g_string_new(NULL);
    for (int i = 0; i < 2 * N_TESTS; i++)
        g_string_append_printf(input, TEST("%s", "A%d"), i < N_TESTS ? "run" : "pass", i % N_TESTS);
    g_autoptr(ReadReport) report = read_report("go", g_string_append(input, PASSES)->str, -1);
    assert_true(is_green(report));
    assert_int_equal(report->counts.pass, N_TESTS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_no_cut_is_green),
        cmocka_unit_test(test_long_output_keeps_the_reason),
        cmocka_unit_test(test_more_open_tests_than_are_held),
    };
    return run_table(rows, test_row) + cmocka_run_group_tests(tests, NULL, NULL);
}
