/* A tracefile in the records of lcov 1.x, which 2.x reads too. */
#include "artifacts/coverage/write.h"

#include "artifacts/coverage/write_name.h"

#include <inttypes.h>

static void write_totals(FILE *stream, const char *record, FarmRatio ratio)
{
    fprintf(stream, "%sF:%" PRIu64 "\n%sH:%" PRIu64 "\n", record, ratio.total, record,
            ratio.covered);
}

static void write_named(FILE *stream, const char *record, uint64_t number, const char *name)
{
    fprintf(stream, "%s:%" PRIu64 ",", record, number);
    farm_write_line_name(stream, name);
    fputc('\n', stream);
}

static void write_functions(FILE *stream, const Farm__CoveredFile *file)
{
    for (size_t i = 0; i < file->n_functions; i++)
        if (file->functions[i]->line)
            write_named(stream, "FN", file->functions[i]->line, file->functions[i]->name);
    for (size_t i = 0; i < file->n_functions; i++)
        write_named(stream, "FNDA", file->functions[i]->hits, file->functions[i]->name);
}

/* Other tools' names for branches are not lcov's, so those are numbered within their line. */
static void write_branches(FILE *stream, const Farm__CoveredFile *file)
{
    unsigned place = 0;
    for (size_t i = 0; i < file->n_branches; i++) {
        const Farm__CoveredBranch *branch = file->branches[i];
        place = i > 0 && file->branches[i - 1]->line == branch->line ? place + 1 : 0;
        g_autofree char *label = file->tool == FARM_TOOL(LCOV)
                                     ? g_strjoin(",", branch->block, branch->name, NULL)
                                     : g_strdup_printf("0,%u", place);
        fprintf(stream, "BRDA:%u,", branch->line);
        farm_write_line_name(stream, label);
        if (branch->is_reached)
            fprintf(stream, ",%" PRIu64 "\n", branch->hits);
        else
            fputs(",-\n", stream);
    }
}

/* Which ones were taken is not known, so the first stand for them. */
static void write_tallies(FILE *stream, const Farm__CoveredFile *file)
{
    for (size_t i = 0; i < file->n_tallies; i++) {
        const Farm__BranchTally *tally = file->tallies[i];
        uint32_t taken = farm_tally_taken(tally);
        for (uint32_t place = 0; place < tally->total; place++)
            fprintf(stream, "BRDA:%u,1,%u,%d\n", tally->line, place, place < taken);
    }
}

static void write_section(FILE *stream, const Farm__CoveredFile *file)
{
    FarmFigures figures = farm_figures_of_file(file);
    fprintf(stream, "TN:farm_%s\nSF:", farm_tool_name(file->tool));
    farm_write_line_name(stream, file->path);
    fputc('\n', stream);

    write_functions(stream, file);
    if (figures.functions.total > 0)
        write_totals(stream, "FN", figures.functions);
    write_branches(stream, file);
    write_tallies(stream, file);
    if (figures.branches.total > 0)
        write_totals(stream, "BR", figures.branches);
    for (size_t i = 0; i < file->n_lines; i++)
        fprintf(stream, "DA:%u,%" PRIu64 "\n", file->lines[i], file->hits[i]);
    write_totals(stream, "L", figures.lines);
    fputs("end_of_record\n", stream);
}

void farm_write_lcov(FILE *stream, const FarmCoverage *coverage, FarmTool tool)
{
    g_autoptr(GPtrArray) files = farm_coverage_files(coverage, tool);
    for (guint i = 0; i < files->len; i++)
        write_section(stream, files->pdata[i]);
}
