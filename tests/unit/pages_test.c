#include "artifacts/report/pages.h"
#include "tests/support/folders.h"

#define FILES "cd out; find . -mindepth 1 | LC_ALL=C sort | tr '\\n' ' '"
#define NEW_FILES "./farm-files.txt ./index.html ./new ./new/b.js "

static bool write_site(const char *parent, const char *data_file, GError **error)
{
    g_autofree char *folder = g_build_filename(parent, "out", NULL);
    g_autoptr(FarmPages) pages = farm_pages_open(folder, error);
    return pages && farm_pages_write_text(pages, data_file, "one ", error) &&
           farm_pages_write_text(pages, data_file, "two", error) &&
           farm_pages_write_text(pages, "index.html", "page", error);
}

/* Each script runs between a site with old/a.js and one with new/b.js. */
static const struct rewrite_case {
    const char *name, *script;
    const char *error; /* or NULL */
    const char *check, *expected;
} rewrites[] = {
    {"stale files go", "", NULL, FILES "; cat new/b.js", NEW_FILES "one two"},
    {"other files stay", "put out/old/mine", NULL, FILES, NEW_FILES "./old ./old/mine "},
    {"a file may be gone", "rm -r out/old", NULL, FILES, NEW_FILES},
    {"the list may have CRLF and a BOM",
     "sed -i 's/$/\\r/; 1s/^/\\xef\\xbb\\xbf/' out/farm-files.txt", NULL, FILES, NEW_FILES},
    {"the list cannot lead outside",
     "put mine; printf '%s\\n' ../mine old/../../mine >> out/farm-files.txt; put out/old/x", NULL,
     "cat mine", "mine\n"},
    {"a linked folder is not emptied", "mv out/old kept; ln -s ../kept out/old", NULL, "ls kept",
     "a.js\n"},
    {"a linked folder is not filled", "mkdir kept; ln -s ../kept out/new", "out/new is in the way",
     "ls kept", ""},
    {"another's file is kept, and never listed", "put out/new/b.js", "new/b.js is in the way",
     "cat out/new/b.js; sed 1d out/farm-files.txt", "out/new/b.js\n"},
    {"another's index stops it at once", "rm -r out; put out/index.html",
     "index.html is in the way", FILES, "./index.html "},
    {"another's list is not obeyed", "echo old/a.js > out/farm-files.txt",
     "farm-files.txt is in the way", "ls out/old", "a.js\n"},
};

static void test_rewrite(void **state)
{
    const struct rewrite_case *c = *state;
    g_auto(TestFolder) folder = folder_made_by("");
    g_autoptr(GError) error = NULL;
    assert_true(write_site(folder, "old/a.js", NULL));
    run_script(folder, c->script);

    assert_int_equal(write_site(folder, "new/b.js", &error), c->error == NULL);
    if (c->error)
        assert_error(error, FARM_ERROR_INPUT, c->error);
    assert_prints(folder, c->check, c->expected);
}

int main(void)
{
    return run_table(rewrites, test_rewrite);
}
