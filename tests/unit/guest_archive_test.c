/* Whatever archive a guest sends, nothing outside its folder is written or linked to. */
#include "agent/guest/system.h"
#include "tests/support/testing.h"

#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>

typedef struct {
    const char *name; /* "@" stands for the scratch folder */
    mode_t mode;
    const char *symlink, *hardlink;
} Member;

static const struct archive_case {
    const char *name;
    Member members[3];
    bool allow_links;
    const char *complaint; /* NULL if there is none */
    const char *absent;
} cases[] = {
    {"a name that climbs out", {{"../secret", .mode = S_IFREG}}, true, "../secret", NULL},
    {"an absolute name", {{"@/secret", .mode = S_IFREG}}, true, "secret", NULL},
    {"a file behind a symlink",
     {{"door", S_IFLNK, .symlink = "@"}, {"door/secret", .mode = S_IFREG}},
     true,
     "door/secret",
     NULL},
    {"a file in place of a symlink",
     {{"door", S_IFLNK, .symlink = "@/secret"}, {"door", .mode = S_IFREG}},
     true,
     NULL,
     NULL},
    {"a hard link that climbs out",
     {{"copy", S_IFREG, .hardlink = "../secret"}},
     true,
     "secret",
     "copy"},
    {"a hard link through a symlink",
     {{"door", S_IFLNK, .symlink = "@"}, {"copy", S_IFREG, .hardlink = "door/secret"}},
     true,
     "copy",
     "copy"},
    {"a symlink among reports", {{"r.xml", S_IFLNK, .symlink = "@/secret"}}, false, NULL, "r.xml"},
    {"a pipe", {{"pipe", .mode = S_IFIFO}}, true, NULL, "pipe"},
};

static char *in_scratch(const char *scratch, const char *text)
{
    return *text == '@' ? g_strconcat(scratch, text + 1, NULL) : g_strdup(text);
}

static void add_member(struct archive *archive, const char *scratch, const Member *member)
{
    g_autofree char *name = in_scratch(scratch, member->name);
    g_autofree char *target = member->symlink ? in_scratch(scratch, member->symlink) : NULL;
    bool has_data = S_ISREG(member->mode) && !member->hardlink;
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, member->mode);
    archive_entry_set_symlink(entry, target);
    archive_entry_set_hardlink(entry, member->hardlink);
    archive_entry_set_size(entry, has_data ? 5 : 0);
    assert_int_equal(archive_write_header(archive, entry), ARCHIVE_OK);
    archive_write_data(archive, "guest", has_data ? 5 : 0);
    archive_entry_free(entry);
}

static void write_archive(const char *path, const char *scratch, const Member *members)
{
    struct archive *archive = archive_write_new();
    archive_write_set_format_gnutar(archive);
    archive_write_open_filename(archive, path);
    for (const Member *member = members; member->name; member++)
        add_member(archive, scratch, member);
    add_member(archive, scratch, &(Member){"deep/last", .mode = S_IFREG | S_ISUID});
    archive_write_free(archive);
}

static void test_archive(void **state)
{
    const struct archive_case *c = *state;
    void *scratch = NULL;
    scratch_folder_setup(&scratch);
    g_autofree char *path = g_build_filename(scratch, "transfer", NULL);
    g_autofree char *secret = g_build_filename(scratch, "secret", NULL);
    g_autofree char *folder = g_build_filename(scratch, "out", NULL);
    g_file_set_contents(secret, "host", -1, NULL);
    write_archive(path, scratch, c->members);

    g_autoptr(GError) error = NULL;
    assert_int_equal(farm_archive_extract(path, folder, c->allow_links, &error), !c->complaint);
    if (c->complaint)
        assert_contains(error->message, c->complaint);
    g_autofree char *text = NULL;
    assert_true(g_file_get_contents(secret, &text, NULL, NULL));
    assert_string_equal(text, "host");

    struct stat status;
    g_autofree char *absent = c->absent ? g_build_filename(folder, c->absent, NULL) : NULL;
    assert_true(!absent || lstat(absent, &status) < 0);
    /* What follows is still there: readable, and no longer setuid. */
    g_autofree char *last = g_build_filename(folder, "deep/last", NULL);
    assert_int_equal(lstat(last, &status), 0);
    assert_int_equal(status.st_mode, S_IFREG | S_IRUSR);
    scratch_folder_teardown(&scratch);
}

static void test_a_wiped_disk_is_no_archive(void **state)
{
    g_autofree char *path = g_build_filename(*state, "transfer", NULL);
    g_autofree char *folder = g_build_filename(*state, "out", NULL);
    static const char zeros[4096];
    g_file_set_contents(path, zeros, sizeof zeros, NULL);
    g_autoptr(GError) error = NULL;
    assert_false(farm_archive_extract(path, folder, true, &error));
    assert_error(error, FARM_ERROR_IO, "empty");
}

int main(void)
{
    const struct CMUnitTest tests[] = {scratch_test(test_a_wiped_disk_is_no_archive)};
    return run_table(cases, test_archive) + cmocka_run_group_tests(tests, NULL, NULL);
}
