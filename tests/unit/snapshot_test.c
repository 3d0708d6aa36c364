#include "artifacts/snapshot.h"

#include "artifacts/tree.h"
#include "tests/support/folders.h"

/* Scripts start in the project folder, `p`. */
#define COMMIT "git add -A; git commit -qm change\n"
#define REPO "git init -q; put a; echo '*.o' > .gitignore\n" COMMIT
#define SUBMODULE                                                                                  \
    REPO "(mkdir ../lib; cd ../lib\n" REPO "); git submodule -q add ../lib lib\n" COMMIT
#define WORKTREE "(mkdir ../main; cd ../main\n" REPO "git worktree add -q ../p)\n"

typedef struct {
    const char *name, *script;
    const char *paths;     /* or else */
    const char *complaint; /* part of the error */
    char *include[3], *exclude[3];
    bool git;
    const char *private;
    const char *variable, *value; /* set while it is taken */
} Row;

static const Row rows[] = {
    {"tracked and untracked files, but not ignored ones",
     REPO "put new d/new junk.o forced.o; git add -f forced.o",
     .paths = ".gitignore a d/new forced.o new"},
    {"odd names", REPO "put -x 'b c' 'n\nl' \xff", .paths = "-x .gitignore a b c n\nl \xff"},
    {"a sub-folder of a repository", "put in in.o; cd ..\n" REPO "put p/new", .paths = "in new"},
    {"deleted files", "put d/b\n" REPO "rm -r a d", .paths = ".gitignore"},
    {"no commit", "git init -q; put a b; git add a", .paths = "a b"},
    {"an empty repository", "git init -q", .paths = ""},
    {"a submodule", SUBMODULE "put lib/new lib/junk.o",
     .paths = ".gitignore .gitmodules a lib/.gitignore lib/a lib/new"},
    {"an uninitialised submodule", SUBMODULE "git submodule -q deinit lib",
     .paths = ".gitignore .gitmodules a lib"},
    {"a project in an uninitialised submodule",
     "cd ..; rmdir p; git init -q p; (cd p\n" REPO "); git init -q; git add p; rm -rf p; put p/own",
     .paths = "own"},
    {"an untracked repository", REPO "mkdir in; cd in\n" REPO "put junk.o",
     .paths = ".gitignore a in/.gitignore in/a"},
    {"a linked worktree", WORKTREE "put new junk.o", .paths = ".gitignore a new"},
    {"unmerged paths",
     REPO "git checkout -qb side; echo 1 > a\n" COMMIT "git checkout -q -; echo 2 > a\n" COMMIT
          "git merge side || test $(git ls-files a | wc -l) = 3",
     .paths = ".gitignore a"},
    {"a folder replaced by a symlink", "put d/e/f\n" REPO "mv d ../d; ln -s ../d d",
     .paths = ".gitignore a d"},
    {"a folder replaced by an ignored symlink",
     "put d/e/f\n" REPO "mv d ../d; ln -s ../d d; echo d >> .gitignore", .paths = ".gitignore a"},
    {"a folder and a file swapped", "put d/e\n" REPO "rm -r a d; put a/b d",
     .paths = ".gitignore a/b d"},
    {"a file replaced by a FIFO", REPO "rm a; mkfifo a pipe", .paths = ".gitignore"},

    {"no repository", "put .env d/a.o; mkdir empty; mkfifo pipe; ln -s d link",
     .paths = ".env d/a.o empty link"},
    {"a stray .git folder", "mkdir .git; put a", .paths = "a"},
    {"git is not installed", SUBMODULE "put junk.o", .variable = "PATH", .value = "blobs",
     .paths = ".gitignore .gitmodules a junk.o lib/.gitignore lib/a"},
    {"a folder that the repository ignores", "put a.o d/b; cd ..; git init -q; echo p > .gitignore",
     .paths = "a.o d/b"},
    {"a repository that ignores all by default", "put b; cd ..; git init -q; echo '*' > .gitignore",
     .paths = "b"},
    {"a sub-folder with only ignored files", "put junk.o; cd ..\n" REPO, .paths = ""},

    {"a corrupt index", REPO "echo junk > .git/index", .complaint = "index file smaller"},
    {"a submodule's corrupt index", SUBMODULE "echo junk > .git/modules/lib/index",
     .complaint = "/p/lib: fatal"},
    {"a damaged repository inside a sound one", REPO "rm .git/HEAD; git init -q ..",
     .complaint = "not a git repository"},
    {"dubious ownership", REPO, .variable = "GIT_TEST_ASSUME_DIFFERENT_OWNER", .value = "1",
     .complaint = "safe.directory"},
    {"an unreadable file", REPO "chmod 0 a", .complaint = "/p/a: Permission denied"},
    {"a hook's GIT_DIR", "put kept.o; git init -q ../other; git init -q; git add kept.o\n" REPO,
     .variable = "GIT_DIR", .value = "../other/.git", .paths = ".gitignore a kept.o"},
    {"a hook's GIT_INDEX_FILE", REPO "put kept.o; git add -f kept.o", .variable = "GIT_INDEX_FILE",
     .value = "other-index", .paths = ".gitignore a kept.o"},

    {"include adds what git ignores", REPO "put b.o c.o d.o/.e; mkdir d.o/empty",
     .include = {"b.o", "d.*"}, .paths = ".gitignore a b.o d.o/.e d.o/empty"},
    {"include adds nothing below a symlink that travels", REPO "put d/b; ln -s d link",
     .include = {"*/b"}, .paths = ".gitignore a d/b link"},
    {"include reaches through an ignored symlink", REPO "put d.o/b; ln -s d.o link.o",
     .include = {"link.o/b"}, .paths = ".gitignore a link.o/b"},
    {"include follows no symlink out of the project", REPO "put ../d/b; ln -s ../d link.o",
     .include = {"link.o/b"}, .complaint = "'link.o/b' leads outside"},
    {"a file past the limit", "truncate -s 17G big", .complaint = "16 GiB for a file"},
    {"include stays in the project", "put ../secret", .include = {"../secret"},
     .complaint = "'../secret' leads outside"},
    {"exclude wins", REPO "put d/b e.o/f e.o/g", .include = {"e.o"}, .exclude = {"{a,d}", "*/f"},
     .paths = ".gitignore e.o/g"},
    {"an excluded folder is not read", "put a shut/b; chmod 0 shut", .exclude = {"shut"},
     .paths = "a"},
    {"an excluded submodule is not asked", SUBMODULE "echo junk > .git/modules/lib/index",
     .exclude = {"lib"}, .paths = ".gitignore .gitmodules a"},
    {"the private folder stays", REPO "put home/key homely; ln -s home link.o",
     .include = {"home", "link.o/key"}, .private = "p/link.o", .paths = ".gitignore a homely"},
    {"a project below the private folder", "put a", .private = ".", .paths = "a"},
    {"a project that is the private folder", "put a", .private = "p", .complaint = "FARM_HOME"},

    {"git: true with no repository", "put a", .git = true, .complaint = "is not the top"},
    {"git: true in a sub-folder", "put b; cd ..\n" REPO, .git = true,
     .complaint = "is not the top"},
    {"git: true in a linked worktree", WORKTREE, .git = true, .complaint = "linked worktree"},
    {"git: true with a worktree inside", REPO "git worktree add -q side", .git = true,
     .complaint = "/p/side keeps its repository elsewhere"},
    {"git: true in a shared clone",
     "(mkdir ../main; cd ../main\n" REPO "); git clone -qs ../main .", .git = true,
     .complaint = "borrows objects"},
};

static TestFolder project_made_by(const char *script)
{
    g_autofree char *whole = g_strconcat("mkdir p; cd p\n", script, NULL);
    return folder_made_by(whole);
}

static FarmSnapshot *take(const char *folder, const FarmSnapshotRules *rules, FarmBlobs *staging,
                          GError **error)
{
    g_autofree char *project = g_build_filename(folder, "p", NULL);
    return farm_snapshot_take(project, rules, staging, error);
}

static void put_variable(const char *name, const char *value)
{
    if (value)
        g_setenv(name, value, TRUE);
    else
        g_unsetenv(name);
}

static void test_row(void **state)
{
    const Row *row = *state;
    g_auto(TestFolder) folder = project_made_by(row->script);
    g_autoptr(FarmBlobs) staging = farm_blobs_new_temporary(NULL);
    g_autofree char *private = row->private ? g_build_filename(folder, row->private, NULL) : NULL;
    FarmSnapshotRules rules = {row->include, row->exclude, row->git, private};

    g_autofree char *usual = row->variable ? g_strdup(g_getenv(row->variable)) : NULL;
    if (row->variable)
        put_variable(row->variable, row->value);
    g_autoptr(GError) error = NULL;
    g_autoptr(FarmSnapshot) snapshot = take(folder, &rules, staging, &error);
    if (row->variable)
        put_variable(row->variable, usual);

    if (row->complaint) {
        assert_null(snapshot);
        assert_contains(error->message, row->complaint);
        return;
    }
    assert_no_error(error);
    g_autofree char *paths = join_paths(snapshot->paths);
    assert_string_equal(paths, row->paths);
}

/* Does what a submitter and an agent do between them, and leaves the workspace in `out`. */
static void deliver(const char *folder, const FarmSnapshotRules *rules)
{
    g_autoptr(FarmBlobs) blobs = farm_blobs_new_temporary(NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(FarmSnapshot) snapshot = take(folder, rules, blobs, &error);
    assert_no_error(error);
    for (size_t i = 0; i < snapshot->contents->len; i++) {
        const FarmSnapshotFile *file = snapshot->contents->pdata[i];
        g_autoptr(FarmBlobWriter) writer = farm_blob_writer_new(blobs, FARM_BLOB_STORED);
        assert_true(farm_read_path(file->source, farm_blob_writer_write, writer, NULL));
        farm_message_free(farm_blob_writer_finish(writer, NULL));
    }
    g_autofree char *out = g_build_filename(folder, "out", NULL);
    farm_tree_unpack(blobs, snapshot->tree, out, &error);
    assert_no_error(error);
}

static void test_workspace_equals_project(void **state G_GNUC_UNUSED)
{
    g_auto(TestFolder) folder =
        project_made_by("put d/run; chmod 750 d/run; : > empty; ln -s gone link; mkdir -m 700 e");
    deliver(folder, &(FarmSnapshotRules){0});
    assert_prints(folder, "diff -r --no-dereference p out; stat -c %a out/d/run out/e",
                  "750\n700\n");
}

static void test_git_works_in_the_workspace(void **state G_GNUC_UNUSED)
{
    g_auto(TestFolder) folder = project_made_by(
        SUBMODULE "git gc -q; git worktree add -q ../side; put new lib/new; : > .git/index.lock");
    deliver(folder, &(FarmSnapshotRules){.git = true});
    assert_prints(folder,
                  "rm -rf p lib; cd out; git fsck; git add new; git status --porcelain\n"
                  "git -C lib status --porcelain; git -C lib log --format=%s\n"
                  "git worktree list | wc -l",
                  " M lib\nA  new\n?? new\nchange\n1\n");
}

static void test_only_content_names_a_snapshot(void **state G_GNUC_UNUSED)
{
    g_auto(TestFolder) one = project_made_by("echo x > a; echo x > b; put c");
    g_auto(TestFolder) two = project_made_by("git init -q; put c; git add c; echo x | tee b > a");
    g_autoptr(FarmBlobs) staging = farm_blobs_new_temporary(NULL);
    FarmSnapshotRules rules = {0};
    g_autoptr(FarmSnapshot) first = take(one, &rules, staging, NULL);
    g_autoptr(FarmSnapshot) second = take(two, &rules, staging, NULL);
    assert_string_equal(first->tree->digest, second->tree->digest);
    assert_int_equal(first->contents->len, 2);
    assert_false(
        farm_blobs_has(staging, ((FarmSnapshotFile *)first->contents->pdata[0])->content->digest));

    run_script(two, "echo y > p/b");
    g_autoptr(FarmSnapshot) edited = take(two, &rules, staging, NULL);
    assert_string_not_equal(edited->tree->digest, first->tree->digest);
}

static const struct process_row {
    const char *name, *script, *count;
} process_rows[] = {
    {"no repository takes no git process", "put a", "0\n"},
    {"a repository takes one", REPO "put d/b", "1\n"},
    {"a sub-folder takes one", "put b; cd ..\n" REPO, "1\n"},
    {"a submodule takes one more", SUBMODULE, "2\n"},
};

static void test_processes(void **state)
{
    const struct process_row *row = *state;
    g_auto(TestFolder) folder = project_made_by(row->script);
    g_autofree char *trace = g_build_filename(folder, "trace.o", NULL);
    g_setenv("GIT_TRACE", trace, TRUE);
    deliver(folder, &(FarmSnapshotRules){0});
    g_unsetenv("GIT_TRACE");
    assert_prints(folder, "touch trace.o; grep built-in trace.o | wc -l", row->count);
}

static void isolate_git(void)
{
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++)
        if (g_str_has_prefix(*name, "GIT_"))
            g_unsetenv(*name);
    g_setenv("LC_ALL", "C", TRUE);
    g_setenv("GIT_CONFIG_NOSYSTEM", "1", TRUE);
    g_setenv("GIT_CONFIG_GLOBAL", "/dev/null", TRUE);

    static const char *const settings[][2] = {
        {"user.name", "Test"},
        {"user.email", "test@example.org"},
        {"core.excludesFile", "/dev/null"},
        {"protocol.file.allow", "always"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        g_autofree char *key = g_strdup_printf("GIT_CONFIG_KEY_%zu", i);
        g_autofree char *value = g_strdup_printf("GIT_CONFIG_VALUE_%zu", i);
        g_autofree char *count = g_strdup_printf("%zu", i + 1);
        g_setenv(key, settings[i][0], TRUE);
        g_setenv(value, settings[i][1], TRUE);
        g_setenv("GIT_CONFIG_COUNT", count, TRUE);
    }
}

int main(void)
{
    obey_file_modes();
    isolate_git();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_workspace_equals_project),
        cmocka_unit_test(test_git_works_in_the_workspace),
        cmocka_unit_test(test_only_content_names_a_snapshot),
    };
    return run_table(rows, test_row) + run_table(process_rows, test_processes) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
