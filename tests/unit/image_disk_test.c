/* What passes for a disk, with files that the real tools made. */
#include "tests/support/shelf.h"

#define RAW "noise raw 256; truncate -s 4M raw; "
#define CONVERT(options) RAW "qemu-img convert " options " raw disk"
#define CREATE(options) RAW "qemu-img create -q -f qcow2 " options
#define POKE(offset, bytes) "; printf '" bytes "' | dd of=disk bs=1 seek=" offset " conv=notrunc"

static const struct disk {
    const char *name, *tools, *script;
    const char *outcome; /* the format, or else a part of the error */
    const char *plain;   /* the file that it must equal */
} disks[] = {
    {"raw", "", RAW "cp raw disk", "raw", "raw"},
    {"raw of three bytes", "", "echo hi > disk", "raw", "disk"},
    {"qcow2", "qemu-img", CONVERT("-O qcow2"), "qcow2", "disk"},
    {"qcow2 of version 2", "qemu-img", CONVERT("-O qcow2 -o compat=0.10"), "qcow2", "disk"},
    {"empty qcow2", "qemu-img", CREATE("disk 1T"), "qcow2", "disk"},
    {"compressed qcow2", "qemu-img", "seq 99999 > raw; qemu-img convert -c -O qcow2 raw disk",
     "qcow2", "disk"},
    {"qcow2 with subclusters", "qemu-img", CONVERT("-O qcow2 -o extended_l2=on"), "qcow2", "disk"},
    {"qcow2 with small clusters", "qemu-img", CONVERT("-O qcow2 -o cluster_size=512"), "qcow2",
     "disk"},
    {"preallocated qcow2", "qemu-img", CREATE("-o preallocation=metadata disk 8M"), "qcow2",
     "disk"},
    {"qcow2 with a snapshot", "qemu-img", CONVERT("-O qcow2") "; qemu-img snapshot -c a disk",
     "qcow2", "disk"},
    {"zstd", "zstd", RAW "zstd raw -o disk", "raw", "raw"},
    {"zstd in frames", "zstd", RAW "zstd -c raw raw > disk; cat raw raw > two", "raw", "two"},
    {"zstd after a skippable frame", "zstd",
     RAW "printf 'P*M\\30\\1\\0\\0\\0x' > disk; zstd -c raw >> disk", "raw", "raw"},
    {"zstd with a long window", "zstd", RAW "cat raw | zstd --long=29 > disk", "raw", "raw"},

    {"cut zstd", "zstd", RAW "zstd -c raw | head -c -9 > disk", "zstd data is cut short", NULL},
    {"zstd with a tail", "zstd", RAW "zstd -c raw > disk; echo garbage >> disk", "is damaged",
     NULL},
    {"nothing", "", ": > disk", "it is empty", NULL},
    {"a backing file", "qemu-img", CREATE("-b raw -F raw disk"), "names a backing file", NULL},
    {"a backing file in zstd", "qemu-img zstd", CREATE("-b raw -F raw q; zstd q -o disk"),
     "names a backing file", NULL},
    {"a data file", "qemu-img", CREATE("-o data_file=d disk 1M"), "external data file", NULL},
    {"a data file's name alone", "qemu-img", CREATE("-o data_file=d disk 1M") POKE("79", "\\0"),
     "external data file", NULL},
    {"a data file's bit alone", "qemu-img", CREATE("disk 1M") POKE("79", "\\4"),
     "external data file", NULL},
    {"encryption", "qemu-img",
     CREATE("--object secret,id=s,data=x -o encrypt.format=aes,encrypt.key-secret=s disk 1M"),
     "is encrypted", NULL},
    {"a corrupt qcow2", "qemu-img", CREATE("disk 1M") POKE("79", "\\2"), "marked corrupt", NULL},
    {"absurd clusters", "qemu-img", CREATE("disk 1M") POKE("23", "\\77"), "damaged header", NULL},
    {"an absurd table", "qemu-img", CREATE("disk 1M") POKE("36", "\\377"), "damaged header", NULL},
    {"qcow2 cut in its data", "qemu-img", CONVERT("-O qcow2") "; truncate -s -64K disk",
     "cut short", NULL},
    {"qcow2 cut in its tables", "qemu-img", CONVERT("-O qcow2") "; truncate -s 100K disk",
     "cut short", NULL},
    {"qcow2 cut in its header", "qemu-img", CONVERT("-O qcow2") "; truncate -s 30 disk",
     "cut short", NULL},
    {"qcow", "qemu-img", CONVERT("-O qcow"), "convert -f qcow -O", NULL},
    {"qed", "qemu-img", CONVERT("-O qed"), "convert -f qed", NULL},
    {"vmdk", "qemu-img", CONVERT("-O vmdk"), "convert -f vmdk", NULL},
    {"flat vmdk", "qemu-img", CONVERT("-O vmdk -o subformat=monolithicFlat"), "convert -f vmdk",
     NULL},
    {"vhdx", "qemu-img", CONVERT("-O vhdx"), "convert -f vhdx", NULL},
    {"vhd", "qemu-img", CONVERT("-O vpc"), "convert -f vpc", NULL},
    {"vdi", "qemu-img", CONVERT("-O vdi"), "convert -f vdi", NULL},
    {"xz", "xz", "echo a | xz > disk", "xz -dc", NULL},
    {"gzip", "gzip", "echo a | gzip > disk", "gzip -dc", NULL},
    {"tar", "tar", "echo a > a; tar -cf disk a", "tar -xf", NULL},
    {"zip", "git",
     "git init -q; git archive --format=zip $(echo a > a; git add a; git write-tree) > disk",
     "unzip", NULL},
    {"a web page", "", "printf '\\n <!DOCTYPE html><p>Log in' > disk", "a web page", NULL},
};

static void test_disk(void **state)
{
    const struct disk *disk = *state;
    need_programs(disk->tools);
    g_autoptr(Shelf) shelf = shelf_new(disk->script, "ok");
    g_autoptr(Farm__Image) image = shelf_image(shelf, "disk");
    g_autoptr(GError) error = NULL;
    g_autoptr(FarmGolden) golden = shelf_try(shelf, image, &error);
    if (!disk->plain) {
        assert_null(golden);
        assert_contains(error->message, disk->outcome);
        assert_shelf_empty(shelf);
        return;
    }
    assert_no_error(error);
    assert_string_equal(golden->disk_format, disk->outcome);
    shelf_assert_same(shelf, golden->disk, disk->plain);
    run_script(shelf->folder, "test $(du -k images/files/*/data | cut -f1) -lt 1024");
}

static void test_a_kernel_does_not_become_a_disk_unchecked(void **state G_GNUC_UNUSED)
{
    need_programs("qemu-img");
    g_autoptr(Shelf) shelf = shelf_new(CREATE("-b raw -F raw disk"), "ok");
    g_autoptr(Farm__Image) first = shelf_image(shelf, "raw");
    first->kernel = shelf_file(shelf, "disk");
    g_autoptr(FarmGolden) golden = shelf_try(shelf, first, NULL);
    shelf_assert_same(shelf, golden->kernel, "disk");

    g_autoptr(Farm__Image) second = shelf_image(shelf, "disk");
    g_autoptr(GError) error = NULL;
    assert_null(shelf_try(shelf, second, &error));
    assert_error(error, FARM_ERROR_INPUT, "names a backing file");

    g_clear_error(&error);
    second->disk->path = g_build_filename(shelf->folder, "disk", NULL);
    assert_false(farm_images_add(shelf->images, second, &shelf->progress, &error));
    assert_error(error, FARM_ERROR_INPUT, "names a backing file");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_kernel_does_not_become_a_disk_unchecked),
    };
    return run_table(disks, test_disk) + cmocka_run_group_tests(tests, NULL, NULL);
}
