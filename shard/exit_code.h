/* Exit codes for people. */
#pragma once
#include <stdint.h>

/* "1"; or from 0x80000000 up, where Windows reports crashes, "0xC0000135 (STATUS_DLL_NOT_FOUND)".
 */
char *farm_exit_code_text(uint32_t code);
