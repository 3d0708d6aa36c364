#include "shard/formats/reading.h"
#include "tests/support/reports.h"

#include <string.h>

static const ReportRow points[] = {
    {"a plan first", "TAP version 14\n1..2\nok 1 - a\nnot ok 2 b\n", "pass a\nfail b\n", SOUND,
     NULL},
    {"a plan last, with CRLF and colours", "\033[32mok\033[0m 1 a\r\n1..1\r\n", "pass a\n", SOUND,
     NULL},
    {"number and name are optional", "1..4\nok\nok 2 -\nok - c\nok 4th\n",
     "pass test 1\npass test 2\npass c\npass 4th\n", SOUND, NULL},
    {"numbers in any order", "1..2\nok 2\nok 1\n", "pass test 2\npass test 1\n", SOUND, NULL},
    {"other lines mean nothing", "1..1\npragma +odd\nNOT OK 1\nokay\n  ok 9\nok 1 a\n", "pass a\n",
     SOUND, NULL},
    {"SKIP in any case and with a suffix",
     "1..3\nok a # SKIP\nok b # Skipped: why\nnot ok #skip x\n",
     "skip a\nskip b: why\nskip test 3: x\n", SOUND, NULL},
    {"TODO", "1..2\nnot ok 1 a # TODO later\nok 2 b # todo\n", "skip a: TODO later\npass b: TODO\n",
     SOUND, NULL},
    {"escapes", "1..2\nnot ok 1 a \\# SKIP\nok 2 b\\\\c\\d\n", "fail a # SKIP\npass b\\c\\d\n",
     SOUND, NULL},
    {"a hash in a name", "1..2\nnot ok 1 http://x/#skip\nok 2 bug #7 # skip y\n",
     "fail http://x/#skip\nskip bug #7: y\n", SOUND, NULL},
    {"times leave the name",
     "1..4\nok 1 a in 5ms\nok 2 b in 7ms # skip x\nok 3 c # time=1.5s\nok 4 ends in 5s\n",
     "pass a (5000us)\nskip b (7000us): x\npass c (1500000us)\npass ends in 5s\n", SOUND, NULL},
    {"a timeout in bats", "1..1\nnot ok 1 a in 1031ms # timeout after 1s\n",
     "fail a (1031000us): timeout after 1s\n", SOUND, NULL},
    {"comments explain a failure", "ok 1 a\n# no\nnot ok 2 b\n# line 3\n#   got 4\n1..2\n# end\n",
     "pass a\nfail b: line 3\n  got 4\n", SOUND, NULL},
    {"YAML explains a failure, and holds no result",
     "1..1\nnot ok 1 a\n  ---\n  duration_ms: 2.5\n  log: |\n    ok 2\n\n    ...\n    Bail out!\n"
     "  ...\n",
     "fail a (2500us): log: |\n  ok 2\n\n  ...\n  Bail out!\n", SOUND, NULL},
    {"unclosed YAML hides nothing", "1..2\nok 1 a\n  ---\n  x: 1\nnot ok 2 b\n", "pass a\nfail b\n",
     SOUND, NULL},
    {"everything skipped", "1..0 # SKIP no device\n", "skip all tests: no device\n", SOUND, NULL},
    {"everything skipped, with a bare reason", "1..0 # why\n", "skip all tests: why\n", SOUND,
     NULL},
    {"an empty plan with no reason has no case", "1..0\n", "", SOUND, NULL},
};

static const ReportRow flaws[] = {
    {"no output", "", "", INCOMPLETE, "no plan"},
    {"no plan", "ok 1 a\n", "pass a\n", INCOMPLETE, "no plan"},
    {"too few", "1..2\nok 1 a\n", "pass a\n", INCOMPLETE, "1..2 but reports 1"},
    {"too many", "1..1\nok a\nok b\n", "pass a\npass b\n", INCOMPLETE, "1..1 but reports 2"},
    {"a number outside the plan", "1..1\nok 2 a\n", "pass a\n", INCOMPLETE, "outside 1..1"},
    {"repeats that add up right", "1..3\nok 2 a\nok 2 a\nok 2 a\n", "pass a\npass a\npass a\n",
     INCOMPLETE, "repeats"},
    {"two plans", "1..1\nok 1 a\n1..1\n", "pass a\n", INCOMPLETE, "two plans"},
    {"a plan in the middle", "ok a\n1..2\nok b\n", "pass a\npass b\n", INCOMPLETE, "neither"},
    {"bailing out ends the run", "1..1\nok 1 a\nBail out! no db\nok 2 b\n", "pass a\n", INCOMPLETE,
     "no db"},
    {"bailing out in a subtest", "1..1\n    bail OUT!\nok 1 a\n", "", INCOMPLETE, "gave up"},
    {"a cut in YAML", "1..1\nok 1 a\n  ---\n", "pass a\n", INCOMPLETE, "YAML"},
};

static const ReportRow subtests[] = {
    {"only the innermost points count",
     "# Subtest: p\n        ok 1 x\n        1..1\n    ok 1 a\n    ok 2 b\n    1..2\nok 1 p\n"
     "ok 2 q\n1..2\n",
     "pass p > a > x\npass p > b\npass q\n", SOUND, NULL},
    {"a failure counts once", "    not ok 1 a\n    # why\n    1..1\nnot ok 1 p\n1..1\n",
     "fail p > a: why\n", SOUND, NULL},
    {"a parent cannot hide a failure", "    not ok 1 a\n    1..1\nok 1 p\n1..1\n", "fail p > a\n",
     SOUND, NULL},
    {"a parent that fails by itself",
     "not ok 1 o\n    ok 1 a\n    1..1\nnot ok 2 p\n# hook\n1..2\n",
     "fail o\npass p > a\nfail p: hook\n", SOUND, NULL},
    {"TODO on a parent excuses its subtest", "    not ok 1 a\n    1..1\nnot ok 1 p # TODO\n1..1\n",
     "skip p > a\n", SOUND, NULL},
    {"an excused failure does not explain another",
     "        not ok 1 x\n        1..1\n    not ok 1 a # TODO\n    1..1\nnot ok 1 p\n1..1\n",
     "skip p > a > x\nfail p\n", SOUND, NULL},
    {"a parent that is skipped half way", "    ok 1 a\nok 1 p # SKIP no db\n1..1\n",
     "pass p > a\nskip p: no db\n", SOUND, NULL},
    {"a subtest that ran nothing", "    1..0 # SKIP\nok 1 p\n1..1\n", "skip p\n", SOUND, NULL},
    {"an empty suite in node", "ok 1 p\n  ---\n  type: 'suite'\n  ...\n1..1\n", "skip p\n", SOUND,
     NULL},
    {"a parent first, with braces", "ok 1 - p {\n    ok 1 a\n    1..1\n}\nok 2 if {\n1..2\n",
     "pass p > a\npass if {\n", SOUND, NULL},
    {"a brace on its own line", "ok 1 p\n  ---\n  ...\n{\n    ok 1 a\n    1..1\n}\n1..1\n",
     "pass p > a\n", SOUND, NULL},
    {"a subtest has its own plan", "    1..2\n    ok 1 a\nok 1 p\n1..1\n", "pass p > a\n",
     INCOMPLETE, "subtest 'p' has the plan 1..2"},
    {"a subtest with no parent", "1..1\nok 1 p\n    not ok 1 a\n", "pass p\nfail a\n", INCOMPLETE,
     "parent"},
};

static void test_row(void **state)
{
    check_report_row("tap", *state);
}

static void test_no_cut_is_green(void **state G_GNUC_UNUSED)
{
    const char *input = "ok 1 a\n  ---\n  x: 1\n  ...\n    1..1\n    ok 1 b\nok 2 p\n1..2";
    check_cuts_are_not_green("tap", input, strlen(input));
}

static void test_a_subtest_too_large_to_hold_loses_nothing(void **state G_GNUC_UNUSED)
{
    g_autoptr(GString) input = g_string_new("    not ok\n");
    for (int i = 0; i < FARM_MAX_HELD_CASES; i++)
        g_string_append(input, "    ok\n");
    g_string_append_printf(input, "    1..%d\nnot ok 1 p\n1..1\n", FARM_MAX_HELD_CASES + 1);

    g_autoptr(ReadReport) report = read_report("tap", input->str, -1);
    assert_int_equal(report->counts.pass, FARM_MAX_HELD_CASES);
    assert_int_equal(report->counts.fail, 1);
    assert_int_equal(report->flaw, SOUND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_no_cut_is_green),
        cmocka_unit_test(test_a_subtest_too_large_to_hold_loses_nothing),
    };
    return run_table(points, test_row) + run_table(flaws, test_row) +
           run_table(subtests, test_row) + cmocka_run_group_tests(tests, NULL, NULL);
}
