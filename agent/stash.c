#include "agent/stash.h"

#include "base/text.h"

char *farm_stash_key(const Farm__ShardOpening *opening)
{
    if (opening->recipe->n_keep == 0 || *opening->recipe->workdir)
        return NULL;
    /* A job's name has no slash, and the escaped project has none either. */
    g_autofree char *project = farm_text_folder_name(opening->project);
    g_autofree char *axes = farm_recipe_axes(opening->recipe);
    g_autofree char *cell = g_strjoin("/", project, opening->recipe->job, axes, NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, cell, -1);
    return g_strdup_printf("%s-%.16s", project, digest);
}

char *farm_stash_path(const char *home, const char *slot, const char *key)
{
    return g_build_filename(home, "keep", slot, key, NULL);
}

void farm_stash_list(const char *home, size_t n_slots,
                     void (*found)(size_t slot, const char *key, void *user), void *user)
{
    for (size_t slot = 0; slot < n_slots; slot++) {
        g_autofree char *name = g_strdup_printf("%zu", slot);
        g_autofree char *path = farm_stash_path(home, name, NULL);
        g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
        for (const char *key; listing && (key = g_dir_read_name(listing));)
            found(slot, key, user);
    }
}
