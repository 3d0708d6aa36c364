/* A file as it arrives from any source: hashed, written with holes for its zeros, and at the end
 * unpacked if it is zstd. Nothing is unpacked before the caller has seen the hash. */
#pragma once
#include "agent/progress.h"

typedef struct FarmImageIntake FarmImageIntake;

/* Goes on after what the file already holds, which it reads. `progress` is borrowed. */
FarmImageIntake *farm_image_intake_open(const char *path, const FarmProgress *progress,
                                        GError **error);
void farm_image_intake_free(FarmImageIntake *intake);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmImageIntake, farm_image_intake_free)

/* A sink whose `user` is the intake. It does not touch `progress`, so any thread may call it. */
bool farm_image_intake_write(const void *data, size_t size, void *intake, GError **error);
/* The same, but it fails once the work must stop. */
bool farm_image_intake_write_or_stop(const void *data, size_t size, void *intake, GError **error);
bool farm_image_intake_restart(FarmImageIntake *intake, GError **error);

uint64_t farm_image_intake_bytes(const FarmImageIntake *intake);
/* The SHA-256 of all so far; once it is finished, of the plain content. */
char *farm_image_intake_digest(const FarmImageIntake *intake);

/* Puts the plain content at `path`, read-only, on the same file system. */
bool farm_image_intake_finish(FarmImageIntake *intake, const char *path, GError **error);
