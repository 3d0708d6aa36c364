#include "cli/json.h"

#include "artifacts/coverage/figures.h"
#include "cli/unstable.h"

#include <stdio.h>

enum {
    /* Enough digits for microseconds, and too few to show binary rounding. */
    FORMAT = JSON_REAL_PRECISION(15),
};

static void print_value(json_t *owned_value, size_t flags)
{
    json_dumpf(owned_value, stdout, FORMAT | flags);
    json_decref(owned_value);
}

static void begin_item(FarmJsonList *list)
{
    fputs(list->n_items++ ? ",\n" : "[\n", stdout);
}

void farm_json_list_add(FarmJsonList *list, json_t *owned_item)
{
    begin_item(list);
    print_value(owned_item, 0);
}

void farm_json_list_end(const FarmJsonList *list)
{
    fputs(list->n_items ? "]" : "[]", stdout);
}

/* Leaves the object open, at the value of one more key. */
static void open_object(json_t *owned_fields, const char *next_key)
{
    putchar('{');
    print_value(owned_fields, JSON_EMBED);
    printf(", \"%s\": ", next_key);
}

json_t *farm_json_time(int64_t wall_ms)
{
    g_autoptr(GDateTime) time = wall_ms ? g_date_time_new_from_unix_utc(wall_ms / 1000) : NULL;
    g_autofree char *text = time ? g_date_time_format_iso8601(time) : NULL;
    return json_pack("s?", text);
}

static json_t *seconds_of(uint64_t us)
{
    return json_real((double)us / G_USEC_PER_SEC);
}

static const char *text_or_null(const char *text)
{
    return *text ? text : NULL;
}

static json_t *describe_coverage(const Farm__CoverageSummary *summary)
{
    json_t *tools = json_object();
    for (size_t i = 0; i < summary->n_totals; i++) {
        const Farm__CoverageTotal *total = summary->totals[i];
        json_object_set_new(
            tools, farm_tool_name(total->tool),
            json_pack("{sI sI sf}", "executable", (json_int_t)total->executable, "covered",
                      (json_int_t)total->covered, "percent",
                      farm_percent_rounded(farm_summary_percent(summary, total->tool))));
    }
    return json_pack("{sb so}", "complete", summary->is_complete, "tools", tools);
}

json_t *farm_json_run_outline(const Farm__Run *run)
{
    const Farm__Counts *counts = run->counts;
    json_t *jobs = json_array();
    for (size_t i = 0; i < run->n_jobs; i++)
        json_array_append_new(jobs, json_string(run->jobs[i]));
    json_t *seconds = run->ended_at_ms
                          ? seconds_of(MAX(run->ended_at_ms - run->submitted_at_ms, 0) * 1000)
                          : json_null();
    return json_pack("{sI ss ss ss? ss so si sb so* so so s{si si si si si si} so*}", "run",
                     (json_int_t)run->number, "id", run->submission->id, "state",
                     farm_run_state_name(run->state), "verdict", farm_verdict_name(run->verdict),
                     "project", run->submission->project, "jobs", jobs, "priority",
                     run->submission->priority, "pinned", run->is_kept, "rerun_of",
                     run->submission->rerun_of ? json_integer((json_int_t)run->submission->rerun_of)
                                               : NULL,
                     "submitted_at", farm_json_time(run->submitted_at_ms), "seconds", seconds,
                     "counts", "pass", counts->pass, "fail", counts->fail, "flaky", counts->flaky,
                     "skip", counts->skip, "error", counts->error, "cancelled", counts->cancelled,
                     "coverage", run->coverage ? describe_coverage(run->coverage) : NULL);
}

static json_t *cell_of(const Farm__Recipe *recipe)
{
    json_t *cell = json_object();
    for (size_t i = 0; recipe && i < recipe->n_axes; i++)
        json_object_set_new(cell, recipe->axes[i]->name, json_string(recipe->axes[i]->value));
    return cell;
}

typedef struct {
    FarmView *view;
    FarmJsonList list;
    bool wants_warnings;
} Printing;

static bool print_problem(const void *row, void *user, GError **error G_GNUC_UNUSED)
{
    const Farm__Problem *problem = row;
    Printing *printing = user;
    const Farm__Recipe *recipe = farm_view_recipe(printing->view, problem->cell);
    if (problem->is_warning != printing->wants_warnings)
        return true;
    farm_json_list_add(&printing->list,
                       json_pack("{ss? so ss}", "job",
                                 recipe ? recipe->job : text_or_null(problem->job), "cell",
                                 cell_of(recipe), "message", problem->message));
    return true;
}

static bool print_problems(FarmView *view, bool warnings, GError **error)
{
    Printing printing = {.view = view, .wants_warnings = warnings};
    if (!farm_view_each_problem(view, print_problem, &printing, error))
        return false;
    farm_json_list_end(&printing.list);
    return true;
}

static void print_waiting_cells(const FarmView *view)
{
    FarmJsonList list = {0};
    for (guint i = 0; !farm_view_is_done(view) && i < view->cells->len; i++) {
        const Farm__Cell *cell = view->cells->pdata[i];
        if (*cell->waiting)
            farm_json_list_add(&list, json_pack("{ss so ss}", "job", cell->recipe->job, "cell",
                                                cell_of(cell->recipe), "message", cell->waiting));
    }
    farm_json_list_end(&list);
}

static bool print_unstable(FarmView *view, GError **error)
{
    g_autoptr(GPtrArray) units = farm_find_unstable(view, error);
    FarmJsonList list = {0};
    for (guint i = 0; units && i < units->len; i++) {
        const FarmUnstable *unit = units->pdata[i];
        const Farm__Recipe *recipe = farm_view_recipe(view, unit->cell);
        farm_json_list_add(&list, json_pack("{ss so ss si si}", "job", recipe->job, "cell",
                                            cell_of(recipe), "name", unit->name, "passed",
                                            unit->n_passed, "failed", unit->n_failed));
    }
    farm_json_list_end(&list);
    return units != NULL;
}

static bool print_case(const void *row, void *list, GError **error G_GNUC_UNUSED)
{
    const Farm__Case *test_case = row;
    g_autofree char *name = g_utf8_make_valid(test_case->name, -1);
    g_autofree char *message = g_utf8_make_valid(test_case->message, -1);
    bool is_timed = test_case->timing_case == FARM__CASE__TIMING_DURATION_US;
    farm_json_list_add(list, json_pack("{ss ss? ss* so*}", "name", name, "verdict",
                                       farm_verdict_name(test_case->verdict), "message",
                                       text_or_null(message), "seconds",
                                       is_timed ? seconds_of(test_case->duration_us) : NULL));
    return true;
}

static json_t *describe_attempt(const Farm__Task *attempt)
{
    const Farm__Result *result = attempt->result;
    bool exited = result && result->ending == FARM__RESULT__ENDING__EXITED;
    bool lost = result && result->ending == FARM__RESULT__ENDING__LOST;
    return json_pack("{ss ss? so? so? ss* so* so*}", "host", attempt->host, "verdict",
                     farm_verdict_name(attempt->verdict), "exit",
                     exited ? json_integer(result->code) : NULL, "seconds",
                     result ? seconds_of(result->duration_us) : NULL, "reason",
                     text_or_null(attempt->reason), "lost", lost ? json_true() : NULL, "batch",
                     attempt->batch_size ? json_integer(attempt->batch_size) : NULL);
}

static bool print_unit(const void *row, void *user, GError **error)
{
    const Farm__UnitReport *unit = row;
    const Farm__UnitState *state = unit->state;
    Printing *printing = user;
    const Farm__Recipe *recipe = farm_view_recipe(printing->view, state->cell);
    json_t *attempts = json_array();
    for (size_t i = 0; i < unit->n_attempts; i++)
        json_array_append_new(attempts, describe_attempt(unit->attempts[i]));
    const char *host = unit->n_attempts ? unit->attempts[unit->n_attempts - 1]->host : NULL;

    begin_item(&printing->list);
    open_object(json_pack("{so ss so ss so* ss? ss? so* ss? si so so}", "id",
                          json_sprintf("u%u", state->index), "job", recipe->job, "cell",
                          cell_of(recipe), "name", state->unit->name, "repetition",
                          state->repetition ? json_integer(state->repetition) : NULL, "verdict",
                          farm_verdict_name(state->verdict), "reason", text_or_null(state->reason),
                          "cached", state->is_cached ? json_true() : NULL, "host", host, "attempts",
                          state->attempts, "seconds", seconds_of(state->duration_us), "attempt_log",
                          attempts),
                "cases");
    FarmJsonList cases = {0};
    if (!farm_view_each_case(printing->view, unit, farm_unit_last_attempt(unit), print_case, &cases,
                             error))
        return false;
    farm_json_list_end(&cases);
    putchar('}');
    return true;
}

bool farm_json_print_run(FarmView *view, GError **error)
{
    open_object(farm_json_run_outline(view->run), "problems");
    if (!print_problems(view, false, error))
        return false;
    fputs(", \"warnings\": ", stdout);
    if (!print_problems(view, true, error))
        return false;

    fputs(", \"waiting\": ", stdout);
    print_waiting_cells(view);
    fputs(", \"unstable\": ", stdout);
    if (!print_unstable(view, error))
        return false;

    Printing units = {.view = view};
    fputs(", \"units\": ", stdout);
    if (!farm_view_each_unit(view, print_unit, &units, error))
        return false;
    farm_json_list_end(&units.list);
    puts("}");
    return true;
}
