/* What the agent and its commands need of libvirt, apart from running shards. */
#pragma once
#include "agent/progress.h"
#include "proto/messages.h"

#include <sys/types.h>

/* A process may call one of these two, once. They start threads. */

/* Connects as a shard would, and returns the URI that worked. The error says what to do. */
char *farm_vm_try_libvirt(const Farm__VmSettings *settings, GError **error);
/* Makes the warm state of an image that the host owns, unless there is one. */
bool farm_vm_warm(const Farm__VmSettings *settings, const char *name, const FarmProgress *progress,
                  GError **error);

/* Ends the VMs of this image folder whose process has died, and removes their files. */
void farm_vm_sweep(const char *images_folder);
/* The same in a child, `desk-agent sweep FOLDER`. Returns its id, or -1 if there is no VM at all.
 */
pid_t farm_vm_start_sweep(const char *images_folder);

bool farm_vm_is_session(const char *uri);
/* For qemu:///session, has a daemon run while this process does. Call it before any thread starts,
 * and before this process adopts orphans. */
void farm_vm_keep_session(const char *uri);
