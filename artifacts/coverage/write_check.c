#include "artifacts/coverage/write.h"

enum {
    LAST_LINE = 10 * 1000 * 1000,
    MOST_BRANCHES_ON_A_LINE = 1000 * 1000,
};

static bool check_file(const Farm__CoveredFile *file, GError **error)
{
    if (file->n_lines > 0 && file->lines[file->n_lines - 1] > LAST_LINE)
        return farm_fail(error, FARM_ERROR_INPUT,
                         "%s is said to have a line %u; leave it out with `exclude`", file->path,
                         file->lines[file->n_lines - 1]);
    for (size_t i = 0; i < file->n_tallies; i++)
        if (file->tallies[i]->total > MOST_BRANCHES_ON_A_LINE)
            return farm_fail(
                error, FARM_ERROR_INPUT,
                "%s is said to have %u branches on line %u; leave it out with `exclude`",
                file->path, file->tallies[i]->total, file->tallies[i]->line);
    return true;
}

bool farm_write_check(const FarmCoverage *coverage, GError **error)
{
    for (FarmTool tool = 0; (int)tool < FARM_N_TOOLS; tool++) {
        g_autoptr(GPtrArray) files = farm_coverage_files(coverage, tool);
        for (guint i = 0; i < files->len; i++)
            if (!check_file(files->pdata[i], error))
                return false;
    }
    return true;
}
