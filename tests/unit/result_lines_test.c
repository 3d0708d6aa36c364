#include "tests/support/reports.h"

static const ReportRow rows[] = {
    {"each verdict", "RESULT a PASS\nnoise\nRESULT b FAIL no queue\nRESULT c SKIP\n",
     "pass a\nfail b: no queue\nskip c\n", SOUND, NULL},
    {"only the word after the name counts",
     "RESULT a FAIL expected PASS\nRESULT b PASS no FAIL seen\nRESULT FAIL PASS\n",
     "fail a: expected PASS\npass b: no FAIL seen\npass FAIL\n", SOUND, NULL},
    {"padding, tabs and CRLF", "RESULT a.service      PASS  \r\nRESULT\tb\tFAIL\twhy\r\n",
     "pass a.service\nfail b: why\n", SOUND, NULL},
    {"colours", "\033[1mRESULT\033[0m a \033[31mFAIL\033[0m why\n", "fail a: why\n", SOUND, NULL},
    {"a colon or brackets", "RESULT a FAIL: why\nRESULT b SKIP(why)\nRESULT c SKIP (x) or (y)\n",
     "fail a: why\nskip b: why\nskip c: (x) or (y)\n", SOUND, NULL},
    {"after a lone CR", "50%\rRESULT a PASS\rRESULT b FAIL", "pass a\nfail b\n", SOUND, NULL},
    {"indented and quoted lines are not results",
     " RESULT a FAIL\n  | RESULT b FAIL\nRESULTS c FAIL\n  | saw RESULT d FAIL\n"
     "+ grep -v RESULT e FAIL\nsaw 'RESULT f FAIL'\nthe RESULT may FAILOVER\n",
     "", SOUND, NULL},
    {"a failure behind an unfinished line", "RESULT a PASS\n  checking b... RESULT b FAIL no\n",
     "pass a\n", INCOMPLETE, "line 2 has a failure that does not start it:   checking b..."},
    {"a failure behind dots", "RESULT a PASS\n..RESULT b FAIL\n", "pass a\n", INCOMPLETE, "line 2"},
    {"a failure behind an unfinished result", "RESULT a PASS okRESULT b FAIL\n",
     "pass a: okRESULT b FAIL\n", INCOMPLETE, "line 1"},
    {"a message may tell of a failure", "RESULT a PASS saw RESULT b FAIL\n",
     "pass a: saw RESULT b FAIL\n", SOUND, NULL},
    {"a cut character is repaired", "RESULT a FAIL caf\xc3\n", "fail a: caf\ufffd\n", SOUND, NULL},
    {"an unknown word", "RESULT a PASS\nRESULT b UNUSABLE\nRESULT c PASS\n", "pass a\npass c\n",
     INCOMPLETE, "line 2 has no PASS, FAIL or SKIP right after the name: RESULT b UNUSABLE"},
    {"a word that only starts like a verdict", "RESULT a PASSABLE\n", "", INCOMPLETE, "PASSABLE"},
    {"a name with a space", "RESULT a b FAIL\n", "", INCOMPLETE, "RESULT a b FAIL"},
    {"no-break spaces", "RESULT\u00a0x\u00a0FAIL\n", "", INCOMPLETE, "line 1"},
    {"a cut verdict", "RESULT a PASS\nRESULT b FA", "pass a\n", INCOMPLETE, "RESULT b FA"},
    {"a cut before the name", "RESULT a PASS\nRESULT ", "pass a\n", INCOMPLETE, "line 2"},
};

static void test_row(void **state)
{
    check_report_row("result-lines", *state);
}

static void test_nul_does_not_end_a_line(void **state G_GNUC_UNUSED)
{
    static const char input[] = "RESULT a\0b FAIL x\0y\n";
    g_autoptr(ReadReport) report = read_report("result-lines", input, sizeof input - 1);
    assert_string_equal(report->cases->str, "fail a?b: x?y\n");
}

static void test_repaired_text_stays_within_the_limits(void **state G_GNUC_UNUSED)
{
    g_autofree char *name = g_strnfill(FARM_MAX_NAME_BYTES, '\xff');
    g_autofree char *message = g_strnfill(100000, 'x');
    g_autofree char *input = g_strdup_printf("RESULT %s FAIL %s\nRESULT b PASS\n", name, message);
    g_autoptr(ReadReport) report = read_report("result-lines", input, -1);
    assert_contains(report->cases->str, "\ufffd…: xxx");
    assert_contains(report->cases->str, "xxx…\npass b\n");
}

static void test_a_very_long_line_hides_nothing(void **state G_GNUC_UNUSED)
{
    for (size_t length = 64 * 1024 - 16; length < 64 * 1024 + 2; length++) {
        g_autofree char *dots = g_strnfill(length, '.');
        g_autofree char *input =
            g_strdup_printf("%s\rRESULT a FAIL\n%sRESULT b FAIL\n", dots, dots);
        g_autoptr(ReadReport) report = read_report("result-lines", input, -1);
        assert_string_equal(report->cases->str, "fail a\n");
        assert_int_equal(report->flaw, INCOMPLETE);
        assert_contains(report->detail, "line 2");
    }
}

static void test_formats_are_found_by_name(void **state G_GNUC_UNUSED)
{
    g_autofree const char **names = farm_format_names();
    g_autofree char *joined = g_strjoinv(" ", (char **)names);
    assert_contains(joined, "exit result-lines tap junit cargo");
    assert_null(farm_format_find("xunit"));
    assert_int_equal(farm_format_find("exit")->source, FARM_SOURCE_EXIT_CODE);
    assert_int_equal(farm_format_find("result-lines")->source, FARM_SOURCE_OUTPUT);
    assert_int_equal(farm_format_find("tap")->source, FARM_SOURCE_STDOUT);
    assert_int_equal(farm_format_find("junit")->source, FARM_SOURCE_FILES);
    assert_int_equal(farm_format_find("cargo")->source, FARM_SOURCE_OUTPUT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_nul_does_not_end_a_line),
        cmocka_unit_test(test_repaired_text_stays_within_the_limits),
        cmocka_unit_test(test_a_very_long_line_hides_nothing),
        cmocka_unit_test(test_formats_are_found_by_name),
    };
    return run_table(rows, test_row) + cmocka_run_group_tests(tests, NULL, NULL);
}
