/* The header of a saved VM, as a clone gets it. */
#include "agent/vm/clone.h"
#include "base/files.h"
#include "tests/support/testing.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define OLD "farm-000000000000"
#define NEW "farm-111111111111"
#define UUID "6f1c0d3e-5b7a-4c28-9e41-0a8d2b6f7c15"
#define XML                                                                                        \
    "<domain><name>" OLD "</name><uuid>" UUID "</uuid><disk><source file='/runs/" OLD "/disk'/>"   \
    "<backingStore type='file'><source file='/golden'/><backingStore/></backingStore>"             \
    "<target dev='vda'/></disk><disk><backingStore/><target dev='vdb'/></disk></domain>"

enum {
    HEADER_BYTES = 92,
    STATE_BYTES = 3 * 1024 * 1024,
};

static const char data[] = XML "\0<cookie/>\0\0\0";

static int saved_file(const char *magic, uint32_t version, size_t data_bytes)
{
    int fd = memfd_create("saved", 0);
    uint32_t numbers[19] = {version, sizeof data, 1, 0, sizeof XML};
    FarmFile file = {fd, "saved"};
    farm_file_write(magic, 16, &file, NULL);
    farm_file_write(numbers, sizeof numbers, &file, NULL);
    farm_file_write(data, data_bytes, &file, NULL);
    lseek(fd, 0, SEEK_SET);
    return fd;
}

static void test_a_clone_has_its_own_name_paths_and_disk(void **state G_GNUC_UNUSED)
{
    g_auto(FarmFd) fd = saved_file("LibvirtQemudSave", 2, sizeof data);
    g_autoptr(GByteArray) header = farm_clone_header(fd, NEW, NULL);
    assert_int_equal(header->len, HEADER_BYTES + sizeof data);
    assert_int_equal(lseek(fd, 0, SEEK_CUR), header->len);
    const char *xml = (const char *)header->data + HEADER_BYTES;
    assert_contains(xml, "<name>" NEW "</name>");
    assert_contains(xml, "'/runs/" NEW "/disk'/>  ");
    assert_contains(xml, "  <target dev='vda'/></disk><disk>               <target dev='vdb'/>");
    assert_null(strstr(xml, UUID));
    assert_null(strstr(xml, "backingStore"));
    assert_null(strstr(xml, "golden"));
    assert_string_equal(xml + sizeof XML, "<cookie/>");
}

static const struct unknown_case {
    const char *name, *magic;
    uint32_t version;
    size_t data_bytes;
    const char *vm;
} unknown[] = {
    {"a save that was not finished", "LibvirtQemudPart", 2, sizeof data, NEW},
    {"a later format", "LibvirtQemudSave", 3, sizeof data, NEW},
    {"a header that is cut short", "LibvirtQemudSave", 2, 10, NEW},
    {"a name of another length", "LibvirtQemudSave", 2, sizeof data, "farm-1"},
};

static void test_unknown(void **state)
{
    const struct unknown_case *c = *state;
    g_auto(FarmFd) fd = saved_file(c->magic, c->version, c->data_bytes);
    g_autoptr(GError) error = NULL;
    assert_null(farm_clone_header(fd, c->vm, &error));
    assert_error(error, FARM_ERROR_VERSION, "not in a format");
}

/* ---- Restoring, with these two in the place of libvirt's ---- */

static const struct libvirt_case {
    const char *name;
    unsigned long version;
    size_t n_headers;
    int n_tries;
} libvirts[] =
    {
        {"libvirt 9.0 reads the header once", 9000000, 1, 1},
        {"libvirt 11.1 reads it twice", 11001000, 2, 1},
        {"so may an earlier one, with a backport", 10010000, 2, 2},
},
  *libvirt;
static int n_tries;

int virConnectGetLibVersion(virConnectPtr conn G_GNUC_UNUSED, unsigned long *libVer)
{
    *libVer = libvirt->version;
    return 0;
}

int virDomainRestoreFlags(virConnectPtr conn G_GNUC_UNUSED, const char *from,
                          const char *dxml G_GNUC_UNUSED, unsigned int flags G_GNUC_UNUSED)
{
    n_tries++;
    g_autofree char *text = NULL;
    gsize size = 0, header_bytes = HEADER_BYTES + sizeof data;
    g_file_get_contents(from, &text, &size, NULL);
    bool fits = size == libvirt->n_headers * header_bytes + STATE_BYTES;
    for (size_t i = 0; fits && i < libvirt->n_headers; i++)
        fits = strstr(text + i * header_bytes + HEADER_BYTES, NEW) != NULL;
    return fits ? 0 : -1;
}

static void test_restore(void **state)
{
    libvirt = *state;
    n_tries = 0;
    g_auto(FarmFd) fd = saved_file("LibvirtQemudSave", 2, sizeof data);
    assert_int_equal(ftruncate(fd, HEADER_BYTES + sizeof data + STATE_BYTES), 0);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autoptr(GError) error = NULL;
    bool restored =
        farm_clone_restore(&(FarmHypervisor){.name = NEW, .folder = folder}, path, &error);
    assert_int_equal(rmdir(folder), 0);
    assert_no_error(error);
    assert_true(restored);
    assert_int_equal(n_tries, libvirt->n_tries);
}

int main(void)
{
    virInitialize();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_clone_has_its_own_name_paths_and_disk)};
    return cmocka_run_group_tests(tests, NULL, NULL) + run_table(unknown, test_unknown) +
           run_table(libvirts, test_restore);
}
