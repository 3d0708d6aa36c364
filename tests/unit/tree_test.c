#include "artifacts/tree.h"

#include "tests/support/folders.h"

#include <sys/stat.h>

#define FILE_KIND FARM__TREE_ENTRY__KIND__FILE
#define LINK_KIND FARM__TREE_ENTRY__KIND__LINK
#define FOLDER_KIND FARM__TREE_ENTRY__KIND__FOLDER
#define BYTES(text)                                                                                \
    {                                                                                              \
        sizeof(text) - 1, (uint8_t *)(text)                                                        \
    }
#define LIST(folder) "find " folder " -mindepth 1 -printf '%P %y %m %l\\n' | sort"

static FarmBlobs *store_in(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, "blobs", NULL);
    return farm_blobs_new(path, FARM_BLOBS_SCRATCH);
}

static bool add(FarmTreeBuilder *builder, const char *folder, const char *source, const char *name,
                GError **error)
{
    g_autofree char *path = g_build_filename(folder, source, NULL);
    return farm_tree_builder_add(builder, path, name, error);
}

static Farm__Blob *tree_of_input(const char *folder, FarmBlobs *blobs)
{
    g_autoptr(FarmTreeBuilder) builder = farm_tree_builder_new(blobs);
    g_autoptr(GError) error = NULL;
    add(builder, folder, "in", "", &error);
    assert_no_error(error);
    Farm__Blob *tree = NULL;
    assert_true(farm_tree_builder_finish(builder, &tree, NULL));
    return tree;
}

static bool unpack(const char *folder, FarmBlobs *blobs, const Farm__Blob *tree, GError **error)
{
    g_autofree char *out = g_build_filename(folder, "out", NULL);
    return farm_tree_unpack(blobs, tree, out, error);
}

static const struct trip_row {
    const char *name, *script;
} trip_rows[] = {
    {"modes", "put a b c d/e; chmod 777 a; chmod 400 b; chmod 751 c; chmod 770 d"},
    {"symlinks", "put d/a; ln -s d folder; ln -s gone dangling; ln -s \"$PWD/d/a\" absolute"},
    {"empty files and folders", ": > empty; mkdir -p a/b c"},
    {"read-only folders", "put a/b/c; chmod 500 a/b a"},
    {"odd names", "put 'a b' -rf '$(x)' 'new\nline/x' \xff\xfe 'back\\slash' ..."},
    {"a large file", "seq 200000 > large"},
    {"more entries than travel in place", "mkdir d; for i in $(seq 300); do echo $i > d/$i; done"},
};

static void test_round_trip(void **state)
{
    const struct trip_row *row = *state;
    g_autofree char *script = g_strconcat("mkdir in; cd in\n", row->script, NULL);
    g_auto(TestFolder) folder = folder_made_by(script);
    g_autoptr(FarmBlobs) blobs = store_in(folder);
    g_autoptr(Farm__Blob) tree = tree_of_input(folder, blobs);

    /* The second time, everything is in the way. */
    for (int i = 0; i < 2; i++) {
        g_autoptr(GError) error = NULL;
        unpack(folder, blobs, tree, &error);
        assert_no_error(error);
        assert_prints(folder,
                      LIST("in") " > before; " LIST("out") " | diff before -\n"
                                                           "diff -r --no-dereference in out",
                      "");
    }
}

/* A tree such as a peer might send. A file with no content of its own gets "new\n". */
static Farm__Blob *tree_of_entries(FarmBlobs *blobs, const Farm__TreeEntry *entries, size_t count)
{
    g_autoptr(FarmBlobWriter) file = farm_blob_writer_new(blobs, FARM_BLOB_STORED);
    assert_true(farm_blob_writer_write("new\n", 4, file, NULL));
    g_autoptr(Farm__Blob) content = farm_blob_writer_finish(file, NULL);

    g_autoptr(FarmBlobWriter) writer = farm_blob_writer_new(blobs, FARM_BLOB_IN_PLACE_IF_SMALL);
    for (size_t i = 0; i < count; i++) {
        Farm__TreeEntry entry = entries[i];
        entry.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&farm__tree_entry__descriptor);
        if (entry.kind == FILE_KIND && !entry.content)
            entry.content = content;
        assert_true(farm_blob_writer_add(writer, &entry, NULL));
    }
    return farm_blob_writer_finish(writer, NULL);
}

static const struct obstacle_row {
    const char *name, *script;
    Farm__TreeEntry entries[2];
    const char *listing;
} obstacle_rows[] = {
    {"a symlink in the tree is not a way out",
     "",
     {{.path = BYTES("a"), .kind = LINK_KIND, .target = BYTES("../safe")},
      {.path = BYTES("a/file"), .mode = 0644}},
     "a d 755 \na/file f 644 \n"},
    {"a symlink to a folder is replaced",
     "ln -s ../safe out/a",
     {{.path = BYTES("a/file"), .mode = 0644}},
     "a d 755 \na/file f 644 \n"},
    {"a symlink to a file is replaced",
     "ln -s ../safe/file out/a",
     {{.path = BYTES("a"), .mode = 0600}},
     "a f 600 \n"},
    {"a folder's mode is not set through a symlink",
     "ln -s ../safe out/a",
     {{.path = BYTES("a"), .kind = FOLDER_KIND, .mode = 0777}},
     "a d 777 \n"},
    {"a hard link is replaced",
     "ln safe/file out/a",
     {{.path = BYTES("a"), .mode = 0600}},
     "a f 600 \n"},
    {"a FIFO is replaced",
     "mkfifo out/a out/b",
     {{.path = BYTES("a"), .mode = 0600}, {.path = BYTES("b/c"), .mode = 0600}},
     "a f 600 \nb d 755 \nb/c f 600 \n"},
    {"setuid and sticky bits are dropped",
     "",
     {{.path = BYTES("a"), .mode = 06755},
      {.path = BYTES("b"), .kind = FOLDER_KIND, .mode = 03755}},
     "a f 755 \nb d 755 \n"},
};

static void test_obstacle(void **state)
{
    const struct obstacle_row *row = *state;
    g_auto(TestFolder) folder = folder_made_by("mkdir out; put safe/file");
    run_script(folder, row->script);
    g_autoptr(FarmBlobs) blobs = store_in(folder);
    g_autoptr(Farm__Blob) tree =
        tree_of_entries(blobs, row->entries, row->entries[1].path.len > 0 ? 2 : 1);

    g_autoptr(GError) error = NULL;
    unpack(folder, blobs, tree, &error);
    assert_no_error(error);
    assert_prints(folder, LIST("out"), row->listing);
    assert_prints(folder, "stat -c %a safe safe/*; cat safe/*", "755\n644\nsafe/file\n");
}

static Farm__Blob path_as_digest = {PROTOBUF_C_MESSAGE_INIT(&farm__blob__descriptor),
                                    .digest = "../../safe"};

static const struct refusal_row {
    const char *name;
    Farm__TreeEntry entry;
    const char *complaint;
} refusal_rows[] = {
    {"an absolute path", {.path = BYTES("/a")}, "is absolute"},
    {"a parent part", {.path = BYTES("a/../../b")}, "'a/../../b'"},
    {"a dot part", {.path = BYTES("a/./b")}, "'a/./b'"},
    {"a lone dot", {.path = BYTES("."), .kind = FOLDER_KIND}, "'.' in the tree"},
    {"an empty part", {.path = BYTES("a//b")}, "'a//b'"},
    {"a trailing slash", {.path = BYTES("a/")}, "'a/'"},
    {"no path", {.path = BYTES("")}, "is empty"},
    {"a NUL in a path", {.path = BYTES("a\0b")}, "NUL"},
    {"a symlink with no target", {.path = BYTES("a"), .kind = LINK_KIND}, "target"},
    {"a digest that is a path", {.path = BYTES("a"), .content = &path_as_digest}, "digest"},
    {"an unknown kind", {.path = BYTES("a"), .kind = 9}, "unknown kind"},
};

static void test_refusal(void **state)
{
    const struct refusal_row *row = *state;
    g_auto(TestFolder) folder = folder_made_by("");
    g_autoptr(FarmBlobs) blobs = store_in(folder);
    g_autoptr(Farm__Blob) tree = tree_of_entries(blobs, &row->entry, 1);

    g_autoptr(GError) error = NULL;
    assert_false(unpack(folder, blobs, tree, &error));
    assert_error(error, FARM_ERROR_INPUT, row->complaint);
    assert_prints(folder, "find . -path ./blobs -prune -o -print", ".\n./out\n");

    g_clear_error(&error);
    assert_null(farm_tree_contents(blobs, tree, &error));
    assert_error(error, FARM_ERROR_INPUT, row->complaint);
}

static void test_folder_in_the_way_is_kept(void **state)
{
    run_script(*state, "put in/a out/a/precious");
    g_autoptr(FarmBlobs) blobs = store_in(*state);
    g_autoptr(Farm__Blob) tree = tree_of_input(*state, blobs);

    g_autoptr(GError) error = NULL;
    assert_false(unpack(*state, blobs, tree, &error));
    assert_error(error, FARM_ERROR_IO, "out/a: Is a directory");
    assert_prints(*state, "ls out/a", "precious\n");
}

static void test_damaged_content_leaves_no_file(void **state)
{
    run_script(*state, "put in/a");
    g_autoptr(FarmBlobs) blobs = store_in(*state);
    g_autoptr(Farm__Blob) tree = tree_of_input(*state, blobs);
    run_script(*state, "truncate -s -1 blobs/*/*");

    g_autoptr(GError) error = NULL;
    assert_false(unpack(*state, blobs, tree, &error));
    assert_error(error, FARM_ERROR_CORRUPT, "a: blob ");
    assert_prints(*state, "ls out", "");
}

static void test_contents_are_distinct(void **state)
{
    run_script(*state, "mkdir in; cd in; echo same > a; echo same > b; put other; ln -s a link");
    g_autoptr(FarmBlobs) blobs = store_in(*state);
    g_autoptr(Farm__Blob) tree = tree_of_input(*state, blobs);

    g_autoptr(GPtrArray) contents = farm_tree_contents(blobs, tree, NULL);
    assert_int_equal(contents->len, 2);
    for (size_t i = 0; i < contents->len; i++)
        assert_true(farm_blobs_has(blobs, ((Farm__Blob *)contents->pdata[i])->digest));
}

static void test_one_digest_has_one_size(void **state)
{
    g_autoptr(FarmBlobs) blobs = store_in(*state);
    g_autofree char *digest = g_strnfill(64, 'a');
    Farm__Blob small = {PROTOBUF_C_MESSAGE_INIT(&farm__blob__descriptor), digest, .size = 1};
    Farm__Blob large = {PROTOBUF_C_MESSAGE_INIT(&farm__blob__descriptor), digest, .size = 2};
    Farm__TreeEntry entries[] = {{.path = BYTES("a"), .content = &small},
                                 {.path = BYTES("b"), .content = &large}};
    g_autoptr(Farm__Blob) tree = tree_of_entries(blobs, entries, G_N_ELEMENTS(entries));

    g_autoptr(GError) error = NULL;
    assert_null(farm_tree_contents(blobs, tree, &error));
    assert_error(error, FARM_ERROR_INPUT, "two sizes");
}

static void test_nothing_added_is_no_tree(void **state)
{
    run_script(*state, "mkdir in; mkfifo in/pipe");
    g_autoptr(FarmBlobs) blobs = store_in(*state);
    assert_null(tree_of_input(*state, blobs));
    assert_prints(*state, "ls", "in\n");
}

static const struct add_row {
    const char *name, *source, *as;
    bool is_free;
    FarmErrorCode code;
    const char *complaint;
} add_rows[] = {
    {"a new name", "other", "top/new", true, 0, NULL},
    {"a name is tidied", "other", "./top//new/", true, 0, NULL},
    {"the same file again", "in/a", "top/in/a", false, 0, NULL},
    {"folders merge", "more", "top/in", false, 0, NULL},
    {"a file's name", "other", "top/in/a", false, FARM_ERROR_INPUT, "is taken"},
    {"an implied folder's name", "other", "top", false, FARM_ERROR_INPUT, "is taken"},
    {"a name below a file", "other", "top/in/a/b", false, FARM_ERROR_INPUT, "is taken"},
    {"a name that leads outside", "other", "../x", false, FARM_ERROR_INPUT, "outside"},
    {"a missing source", "gone", "x", true, FARM_ERROR_NOT_FOUND, "/gone: "},
    {"an unreadable file", "shut", "x", true, FARM_ERROR_IO, "/shut/file: Permission denied"},
};

static void test_add(void **state)
{
    const struct add_row *row = *state;
    g_auto(TestFolder) folder =
        folder_made_by("put in/a more/b other shut/file; chmod 0 shut/file");
    g_autoptr(FarmBlobs) blobs = store_in(folder);
    g_autoptr(FarmTreeBuilder) builder = farm_tree_builder_new(blobs);
    assert_true(add(builder, folder, "in", "top/in", NULL));
    assert_int_equal(farm_tree_builder_is_free(builder, row->as), row->is_free);

    g_autoptr(GError) error = NULL;
    assert_int_equal(add(builder, folder, row->source, row->as, &error), !row->complaint);
    if (row->complaint)
        assert_error(error, row->code, row->complaint);
    else
        assert_false(farm_tree_builder_is_free(builder, row->as));
}

int main(void)
{
    obey_file_modes();
    umask(077); /* which unpacked modes must not depend on */
    const struct CMUnitTest tests[] = {
        scratch_test(test_folder_in_the_way_is_kept),
        scratch_test(test_damaged_content_leaves_no_file),
        scratch_test(test_contents_are_distinct),
        scratch_test(test_one_digest_has_one_size),
        scratch_test(test_nothing_added_is_no_tree),
    };
    return run_table(trip_rows, test_round_trip) + run_table(obstacle_rows, test_obstacle) +
           run_table(refusal_rows, test_refusal) + run_table(add_rows, test_add) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
