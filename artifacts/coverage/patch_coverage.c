#include "artifacts/coverage/patch_coverage.h"

#include "artifacts/coverage/file.h"
#include "artifacts/coverage/patch.h"

#include <string.h>

static void add_lines(FarmCoverage *coverage, const Farm__CoveredFile *whole, const GArray *lines)
{
    g_autofree uint32_t *numbers = g_new(uint32_t, lines->len);
    g_autofree uint64_t *counts = g_new(uint64_t, lines->len);
    Farm__CoveredFile part = FARM__COVERED_FILE__INIT;
    part.tool = whole->tool;
    part.path = whole->path;
    part.lines = numbers;
    part.hits = counts;
    for (guint i = 0; i < lines->len; i++) {
        const uint64_t *hits = farm_covered_file_hits(whole, g_array_index(lines, uint32_t, i));
        if (hits) {
            numbers[part.n_lines++] = g_array_index(lines, uint32_t, i);
            counts[part.n_hits++] = *hits;
        }
    }
    farm_coverage_add(coverage, &part);
}

static bool add_if_measured(FarmCoverage *coverage, const FarmCoverage *whole, const char *path,
                            const GArray *lines)
{
    bool is_measured = false;
    for (FarmTool tool = 0; (int)tool < FARM_N_TOOLS; tool++) {
        const Farm__CoveredFile *file = farm_coverage_find(whole, tool, path);
        if (file)
            add_lines(coverage, file, lines);
        is_measured |= file != NULL;
    }
    return is_measured;
}

static void add_file(FarmPatchCoverage *result, const FarmCoverage *whole,
                     const FarmPatchedFile *file)
{
    const char *path = file->path;
    for (unsigned n_left = file->n_doubtful_folders;
         !add_if_measured(result->coverage, whole, path, file->lines); n_left--) {
        if (n_left == 0) {
            g_ptr_array_add(result->unmeasured, g_strdup(file->path));
            return;
        }
        path = strchr(path, '/');
        path += strspn(path, "/");
    }
}

FarmPatchCoverage *farm_patch_coverage_new(const FarmCoverage *whole, const GPtrArray *patch)
{
    FarmPatchCoverage *result = g_new(FarmPatchCoverage, 1);
    *result = (FarmPatchCoverage){farm_coverage_new(), g_ptr_array_new_with_free_func(g_free)};
    for (guint i = 0; i < patch->len; i++)
        add_file(result, whole, patch->pdata[i]);
    return result;
}

void farm_patch_coverage_free(FarmPatchCoverage *result)
{
    if (!result)
        return;
    farm_coverage_free(result->coverage);
    g_ptr_array_unref(result->unmeasured);
    g_free(result);
}
