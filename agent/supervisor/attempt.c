/* One attempt at a unit: its command, its report and its artifacts. */
#include "agent/supervisor/slot.h"

#include "artifacts/tree.h"
#include "shard/formats/format.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    FarmTask *task;
    const Farm__Recipe *recipe;
    const FarmFormat *format;
    FarmBlobWriter *cases; /* from the first case */
    GError *cases_failure;
    GStrv report_globs, artifact_globs;
    GHashTable *old_reports, *old_artifacts;
} Attempt;

static void attempt_clear(Attempt *attempt)
{
    farm_blob_writer_free(attempt->cases);
    g_clear_error(&attempt->cases_failure);
    g_strfreev(attempt->report_globs);
    g_strfreev(attempt->artifact_globs);
    g_clear_pointer(&attempt->old_reports, g_hash_table_unref);
    g_clear_pointer(&attempt->old_artifacts, g_hash_table_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Attempt, attempt_clear)

static void take_case(const Farm__Case *test_case, void *user)
{
    Attempt *attempt = user;
    farm_counts_add(attempt->task->result->case_counts, test_case->verdict);
    if (!attempt->cases)
        attempt->cases = farm_blob_writer_new(attempt->task->blobs, FARM_BLOB_IN_PLACE_IF_SMALL);
    if (!attempt->cases_failure)
        farm_blob_writer_add(attempt->cases, test_case, &attempt->cases_failure);
}

static bool note_old_files(Attempt *attempt, GError **error)
{
    static char *const default_reports[] = {"$FARM_OUT/*.xml"};
    const Farm__Recipe *recipe = attempt->recipe;
    FarmSlot *slot = attempt->task->slot;
    GStrv env = attempt->task->env;

    if (attempt->format->source == FARM_SOURCE_FILES) {
        attempt->report_globs =
            recipe->n_results > 0
                ? farm_environment_expand_globs(env, recipe->results, recipe->n_results)
                : farm_environment_expand_globs(env, default_reports, 1);
        attempt->old_reports = farm_stamps_take(slot->workspace, attempt->report_globs, error);
        if (!attempt->old_reports)
            return false;
    }
    if (recipe->n_artifacts == 0)
        return true;
    attempt->artifact_globs =
        farm_environment_expand_globs(env, recipe->artifacts, recipe->n_artifacts);
    attempt->old_artifacts = farm_stamps_take(slot->workspace, attempt->artifact_globs, error);
    return attempt->old_artifacts != NULL;
}

static void close_reader(Attempt *attempt, void *reader, const char *file)
{
    g_autofree char *detail = NULL;
    Farm__Result__Flaw flaw = attempt->format->close(reader, &detail);
    g_autofree char *named = file && detail ? g_strdup_printf("%s: %s", file, detail) : NULL;
    farm_result_set_flaw(attempt->task->result, flaw, named ? named : detail);
}

static bool run_command(Attempt *attempt, const Farm__Unit *unit, GError **error)
{
    FarmTask *task = attempt->task;
    FarmSource source = attempt->format->source;
    FarmCommand command = {.kind = FARM__TASK__KIND__UNIT,
                           .text = attempt->recipe->run,
                           .argument = unit->name,
                           .env = task->env,
                           .timeout_ms =
                               unit->timeout_ms ? unit->timeout_ms : attempt->recipe->timeout_ms,
                           .log = task->log,
                           .read_stdout_only = source == FARM_SOURCE_STDOUT};
    if (source == FARM_SOURCE_STDOUT || source == FARM_SOURCE_OUTPUT) {
        command.read = attempt->format->feed;
        command.reader = attempt->format->open(take_case, attempt);
    }

    Farm__Result *result = task->result;
    bool ran = farm_command_run(task->slot, &command, result, error);
    if (command.reader)
        close_reader(attempt, command.reader, NULL);
    if (ran && source == FARM_SOURCE_EXIT_CODE)
        farm_counts_add(result->case_counts,
                        result->ending == FARM__RESULT__ENDING__EXITED && result->code == 0
                            ? FARM__VERDICT__PASS
                            : FARM__VERDICT__FAIL);
    return ran;
}

typedef struct {
    const FarmFormat *format;
    void *reader;
} Feeding;

static bool feed_reader(const void *data, size_t size, void *user, GError **error G_GNUC_UNUSED)
{
    const Feeding *feeding = user;
    feeding->format->feed(feeding->reader, data, size);
    return true;
}

static void read_report(Attempt *attempt, const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    Feeding feeding = {attempt->format, attempt->format->open(take_case, attempt)};
    g_autoptr(GError) unreadable = NULL;
    if (!farm_read_path(path, feed_reader, &feeding, &unreadable))
        farm_result_set_flaw(attempt->task->result, FARM__RESULT__FLAW__INCOMPLETE,
                             unreadable->message);
    close_reader(attempt, feeding.reader, name);
}

static bool read_reports(Attempt *attempt, GError **error)
{
    const char *workspace = attempt->task->slot->workspace;
    g_autoptr(GPtrArray) paths = farm_stamps_find_files(workspace, attempt->report_globs, error);
    if (!paths)
        return false;

    size_t n_read = 0;
    for (guint i = 0; i < paths->len; i++) {
        g_autofree char *path = g_canonicalize_filename(paths->pdata[i], workspace);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR) &&
            !farm_stamps_match(attempt->old_reports, workspace, paths->pdata[i])) {
            read_report(attempt, path);
            n_read++;
        }
    }
    if (n_read == 0)
        farm_result_set_flaw(attempt->task->result, FARM__RESULT__FLAW__INCOMPLETE,
                             attempt->recipe->n_results > 0
                                 ? "it wrote no report that `results` matches"
                                 : "it wrote no .xml report in $FARM_OUT");
    return true;
}

/* Units share a workspace, so one must not be credited with what another left there. */
static bool is_leftover(const Attempt *attempt, const char *path)
{
    FarmSlot *slot = attempt->task->slot;
    return farm_stamps_match(attempt->old_artifacts, slot->workspace, path) &&
           g_hash_table_contains(slot->written_by_units, path);
}

static bool add_from_workspace(Attempt *attempt, FarmTreeBuilder *builder, const char *path,
                               GError **error)
{
    FarmSlot *slot = attempt->task->slot;
    if (!farm_stamps_match(attempt->old_artifacts, slot->workspace, path))
        g_hash_table_add(slot->written_by_units, g_strdup(path));

    g_autofree char *source = g_canonicalize_filename(path, slot->workspace);
    g_autofree char *inside = g_strconcat(slot->workspace, "/", NULL);
    g_autofree char *in_out = g_strconcat(attempt->task->out_folder, "/", NULL);
    if (g_str_has_prefix(source, in_out))
        return true;
    if (!g_str_has_prefix(source, inside))
        return farm_fail(error, FARM_ERROR_INPUT, "%s is outside the workspace", path);

    const char *relative = source + strlen(inside);
    g_autofree char *name = farm_tree_builder_is_free(builder, relative)
                                ? g_strdup(relative)
                                : g_build_filename("workspace", relative, NULL);
    return farm_tree_builder_add(builder, source, name, error);
}

static bool collect_artifacts(Attempt *attempt, GError **error)
{
    FarmTask *task = attempt->task;
    g_autoptr(FarmTreeBuilder) builder = farm_tree_builder_new(task->blobs);
    /* The usual, empty folder costs one call this way; and the unit may have removed it. */
    if (rmdir(task->out_folder) < 0 && errno != ENOENT &&
        !farm_tree_builder_add(builder, task->out_folder, "", error))
        return false;

    if (attempt->artifact_globs) {
        g_autoptr(GPtrArray) paths =
            farm_stamps_find_files(task->slot->workspace, attempt->artifact_globs, error);
        if (!paths)
            return false;
        for (guint i = 0; i < paths->len; i++)
            if (!is_leftover(attempt, paths->pdata[i]) &&
                !add_from_workspace(attempt, builder, paths->pdata[i], error))
                return false;
    }
    return farm_tree_builder_finish(builder, &task->result->artifacts, error);
}

static bool keep_cases(Attempt *attempt, GError **error)
{
    if (attempt->cases && !attempt->cases_failure)
        attempt->task->result->cases =
            farm_blob_writer_finish(attempt->cases, &attempt->cases_failure);
    if (!attempt->cases_failure)
        return true;
    g_propagate_error(error, g_steal_pointer(&attempt->cases_failure));
    return false;
}

bool farm_attempt_run(FarmTask *task, const Farm__Unit *unit, GError **error)
{
    const Farm__Recipe *recipe = task->slot->opening->recipe;
    g_auto(Attempt) attempt = {
        .task = task, .recipe = recipe, .format = farm_format_find(recipe->format)};
    if (!attempt.format)
        return farm_fail(error, FARM_ERROR_VERSION,
                         "desk-agent " FARM_VERSION " does not know the format '%s'",
                         recipe->format);

    task->result->case_counts = farm_message_new(&farm__counts__descriptor);
    if (!note_old_files(&attempt, error) || !run_command(&attempt, unit, error))
        return false;
    if ((!attempt.report_globs || read_reports(&attempt, error)) && keep_cases(&attempt, error) &&
        collect_artifacts(&attempt, error))
        return true;
    g_prefix_error(error, "cannot keep its results: ");
    return false;
}
