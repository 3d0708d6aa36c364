/* A connection to libvirt, and a folder for one VM at a time. A process can open only one.
 *
 * The folder is runs/NAME in the image folder, and NAME is the VM's too. It is locked while its
 * process lives, and records the connection before anything starts. So whoever finds one unlocked
 * knows exactly which VM was left behind, and where. */
#pragma once
#include "agent/progress.h"
#include "proto/messages.h"

#include <libvirt/libvirt.h>
#include <libvirt/virterror.h>

#define FARM_VM_NAME_PREFIX "farm-"

typedef struct {
    virConnectPtr connection;
    char *name;
    char *folder;
    bool is_system; /* a daemon that would run QEMU as another user */
    char *uri;      /* as people write it */
    int lock;
} FarmHypervisor;

/* Starts threads. */
FarmHypervisor *farm_hypervisor_open(const Farm__VmSettings *settings, const FarmProgress *progress,
                                     GError **error);
void farm_hypervisor_close(FarmHypervisor *hypervisor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmHypervisor, farm_hypervisor_close)

/* Keeps libvirt from printing its errors, and from starting a daemon. */
void farm_libvirt_prepare(void);
/* Sets the error to "WHAT: libvirt's last", and returns false. */
bool farm_fail_libvirt(GError **error, const char *what);
/* The embedded driver's own folder, or NULL if the URI is a daemon's. */
char *farm_libvirt_root(const char *uri);

/* run_folder.c */
/* Makes the folder under a new name, and returns its lock. */
int farm_run_folder_make(const char *images_folder, char **name, char **folder, GError **error);
bool farm_run_folder_note_uri(const char *folder, const char *uri, GError **error);
/* Waits until the VM fits beside the others of its image folder. The scheduler sees to that too,
 * but knows nothing of other agents, or of VMs that it has given up and that are still stopping. */
bool farm_run_folder_take_memory(const char *folder, uint64_t mib, uint64_t limit_mib,
                                 const FarmProgress *progress, GError **error);
/* Ends the VM, and removes all of it. `connection` is to the noted URI, or NULL. */
bool farm_run_folder_clear(const char *folder, virConnectPtr connection, GError **error);
