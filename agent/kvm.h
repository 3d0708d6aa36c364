/* Whether KVM really runs guests. In some nested set-ups /dev/kvm opens and a guest then crawls. */
#pragma once
#include "base/error.h"

typedef struct {
    const char *device, *cpuinfo; /* /dev/kvm and /proc/cpuinfo, but in tests */
    const char *arch, *emulator;  /* the host's own, and the path of QEMU for it */
    const char *memo; /* in the image folder; keeps the probe's outcome until the next boot */
    bool is_fresh;    /* probe again, whatever that file says */
} FarmKvmCheck;

/* The error of each says exactly why not. */
bool farm_kvm_opens(const char *device, GError **error);
bool farm_kvm_works(const FarmKvmCheck *check, GError **error);

/* Runs a guest that only powers off, within a limit that emulation meets ten times over. */
bool farm_kvm_probe(const char *emulator, const char *arch, const char *accel, GError **error);
