#include "shard/formats/xml_mask.h"
#include "tests/support/reports.h"

#include <string.h>

#define SAMPLES "../shared/samples/junit"

#define SUITE(content) "<testsuite>" content "</testsuite>"
#define CASE_A(content) "<testcase name='a'>" content "</testcase>"
#define PASSING "<testcase name='p'/>"

static const ReportRow cases[] = {
    {"suites nest among cases",
     "<testsuites tests='9'>" PASSING SUITE(SUITE("") SUITE(PASSING)) "</testsuites>",
     "pass p\npass p\n", SOUND, NULL},
    {"no case is for the verdict rules", "<testsuites/>", "", SOUND, NULL},
    {"names",
     SUITE("<testcase classname='c' name='n'/><testcase classname='n' name='n'/>"
           "<testcase classname='c'/><testcase classname='' name='n'/><testcase/>"),
     "pass c.n\npass n\npass c\npass n\npass test 5\n", SOUND, NULL},
    {"times",
     SUITE("<testcase name='a' time='1.7e-05'/><testcase name='b' time='-1'/>"
           "<testcase name='c' time='1,5'/><testcase name='d' time='inf'/>"),
     "pass a (17us)\npass b\npass c\npass d\n", SOUND, NULL},
    {"references and CDATA",
     SUITE("<!-- <failure/> --><testcase name='&lt;&amp;#38;&#233;&amp;#27;'>"
           "<failure>x &amp; <![CDATA[<y>]]></failure></testcase>"),
     "fail <&#38;é&#27;: x & <y>\n", SOUND, NULL},
    {"the label utf8", "<?xml version='1.0' encoding='utf8'?>" SUITE("<testcase name='é'/>"),
     "pass é\n", SOUND, NULL},
    {"Latin-1", "<?xml version='1.0' encoding='ISO-8859-1'?>" SUITE("<testcase name='\xe9'/>"),
     "pass é\n", SOUND, NULL},
    {"an undeclared prefix", "<testsuite xsi:type='x'>" PASSING "</testsuite>", "pass p\n", SOUND,
     NULL},
    {"message and body", SUITE(CASE_A("<error message='m'>\n body\n</error>")), "fail a: m\nbody\n",
     SOUND, NULL},
    {"a body that repeats the message", SUITE(CASE_A("<failure message='m'>E: m</failure>")),
     "fail a: E: m\n", SOUND, NULL},
    {"output stands in for a message", SUITE(CASE_A("<failure/><system-out>log</system-out>")),
     "fail a: log\n", SOUND, NULL},
    {"the worst element wins",
     SUITE(CASE_A("<skipped message='s'/><failure message='f'/><flakyFailure message='k'/>")),
     "fail a: f\n", SOUND, NULL},
    {"a retry that passed", SUITE(CASE_A("<flakyError message='k'/>")), "flaky a: k\n", SOUND,
     NULL},
    {"a retry that failed", SUITE(CASE_A("<failure>f</failure><rerunFailure>r</rerunFailure>")),
     "fail a: f\n", SOUND, NULL},
    {"a status alone",
     SUITE("<testcase name='a' status='disabled'/><testcase name='b' status='notrun'/>"
           "<testcase name='c' status='failed'/>"),
     "skip a\nskip b\nfail c\n", SOUND, NULL},
    {"raw control characters",
     SUITE("<testcase name='\033[1ma'><failure>\033[31mx\b<![CDATA[\033[0my]]></failure>"
           "</testcase>" PASSING),
     "fail a: x?y\npass p\n", SOUND, NULL},
    {"references to control characters",
     SUITE("<testcase name='&#27;[1ma'><failure>&#x1B;[31m&lt;&#0;</failure></testcase>" PASSING),
     "fail a: <?\npass p\n", SOUND, NULL},
};

static const ReportRow flaws[] = {
    {"an error outside any case", SUITE(PASSING "<error message='no db'/>"), "pass p\n", FAILED,
     "<error> outside any test case: no db"},
    {"totals with no failed case", "<testsuite failures='1'>" PASSING "</testsuite>", "pass p\n",
     FAILED, "totals"},
    {"totals with no case at all", "<testsuite errors='1'/>", "", INCOMPLETE, "totals"},
    {"ctest's bare 'Failed' gives way to the output",
     SUITE(CASE_A("<failure message='Failed'/><system-out>got 10</system-out>")
               CASE_A("<failure message='Failed'/>")),
     "fail a: got 10\nfail a: Failed\n", SOUND, NULL},
    {"a program that ctest cannot find",
     SUITE("<testcase name='a' status='notrun'><skipped message='Unable to find executable'/>"
           "</testcase>"),
     "skip a: Unable to find executable\n", FAILED, "a could not be run"},
    {"an empty file", "", "", INCOMPLETE, "empty"},
    {"a cut after a colour", "<testsuite>" CASE_A("\033[0m&#27;"), "pass a\n", INCOMPLETE,
     "cut short"},
    {"a cut in a failure", "<testsuite><testcase name='a'><failure message='m'>", "fail a: m\n",
     INCOMPLETE, "cut short"},
    {"tags that do not match", "<testsuite>\n" PASSING "</testsuites>", "pass p\n", INCOMPLETE,
     "line 2"},
    {"two documents", SUITE(PASSING) SUITE(PASSING), "pass p\n", INCOMPLETE, "malformed"},
    {"not XML", "all tests passed\n", "", INCOMPLETE, "XML"},
    {"other XML", "<coverage>" PASSING "</coverage>", "", INCOMPLETE, "its root is <coverage>"},
    {"a declared entity is not expanded",
     "<!DOCTYPE testsuite [<!ENTITY e '<failure/>'>]>" SUITE(CASE_A("&e;")), "", INCOMPLETE, "'e'"},
};

static void test_row(void **state)
{
    check_report_row("junit", *state);
}

static void test_no_cut_is_green(void **state G_GNUC_UNUSED)
{
    const char *input = "<?xml version='1.0'?>" SUITE(PASSING CASE_A("\033<![CDATA[x]]>&#27;"));
    check_cuts_are_not_green("junit", input, strlen(input));
}

static void test_a_hole_of_zeros_is_malformed(void **state G_GNUC_UNUSED)
{
    static const char input[] = SUITE(PASSING "\0\0\0\0");
    g_autoptr(ReadReport) report = read_report("junit", input, sizeof input - 1);
    assert_int_equal(report->flaw, INCOMPLETE);
}

static void test_other_files_are_never_read(void **state)
{
    g_autofree char *path = g_build_filename(*state, "other", NULL);
    static const struct {
        const char *content, *before_path, *after_path;
    } ways[] = {
        {PASSING, "<!DOCTYPE testsuite [<!ENTITY e SYSTEM '", "'>]>"},
        {"<!ENTITY e \"" PASSING "\">", "<!DOCTYPE testsuite SYSTEM '", "'>"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        assert_true(g_file_set_contents(path, ways[i].content, -1, NULL));
        g_autofree char *input =
            g_strconcat(ways[i].before_path, path, ways[i].after_path, SUITE("&e;"), NULL);
        g_autoptr(ReadReport) report = read_report("junit", input, -1);
        assert_string_equal(report->cases->str, "");
        assert_contains(report->detail, "'e'");
    }
}

static void test_utf16_keeps_letters_that_hold_an_esc_byte(void **state G_GNUC_UNUSED)
{
    const char *text = "\ufeff" SUITE("<testcase name='\033[1m\u011b\u1b05&#27;[0m'/>");
    static const char *const encodings[] = {"UTF-16LE", "UTF-16BE"};
    for (size_t i = 0; i < G_N_ELEMENTS(encodings); i++) {
        gsize size = 0;
        g_autofree char *input = g_convert(text, -1, encodings[i], "UTF-8", NULL, &size, NULL);
        g_autoptr(ReadReport) report = read_report("junit", input, size);
        assert_string_equal(report->cases->str, "pass \u011b\u1b05\n");
        assert_int_equal(report->flaw, SOUND);
    }
}

static void test_a_reference_may_span_two_blocks(void **state G_GNUC_UNUSED)
{
    for (size_t gap = FARM_XML_BLOCK_BYTES - 40; gap < FARM_XML_BLOCK_BYTES; gap++) {
        g_autofree char *input =
            g_strdup_printf(SUITE("%*s<testcase name='&#27;[1ma'/>"), (int)gap, "");
        check_report_row("junit", &(ReportRow){.input = input, .cases = "pass a\n"});
    }
}

static void test_a_log_may_exceed_the_buffer_of_libxml2(void **state G_GNUC_UNUSED)
{
    g_autofree char *log = g_strnfill(11 * 1000 * 1000, 'x');
    g_autofree char *input = g_strdup_printf(SUITE(CASE_A("<![CDATA[%s]]>")), log);
    check_report_row("junit", &(ReportRow){.input = input, .cases = "pass a\n"});
}

/* The columns are file, pass, fail, error, skip and flaky; dashes mean a malformed file. */
static void check_sample(char **columns)
{
    static const char *const traps[] = {"made-ctest.xml", "suite-level-error.xml",
                                        "pytest-no-cases-but-totals.xml", NULL};
    g_autofree char *path = g_build_filename(SAMPLES, columns[0], NULL);
    g_autofree char *content = NULL;
    gsize size = 0;
    assert_true(g_file_get_contents(path, &content, &size, NULL));
    print_message("%s\n", columns[0]);

    g_autoptr(ReadReport) report = read_report("junit", content, size);
    if (g_str_equal(columns[1], "-")) {
        assert_int_equal(report->flaw, INCOMPLETE);
        return;
    }
    assert_int_equal(report->counts.pass, strtoul(columns[1], NULL, 10));
    assert_int_equal(report->counts.fail,
                     strtoul(columns[2], NULL, 10) + strtoul(columns[3], NULL, 10));
    assert_int_equal(report->counts.skip, strtoul(columns[4], NULL, 10));
    assert_int_equal(report->counts.flaky, strtoul(columns[5], NULL, 10));
    assert_int_equal(report->flaw != SOUND, g_strv_contains(traps, columns[0]));
}

static void test_reports_of_real_tools(void **state G_GNUC_UNUSED)
{
    g_autofree char *table = NULL;
    if (!g_file_get_contents(SAMPLES "/expected.tsv", &table, NULL, NULL)) {
        skip_for_want_of("the folder of JUnit samples");
        return;
    }
    g_auto(GStrv) rows = g_strsplit(g_strchomp(table), "\n", -1);
    assert_true(g_strv_length(rows) > 1);
    for (char **row = rows + 1; *row; row++) {
        g_auto(GStrv) columns = g_strsplit(*row, "\t", -1);
        assert_int_equal(g_strv_length(columns), 6);
        check_sample(columns);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_no_cut_is_green),
        cmocka_unit_test(test_a_hole_of_zeros_is_malformed),
        scratch_test(test_other_files_are_never_read),
        cmocka_unit_test(test_utf16_keeps_letters_that_hold_an_esc_byte),
        cmocka_unit_test(test_a_reference_may_span_two_blocks),
        cmocka_unit_test(test_a_log_may_exceed_the_buffer_of_libxml2),
        cmocka_unit_test(test_reports_of_real_tools),
    };
    return run_table(cases, test_row) + run_table(flaws, test_row) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
