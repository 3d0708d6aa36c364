/* A Linux program that makes the kernel reseed its random numbers at once. That takes an ioctl,
 * which no program that every guest has can issue. */
#pragma once
#include <glib.h>

/* The executable for x86_64 or aarch64. It needs /dev/urandom as its input, and exits with errno.
 */
GBytes *farm_reseed_program(const char *arch);
