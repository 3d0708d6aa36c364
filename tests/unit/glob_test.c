#include "base/glob.h"

#include "tests/support/folders.h"

static const struct match_row {
    const char *name, *glob, *path;
    bool matches, covers;
} match_rows[] = {
    {"a star stays within a part", "*.c", "src/a.c", false, false},
    {"a star skips dot names", "*", ".env", false, false},
    {"a written dot matches one", ".*", ".env", true, true},
    {"a question mark is one letter, not one byte", "caf?", "café", true, true},
    {"a star takes bytes that are not UTF-8", "a*", "a\xff", true, true},
    {"brackets take a range", "t[0-4]", "t3", true, true},
    {"brackets can be negated", "t[!0-4]", "t3", false, false},
    {"two stars may be no folder", "a/**/z", "a/z", true, true},
    {"two stars may be many folders", "**/z", "a/b/z", true, true},
    {"two stars skip dot folders", "**/z", "a/.b/z", false, false},
    {"two stars at the end take files", "a/**", "a/b/c", true, true},
    {"two stars within a part are one", "a**", "ab/c", false, true},
    {"a folder covers its dot files", "build", "build/.x/y", false, true},
    {"a prefix of a name covers nothing", "build", "builder/y", false, false},
    {"a glob is anchored at the root", "build", "a/build", false, false},
    {"braces give alternatives", "*.{c,h}", "a.h", true, true},
    {"braces nest and hold slashes", "{x,a/{b,c}}/z", "a/c/z", true, true},
    {"an alternative may be empty", "a{,.bak}", "a", true, true},
    {"braces with no comma are plain", "{a}", "{a}", true, true},
    {"an open brace is plain", "{a,b", "{a,b", true, true},
    {"an escaped comma is plain", "{a\\,b,c}", "a,b", true, true},
    {"an escaped star is plain", "a\\*", "ab", false, false},
    {"a leading dot and a trailing slash mean nothing", "./a/", "a", true, true},
    {"a dot covers everything", ".", ".a/b", false, true},
    {"an empty glob covers nothing", "", "a", false, false},
    {"an absolute glob misses a relative path", "/a", "a", false, false},
};

static void test_match(void **state)
{
    const struct match_row *row = *state;
    assert_int_equal(farm_glob_matches(row->glob, row->path), row->matches);
    assert_int_equal(farm_glob_covers(row->glob, row->path), row->covers);
}

static const struct name_row {
    const char *name, *pattern, *unit;
    bool matches;
} name_rows[] = {
    {"a star crosses slashes", "*cart*", "tests/cart.bats", true},
    {"a star takes a leading dot", "*", ".hidden", true},
    {"a name matches itself", "adds[1-2]\\", "adds[1-2]\\", true},
    {"braces are plain", "{a,b}", "a", false},
    {"the whole name must match", "cart", "cart.bats", false},
};

static void test_name(void **state)
{
    const struct name_row *row = *state;
    assert_int_equal(farm_glob_matches_name(row->pattern, row->unit), row->matches);
}

static const struct escape_row {
    const char *name, *text, *other;
} escape_rows[] = {
    {"a star", "a*", "ab"},   {"a question mark", "a?", "ab"}, {"brackets", "[ab]", "a"},
    {"braces", "{a,b}", "a"}, {"a backslash", "a\\b", "ab"},
};

static void test_escape(void **state)
{
    const struct escape_row *row = *state;
    g_autofree char *glob = farm_glob_escape(row->text);
    assert_true(farm_glob_matches(glob, row->text));
    assert_true(farm_glob_matches_name(glob, row->text));
    assert_false(farm_glob_matches(glob, row->other));
    assert_false(farm_glob_matches_name(glob, row->other));
}

static const char layout[] = "put a.c B.c .h.c 'x*' src/b.c src/in/c.c .hid/d.c\n"
                             "ln -s src link; ln -s . src/loop; ln -s nowhere dangling";

static const struct find_row {
    const char *name;
    char *globs[3];
    const char *found;
} find_rows[] = {
    {"paths are sorted by bytes, each once", {"a.*", "*.c"}, "B.c a.c"},
    {"two stars follow no symlink", {"**/*.c"}, "B.c a.c src/b.c src/in/c.c"},
    {"two stars at the end find all below", {"src/**"}, "src src/b.c src/in src/in/c.c src/loop"},
    {"two stars alone leave out the root",
     {"**"},
     "B.c a.c dangling link src src/b.c src/in src/in/c.c src/loop x*"},
    {"one star follows a symlink", {"*/b.c"}, "link/b.c src/b.c"},
    {"a dot star finds neither dot nor dot dot", {".*"}, ".h.c .hid"},
    {"a dangling symlink is found", {"dangling"}, "dangling"},
    {"braces and folders", {"./{src,none}/"}, "src"},
    {"an escaped name", {"x\\*"}, "x*"},
    {"a parent folder", {"src/../a.*"}, "src/../a.c"},
    {"the root itself", {"."}, "."},
    {"no match is no error", {"none/*", "a.c/*", ""}, ""},
};

static void test_find(void **state)
{
    const struct find_row *row = *state;
    g_auto(TestFolder) folder = folder_made_by(layout);
    size_t n_globs = 0;
    while (n_globs < G_N_ELEMENTS(row->globs) && row->globs[n_globs])
        n_globs++;

    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) paths = farm_glob_find(folder, row->globs, n_globs, &error);
    assert_no_error(error);
    g_autofree char *found = join_paths(paths);
    assert_string_equal(found, row->found);
}

static void test_absolute_glob_gives_absolute_paths(void **state)
{
    run_script(*state, "put a.c");
    g_autofree char *escaped = farm_glob_escape(*state);
    g_autofree char *glob = g_build_filename(escaped, "*.c", NULL);
    g_autoptr(GPtrArray) paths = farm_glob_find("elsewhere", &glob, 1, NULL);

    g_autofree char *found = join_paths(paths);
    g_autofree char *expected = g_build_filename(*state, "a.c", NULL);
    assert_string_equal(found, expected);
}

static void test_unreadable_folder_is_an_error(void **state)
{
    run_script(*state, "put shut/a.c; chmod 0 shut");
    g_autoptr(GError) error = NULL;
    assert_null(farm_glob_find(*state, (char *[]){"**/*.c"}, 1, &error));
    assert_error(error, FARM_ERROR_IO, "/shut: Permission denied");
}

int main(void)
{
    obey_file_modes();
    const struct CMUnitTest tests[] = {
        scratch_test(test_absolute_glob_gives_absolute_paths),
        scratch_test(test_unreadable_folder_is_an_error),
    };
    return run_table(match_rows, test_match) + run_table(name_rows, test_name) +
           run_table(escape_rows, test_escape) + run_table(find_rows, test_find) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
