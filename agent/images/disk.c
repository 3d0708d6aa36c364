/* The offsets and bits are those of docs/interop/qcow2.txt in QEMU's source. */
#include "agent/images/disk.h"

#include "base/files.h"

#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FLATTEN "`qemu-img convert -O qcow2 FILE disk.qcow2`"
#define CONVERT(format) "convert it with `qemu-img convert -f " format " -O qcow2 FILE disk.qcow2`"
#define MAGIC(text) text, sizeof(text) - 1

#define OFFSET_MASK 0x00fffffffffffe00ULL
#define COMPRESSED_BIT (1ULL << 62)

enum {
    HEAD_BYTES = 512,
    V2_HEADER_BYTES = 72,
    MIN_CLUSTER_BITS = 9,
    MAX_CLUSTER_BITS = 21,
    MAX_TABLE_BYTES = 32 * 1024 * 1024,

    CORRUPT_FEATURE = 1 << 1,
    DATA_FILE_FEATURE = 1 << 2,
    EXTENDED_L2_FEATURE = 1 << 4,
    DATA_FILE_EXTENSION = 0x44415441,
};

static const struct {
    size_t offset;
    const char *magic;
    size_t size;
    const char *what, *remedy;
} containers[] = {
    {0, MAGIC("\3757zXZ\0"), "compressed with xz",
     "repack it with `xz -dc FILE | zstd -o disk.zst`"},
    {0, MAGIC("\x1f\x8b\x08"), "compressed with gzip",
     "repack it with `gzip -dc FILE | zstd -o disk.zst`"},
    {4, MAGIC("1AY&SY"), "compressed with bzip2",
     "repack it with `bzip2 -dc FILE | zstd -o disk.zst`"},
    {0, MAGIC("\x28\xb5\x2f\xfd"), "compressed with zstd twice", "undo one with `zstd -d FILE`"},
    {0, MAGIC("PK\3\4"), "a zip archive", "take the disk out with `unzip FILE`"},
    {0, MAGIC("7z\xbc\xaf\x27\x1c"), "a 7z archive", "take the disk out with `7z x FILE`"},
    {257, MAGIC("ustar"), "a tar archive", "take the disk out with `tar -xf FILE`"},
    {0, MAGIC("KDMV"), "a VMDK image", CONVERT("vmdk")},
    {0, MAGIC("# Disk DescriptorFile"), "a VMDK descriptor", CONVERT("vmdk")},
    {0, MAGIC("vhdxfile"), "a VHDX image", CONVERT("vhdx")},
    {0, MAGIC("conectix"), "a VHD image", CONVERT("vpc")},
    {64, MAGIC("\x7f\x10\xda\xbe"), "a VDI image", CONVERT("vdi")},
    {0, MAGIC("QED\0"), "a QED image", CONVERT("qed")},
    {0, MAGIC("QFI\xfb\0\0\0\1"), "a qcow image of version 1", CONVERT("qcow")},
    {0, MAGIC("version https://git-lfs"), "a Git LFS pointer", "get the disk with `git lfs pull`"},
};

typedef struct {
    int fd;
    uint64_t size;
    unsigned cluster_bits;
    size_t l2_entry_bytes;
} Qcow2;

static uint64_t big_endian(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | bytes[i];
    return value;
}

static bool refuse(GError **error, const char *what)
{
    return farm_fail(error, FARM_ERROR_INPUT, "it is a qcow2 %s", what);
}

static bool check_within(const Qcow2 *disk, uint64_t offset, uint64_t size, GError **error)
{
    return (offset <= disk->size && size <= disk->size - offset) ||
           refuse(error, "that is cut short; copy or upload it again");
}

static uint8_t *read_table(const Qcow2 *disk, uint64_t offset, uint64_t size, GError **error)
{
    if (size > MAX_TABLE_BYTES) {
        refuse(error, "with a damaged header");
        return NULL;
    }
    if (!check_within(disk, offset, size, error))
        return NULL;
    g_autofree uint8_t *table = g_malloc0(size + 1);
    if (pread(disk->fd, table, size, (off_t)offset) >= 0)
        return g_steal_pointer(&table);
    farm_fail_errno(error, "cannot read it");
    return NULL;
}

/* QEMU reads zeros beyond the end of the file, so a guest would see a cut as silent damage. */
static bool check_l2(const Qcow2 *disk, uint64_t offset, GError **error)
{
    size_t size = (size_t)1 << disk->cluster_bits;
    g_autofree uint8_t *table = read_table(disk, offset, size, error);
    uint64_t compressed_mask = (1ULL << (62 - (disk->cluster_bits - 8))) - 1;
    for (size_t at = 0; table && at < size; at += disk->l2_entry_bytes) {
        uint64_t entry = big_endian(table + at, 8);
        bool is_compressed = entry & COMPRESSED_BIT, is_zero = !is_compressed && entry & 1;
        /* Only its start: the last cluster need not be written to its end. */
        uint64_t start = entry & (is_compressed ? compressed_mask : OFFSET_MASK);
        if (!is_zero && !check_within(disk, start, 1, error))
            return false;
    }
    return table != NULL;
}

static bool check_tables(const Qcow2 *disk, const uint8_t *head, GError **error)
{
    uint64_t size = big_endian(head + 36, 4) * 8, l2_bytes = 0;
    g_autofree uint8_t *l1 = read_table(disk, big_endian(head + 40, 8), size, error);
    for (size_t at = 0; l1 && at < size; at += 8) {
        uint64_t offset = big_endian(l1 + at, 8) & OFFSET_MASK;
        if (!offset)
            continue;
        /* Tables do not overlap, which bounds the work by the file's size. */
        l2_bytes += 1ULL << disk->cluster_bits;
        if (!check_within(disk, 0, l2_bytes, error) || !check_l2(disk, offset, error))
            return false;
    }
    return l1 && check_within(disk, big_endian(head + 48, 8), 1, error);
}

static bool names_data_file(const Qcow2 *disk, uint64_t at)
{
    uint8_t extension[8];
    while (at < 1ULL << disk->cluster_bits &&
           pread(disk->fd, extension, sizeof extension, (off_t)at) == sizeof extension) {
        uint64_t type = big_endian(extension, 4);
        if (type == 0 || type == DATA_FILE_EXTENSION)
            return type != 0;
        at += sizeof extension + (big_endian(extension + 4, 4) + 7) / 8 * 8;
    }
    return false;
}

static bool check_qcow2(Qcow2 *disk, const uint8_t *head, GError **error)
{
    uint64_t version = big_endian(head + 4, 4);
    uint64_t features = version == 3 ? big_endian(head + 72, 8) : 0;
    disk->cluster_bits = big_endian(head + 20, 4);
    disk->l2_entry_bytes = features & EXTENDED_L2_FEATURE ? 16 : 8;
    if (!check_within(disk, 0, HEAD_BYTES, error))
        return false;
    if (version < 2 || version > 3 || disk->cluster_bits < MIN_CLUSTER_BITS ||
        disk->cluster_bits > MAX_CLUSTER_BITS)
        return refuse(error, "with a damaged header");
    if (big_endian(head + 8, 8))
        return refuse(error, "that names a backing file; make it whole with " FLATTEN);
    if (features & DATA_FILE_FEATURE ||
        names_data_file(disk, version == 3 ? big_endian(head + 100, 4) : V2_HEADER_BYTES))
        return refuse(error, "that names an external data file; make it whole with " FLATTEN);
    if (big_endian(head + 32, 4))
        return refuse(error, "that is encrypted; decrypt it with `qemu-img convert --object "
                             "secret,id=key,file=KEY --image-opts "
                             "file.filename=FILE,encrypt.key-secret=key -O qcow2 disk.qcow2`");
    if (features & CORRUPT_FEATURE)
        return refuse(error, "that is marked corrupt; mend it with `qemu-img check -r all FILE`");
    return check_tables(disk, head, error);
}

static bool check_container(const uint8_t *head, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(containers); i++)
        if (memcmp(head + containers[i].offset, containers[i].magic, containers[i].size) == 0)
            return farm_fail(error, FARM_ERROR_INPUT, "it is %s, not a qcow2 or raw disk; %s",
                             containers[i].what, containers[i].remedy);
    if (g_regex_match_simple("^(\\xef\\xbb\\xbf)?\\s*<(!doctype|html|head|\\?xml|!--)",
                             (const char *)head, G_REGEX_RAW | G_REGEX_CASELESS, 0))
        return farm_fail(error, FARM_ERROR_INPUT,
                         "it is a web page, not a disk; use the link that gives the file itself");
    return true;
}

const char *farm_disk_inspect(const char *path, GError **error)
{
    g_auto(FarmFd) fd = open(path, O_RDONLY | O_CLOEXEC);
    uint8_t head[HEAD_BYTES + 1] = {0};
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || pread(fd, head, HEAD_BYTES, 0) < 0) {
        farm_fail_errno(error, "cannot read %s", path);
        return NULL;
    }
    if (status.st_size == 0) {
        farm_fail(error, FARM_ERROR_INPUT, "it is empty");
        return NULL;
    }
    if (!check_container(head, error))
        return NULL;
    if (memcmp(head, "QFI\xfb", 4) != 0)
        return "raw";
    return check_qcow2(&(Qcow2){.fd = fd, .size = status.st_size}, head, error) ? "qcow2" : NULL;
}
