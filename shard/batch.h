/* What the result of one command says about each of the units that it ran. A unit that it leaves in
 * any doubt is undecided, and runs again in a smaller batch. */
#pragma once
#include "proto/messages.h"

typedef struct {
    uint64_t expected_us; /* given; 0 if unknown */

    Farm__Result result; /* borrows from the whole, and from `counts` */
    Farm__Counts counts;
    Farm__Verdict verdict; /* of the attempt */
    char *reason;          /* the caller's to free */
    bool undecided;
} FarmBatchPart;

/* Returns whether something went wrong that no decided unit explains. */
bool farm_batch_judge(const Farm__Recipe *recipe, const Farm__Result *whole, FarmBatchPart *parts,
                      size_t n_parts);
