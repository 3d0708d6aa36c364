/* One running VM. It writes only to an overlay in the hypervisor's folder. */
#pragma once
#include "agent/guest/link.h"
#include "agent/vm/domain.h"
#include "agent/vm/hypervisor.h"

typedef struct FarmMachine FarmMachine;

/* From the golden disk, or from the disk of the warm state in `warm_folder` if that is set. */
FarmMachine *farm_machine_boot(const FarmHypervisor *hypervisor, const FarmHardware *hardware,
                               const char *warm_folder, GError **error);
/* A clone that goes on from where the warm state was saved. */
FarmMachine *farm_machine_restore(const FarmHypervisor *hypervisor, const char *warm_folder,
                                  GError **error);
/* Ends it, and leaves a warm state in the folder, which is on the same file system. */
bool farm_machine_save(FarmMachine *machine, const char *warm_folder, GError **error);
/* Pulls the plug. */
void farm_machine_free(FarmMachine *machine);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmMachine, farm_machine_free)

const FarmGuestLink *farm_machine_link(const FarmMachine *machine);

/* The end of what it has printed on its serial port. */
GBytes *farm_machine_console(const FarmMachine *machine, size_t max_bytes);
/* NULL if it no longer runs, or if QEMU hangs, which is then ended. `*ending` is for the file's
 * name: "png", or "ppm" before libvirt 9. */
GBytes *farm_machine_screenshot(const FarmMachine *machine, const char **ending);
