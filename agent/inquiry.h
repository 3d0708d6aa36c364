/* Runs a shell command for what it prints, without holding up the main loop. Its processes end with
 * the inquiry, even if this program is killed. */
#pragma once
#include "agent/config.h"

typedef struct FarmInquiry FarmInquiry;
/* Called from the main loop, with one of `output` and `failure`. It must free the inquiry. */
typedef void (*FarmInquiryListener)(const GString *output, const char *failure, void *user);

FarmInquiry *farm_inquiry_new(const FarmLabelCommand *command, FarmInquiryListener listener,
                              void *user);
void farm_inquiry_free(FarmInquiry *inquiry);
