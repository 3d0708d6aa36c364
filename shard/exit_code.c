#include "shard/exit_code.h"

#include <glib.h>

static const struct {
    uint32_t code;
    const char *name;
} statuses[] = {
    {0x80000001, "GUARD_PAGE_VIOLATION"},
    {0x80000002, "DATATYPE_MISALIGNMENT"},
    {0x80000003, "BREAKPOINT"},
    {0x80000004, "SINGLE_STEP"},
    {0xC0000001, "UNSUCCESSFUL"},
    {0xC0000005, "ACCESS_VIOLATION"},
    {0xC0000006, "IN_PAGE_ERROR"},
    {0xC0000008, "INVALID_HANDLE"},
    {0xC000000D, "INVALID_PARAMETER"},
    {0xC0000017, "NO_MEMORY"},
    {0xC000001D, "ILLEGAL_INSTRUCTION"},
    {0xC0000022, "ACCESS_DENIED"},
    {0xC0000025, "NONCONTINUABLE_EXCEPTION"},
    {0xC000007B, "INVALID_IMAGE_FORMAT"},
    {0xC000008C, "ARRAY_BOUNDS_EXCEEDED"},
    {0xC000008E, "FLOAT_DIVIDE_BY_ZERO"},
    {0xC0000090, "FLOAT_INVALID_OPERATION"},
    {0xC0000091, "FLOAT_OVERFLOW"},
    {0xC0000094, "INTEGER_DIVIDE_BY_ZERO"},
    {0xC0000095, "INTEGER_OVERFLOW"},
    {0xC0000096, "PRIVILEGED_INSTRUCTION"},
    {0xC00000FD, "STACK_OVERFLOW"},
    {0xC000012D, "COMMITMENT_LIMIT"},
    {0xC0000135, "DLL_NOT_FOUND"},
    {0xC0000138, "ORDINAL_NOT_FOUND"},
    {0xC0000139, "ENTRYPOINT_NOT_FOUND"},
    {0xC000013A, "CONTROL_C_EXIT"},
    {0xC0000142, "DLL_INIT_FAILED"},
    {0xC0000374, "HEAP_CORRUPTION"},
    {0xC0000409, "STACK_BUFFER_OVERRUN"},
    {0xC0000417, "INVALID_CRUNTIME_PARAMETER"},
    {0xC000041D, "FATAL_USER_CALLBACK_EXCEPTION"},
    {0xC0000420, "ASSERTION_FAILURE"},
    {0xC0000602, "FAIL_FAST_EXCEPTION"},
};

char *farm_exit_code_text(uint32_t code)
{
    for (size_t i = 0; i < G_N_ELEMENTS(statuses); i++)
        if (statuses[i].code == code)
            return g_strdup_printf("0x%08X (STATUS_%s)", code, statuses[i].name);
    return code > INT32_MAX ? g_strdup_printf("0x%08X", code) : g_strdup_printf("%u", code);
}
