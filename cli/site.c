/* artifacts/report/web/data.js has the shape of all that is written here. */
#include "cli/site.h"

#include "artifacts/coverage/figures.h"
#include "artifacts/report/coverage_pages.h"
#include "artifacts/report/pages.h"
#include "base/text.h"
#include "cli/display/hints.h"
#include "cli/display/terminal.h"
#include "cli/run_coverage.h"
#include "cli/site_output.h"
#include "cli/unstable.h"

#include <inttypes.h>

enum {
    LISTED_REASON_BYTES = 200,
};

typedef struct {
    FarmView *view;
    FarmSiteFiles *files;
    FarmSiteOutput *output;
} Site;

static void site_clear(Site *site)
{
    farm_site_output_free(site->output);
    farm_site_files_free(site->files);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Site, site_clear)

static json_t *take_text(char *owned_text)
{
    g_autofree char *text = owned_text;
    return farm_site_text(text);
}

static const char *verdict_word(Farm__Verdict verdict)
{
    return farm_verdict_name(verdict) ? farm_verdict_name(verdict) : "unfinished";
}

static bool is_failure(Farm__Verdict verdict)
{
    return verdict == FARM__VERDICT__FAIL || verdict == FARM__VERDICT__ERROR ||
           verdict == FARM__VERDICT__FLAKY;
}

/* ---- Tasks ---- */

static json_int_t given_ms(const Site *site, const Farm__Task *task)
{
    return MAX(task->given_at_ms - site->view->run->submitted_at_ms, 0);
}

static json_int_t duration_us(const Farm__Task *task)
{
    return task->result ? (json_int_t)task->result->duration_us : 0;
}

/* `unit` is NULL for a step. */
static json_t *describe_task(Site *site, const Farm__Task *task, const Farm__UnitState *unit,
                             GError **error)
{
    const Farm__Result *result = task->result;
    json_auto_t *object = json_pack("{sI so ss sI}", "shard", (json_int_t)task->shard, "host",
                                    farm_site_text(task->host), "verdict",
                                    verdict_word(task->verdict), "us", duration_us(task));
    if (*task->reason)
        json_object_set_new(object, "reason", farm_site_text(task->reason));
    if (result && result->ending == FARM__RESULT__ENDING__EXITED)
        json_object_set_new(object, "exit", json_integer(result->code));
    if (result && result->cases && result->case_counts)
        json_object_set_new(object, "nCases", json_integer(farm_counts_total(result->case_counts)));
    if (task->batch_size)
        json_object_set_new(object, "batch",
                            json_pack("[ii]", task->batch_position, task->batch_size));

    bool is_of_failure = is_failure(task->verdict) || (unit && is_failure(unit->verdict));
    if (!farm_site_output_add(site->output, task, is_of_failure, object, error))
        return NULL;
    const Farm__Recipe *recipe = farm_view_recipe(site->view, task->cell);
    uint32_t number = unit && unit->attempts > 1 ? task->attempt : 0;
    if (json_object_get(object, "log"))
        json_object_set_new(
            object, "logCommand",
            take_text(farm_hint_logs(site->view, recipe, unit, task->kind, number)));
    if (json_object_get(object, "artifacts") && (unit || is_of_failure))
        json_object_set_new(object, "artifactsCommand",
                            take_text(farm_hint_artifacts(site->view, recipe, unit, number)));
    return json_incref(object);
}

static bool add_step(const void *row, void *user, GError **error)
{
    const Farm__Task *task = row;
    Site *site = user;
    json_t *step = describe_task(site, task, NULL, error);
    if (!step)
        return false;
    json_object_update_new(step, json_pack("{sI ss si sI}", "id", (json_int_t)task->id, "kind",
                                           farm_task_kind_name(task->kind), "cell", task->cell,
                                           "givenMs", given_ms(site, task)));
    return farm_site_add_row(site->files, FARM_SITE_STEPS, step, error);
}

static bool add_steps(Site *site, GError **error)
{
    for (uint32_t cell = 1; cell <= site->view->cells->len; cell++)
        if (!farm_session_each(
                site->view->session, FARM__REQUEST__BODY_TASKS,
                FARM_FILTER(.run = site->view->run->number, .cell = cell, .with_small_logs = true),
                add_step, site, error))
            return false;
    return true;
}

static bool add_attempt(Site *site, const Farm__Task *task, const Farm__UnitState *unit,
                        json_t *attempts, GError **error)
{
    json_t *attempt = describe_task(site, task, unit, error);
    if (!attempt)
        return false;
    json_object_set_new(attempt, "number", json_integer(task->attempt));
    json_array_append_new(attempts, attempt);
    json_t *row =
        json_pack("[I I i s I I]", (json_int_t)task->id, (json_int_t)task->shard, unit->index,
                  verdict_word(task->verdict), given_ms(site, task), duration_us(task));
    return farm_site_add_row(site->files, FARM_SITE_ATTEMPTS, row, error);
}

static bool add_unit(const void *row, void *user, GError **error)
{
    const Farm__UnitReport *unit = row;
    const Farm__UnitState *state = unit->state;
    Site *site = user;
    json_auto_t *attempts = json_array();
    for (size_t i = 0; i < unit->n_attempts; i++)
        if (!add_attempt(site, unit->attempts[i], state, attempts, error))
            return false;

    const Farm__Recipe *recipe = farm_view_recipe(site->view, state->cell);
    const char *only = state->blamed_task || state->attempts == 0 ? NULL : state->unit->name;
    json_t *rerun =
        is_failure(state->verdict) ? take_text(farm_hint_rerun(site->view, recipe, only)) : NULL;
    uint32_t item = farm_site_add_item(
        site->files,
        json_pack("{sO so* so*}", "attempts", attempts, "reason",
                  *state->reason ? farm_site_text(state->reason) : NULL, "rerun", rerun),
        error);
    return item && farm_site_add_row(
                       site->files, FARM_SITE_UNITS,
                       json_pack("[i i o i s o o I i I i]", state->index, state->cell,
                                 farm_site_text(state->unit->name), state->repetition,
                                 verdict_word(state->verdict),
                                 take_text(farm_text_clean(state->reason, -1, LISTED_REASON_BYTES)),
                                 farm_site_text(state->host), (json_int_t)state->duration_us,
                                 state->attempts, (json_int_t)state->blamed_task, item),
                       error);
}

/* A unit that ran again for the rest of its group is neither a step nor among the attempts. */
static bool add_log_of_replay(const Site *site, const Farm__Problem *problem, json_t *object,
                              GError **error)
{
    g_autoptr(Farm__Task) task = farm_view_step(site->view, problem->cell, problem->task, error);
    if (!task || task->id == problem->task)
        return task != NULL;
    task->id = problem->task;
    return farm_site_output_add(site->output, task, true, object, error);
}

static bool add_problem(const void *row, void *user, GError **error)
{
    const Farm__Problem *problem = row;
    const Site *site = user;
    json_auto_t *object =
        json_pack("{si ss so sI sb sb}", "cell", problem->cell, "job", problem->job, "message",
                  farm_site_text(problem->message), "task", (json_int_t)problem->task, "isWarning",
                  problem->is_warning, "isFailure", problem->is_failure);
    return (!problem->task || add_log_of_replay(site, problem, object, error)) &&
           farm_site_add_row(site->files, FARM_SITE_PROBLEMS, json_incref(object), error);
}

/* ---- Coverage ---- */

static json_t *describe_coverage(const FarmCoverage *coverage, json_t *owned_label)
{
    g_autoptr(Farm__CoverageSummary) summary = farm_coverage_summarise(coverage);
    g_autoptr(GPtrArray) gaps = farm_coverage_gaps(coverage);
    g_autoptr(GPtrArray) conflicts = farm_coverage_conflicts(coverage);
    json_t *figures = json_array();
    for (size_t i = 0; i < summary->n_totals; i++) {
        const Farm__CoverageTotal *total = summary->totals[i];
        json_array_append_new(
            figures,
            json_pack("[s o o]", farm_tool_name(total->tool),
                      take_text(farm_percent_text(farm_summary_percent(summary, total->tool))),
                      json_sprintf("%" PRIu64 "/%" PRIu64, total->covered, total->executable)));
    }
    if (!isnan(farm_summary_mean(summary)))
        json_array_append_new(
            figures, json_pack("[s o s]", "mean",
                               take_text(farm_percent_text(farm_summary_mean(summary))), ""));
    g_autofree char *disagreement = farm_summary_disagreement(summary);
    return json_pack("{so so si si ss*}", "label", owned_label, "figures", figures, "nGaps",
                     gaps->len, "nConflicts", conflicts->len, "disagreement", disagreement);
}

static bool add_job_coverage(FarmView *view, char *job, json_t *parts, GError **error)
{
    FarmPick pick = {.job = job};
    if (!farm_view_measures_coverage(view, &pick))
        return true;
    g_autoptr(FarmCoverage) whole = farm_view_coverage(view, &pick, error);
    if (!whole)
        return false;
    json_array_append_new(parts, describe_coverage(whole, farm_site_text(job)));

    for (uint32_t cell = 1; cell <= view->cells->len; cell++) {
        const Farm__Recipe *recipe = farm_view_recipe(view, cell);
        if (!g_str_equal(recipe->job, job) || recipe->n_axes == 0 || !recipe->coverage)
            continue;
        g_autoptr(FarmCoverage) coverage = farm_view_cell_coverage(view, cell, error);
        if (!coverage)
            return false;
        json_array_append_new(parts,
                              describe_coverage(coverage, take_text(farm_recipe_label(recipe))));
    }
    return true;
}

/* The first part is the whole run. */
static bool add_coverage(FarmView *view, const char *title, const char *site_folder, json_t *parts,
                         GError **error)
{
    g_autofree char *folder = g_build_filename(site_folder, "coverage", NULL);
    if (!farm_view_measures_coverage(view, NULL))
        return farm_pages_remove(folder, error);

    g_autoptr(FarmCoverage) coverage = farm_view_coverage(view, NULL, error);
    g_autoptr(FarmSources) sources = farm_view_sources_new(view);
    g_autofree char *heading = g_strconcat("Coverage of ", title, NULL);
    if (!coverage || !farm_coverage_pages_write(coverage, sources, heading,
                                                "../index.html#coverage", folder, error))
        return false;
    json_array_append_new(parts, describe_coverage(coverage, json_string("The whole run")));
    /* Until the run ends, each part would take a reading of all the units. */
    for (size_t i = 0; farm_view_is_done(view) && i < view->run->n_jobs; i++)
        if (!add_job_coverage(view, view->run->jobs[i], parts, error))
            return false;
    return true;
}

/* ---- The run ---- */

static json_t *describe_cells(const FarmView *view)
{
    json_t *cells = json_array();
    for (guint i = 0; i < view->cells->len; i++) {
        const Farm__Cell *cell = view->cells->pdata[i];
        json_t *axes = json_array();
        for (size_t j = 0; j < cell->recipe->n_axes; j++)
            json_array_append_new(axes,
                                  json_pack("[oo]", farm_site_text(cell->recipe->axes[j]->name),
                                            farm_site_text(cell->recipe->axes[j]->value)));
        json_array_append_new(
            cells, json_pack("{so so so so sb}", "job", farm_site_text(cell->recipe->job), "axes",
                             axes, "label", take_text(farm_recipe_label(cell->recipe)), "waiting",
                             farm_site_text(cell->waiting), "isListed", cell->listed));
    }
    return cells;
}

/* What it takes, beside the counts, to understand the verdict. */
static json_t *describe_remarks(const FarmView *view, const GPtrArray *unstable)
{
    const Farm__Run *run = view->run;
    json_t *remarks = json_array();
    if (run->halted)
        json_array_append_new(remarks, json_string("The run was stopped by --fail-fast."));
    if (run->n_forbidden_flaky)
        json_array_append_new(remarks, json_string("A unit was flaky, and `flaky: fail` is set."));
    if (run->verdict == FARM__VERDICT__ERROR && run->counts->error + run->n_problems == 0)
        json_array_append_new(remarks, json_string("Nothing was checked."));
    if (run->n_cached)
        json_array_append_new(remarks, json_sprintf("Cached, and not run again: %u unit%s.",
                                                    run->n_cached, farm_plural(run->n_cached)));
    if (unstable->len > 0)
        json_array_append_new(remarks, json_sprintf("%u unit%s both passed and failed.",
                                                    unstable->len, farm_plural(unstable->len)));
    return remarks;
}

static json_t *describe_unstable(const GPtrArray *units)
{
    json_t *rows = json_array();
    for (guint i = 0; i < units->len; i++) {
        const FarmUnstable *unit = units->pdata[i];
        json_array_append_new(rows, json_pack("[i o i i]", unit->cell, farm_site_text(unit->name),
                                              unit->n_passed, unit->n_failed));
    }
    return rows;
}

static char *describe_outcome(const Farm__Run *run)
{
    GString *line = g_string_new(verdict_word(run->verdict));
    g_string_append_printf(line, "; %u unit%s%s", run->n_units, farm_plural(run->n_units),
                           farm_counts_total(run->counts) ? ": " : "");
    farm_screen_counts(&(FarmScreen){0}, line, run->counts);
    return g_string_free(line, FALSE);
}

bool farm_site_write(FarmView *view, const char *folder, GError **error)
{
    g_auto(Site) site = {view, farm_site_files_open(folder, error), NULL};
    if (!site.files)
        return false;
    site.output = farm_site_output_new(view, site.files);

    const Farm__Run *run = view->run;
    g_autofree char *title =
        g_strdup_printf("%s, run %" PRIu64, run->submission->project, run->number);
    json_auto_t *coverage = json_array();
    g_autoptr(GPtrArray) unstable = farm_find_unstable(view, error);
    if (!unstable || !add_steps(&site, error) ||
        !farm_session_each(view->session, FARM__REQUEST__BODY_UNITS,
                           FARM_FILTER(.run = run->number, .with_small_logs = true), add_unit,
                           &site, error) ||
        !farm_view_each_problem(view, add_problem, &site, error) ||
        !add_coverage(view, title, folder, coverage, error))
        return false;

    int64_t end_ms = farm_view_is_done(view)
                         ? run->ended_at_ms
                         : farm_session_wall_ms(view->session) - run->clock_step_ms;
    json_t *description =
        json_pack("{so so ss sI sI so so so sO}", "title", farm_site_text(title), "id",
                  farm_site_text(run->submission->id), "verdict", verdict_word(run->verdict),
                  "submittedAtMs", (json_int_t)run->submitted_at_ms, "elapsedMs",
                  (json_int_t)MAX(end_ms - run->submitted_at_ms, 0), "cells", describe_cells(view),
                  "remarks", describe_remarks(view, unstable), "unstable",
                  describe_unstable(unstable), "coverage", coverage);
    g_autofree char *outcome = describe_outcome(run);
    return farm_site_finish(site.files, description, title, outcome, error);
}
