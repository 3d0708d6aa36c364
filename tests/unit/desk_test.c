#include "tests/support/reports.h"

#include <string.h>

#define BEGIN(steps)                                                                               \
    "{\"t\": 1.5, \"scenario\": \"/w/a.toml\", \"steps\": " #steps ", \"start\": \"warm\"}\n"
#define STEP(number, rest) "{\"t\": 2.5, \"step\": " #number ", \"action\": \"click\", " rest "}\n"
#define PASSED(number) STEP(number, "\"ok\": true, \"detail\": \"\", \"seconds\": 4.2")
#define FAILED_STEP(number) STEP(number, "\"ok\": false, \"detail\": \"gone\", \"seconds\": 10")

static const ReportRow rows[] = {
    {"each verdict", BEGIN(3) PASSED(1) STEP(2, "\"skipped\": \"only on gnome\"") FAILED_STEP(3),
     "pass 1. click (4200000us)\nskip 2. click: only on gnome\nfail 3. click (10000000us): gone\n",
     SOUND, NULL},
    {"other events are passed over",
     "{\"browser_run\": \"3fa9c1\"}\n" BEGIN(1) "{\"clock\": \"+1d\", \"step\": \"1h\"}\n\n" PASSED(
         1) "{\"shot\": \"/a.png\"}\n",
     "pass 1. click (4200000us)\n", SOUND, NULL},
    {"the last try of a step counts", BEGIN(1) FAILED_STEP(1) BEGIN(1) PASSED(1),
     "pass 1. click (4200000us)\n", SOUND, NULL},
    {"a failure ends the scenario", BEGIN(3) FAILED_STEP(1), "fail 1. click (10000000us): gone\n",
     SOUND, NULL},
    {"a BOM, CRLF, no last newline, and odd names",
     "\xef\xbb\xbf{\"scenario\": \"a\", \"steps\": 1}\r\n{\"step\": 1, \"action\": \"a\\nż\xff\\u0000\", \"ok\": true}",
     "pass 1. a ż\xef\xbf\xbd\n", SOUND, NULL},
    {"no steps", BEGIN(0), "", SOUND, NULL},
    {"nothing", "", "", INCOMPLETE, "no scenario began"},
    {"the last step is missing", BEGIN(2) PASSED(1), "pass 1. click (4200000us)\n", INCOMPLETE,
     "step 2 of 2 has no result"},
    {"an earlier one is missing", BEGIN(2) PASSED(2), "pass 2. click (4200000us)\n", INCOMPLETE,
     "step 1 of 2"},
    {"a step with no scenario", PASSED(1), "", INCOMPLETE, "line 1 is no result"},
    {"a step too many", BEGIN(1) PASSED(1) PASSED(2), "pass 1. click (4200000us)\n", INCOMPLETE,
     "line 3"},
    {"step 0", BEGIN(1) PASSED(0), "", INCOMPLETE, "line 2"},
    {"a verdict that is text", BEGIN(1) STEP(1, "\"ok\": \"false\""), "", INCOMPLETE, "line 2"},
    {"a count that is none", BEGIN(-1), "", INCOMPLETE, "line 1 has no number of steps"},
    {"too many steps", BEGIN(99999999999), "", INCOMPLETE, "up to 10000"},
    {"a torn line", BEGIN(1) PASSED(1) "{\"step\": 1, \"ok\": fal", "pass 1. click (4200000us)\n",
     INCOMPLETE, "line 3 is not a JSON object"},
};

static void test_row(void **state)
{
    check_report_row("desk", *state);
}

static void test_a_log_that_is_cut_short_is_not_green(void **state G_GNUC_UNUSED)
{
    const char *log = BEGIN(2) PASSED(1) PASSED(2);
    check_cuts_are_not_green("desk", log, strlen(log) - 1);
}

static void test_a_line_that_is_too_long_is_named(void **state G_GNUC_UNUSED)
{
    g_autofree char *log =
        g_strdup_printf(BEGIN(1) STEP(1, "\"ok\": true, \"detail\": \"%70000s\""), "");
    check_report_row("desk", &(ReportRow){"", log, "", INCOMPLETE, "line 2 is over 64 KiB"});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_log_that_is_cut_short_is_not_green),
        cmocka_unit_test(test_a_line_that_is_too_long_is_named),
    };
    return run_table(rows, test_row) + cmocka_run_group_tests(tests, NULL, NULL);
}
