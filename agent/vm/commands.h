/* What desk-agent's own commands need of libvirt. Each uses threads, so nothing may fork after it.
 */
#pragma once
#include "agent/progress.h"
#include "proto/messages.h"

/* Connects as a shard would, and returns the URI that worked. The error says what to do. */
char *farm_vm_try_libvirt(const Farm__VmSettings *settings, GError **error);
/* Makes the warm state of an image that the host owns, unless there is one. */
bool farm_vm_warm(const Farm__VmSettings *settings, const char *name, const FarmProgress *progress,
                  GError **error);
