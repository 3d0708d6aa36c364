/* Each kind of coverage input, through the intake that `farm merge` and the hosts use; the stored
 * form; and patches. */
#include "tests/fuzz/notation.h"

#include "artifacts/coverage/figures.h"
#include "artifacts/coverage/intake.h"
#include "artifacts/coverage/patch.h"
#include "artifacts/coverage/stored.h"
#include "artifacts/coverage/write.h"

#include <jansson.h>
#include <libxml/parser.h>
#include <stdlib.h>

#define SAMPLES "tests/samples/coverage/"
#define KCOV_RUN "kcov/run.sh.56ea0005a9590cd5"

enum {
    /* Exports have an item for each line up to the last, and for each branch. */
    MAX_EXPORTED_NUMBER = 2000,
};

static bool is_small(const FarmCoverage *coverage, FarmTool tool)
{
    g_autoptr(GPtrArray) files = farm_coverage_files(coverage, tool);
    bool fits = true;
    for (guint i = 0; i < files->len; i++) {
        const Farm__CoveredFile *file = files->pdata[i];
        for (size_t j = 0; j < file->n_lines; j++) {
            REQUIRE(file->lines[j] > (j ? file->lines[j - 1] : 0));
            fits &= file->lines[j] <= MAX_EXPORTED_NUMBER;
        }
        for (size_t j = 0; j < file->n_tallies; j++)
            fits &= file->tallies[j]->total <= MAX_EXPORTED_NUMBER;
    }
    return fits;
}

static char *exported(void (*write)(FILE *, const FarmCoverage *, FarmTool),
                      const FarmCoverage *coverage, FarmTool tool)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    write(stream, coverage, tool);
    fclose(stream);
    REQUIRE(strlen(text) == size);
    return text;
}

static void check_exports(const FarmCoverage *coverage, FarmTool tool)
{
    free(exported(farm_write_lcov, coverage, tool));
    g_autofree char *xml = exported(farm_write_cobertura, coverage, tool);
    xmlDoc *document = xmlReadDoc((xmlChar *)xml, NULL, NULL, XML_PARSE_NONET);
    REQUIRE(document);
    xmlFreeDoc(document);
    g_autofree char *json = exported(farm_write_resultset, coverage, tool);
    json_t *value = json_loads(json, 0, NULL);
    REQUIRE(value);
    json_decref(value);
}

static GString *stored(const FarmCoverage *coverage)
{
    GString *records = g_string_new(NULL);
    REQUIRE(farm_coverage_write_entries(coverage, fuzz_append_record, records, NULL));
    return records;
}

static bool take_records(const GString *records, FarmCoverage *coverage, GError **error)
{
    g_autoptr(FarmRecordReader) reader = farm_record_reader_new(&farm__coverage_entry__descriptor,
                                                                farm_coverage_take_entry, coverage);
    return farm_record_reader_write(records->str, records->len, reader, error) &&
           farm_record_reader_finish(reader, error);
}

/* Whatever was read adds up, can be exported, and survives the trip to the coordinator. */
static void check_coverage(const FarmCoverage *coverage)
{
    for (FarmTool tool = 0; (int)tool < FARM_N_TOOLS; tool++) {
        FarmFigures figures = farm_figures_of_tool(coverage, tool);
        REQUIRE(figures.lines.covered <= figures.lines.total);
        REQUIRE(figures.functions.covered <= figures.functions.total);
        REQUIRE(figures.branches.covered <= figures.branches.total);
        if (farm_coverage_has_tool(coverage, tool) && is_small(coverage, tool))
            check_exports(coverage, tool);
    }
    g_ptr_array_unref(farm_coverage_conflicts(coverage));

    GError *error = NULL;
    g_autoptr(GString) records = stored(coverage);
    g_autoptr(FarmCoverage) again = farm_coverage_new();
    fuzz_require_success(take_records(records, again, &error), &error);
    g_autoptr(GString) records_again = stored(again);
    fuzz_require_equal(records, records_again);
    farm_coverage_merge(again, coverage);
}

static void take_in(const char *path, const FuzzInput *input)
{
    FarmIntakeRules rules = {.checkout = "checkout"};
    if (input->size % 4 == 0)
        rules.roots = (const char *const[]){"/", NULL};
    if (!g_file_test("checkout", G_FILE_TEST_EXISTS)) {
        fuzz_empty_folder("checkout/lib");
        fuzz_write("checkout/lib/parse.sh", "", 0);
    }
    g_autoptr(FarmIntake) intake = farm_intake_new(&rules);
    farm_intake_add(intake, path);
    GError *error = NULL;
    g_autoptr(FarmCoverage) coverage = farm_intake_finish(intake, &error);
    if (fuzz_outcome(coverage, &error))
        check_coverage(coverage);
}

/* The intake tells the format from the content, so these targets differ only in their seeds. */
static void fuzz_file(const FuzzInput *input)
{
    fuzz_write("input", input->text, input->size);
    take_in("input", input);
}

/* The input is one file of a run, which its first byte picks. The others are sound. */
static void fuzz_kcov_run(const FuzzInput *input)
{
    static const char *const paths[] = {KCOV_RUN "/cobertura.xml", KCOV_RUN "/coverage.json",
                                        KCOV_RUN "/metadata/5ca5439f"};
    static char *sound[G_N_ELEMENTS(paths)];
    static size_t sizes[G_N_ELEMENTS(paths)];
    size_t picked = *input->text == '<' ? 0 : *input->text == '{' ? 1 : 2;
    fuzz_empty_folder(KCOV_RUN "/metadata");
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_autofree char *sample =
            g_strconcat(FUZZ_SOURCE_FOLDER "/" SAMPLES "other/kcov-twins/", paths[i], NULL);
        REQUIRE(sound[i] || g_file_get_contents(sample, &sound[i], &sizes[i], NULL));
        fuzz_write(paths[i], i == picked ? input->text : sound[i],
                   i == picked ? input->size : sizes[i]);
    }
    take_in("kcov", input);
}

/* As a blob from a host, and as coverage.farm. */
static void fuzz_stored(const FuzzInput *input)
{
    GError *error = NULL;
    g_autoptr(GString) records = fuzz_records(&farm__coverage_entry__descriptor, input->text);
    g_autoptr(FarmCoverage) coverage = farm_coverage_new();
    fuzz_outcome(take_records(records, coverage, &error), &error);
    check_coverage(coverage);

    g_string_prepend(records, FARM_MERGE_FILE_START FARM_MERGE_FILE_VERSION "\n");
    g_string_append_len(records, "\0\0\0\0", 4);
    fuzz_write("input", records->str, records->len);
    take_in("input", input);
}

static void fuzz_patch(const FuzzInput *input)
{
    GError *error = NULL;
    FILE *stream = fmemopen((char *)input->text, input->size, "r");
    g_autoptr(GPtrArray) files = farm_patch_read(stream, &error);
    fclose(stream);
    if (!fuzz_outcome(files, &error))
        return;
    for (guint i = 0; i < files->len; i++) {
        const FarmPatchedFile *file = files->pdata[i], *before = files->pdata[i - (i > 0)];
        const uint32_t *lines = (const uint32_t *)file->lines->data;
        REQUIRE(file->lines->len > 0 && (i == 0 || strcmp(before->path, file->path) < 0));
        for (guint j = 0; j < file->lines->len; j++)
            REQUIRE(lines[j] > (j ? lines[j - 1] : 0));
    }
}

const FuzzTarget fuzz_coverage_targets[] = {
    {"lcov", fuzz_file, 1500, .samples = SAMPLES "other/*/1.info"},
    {"simplecov", fuzz_file, 1500,
     .samples =
         SAMPLES "other/simplecov-ruby/1* " SAMPLES "small/shards/1/bashcov/.resultset.json"},
    {"cobertura", fuzz_file, 1500,
     .samples = SAMPLES "other/*/1.xml " SAMPLES "other/kcov-unescaped/kcov/*/cobertura.xml"},
    {"kcov", fuzz_kcov_run, 1000,
     .samples =
         SAMPLES "other/kcov-twins/kcov/*/co* " SAMPLES "other/kcov-twins/kcov/*/metadata/*"},
    {"stored-coverage", fuzz_stored, 1000, .message = &farm__coverage_entry__descriptor},
    {"patch", fuzz_patch, .n_runs = 4000},
    {0},
};
