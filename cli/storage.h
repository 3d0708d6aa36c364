/* The options that say which runs stay, for `farm coordinator` and `farm gc`. */
#pragma once
#include "cli/commands.h"
#include "proto/messages.h"

typedef struct {
    char *age, *size;
} FarmKeepOptions;

void farm_keep_options_clear(FarmKeepOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FarmKeepOptions, farm_keep_options_clear)

#define FARM_KEEP_OPTIONS(options)                                                                 \
    FARM_TEXT("keep-for", 0, &(options).age, "DURATION",                                           \
              "Remove the runs that ended longer ago, such as 30d"),                               \
        FARM_TEXT("keep-size", 0, &(options).size, "SIZE",                                         \
                  "Remove the oldest runs until the store fits, such as 50G")

/* For the coordinator that `farm run` starts: FARM_KEEP_FOR and FARM_KEEP_SIZE. */
bool farm_keep_environment_read(Farm__Retention *retention, GError **error);
/* A zero keeps no ended run. It is an error unless `allows_zero`. */
bool farm_keep_options_read(const FarmKeepOptions *options, bool allows_zero,
                            Farm__Retention *retention, GError **error);
