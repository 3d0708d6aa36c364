/* Restores one saved VM many times over.
 *
 * libvirt lets a restore change anything but the name and the UUID, and refuses a second VM with
 * either. So the saved file's header is rewritten on its way to libvirt, through a pipe. That
 * format is libvirt's own business: any but the known one is FARM_ERROR_VERSION. */
#pragma once
#include "agent/vm/hypervisor.h"

/* The start of the saved file, up to QEMU's own data, as it is for a VM called `name`. Every path
 * that has the old name in it gets the new one. Leaves `fd` at that data. */
GByteArray *farm_clone_header(int fd, const char *name, GError **error);

/* The VM runs afterwards, under the hypervisor's name. */
bool farm_clone_restore(const FarmHypervisor *hypervisor, const char *saved_path, GError **error);
