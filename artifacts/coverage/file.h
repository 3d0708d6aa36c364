/* Adding one measurement of a file to another. */
#pragma once
#include "proto/messages.h"

/* `whole` is an owned message whose lists are sorted, and stay so. */
void farm_covered_file_add(Farm__CoveredFile *whole, const Farm__CoveredFile *part);
/* The line's count, or NULL if it is not executable. */
const uint64_t *farm_covered_file_hits(const Farm__CoveredFile *file, uint32_t line);
