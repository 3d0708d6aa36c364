/* A disposable VM of an image: golden files, then `provision`, then a warm state, then a clone.
 * A process can have only one, and gets threads with it. */
#pragma once
#include "agent/guest/guest.h"
#include "proto/keys.h"

typedef struct FarmVm FarmVm;

/* All is borrowed. */
typedef struct {
    const Farm__VmSettings *settings;
    const FarmCredentials *credentials; /* may be NULL if the host owns the image */
    const Farm__Image *image;
    uint64_t provision_timeout_ms;
    const FarmProgress *progress;
} FarmVmOrder;

FarmVm *farm_vm_new(const FarmVmOrder *order);
/* Nothing of it is left afterwards. */
void farm_vm_free(FarmVm *vm);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmVm, farm_vm_free)

/* Fetches and warms the image if need be, and starts a clone, whose guest then answers. Gives the
 * result its `fetch_us` and `warm_us`. */
bool farm_vm_start(FarmVm *vm, Farm__Result *setup, GError **error);

/* Once it has started. The image is whole, even if the order had just its name. */
const Farm__Image *farm_vm_image(const FarmVm *vm);
FarmGuest *farm_vm_guest(const FarmVm *vm);
/* What its commands start with. */
GStrv farm_vm_environment(const FarmVm *vm);

/* Writes console.log and screenshot.png in the folder, as far as there is a machine to ask. */
bool farm_vm_keep_evidence(const FarmVm *vm, const char *folder, GError **error);
/* Passes the end of the console to the order's FarmProgress. */
void farm_vm_show_console(const FarmVm *vm);
