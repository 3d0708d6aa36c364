#include "tests/support/reports.h"

#include <string.h>

#define STEP(name, status) "{\"step\":\"" name "\",\"rc\":" #status ",\"seconds\":2}"
#define GATE(steps, passed)                                                                        \
    "{\"profile\":\"plasma\",\"skip\":\" iso  fresh \",\"steps\":[" steps "]," passed "}"

static const ReportRow step_rows[] = {
    {"a step may come twice", "[" STEP("clean", 0) "," STEP("ca", 3) "," STEP("clean", 0) "]\n",
     "pass clean (2000000us)\nfail ca (2000000us): exited with code 3\npass clean (2000000us)\n",
     SOUND, NULL},
    {"a BOM, CRLF, no time and an unknown key",
     "\xef\xbb\xbf[{\"step\":\"a\",\"rc\":0,\"new\":1}]\r\n", "pass a\n", SOUND, NULL},
    {"no steps", "[]", "", SOUND, NULL},
    {"an empty file", "", "", INCOMPLETE, "not a JSON list of steps: "},
    {"an object without steps", "{}", "", INCOMPLETE, "not a JSON list of steps"},
    {"a step without a status", "[{\"step\":\"a\"}]", "", INCOMPLETE, "step 1"},
    {"a status in quotes", "[{\"step\":\"a\",\"rc\":\"1\"}]", "", INCOMPLETE, "step 1"},
    {"two statuses", "[{\"step\":\"a\",\"rc\":1,\"rc\":0}]", "", INCOMPLETE, "duplicate"},
    {"a gate for the image", GATE(STEP("a", 0), "\"iso_passed\":0,\"image_passed\":1"),
     "pass a (2000000us)\n", SOUND, NULL},
    {"a gate for the ISO", GATE(STEP("a", 0), "\"iso_passed\":1,\"image_passed\":0"),
     "pass a (2000000us)\n", SOUND, NULL},
    {"a gate that failed", GATE(STEP("a", 1), "\"iso_passed\":0,\"image_passed\":0"),
     "fail a (2000000us): exited with code 1\n", SOUND, NULL},
    {"a gate that skipped its phases", GATE(STEP("a", 0), "\"iso_passed\":0,\"image_passed\":0"),
     "pass a (2000000us)\n", INCOMPLETE, "(skipped: iso fresh)"},
};

#define HEAD(check) "[INFO] ── slot-test " check " ──\n"
#define RESULT(text) "  | RESULT " text "\n"
#define SUMMARY "[INFO] ── slot-test summary (@blue) ──\n"
#define ROW(check, pass, fail, status)                                                             \
    "[INFO]   " check "     " #pass " pass   " #fail " fail  rc=" #status "\n"
#define PASSED "[INFO] slot-test PASSED\n"
#define FAILURE "[ERROR] slot-test FAILED\n"

// clang-format off
static const ReportRow slot_rows[] = {
    {"each kind of result",
     HEAD("a") RESULT("w.service    PASS") RESULT("x y SKIP (absent)") RESULT("z FAIL no (1) queue")
     RESULT("c CONTROL-UNUSABLE why") SUMMARY ROW("a", 1, 1, 0) FAILURE,
     "pass a > w.service\nskip a > x y: absent\nfail a > z: no (1) queue\n"
     "skip a > c: CONTROL-UNUSABLE why\n", SOUND, NULL},
    {"a bad exit", HEAD("a") RESULT("x PASS") SUMMARY ROW("a", 1, 0, 3) FAILURE,
     "pass a > x\nfail a: exited with code 3\n", SOUND, NULL},
    {"only skips", HEAD("a") RESULT("x SKIP") SUMMARY ROW("a", 0, 0, 0) FAILURE,
     "skip a > x\nfail a: it printed no PASS, which the harness takes as a failure\n", SOUND, NULL},
    {"a line that counts as both",
     HEAD("a") RESULT("x PASS no FAIL") SUMMARY ROW("a", 1, 1, 0) FAILURE,
     "pass a > x: no FAIL\nfail a: the harness counts 1 FAIL\n", SOUND, NULL},
    {"a harness that counts otherwise",
     HEAD("a") RESULT("x PASS no FAIL") SUMMARY ROW("a", 1, 0, 0) PASSED, "pass a\n", SOUND, NULL},
    {"results that come late",
     HEAD("a") HEAD("b") RESULT("x FAIL") SUMMARY ROW("a", 0, 1, 0) RESULT("y PASS")
     ROW("b", 1, 0, 0) FAILURE, "fail a > x\npass b > y\n", SOUND, NULL},
    {"skips between two checks",
     HEAD("a") RESULT("w PASS") RESULT("x SKIP") HEAD("b") RESULT("y SKIP") RESULT("z PASS")
     SUMMARY ROW("a", 1, 0, 0) ROW("b", 1, 0, 0) PASSED,
     "pass a > w\nskip a > x\nskip b > y\npass b > z\n", SOUND, NULL},
    {"quoted output is no result and no row",
     HEAD("a") "  |   | RESULT q FAIL\n  | " SUMMARY RESULT("x PASS") SUMMARY
     "  | b 0 pass 1 fail rc=0\n" ROW("a", 1, 0, 0) PASSED, "pass a > x\n", SOUND, NULL},
    {"bare messages, CRLF and cut characters",
     RESULT("x PASS caf\xc3\r") "── slot-test summary (@green) ──\r\n"
     "  a b   1 pass   0 fail  rc=0\r\nslot-test PASSED", "pass a b > x: caf\ufffd\n", SOUND, NULL},
    {"no boot", "[ERROR] never reached the target\n", "", INCOMPLETE, "no summary: never reached"},
    {"results without a summary", HEAD("a") RESULT("x FAIL") PASSED, "", INCOMPLETE, "no summary"},
    {"no last word", SUMMARY ROW("a", 1, 0, 0), "pass a\n", INCOMPLETE, "cut short"},
    {"a failure without a row", SUMMARY ROW("a", 1, 0, 0) FAILURE, "pass a\n", INCOMPLETE, "no row"},
    {"a failure that was not counted", RESULT("x FAIL") SUMMARY ROW("a", 1, 0, 0) PASSED,
     "pass a\n", INCOMPLETE, "does not count"},
};
// clang-format on

static void test_steps(void **state)
{
    check_report_row("shani-steps", *state);
}

static void test_slot(void **state)
{
    check_report_row("shani-slot-test", *state);
}

static void test_no_cut_is_green(void **state G_GNUC_UNUSED)
{
    static const char steps[] = "[" STEP("a", 0) "," STEP("b", 0) "]";
    static const char slot[] = HEAD("a") RESULT("x PASS") SUMMARY ROW("a", 1, 0, 0) PASSED;
    check_cuts_are_not_green("shani-steps", steps, strlen(steps));
    check_cuts_are_not_green("shani-slot-test", slot, strlen(slot) - 1);
}

static void test_too_much_is_not_held(void **state G_GNUC_UNUSED)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < 70000; i++)
        g_string_append(text, RESULT("x PASS"));
    g_string_append(text, SUMMARY ROW("a", 70000, 0, 0) PASSED);
    g_autoptr(ReadReport) slot = read_report("shani-slot-test", text->str, -1);
    assert_string_equal(slot->cases->str, "pass a\n");
    g_autoptr(ReadReport) steps = read_report("shani-steps", text->str, -1);
    assert_contains(steps->detail, "over 1 MiB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_no_cut_is_green),
        cmocka_unit_test(test_too_much_is_not_held),
    };
    return run_table(step_rows, test_steps) + run_table(slot_rows, test_slot) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
