#include "agent/guest/reseed.h"

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>

#if G_BYTE_ORDER != G_LITTLE_ENDIAN
#error "the ELF headers are written in the host's byte order"
#endif

enum {
    LOAD_ADDRESS = 0x400000,
    LARGEST_PAGE_BYTES = 0x10000,
};

/* Both are exit(-ioctl(0, RNDRESEEDCRNG)). */
static const uint8_t x86_64_code[] = {
    0x31, 0xff,                   /* xor edi, edi */
    0xbe, 0x07, 0x52, 0x00, 0x00, /* mov esi, 0x5207 */
    0xb8, 0x10, 0x00, 0x00, 0x00, /* mov eax, 16 */
    0x0f, 0x05,                   /* syscall */
    0x29, 0xc7,                   /* sub edi, eax */
    0xb8, 0x3c, 0x00, 0x00, 0x00, /* mov eax, 60 */
    0x0f, 0x05,                   /* syscall */
};

static const uint32_t aarch64_code[] = {
    0xd2800000, /* mov x0, 0 */
    0xd28a40e1, /* mov x1, 0x5207 */
    0xd28003a8, /* mov x8, 29 */
    0xd4000001, /* svc 0 */
    0xcb0003e0, /* neg x0, x0 */
    0xd2800ba8, /* mov x8, 93 */
    0xd4000001, /* svc 0 */
};

GBytes *farm_reseed_program(const char *arch)
{
    bool is_arm = g_str_equal(arch, "aarch64");
    const void *code = is_arm ? (const void *)aarch64_code : x86_64_code;
    size_t code_size = is_arm ? sizeof aarch64_code : sizeof x86_64_code;
    size_t headers_size = sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr);
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_EXEC,
        .e_machine = is_arm ? EM_AARCH64 : EM_X86_64,
        .e_version = EV_CURRENT,
        .e_entry = LOAD_ADDRESS + headers_size,
        .e_phoff = sizeof(Elf64_Ehdr),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = 1,
    };
    Elf64_Phdr segment = {
        .p_type = PT_LOAD,
        .p_flags = PF_R | PF_X,
        .p_vaddr = LOAD_ADDRESS,
        .p_filesz = headers_size + code_size,
        .p_memsz = headers_size + code_size,
        .p_align = LARGEST_PAGE_BYTES,
    };

    GByteArray *program = g_byte_array_new();
    g_byte_array_append(program, (const guint8 *)&header, sizeof header);
    g_byte_array_append(program, (const guint8 *)&segment, sizeof segment);
    return g_byte_array_free_to_bytes(g_byte_array_append(program, code, code_size));
}
