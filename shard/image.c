#include "shard/image.h"

Farm__Image *farm_image_new(const char *name)
{
    Farm__Image *image = farm_message_new(&farm__image__descriptor);
    farm_message_set_text(&image->name, name);
    farm_message_set_text(&image->arch, "x86_64");
    farm_message_set_text(&image->os, "linux");
    image->memory_mib = FARM_DEFAULT_MEMORY_MIB;
    image->cpus = 1;
    image->boot_timeout_ms = FARM_DEFAULT_BOOT_TIMEOUT_MS;
    return image;
}

const char *farm_image_file_digest(const Farm__ImageFile *file)
{
    if (file->content)
        return file->content->digest;
    return *file->sha256 ? file->sha256 : NULL;
}

char *farm_image_key(const Farm__Image *image)
{
    if (!image->disk)
        return NULL;
    Farm__Image bare = *image;
    bare.name = "";
    bare.boot_timeout_ms = 0;
    Farm__ImageFile digests[3], **files[] = {&bare.disk, &bare.kernel, &bare.initrd};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        if (!*files[i])
            continue;
        digests[i] = (Farm__ImageFile)FARM__IMAGE_FILE__INIT;
        digests[i].sha256 = (char *)farm_image_file_digest(*files[i]);
        if (!digests[i].sha256)
            return NULL;
        *files[i] = &digests[i];
    }
    g_autoptr(GBytes) packed = farm_message_pack(&bare);
    return g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, packed);
}

const Farm__Emulator *farm_emulator_find(Farm__Emulator *const *emulators, size_t n_emulators,
                                         const char *arch)
{
    for (size_t i = 0; i < n_emulators; i++)
        if (g_str_equal(emulators[i]->arch, arch))
            return emulators[i];
    return NULL;
}
