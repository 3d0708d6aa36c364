#include "agent/guest/waker.h"

#include "proto/messages.h"

#include <elf.h>

#if G_BYTE_ORDER != G_LITTLE_ENDIAN
#error "the ELF headers are written in the host's byte order"
#endif

enum {
    LOAD_ADDRESS = 0x400000,
    LARGEST_PAGE_BYTES = 0x10000,
};

typedef struct {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    int64_t seconds, nanoseconds;
    uint64_t seed[4];
} Start;

#define DATA_ADDRESS (LOAD_ADDRESS + offsetof(Start, seconds))
G_STATIC_ASSERT(DATA_ADDRESS == 0x400078);

/* Both are:
 *
 *     long failure = clock_settime(CLOCK_REALTIME, &start.seconds);
 *     write(1, start.seed, 32);
 *     long reseeded = ioctl(1, RNDRESEEDCRNG);
 *     exit(-(failure ? failure : reseeded));
 */
static const uint8_t x86_64_code[] = {
    0x31, 0xff,                   /* xor edi, edi */
    0xbe, 0x78, 0x00, 0x40, 0x00, /* mov esi, DATA_ADDRESS */
    0xb8, 0xe3, 0x00, 0x00, 0x00, /* mov eax, 227 */
    0x0f, 0x05,                   /* syscall */
    0x89, 0xc3,                   /* mov ebx, eax */
    0xbf, 0x01, 0x00, 0x00, 0x00, /* mov edi, 1 */
    0x83, 0xc6, 0x10,             /* add esi, 16 */
    0xba, 0x20, 0x00, 0x00, 0x00, /* mov edx, 32 */
    0x89, 0xf8,                   /* mov eax, edi */
    0x0f, 0x05,                   /* syscall */
    0xbe, 0x07, 0x52, 0x00, 0x00, /* mov esi, 0x5207 */
    0xb8, 0x10, 0x00, 0x00, 0x00, /* mov eax, 16 */
    0x0f, 0x05,                   /* syscall */
    0x85, 0xdb,                   /* test ebx, ebx */
    0x0f, 0x45, 0xc3,             /* cmovne eax, ebx */
    0xf7, 0xd8,                   /* neg eax */
    0x89, 0xc7,                   /* mov edi, eax */
    0xb8, 0x3c, 0x00, 0x00, 0x00, /* mov eax, 60 */
    0x0f, 0x05,                   /* syscall */
};

static const uint32_t aarch64_code[] = {
    0xd2800000, /* mov x0, 0 */
    0xd2a00801, /* mov x1, 0x400000 */
    0x9101e021, /* add x1, x1, 0x78 */
    0xd2800e08, /* mov x8, 112 */
    0xd4000001, /* svc 0 */
    0xaa0003f3, /* mov x19, x0 */
    0xd2800020, /* mov x0, 1 */
    0x91004021, /* add x1, x1, 16 */
    0xd2800402, /* mov x2, 32 */
    0xd2800808, /* mov x8, 64 */
    0xd4000001, /* svc 0 */
    0xd2800020, /* mov x0, 1 */
    0xd28a40e1, /* mov x1, 0x5207 */
    0xd28003a8, /* mov x8, 29 */
    0xd4000001, /* svc 0 */
    0xf100027f, /* cmp x19, 0 */
    0x9a930000, /* csel x0, x0, x19, eq */
    0xcb0003e0, /* neg x0, x0 */
    0xd2800ba8, /* mov x8, 93 */
    0xd4000001, /* svc 0 */
};

GBytes *farm_waker_new(const char *arch)
{
    bool is_arm = g_str_equal(arch, "aarch64");
    const void *code = is_arm ? (const void *)aarch64_code : x86_64_code;
    size_t code_size = is_arm ? sizeof aarch64_code : sizeof x86_64_code;
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_EXEC,
        .e_machine = is_arm ? EM_AARCH64 : EM_X86_64,
        .e_version = EV_CURRENT,
        .e_entry = LOAD_ADDRESS + sizeof(Start),
        .e_phoff = sizeof(Elf64_Ehdr),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = 1,
    };
    Elf64_Phdr segment = {
        .p_type = PT_LOAD,
        .p_flags = PF_R | PF_X,
        .p_vaddr = LOAD_ADDRESS,
        .p_filesz = sizeof(Start) + code_size,
        .p_memsz = sizeof(Start) + code_size,
        .p_align = LARGEST_PAGE_BYTES,
    };

    int64_t now_us = g_get_real_time();
    Start start = {header, segment, now_us / G_USEC_PER_SEC, now_us % G_USEC_PER_SEC * 1000, {0}};
    for (size_t i = 0; i < G_N_ELEMENTS(start.seed); i++)
        start.seed[i] = farm_random_id();
    GByteArray *program = g_byte_array_append(g_byte_array_new(), (guint8 *)&start, sizeof start);
    return g_byte_array_free_to_bytes(g_byte_array_append(program, code, code_size));
}
