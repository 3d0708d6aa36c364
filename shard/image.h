/* What the job file, the scheduler and the hosts agree on about images. */
#pragma once
#include "proto/messages.h"

enum {
    FARM_DEFAULT_MEMORY_MIB = 1024,
    FARM_DEFAULT_BOOT_TIMEOUT_MS = 5 * 60 * 1000,
    FARM_IMAGE_FILES = 3,
    FARM_MIN_MEMORY_MIB = 32,
    FARM_MAX_MEMORY_MIB = 4 * 1024 * 1024,
    FARM_MAX_CPUS = 255,
    /* What QEMU takes beside its guest's memory. It counts against a host's `memory_mib`. */
    FARM_EMULATOR_MEMORY_MIB = 128,
};

/* An x86_64 Linux image with the default sizes and no files yet. */
Farm__Image *farm_image_new(const char *name);

/* "x86_64" or "aarch64", for those names and for amd64 and arm64. Otherwise NULL. */
const char *farm_image_arch(const char *name);

/* Whether a VM can be made of it: each value's range, and the rules between them. A file needs a
 * source, but a `path` will do. With no `disk`, only the name counts. The message does not name the
 * image. */
bool farm_image_check(const Farm__Image *image, GError **error);

/* That part of it for one file, which may be NULL. `key` is what the message calls it. */
bool farm_image_file_check(const Farm__ImageFile *file, const char *key, GError **error);

/* The disk, the kernel or the initrd, by its place among `farm_image_file_keys`. May be NULL. */
Farm__ImageFile *farm_image_file(const Farm__Image *image, size_t index);
extern const char *const farm_image_file_keys[FARM_IMAGE_FILES];

/* What names the file's content on every host, or NULL if that is not known yet. Borrowed. */
const char *farm_image_file_digest(const Farm__ImageFile *file);

/* Equal for images that boot to the same state, whatever they are called and wherever their files
 * come from. NULL while the content of a file is unknown, as for an image that a host owns. */
char *farm_image_key(const Farm__Image *image);

/* NULL if there is none for that architecture. */
const Farm__Emulator *farm_emulator_find(Farm__Emulator *const *emulators, size_t n_emulators,
                                         const char *arch);

/* What an image gives on one host. The texts are borrowed. */
typedef struct {
    const char *arch, *os;
    const char *accel;   /* NULL if the host has no emulator for it */
    uint64_t memory_mib; /* with the emulator's own */
} FarmGuestKind;

/* False if the image is a name that the host does not own. */
bool farm_image_guest_on(const Farm__Image *image, const Farm__Host *host, FarmGuestKind *guest);

typedef enum {
    FARM_IMAGE_ABSENT,
    FARM_IMAGE_FETCHED,
    FARM_IMAGE_WARM,
} FarmImageReadiness;

/* As far as the host's stock tells. `key` is the image's, and may be NULL. */
FarmImageReadiness farm_image_readiness(const Farm__Image *image, const char *key,
                                        const Farm__Host *host);

static inline bool farm_image_is_windows(const Farm__Image *image)
{
    return g_str_equal(image->os, "windows");
}
