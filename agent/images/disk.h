/* Tells what a disk file is, without letting QEMU open it: an image must not lead QEMU to any other
 * file of the host. */
#pragma once
#include "base/error.h"

/* "qcow2" or "raw". What must not or cannot be booted is FARM_ERROR_INPUT, with the remedy. */
const char *farm_disk_inspect(const char *path, GError **error);
