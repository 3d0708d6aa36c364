/* A file as it arrives from any source: hashed, written with holes for its zeros, and at the end
 * unpacked if it is zstd. Nothing is unpacked before the caller has seen the hash. */
#pragma once
#include "agent/progress.h"

typedef struct FarmIntake FarmIntake;

/* Goes on after what the file already holds, which it reads. `progress` is borrowed. */
FarmIntake *farm_intake_open(const char *path, const FarmProgress *progress, GError **error);
void farm_intake_free(FarmIntake *intake);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmIntake, farm_intake_free)

/* A sink whose `user` is the intake. It does not touch `progress`, so any thread may call it. */
bool farm_intake_write(const void *data, size_t size, void *intake, GError **error);
/* The same, but it fails once the work must stop. */
bool farm_intake_write_or_stop(const void *data, size_t size, void *intake, GError **error);
bool farm_intake_restart(FarmIntake *intake, GError **error);

uint64_t farm_intake_bytes(const FarmIntake *intake);
/* The SHA-256 of all so far. */
char *farm_intake_digest(const FarmIntake *intake);

/* Puts the plain content at `path`, read-only, on the same file system. */
bool farm_intake_finish(FarmIntake *intake, const char *path, GError **error);
