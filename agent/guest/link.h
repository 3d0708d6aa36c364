/* All that this folder needs of a virtual machine. */
#pragma once
#include "base/error.h"

#define FARM_TRANSFER_DISK_SERIAL "farm-transfer"

typedef struct {
    /* Puts a JSON request to QEMU's guest agent, and returns its reply. Silence is
     * FARM_ERROR_UNREACHABLE, and an error that the agent gave is FARM_ERROR_REFUSED. */
    char *(*ask)(void *machine, const char *request, int timeout_s, GError **error);
    /* Fails if the machine no longer runs. */
    bool (*check)(void *machine, GError **error);
    /* Whether its console has shown a kernel panic since the last call. */
    bool (*has_panicked)(void *machine);
    unsigned (*count_resets)(void *machine);
    void *machine;
    /* A file of the host for archives on their way. A Linux guest has it as a raw disk. */
    const char *transfer_path;
} FarmGuestLink;
