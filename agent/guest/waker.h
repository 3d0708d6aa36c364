/* A Linux program that sets the clock to now, and reseeds the kernel's random numbers at once. The
 * second takes an ioctl, which no program that every guest has can issue. */
#pragma once
#include <glib.h>

/* The executable for x86_64 or aarch64, with the time and a new seed in it. Its output must be
 * /dev/urandom. It exits with errno. */
GBytes *farm_waker_new(const char *arch);
