/* An image folder for tests, `images` in a scratch folder, with a web server for that folder. */
#pragma once
#include "agent/images/images.h"
#include "tests/support/folders.h"
#include "tests/support/web.h"

typedef struct {
    TestFolder folder;
    TestWeb web;
    Farm__VmSettings *settings;
    FarmImages *images;
    FarmProgress
        progress; /* writes to `said` and to the file `said`; stops if there is a file `stop` */
    GString *said;
    int n_warmed;
} Shelf;

/* Runs `script` in the folder, where `noise NAME KIB` makes a file that does not compress. */
Shelf *shelf_new(const char *script, const char *web_script);
void shelf_free(Shelf *shelf);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Shelf, shelf_free)

char *shelf_digest(const Shelf *shelf, const char *name);
/* A file of the folder, by its URL and its present SHA-256. */
Farm__ImageFile *shelf_file(const Shelf *shelf, const char *name);
/* With that file as its disk, and of that name. */
Farm__Image *shelf_image(const Shelf *shelf, const char *name);

FarmGolden *shelf_try(Shelf *shelf, const Farm__Image *image, GError **error);
/* Each fails the test on an error. */
FarmGolden *shelf_get(Shelf *shelf, const char *name);
FarmGolden *shelf_get_owned(Shelf *shelf, const char *name);
/* The state takes 100 KiB. */
FarmPin *shelf_warm(Shelf *shelf, const FarmGolden *golden, const char *variant);
void shelf_add(Shelf *shelf, const char *name, const char *disk);

void shelf_assert_same(const Shelf *shelf, const FarmPin *pin, const char *name);
#define assert_shelf_empty(shelf) assert_prints((shelf)->folder, "find images -mindepth 2", "")
/* `expected` names, in order and with spaces, the cached files, and as "warm:NAME" the states. */
#define assert_shelf_holds(shelf, expected) shelf_check_holds(shelf, expected, __FILE__, __LINE__)
void shelf_check_holds(const Shelf *shelf, const char *expected, const char *file, int line);
