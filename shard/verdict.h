/* The rules that turn facts into verdicts. Whatever they do not recognise is never a pass. */
#pragma once
#include "proto/messages.h"

/* The verdict of one task alone: BUSY if the work is to be put back, and ERROR if the farm is to
 * blame. Sets `*reason`, which is NULL for a plain pass. */
Farm__Verdict farm_verdict_of_task(const Farm__Recipe *recipe, Farm__Task__Kind kind,
                                   const Farm__Result *result, char **reason);

/* Whether `exit_codes` decides this result. */
bool farm_verdict_is_given(const Farm__Recipe *recipe, const Farm__Result *result);

/* Whether it does so with `cached`: a pass whose duration says nothing. */
bool farm_verdict_is_cached(const Farm__Recipe *recipe, const Farm__Result *result);

/* For a run in which every unit has a verdict. */
Farm__Verdict farm_verdict_of_run(const Farm__Run *run);
