/* What `farm rerun --failed` keeps of a plan. */
#include "shard/jobfile.h"
#include "shard/replan.h"
#include "tests/support/testing.h"

#include <stdlib.h>
#include <string.h>

static const struct replan_case {
    const char *name;
    const char *jobs;
    /* Words: "CELL:UNIT:VERDICT", "CELL:problem", "CELL:warning", "cancelled" and "only". */
    const char *outcome;
    /* "[CELL]" with ^ for a prerequisite and <N for each cell that it awaits, ~ for a weight. */
    const char *expected;
} replans[] = {
    {"what did not pass", "j: {run: r, list: l}",
     "1:a:pass 1:b:fail 1:c:skip 1:d:error 1:e:flaky 1:f:cancelled", "[j] b d f"},
    {"flaky where that fails", "j: {run: r, units: [a, b], flaky: fail}", "1:a:pass 1:b:flaky",
     "[j] b"},
    {"copies count once", "j: {run: r, units: [a]}", "1:a:pass 1:a:fail 1:a:fail", "[j] a"},
    {"group mates, in their order",
     "j: {run: r, list: l, overrides: [{when: {unit: g*}, group: g}, {when: {unit: h*}, group: h}]}",
     "1:g2:pass 1:h1:pass 1:x:pass 1:g1:fail 1:g3:pass", "[j] g2 g1 g3"},
    {"a problem takes the whole cell, and a warning nothing",
     "j: {run: r, units: [a, b]}, k: {run: r}",
     "1:a:pass 1:b:fail 2:k:pass 1:problem 2:warning 0:problem", "[j] a b"},
    {"a cell that was cancelled before it was listed", "j: {run: r, list: l}, k: {run: r, list: l}",
     "1:a:pass cancelled", "[k]"},
    {"a cell that may be empty", "j: {run: r, list: l, allow_empty: true}", "", ""},
    {"prerequisites are whole, and renumbered",
     "x: {run: r}, a: {run: r, units: [p, q]}, b: {run: r, after: a}, c: {run: r, after: b, units: [u, v]}",
     "1:x:pass 2:p:pass 2:q:pass 3:b:pass 4:u:pass 4:v:fail", "[a]^ p q [b]^<1 b [c]<2 v"},
    {"so is the cell that builds an image",
     "x: {run: r}, a: {run: r}, b: {run: r, image: i}}\nimages: {i: {disk: {job: a, artifact: d}}",
     "1:x:pass 2:a:pass 3:b:fail", "[a]^ a [b]<1 disk<1 only<1 b"},
    {"a cell whose prerequisite failed", "a: {run: r}, b: {run: r, after: a, list: l}", "1:a:fail",
     "[a]^ a [b]<1"},
    {"a cell that nothing awaits any more", "a: {run: r}, b: {run: r, after: a}",
     "1:a:pass 1:problem 2:b:pass", "[a] a"},
    {"--only still passes a prerequisite by", "a: {run: r}, b: {run: r, after: a, units: []}",
     "1:a:fail only", "[a]^ a"},
    {"weights move to the job's first cell",
     "i: {run: r, weights: w}, j: {run: r, weights: w, matrix: {m: [1, 2, 3]}}",
     "1:i:pass 2:j:pass 3:j:fail 4:j:fail", "[j[m=2]] ~j j [j[m=3]] j"},
    {"weights come before units", "j: {run: r, weights: w}", "1:j:fail", "[j] ~j j"},
};

static bool describe(const Farm__PlanEntry *entry, void *out, GError **error G_GNUC_UNUSED)
{
    if (entry->entry_case == FARM__PLAN_ENTRY__ENTRY_UNIT) {
        g_string_append_printf(out, " %s", entry->unit->name);
    } else if (entry->entry_case == FARM__PLAN_ENTRY__ENTRY_WEIGHT) {
        g_string_append_printf(out, " ~%s", entry->weight->unit);
    } else {
        g_autofree char *label = farm_recipe_label(entry->cell);
        g_string_append_printf(out, " [%s]%s", label, entry->cell->is_prerequisite ? "^" : "");
        for (size_t i = 0; i < entry->cell->n_after_cells; i++)
            g_string_append_printf(out, "<%u", entry->cell->after_cells[i]);
        if (entry->cell->image)
            g_string_append_printf(out, " disk<%u only<%u", entry->cell->image->disk->cell,
                                   entry->cell->image_cells[0]);
    }
    return true;
}

static void tell(FarmReplan *replan, const char *word)
{
    g_auto(GStrv) parts = g_strsplit(word, ":", -1);
    uint32_t cell = strtoul(parts[0], NULL, 10);
    if (g_strv_length(parts) == 2) {
        Farm__Problem problem = FARM__PROBLEM__INIT;
        problem.cell = cell;
        problem.is_warning = g_str_equal(parts[1], "warning");
        farm_replan_add_problem(replan, &problem);
    } else if (g_strv_length(parts) == 3) {
        Farm__Unit unit = FARM__UNIT__INIT;
        unit.name = parts[1];
        Farm__UnitState state = FARM__UNIT_STATE__INIT;
        state.cell = cell;
        state.unit = &unit;
        while (g_strcmp0(farm_verdict_name(state.verdict), parts[2]) != 0)
            state.verdict++;
        farm_replan_add_unit(replan, &state);
    }
}

/* A job with `weights` has one, under its own name. */
static void rewrite(FarmReplan *replan, const GPtrArray *plan, GString *out)
{
    const char *job = "";
    for (size_t i = 0; i < plan->len; i++) {
        const FarmPlannedCell *cell = plan->pdata[i];
        Farm__PlanEntry entry = {.entry_case = FARM__PLAN_ENTRY__ENTRY_CELL, .cell = cell->recipe};
        entry.base.descriptor = &farm__plan_entry__descriptor;
        assert_true(farm_replan_rewrite(replan, &entry, describe, out, NULL));

        Farm__Timing weight = FARM__TIMING__INIT;
        weight.unit = cell->recipe->job;
        entry.entry_case = FARM__PLAN_ENTRY__ENTRY_WEIGHT;
        entry.weight = &weight;
        if (cell->weights && !g_str_equal(job, cell->recipe->job))
            assert_true(farm_replan_rewrite(replan, &entry, describe, out, NULL));
        job = cell->recipe->job;

        entry.entry_case = FARM__PLAN_ENTRY__ENTRY_UNIT;
        for (size_t j = 0; j < cell->units->len; j++) {
            entry.unit = cell->units->pdata[j];
            assert_true(farm_replan_rewrite(replan, &entry, describe, out, NULL));
        }
    }
    assert_true(farm_replan_finish(replan, describe, out, NULL));
}

static void test_replan(void **state)
{
    const struct replan_case *c = *state;
    g_autofree char *text = g_strdup_printf("jobs: {%s}", c->jobs);
    g_autoptr(FarmJobFile) file = farm_job_file_parse("f", text, strlen(text), NULL);
    g_autoptr(GPtrArray) plan = farm_job_file_plan(file, &(FarmChoice){0}, NULL);
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(farm_message_free);
    for (size_t i = 0; i < plan->len; i++) {
        Farm__Cell *cell = farm_message_new(&farm__cell__descriptor);
        cell->recipe = farm_message_copy(((FarmPlannedCell *)plan->pdata[i])->recipe);
        cell->listed = true;
        g_ptr_array_add(cells, cell);
    }

    g_auto(GStrv) words = g_strsplit(c->outcome, " ", -1);
    Farm__Submission submission = FARM__SUBMISSION__INIT;
    submission.n_only = g_strv_contains((const char **)words, "only");
    Farm__Run run = FARM__RUN__INIT;
    run.submission = &submission;
    run.cancelled = g_strv_contains((const char **)words, "cancelled");

    g_autoptr(FarmReplan) replan = farm_replan_new(&run, cells);
    for (char **word = words; *word; word++)
        tell(replan, *word);
    assert_int_equal(farm_replan_decide(replan) > 0, *c->expected != '\0');
    g_autoptr(GString) actual = g_string_new(NULL);
    rewrite(replan, plan, actual);
    assert_string_equal(g_strchug(actual->str), c->expected);
}

int main(void)
{
    return run_table(replans, test_replan);
}
