/* The hardware of a VM, as libvirt's XML. */
#pragma once
#include "agent/images/images.h"

/* A VM's own files, in its folder. */
#define FARM_VM_DISK "disk.qcow2"
#define FARM_VM_TRANSFER "transfer.raw"
#define FARM_VM_CONSOLE "console.log"
#define FARM_VM_NVRAM "nvram.fd"

typedef struct {
    const FarmGolden *golden;
    const char *emulator; /* its path */
    const char *accel;
} FarmHardware;

/* With `as_this_user`, a system daemon runs QEMU as ourselves, and changes no file's owner. */
char *farm_domain_xml(const FarmHardware *hardware, const char *name, const char *folder,
                      bool as_this_user);
