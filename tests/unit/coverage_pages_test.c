#include "artifacts/report/coverage_pages.h"
#include "artifacts/report/source_page.h"
#include "tests/support/folders.h"

#include <string.h>

#define TEXT(literal) literal, sizeof(literal) - 1

typedef struct {
    const char *text;
    size_t size;
    FarmErrorCode failure;
} Source;

static GBytes *read_source(const char *path G_GNUC_UNUSED, void *user, GError **error)
{
    const Source *source = user;
    if (source->failure)
        farm_fail(error, source->failure, "the source is out of reach");
    return source->text ? g_bytes_new_static(source->text, source->size) : NULL;
}

/* Measures lines 1 to `n_lines`, of which the first `n_hit` ran 7 times. */
static void measure(FarmCoverage *coverage, FarmTool tool, const char *path, size_t n_lines,
                    size_t n_hit)
{
    uint32_t lines[] = {1, 2, 3, 4};
    uint64_t hits[G_N_ELEMENTS(lines)] = {0};
    for (size_t i = 0; i < n_hit; i++)
        hits[i] = 7;
    Farm__CoveredFile file = FARM__COVERED_FILE__INIT;
    file.tool = tool;
    file.path = (char *)path;
    file.lines = lines;
    file.hits = hits;
    file.n_lines = file.n_hits = n_lines;
    farm_coverage_add(coverage, &file);
}

static bool write_pages(const FarmCoverage *coverage, Source source, const char *folder,
                        GError **error)
{
    return farm_coverage_pages_write(coverage, &(FarmSources){read_source, &source}, "shop", NULL,
                                     folder, error);
}

/* The page of a file, or with NULL the index. */
static char *page_of(const FarmCoverage *coverage, Source source, const char *path)
{
    g_auto(TestFolder) folder = folder_made_by("");
    assert_true(write_pages(coverage, source, folder, NULL));
    g_autofree char *name = path ? farm_source_page_name(path) : g_strdup("index.html");
    g_autofree char *file = g_build_filename(folder, name, NULL);
    char *page = NULL;
    assert_true(g_file_get_contents(file, &page, NULL, NULL));
    assert_true(g_utf8_validate(page, -1, NULL));
    return page;
}

static const struct source_case {
    const char *name;
    Source source;
    const char *first_row, *last_row, *note;
} sources[] = {
    {"plain", {TEXT("one\ntwo\n"), 0}, "7<td>one\n", "0<td>two\n</table>", NULL},
    {"CRLF", {TEXT("one\r\ntwo\r\n"), 0}, "7<td>one\n", "0<td>two\n</table>", NULL},
    {"CR", {TEXT("one\rtwo\r"), 0}, "7<td>one\n", "0<td>two\n</table>", NULL},
    {"a BOM", {TEXT("\xef\xbb\xbfone\ntwo\n"), 0}, "7<td>one\n", "0<td>two\n</table>", NULL},
    {"no final newline", {TEXT("one\ntwo"), 0}, "7<td>one\n", "0<td>two\n</table>", NULL},
    {"markup", {TEXT("<b>&\"\n-->\n"), 0}, "7<td>&#60;b&#62;&#38;&#34;\n", "--&#62;\n", NULL},
    {"bidi and controls",
     {TEXT("a\xd8\x9c\n\033\tb\n"), 0},
     "a&lt;U+061C&gt;\n",
     "U+001B&gt;\tb",
     NULL},
    {"Latin-1", {TEXT("caf\xe9\ntwo\n"), 0}, "7<td>caf\xef\xbf\xbd\n", "0<td>two\n", "not UTF-8"},
    {"short", {TEXT("one\n"), 0}, "7<td>one\n", "0<td>\n", "has 1 line, but line 2 was measured"},
    {"empty", {TEXT(""), 0}, "7<td>\n", "0<td>\n", "has 0 lines, but line 2"},
    {"binary", {TEXT("o\0n\ne\n"), 0}, "7<td>\n", "0<td>\n", "binary or UTF-16"},
    {"missing", {0}, "7<td>\n", "0<td>\n", "was not found"},
    {"unreadable", {.failure = FARM_ERROR_IO}, "7<td>\n", "0<td>\n", "out of reach"},
};

static void test_source(void **state)
{
    const struct source_case *c = *state;
    g_autoptr(FarmCoverage) coverage = farm_coverage_new();
    measure(coverage, FARM_TOOL(LCOV), "a.c", 2, 1);
    g_autofree char *page = page_of(coverage, c->source, "a.c");

    assert_contains(page, c->first_row);
    assert_contains(page, c->last_row);
    if (c->note)
        assert_contains(page, c->note);
    else
        assert_null(strstr(page, "notice"));
}

static void test_each_tool_has_its_column(void **state G_GNUC_UNUSED)
{
    g_autoptr(FarmCoverage) coverage = farm_coverage_new();
    measure(coverage, FARM_TOOL(KCOV), "a.sh", 3, 1);
    measure(coverage, FARM_TOOL(SIMPLECOV), "a.sh", 2, 2);
    g_autofree char *page = page_of(coverage, (Source){TEXT("a\nb\nc\nd\n"), 0}, "a.sh");

    assert_contains(page, "<th>kcov<th>simplecov<th>source");
    assert_contains(page, "<td>7<td>7<td>a\n<tr id=\"L2\" class=\"partial\">");
    assert_contains(page, "<td>0<td>7<td>b\n<tr id=\"L3\" class=\"missed\">");
    assert_contains(page, "<td>0<td><td>c\n<tr id=\"L4\">");
}

static void test_branches_and_functions(void **state G_GNUC_UNUSED)
{
    Farm__CoveredBranch taken = FARM__COVERED_BRANCH__INIT, other = FARM__COVERED_BRANCH__INIT;
    taken.line = other.line = taken.hits = 2;
    other.name = "else";
    Farm__BranchTally tally = FARM__BRANCH_TALLY__INIT;
    tally.line = tally.total = tally.taken = 3;
    Farm__CoveredFunction function = FARM__COVERED_FUNCTION__INIT;
    function.name = "f<T>";
    function.line = 3;
    Farm__CoveredFile file = FARM__COVERED_FILE__INIT;
    file.tool = FARM_TOOL(LCOV);
    file.path = "a.c";
    file.branches = (Farm__CoveredBranch *[]){&taken, &other};
    file.n_branches = 2;
    file.tallies = (Farm__BranchTally *[]){&tally};
    file.functions = (Farm__CoveredFunction *[]){&function};
    file.n_tallies = file.n_functions = 1;
    g_autoptr(FarmCoverage) coverage = farm_coverage_new();
    farm_coverage_add(coverage, &file);
    measure(coverage, FARM_TOOL(LCOV), "a.c", 3, 3);

    g_autofree char *page = page_of(coverage, (Source){TEXT("a\nb\nc\n"), 0}, "a.c");
    assert_contains(page, "<td>7<td><td>a\n<tr id=\"L2\" class=\"partial\">");
    assert_contains(page, "<td>7<td>1/2<td>b\n<tr id=\"L3\" class=\"hit\">");
    assert_contains(page, "<td>7<td>3/3<td>c\n");
    assert_contains(page, "<code>f&#60;T&#62;</code> <a href=\"#L3\">");
    g_autofree char *index = page_of(coverage, (Source){0}, NULL);
    assert_contains(index, "functions 0.00% <small>0/1</small>");
    assert_contains(index, "branches 80.00% <small>4/5</small>");
}

static void test_the_index_has_the_least_covered_first(void **state G_GNUC_UNUSED)
{
    g_autoptr(FarmCoverage) coverage = farm_coverage_new();
    measure(coverage, FARM_TOOL(KCOV), "a-blank", 0, 0);
    measure(coverage, FARM_TOOL(KCOV), "b-whole", 4, 4);
    measure(coverage, FARM_TOOL(KCOV), "c-quarter", 4, 1);
    g_autofree char *index = page_of(coverage, (Source){0}, NULL);

    assert_true(g_regex_match_simple("c-quarter.*25.00%.*\n.*b-whole.*\n.*a-blank[^%]*n/a[^%]*$",
                                     index, 0, 0));
    assert_null(strstr(index, "Functions"));
    assert_null(strstr(index, "notice"));
}

static void test_the_index_says_what_is_wrong(void **state G_GNUC_UNUSED)
{
    g_autoptr(FarmCoverage) coverage = farm_coverage_new();
    measure(coverage, FARM_TOOL(KCOV), "a.sh", 4, 1);
    measure(coverage, FARM_TOOL(SIMPLECOV), "a.sh", 4, 3);
    farm_coverage_add_gap(coverage, "<shard>", "it is empty");
    Farm__CoveredFile changed = FARM__COVERED_FILE__INIT;
    changed.path = "a.sh";
    changed.first_changed_line = 2;
    farm_coverage_add(coverage, &changed);

    g_autofree char *index = page_of(coverage, (Source){0}, NULL);
    assert_contains(index, "&#60;shard&#62;: it is empty");
    assert_contains(index, "kcov measured different revisions of a.sh");
    assert_contains(index, "50.0 points apart");
    assert_contains(index, "simplecov</p><p class=\"big\">50.00%");
    g_autofree char *page = page_of(coverage, (Source){0}, "a.sh");
    assert_contains(page, "different revisions");
    assert_contains(page, "incomplete");
}

static void test_nothing_is_no_percentage(void **state G_GNUC_UNUSED)
{
    g_autoptr(FarmCoverage) coverage = farm_coverage_new();
    g_autofree char *index = page_of(coverage, (Source){0}, NULL);
    assert_contains(index, "No line was measured");
    assert_null(strchr(index, '%'));
}

static void test_paths_choose_no_file_and_order_no_byte(void **state G_GNUC_UNUSED)
{
    const char *paths[] = {"../../up", "/abs/x", "index.html", "a\n\"\xff"};
    g_auto(TestFolder) folder = folder_made_by("");
    for (int is_reversed = 0; is_reversed < 2; is_reversed++) {
        g_autoptr(FarmCoverage) coverage = farm_coverage_new();
        for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
            measure(coverage, FARM_TOOL(LCOV), paths[is_reversed ? 3 - i : i], 2, 1);
        g_autofree char *out = g_strdup_printf("%s/%d", folder, is_reversed);
        assert_true(write_pages(coverage, (Source){0}, out, NULL));
    }
    assert_prints(folder, "diff -r 0 1; ls . 0; ls 0/files | grep -c '^[0-9a-f]*.html$'",
                  ".:\n0\n1\n\n0:\nfarm-files.txt\nfarm.css\nfiles\nindex.html\nsource.js\n4\n");
}

static void test_a_lost_connection_is_an_error(void **state)
{
    g_autoptr(FarmCoverage) coverage = farm_coverage_new();
    g_autoptr(GError) error = NULL;
    measure(coverage, FARM_TOOL(LCOV), "a.c", 1, 1);
    assert_false(
        write_pages(coverage, (Source){.failure = FARM_ERROR_UNREACHABLE}, *state, &error));
    assert_error(error, FARM_ERROR_UNREACHABLE, "out of reach");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_tool_has_its_column),
        cmocka_unit_test(test_branches_and_functions),
        cmocka_unit_test(test_the_index_has_the_least_covered_first),
        cmocka_unit_test(test_the_index_says_what_is_wrong),
        cmocka_unit_test(test_nothing_is_no_percentage),
        cmocka_unit_test(test_paths_choose_no_file_and_order_no_byte),
        scratch_test(test_a_lost_connection_is_an_error),
    };
    return run_table(sources, test_source) + cmocka_run_group_tests(tests, NULL, NULL);
}
