/* A SimpleCov result set, in the shape that it has had since 0.18. */
#include "artifacts/coverage/write.h"

#include "artifacts/coverage/write_name.h"

#include <inttypes.h>
#include <string.h>

static void write_lines(FILE *stream, const Farm__CoveredFile *file)
{
    fputs("\"lines\": [", stream);
    uint64_t next = 1;
    for (size_t i = 0; i < file->n_lines; i++, next++) {
        for (; next < file->lines[i]; next++)
            fputs("null,", stream);
        fprintf(stream, "%" PRIu64 "%s", file->hits[i], i + 1 < file->n_lines ? "," : "");
    }
    fputc(']', stream);
}

static int compare_conditions(const void *left, const void *right)
{
    return strcmp((*(Farm__CoveredBranch *const *)left)->block,
                  (*(Farm__CoveredBranch *const *)right)->block);
}

/* SimpleCov evaluates the keys as Ruby, so only the branches that came from it are written. */
static void write_branches(FILE *stream, const Farm__CoveredFile *file)
{
    g_autoptr(GPtrArray) branches = g_ptr_array_new();
    for (size_t i = 0; i < file->n_branches; i++)
        if (g_str_has_prefix(file->branches[i]->block, "["))
            g_ptr_array_add(branches, file->branches[i]);
    if (branches->len == 0)
        return;

    g_ptr_array_sort(branches, compare_conditions);
    for (guint i = 0; i < branches->len; i++) {
        const Farm__CoveredBranch *branch = branches->pdata[i];
        if (i > 0 && compare_conditions(&branches->pdata[i - 1], &branch) == 0) {
            fputs(", ", stream);
        } else {
            fputs(i > 0 ? "}, " : ", \"branches\": {", stream);
            farm_write_json_name(stream, branch->block);
            fputs(": {", stream);
        }
        farm_write_json_name(stream, branch->name);
        fprintf(stream, ": %" PRIu64, branch->hits);
    }
    fputs("}}", stream);
}

void farm_write_resultset(FILE *stream, const FarmCoverage *coverage, FarmTool tool)
{
    fprintf(stream, "{\"farm %s\": {\"coverage\": {", farm_tool_name(tool));
    g_autoptr(GPtrArray) files = farm_coverage_files(coverage, tool);
    for (guint i = 0; i < files->len; i++) {
        const Farm__CoveredFile *file = files->pdata[i];
        fputs(i > 0 ? ",\n" : "\n", stream);
        farm_write_json_name(stream, file->path);
        fputs(": {", stream);
        write_lines(stream, file);
        write_branches(stream, file);
        fputc('}', stream);
    }
    fputs("},\n\"timestamp\": 0}}\n", stream);
}
