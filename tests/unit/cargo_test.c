#include "tests/support/reports.h"

#include <string.h>

#define LIBRARY "     Running unittests src/lib.rs (target/debug/deps/shop-0123456789abcdef)\n"
#define PROGRAM "     Running unittests src/main.rs (target/debug/deps/shop-123456789abcdef0)\n"
#define API "     Running tests/api.rs (target\\debug\\deps\\api-0123456789abcdef.exe)\n"
#define START(count) "\nrunning " #count " tests\n"
#define SUMMARY(word, passed, failed, ignored)                                                     \
    "\ntest result: " #word ". " #passed " passed; " #failed " failed; " #ignored                  \
    " ignored; 0 measured; 0 filtered out; finished in 0.00s\n\n"
#define ONE_PASS "\nrunning 1 test\ntest a ... ok\n" SUMMARY(ok, 1, 0, 0)
#define OUTPUT_OF_A(text) "\nfailures:\n\n---- a stdout ----\n" text "\nfailures:\n    a\n"

/* clang-format off */
static const ReportRow rows[] = {
    {"each verdict",
     START(4) "test a - should panic ... FAILED\ntest b ... ok\ntest c ... ignored\n"
     "test d ... ignored, not ok\n" OUTPUT_OF_A("did not panic\n") SUMMARY(FAILED, 1, 1, 2),
     "pass b\nskip c\nskip d: not ok\nfail a: did not panic\n", SOUND, NULL},
    {"a name says which binary",
     LIBRARY ONE_PASS PROGRAM ONE_PASS API ONE_PASS,
     "pass shop a\npass bin/shop a\npass api a\n", SOUND, NULL},
    {"doc-tests lose their line and mode",
     "   Doc-tests shop\n" START(3) "test src/lib.rs - test (line 4) - compile ... ok\n"
     "test src/lib.rs - (line 1) - compile fail ... ok\ntest src/lib.rs - f (line 9) ... FAILED\n"
     "\nfailures:\n\n---- src/lib.rs - f (line 9) stdout ----\nwhy\n\nfailures:\n"
     "    src/lib.rs - f (line 9)\n" SUMMARY(FAILED, 2, 1, 0),
     "pass shop src/lib.rs - test\npass shop src/lib.rs\nfail shop src/lib.rs - f: (line 9)\nwhy\n",
     SOUND, NULL},
    {"colours and CRLF",
     "running 1 test\r\ntest a ... \033[32mok\033(B\033[m\r\n" SUMMARY(ok, 1, 0, 0),
     "pass a\n", SOUND, NULL},
    {"a child pushes the verdict down",
     START(2) "test b ... hello\nFAILED\nno newlineok\ntest a ... \nok\nFAILED\n"
     OUTPUT_OF_A("why\n") SUMMARY(FAILED, 1, 1, 0),
     "pass b\nfail a: why\n", SOUND, NULL},
    {"a child pushes the line right",
     START(1) "the test of time ... ok\nno newlinetest a ... ok\n" SUMMARY(ok, 1, 0, 0),
     "pass a\n", SOUND, NULL},
    {"a child is a test binary",
     START(1) "test outer ... " ONE_PASS "ok\n" SUMMARY(ok, 1, 0, 0),
     "pass outer\n", SOUND, NULL},
    {"the lines of trybuild are not tests",
     START(1) "test ui/bad.rs ... ok\ntest ui ... ok\n" SUMMARY(ok, 1, 0, 0),
     "pass ui\n", SOUND, NULL},
    {"a benchmark passes",
     START(1) "test a ... bench:  5.1 ns/iter (+/- 1)\n"
     "test result: ok. 0 passed; 0 failed; 0 ignored; 1 measured; 0 filtered out\n",
     "pass a\n", SOUND, NULL},
    {"a failure's output holds no result",
     START(1) "test a ... FAILED\n"
     OUTPUT_OF_A("failures:\ntest b ... ok\n"
                 "test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured\n")
     SUMMARY(FAILED, 0, 1, 0),
     "fail a: failures:\ntest b ... ok\n"
     "test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured\n", SOUND, NULL},
    {"nor does the output of a pass",
     START(1) "test a ... ok\n\nsuccesses:\n\n---- a stdout ----\ntest b ... FAILED\n\n"
     "successes:\n    a\n" SUMMARY(ok, 1, 0, 0),
     "pass a\n", SOUND, NULL},
    {"quiet output is counted from the summary",
     START(3) ".i 2/3\na --- FAILED\n" OUTPUT_OF_A("why\n") SUMMARY(FAILED, 1, 1, 1),
     "pass test 1\nskip test 2\nfail a: why\n", SOUND, NULL},
    {"a filter that matches nothing gives no case",
     LIBRARY START(0) SUMMARY(ok, 0, 0, 0),
     "", SOUND, NULL},
    {"an exit in the last binary",
     LIBRARY START(3) "test a ... ok\n",
     "pass shop a\n", INCOMPLETE, "shop stopped without its summary, after 1 of 3 tests"},
    {"an exit in the middle of a line",
     LIBRARY START(1) "test b ... " API ONE_PASS,
     "pass api a\n", INCOMPLETE, "shop stopped in b"},
    {"an exit before a binary with no name",
     START(1) ONE_PASS,
     "pass a\n", INCOMPLETE, "after 0 of 1"},
    {"a summary of fewer tests than were announced",
     START(2) "test a ... ok\n" SUMMARY(ok, 1, 0, 0),
     "pass a\n", INCOMPLETE, "after 1 of 2"},
    {"a summary of more tests than have lines",
     START(2) "test a ... ok\n" SUMMARY(ok, 2, 0, 0),
     "pass a\n", INCOMPLETE, "has 2 passed"},
    {"a summary with nothing before it",
     ONE_PASS SUMMARY(ok, 1, 0, 0),
     "pass a\n", INCOMPLETE, "no 'running N tests'"},
    {"a failure that only the summary has",
     START(1) "test a ... ok\nFAILED\n" OUTPUT_OF_A("") SUMMARY(FAILED, 0, 1, 0),
     "pass a\n", FAILED, "1 failed"},
    {"a failure that only cargo tells of",
     LIBRARY ONE_PASS API "error: test failed, to rerun pass `--test api`\n",
     "pass shop a\n", FAILED, "--test api"},
    {"and tells of behind an unfinished line",
     LIBRARY ONE_PASS API "checking...error: test failed, to rerun pass `--test api`\n",
     "pass shop a\n", FAILED, "--test api"},
};
/* clang-format on */

static void test_row(void **state)
{
    check_report_row("cargo", *state);
}

static void test_no_cut_is_green(void **state G_GNUC_UNUSED)
{
    const char *input = LIBRARY START(2) "test a ... ok\ntest b ... ok\n" SUMMARY(ok, 2, 0, 0);
    check_cuts_are_not_green("cargo", input, strstr(input, "; 0 filtered") - input);
}

static void test_long_output_leaves_room_for_the_panic(void **state G_GNUC_UNUSED)
{
    const char *head = START(1) "test a ... FAILED\n\nfailures:\n\n---- a stdout ----\n";
    g_autofree char *noise = g_strnfill(20000, 'x');
    g_autofree char *input =
        g_strconcat(head, noise, "\nthread 'a' panicked at a.rs:1:\nwhy\n", NULL);
    g_autoptr(ReadReport) report = read_report("cargo", input, -1);
    assert_string_equal(report->cases->str, "fail a: …\nthread 'a' panicked at a.rs:1:\nwhy\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_no_cut_is_green),
        cmocka_unit_test(test_long_output_leaves_room_for_the_panic),
    };
    return run_table(rows, test_row) + cmocka_run_group_tests(tests, NULL, NULL);
}
