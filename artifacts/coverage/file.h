/* Adding one measurement of a file to another. */
#pragma once
#include "proto/messages.h"

/* `whole` is an owned message whose lists are sorted, and stay so. */
void farm_covered_file_add(Farm__CoveredFile *whole, const Farm__CoveredFile *part);
