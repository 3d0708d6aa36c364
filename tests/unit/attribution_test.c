#include "shard/formats/attribution.h"
#include "shard/formats/format.h"
#include "tests/support/testing.h"

#include <string.h>

#define SUITE(name, cases) "<testsuite name='" name "'>" cases "</testsuite>"
#define CASE(class, name) "<testcase classname='" class "' name='" name "'/>"
#define BATS(file) SUITE(file, CASE(file, "one"))
#define ALL(suites) "<testsuites>" suites "</testsuites>"
#define LINE(name) "RESULT " name " PASS\n"
#define BINARY(name) "     Running tests/a.rs (target/debug/deps/" name "-0123456789abcdef)\n"
#define ONE_TEST(name)                                                                             \
    "running 1 test\ntest " name                                                                   \
    " ... ok\ntest result: ok. 1 passed; 0 failed; 0 ignored; 0 measured\n"
#define GO_PASS(package, test)                                                                     \
    "{\"Action\":\"pass\",\"Package\":\"" package "\",\"Test\":\"" test "\"}\n"

/* The rows named after a runner have the names that it writes. */
/* clang-format off */
static const struct row {
    const char *name;
    const char *units[4];
    const char *format, *report;
    const char *members;
} rows[] = {
    {"pytest", {"tests/test_a.py", "./tests/test_ab.py", "tests/test_c.py"}, "junit",
     SUITE("pytest", CASE("", "tests.test_c") CASE("tests.test_a", "test_x")
           CASE("tests.test_ab.TestK", "test_y") CASE("tests.test_other", "test_x")), "3120"},
    {"pytest with a root further down", {"py/tests/test_a.py", "py/test_b.py"}, "junit",
     SUITE("pytest", CASE("tests.test_a", "test_x") CASE("test_b", "test_x")), "12"},
    {"pytest with ids", {"t/a.py::K::test_y", "t/a.py::test_x[b/c::d]", "t/a.py::test_x"}, "junit",
     SUITE("pytest", CASE("t.a.K", "test_y[1]") CASE("t.a", "test_x[b/c::d]")
           CASE("t.a", "test_x[e]") CASE("t.a", "test_xy")), "1230"},
    {"pytest with folders", {"tests/api/", "tests/ui"}, "junit",
     SUITE("pytest", CASE("tests.api.test_a", "x") CASE("tests.ui.test_a", "x")), "12"},
    {"bats", {"tests/sub/a.bats", "tests/sub/x/b.bats", "tests/c.bats"}, "junit",
     ALL(BATS("a.bats") BATS("x/b.bats") BATS("/real/shop/tests/c.bats")), "123"},
    {"bats with one base name twice", {"sub/a.bats", "a.bats"}, "junit",
     ALL(BATS("a.bats") BATS("sub/a.bats")), "01"},
    {"node", {"test.js", "lib/test.mjs"}, "junit", ALL(CASE("test", "one")), "0"},
    {"a file attribute", {"a_spec.rb", "b_spec.rb"}, "junit",
     ALL("<testsuite file='b_spec.rb'><testcase name='x'/></testsuite>"
         "<testcase name='x' file='./a_spec.rb'/><testcase name='x'/>"), "210"},
    {"nested suites", {"outer", "other"}, "junit", SUITE("outer", SUITE("in", CASE("", "x"))), "1"},
    {"texts that disagree", {"foo", "barbaz"}, "junit", SUITE("foo", CASE("barbaz", "x")), "0"},
    {"a text that says more", {"a", "a.b"}, "junit", SUITE("a", CASE("a.b", "x")), "2"},
    {"separators", {"a", "a.b"}, "result-lines",
     LINE("a") LINE("a.b.c") LINE("a.bc") LINE("a::x") LINE("a[1]") LINE("ab") LINE("a-b"), "1211100"},
    {"a stem in a name", {"t/cart.py", "t/tax.py"}, "result-lines", LINE("cart.empty"), "0"},
    {"one name twice", {"a", "a"}, "result-lines", LINE("a"), "0"},
    {"subtests", {"a b", "a"}, "tap",
     "    ok 1 - x\n    1..1\nok 1 - a b\nok 2 - a page\n1..2\n", "10"},
    {"cargo", {"tax", "cart"}, "cargo",
     "     Running unittests src/lib.rs (target/debug/deps/shop-0123456789abcdef)\n"
     "running 1 test\ntest cart::adds ... ok\n", "2"},
    {"cargo with a runner that names the unit", {"shop/shop", "shop/api"}, "cargo",
     BINARY("shop") "        Unit shop/shop\n" ONE_TEST("api::adds") BINARY("x") ONE_TEST("y"), "10"},
    {"go", {"x.org/shop", "x.org/shop/cart"}, "go",
     GO_PASS("x.org/shop/cart", "TestA") GO_PASS("x.org/shop", "TestA/cart"), "21"},
};
/* clang-format on */

typedef struct {
    FarmAttribution *attribution;
    GString *members;
} Seen;

static void take_case(const Farm__Case *test_case, void *user)
{
    Seen *seen = user;
    g_string_append_printf(seen->members, "%u", farm_attribution_add(seen->attribution, test_case));
}

static char *attribute(const struct row *row, Farm__Result *result)
{
    g_autoptr(FarmAttribution) attribution =
        farm_attribution_new(row->units, (const char *[]){"/link/shop", "/real/shop", NULL});
    Seen seen = {attribution, g_string_new(NULL)};
    const FarmFormat *format = farm_format_find(row->format);
    void *reader = format->open(take_case, &seen);
    format->feed(reader, row->report, strlen(row->report));
    g_autofree char *detail = NULL;
    format->close(reader, &detail);
    farm_attribution_fill(attribution, result);
    return g_string_free(seen.members, FALSE);
}

static void test_members(void **state)
{
    const struct row *row = *state;
    g_autoptr(Farm__Result) result = farm_message_new(&farm__result__descriptor);
    g_autofree char *members = attribute(row, result);
    assert_string_equal(members, row->members);
    bool found_any = members[strspn(members, "0")] != '\0';
    assert_int_equal(result->n_shares, found_any ? g_strv_length((char **)row->units) : 0);
}

static void test_shares(void **state G_GNUC_UNUSED)
{
    const struct row row = {
        .units = {"a", "b"},
        .format = "junit",
        .report = SUITE("b", "<testcase time='1'/><testcase time='0.5'><failure/></testcase>")};
    g_autoptr(Farm__Result) result = farm_message_new(&farm__result__descriptor);
    g_free(attribute(&row, result));
    assert_null(result->shares[0]->case_counts);
    assert_int_equal(result->shares[1]->case_counts->pass, 1);
    assert_int_equal(result->shares[1]->case_counts->fail, 1);
    assert_int_equal(result->shares[1]->duration_us, 1500 * 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_shares)};
    return run_table(rows, test_members) + cmocka_run_group_tests(tests, NULL, NULL);
}
