/* What --dry-run works out from a job file, some hosts and what is known of durations. */
#include "shard/forecast.h"
#include "tests/support/testing.h"

#include <string.h>

#define TWENTY "[a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t]"
#define EACH(seconds) "{\"weights\": {\"other\": " #seconds "}}"

static const struct forecast_case {
    const char *name;
    const char *jobs;
    const char *slots;   /* a digit for each host, whose label n is its place, from 1 */
    const char *history; /* of every cell */
    unsigned setup_seconds;
    const char *expected; /* for each cell, START-END/SHARDS or why that is unknown */
} forecasts[] = {
    {"slots share the work", "j: {run: r, units: " TWENTY "}", "22", EACH(1), 0, "0-5/4"},
    {"the longest goes first", "j: {run: r, units: [a, b, c]}", "2",
     "{\"weights\": {\"a\": 1, \"b\": 1, \"c\": 2}}", 0, "0-2/2"},
    {"a long setup is done once", "j: {run: r, units: " TWENTY "}", "44", EACH(1), 600, "0-620/1"},
    {"a shard needs work worth half its setup", "j: {run: r, units: " TWENTY "}", "44", EACH(1), 12,
     "0-19/3"},
    {"wide shards", "j: {run: r, slots: 2, units: [a, b, c, d]}", "31", EACH(1), 0, "0-4/1"},
    {"whole hosts", "j: {run: r, slots: all, units: [a, b, c, d]}", "31", EACH(1), 0, "0-2/2"},
    {"a group stays together", "j: {run: r, units: [{name: a, group: g}, b, {name: c, group: g}]}",
     "4", EACH(1), 0, "0-2/2"},
    {"after", "j: {run: r, after: k}, k: {run: r}, l: {run: r}", "4", EACH(3), 1,
     "0-4/1 4-8/1 0-4/1"},
    {"a chain goes before a longer single cell", "l: {run: r}, j: {run: r, after: k}, k: {run: r}",
     "1", "{\"weights\": {\"l\": 3, \"j\": 2, \"k\": 2}}", 0, "2-5/1 0-2/1 5-7/1"},
    {"a lock is for one shard a host",
     "j: {run: r, locks: l, units: [a, b, c, d]}, k: {run: r, locks: l}", "44", EACH(1), 0,
     "0-2/2 2-3/1"},
    {"a lock across hosts",
     "j: {run: r, locks: 'farm:l', units: [{name: a, needs: {n: 1}}, {name: b, needs: {n: 2}}]}",
     "44", EACH(1), 0, "0-2/2"},
    {"needs", "j: {run: r, needs: {n: 2}, units: [a, b]}", "41", EACH(1), 0, "0-2/1"},
    {"memory holds fewer VMs than there are slots", "j: {run: r, image: i, units: " TWENTY "}", "8",
     EACH(1), 0, "0-10/2"},
    {"and cells share it", "j: {run: r, image: i, matrix: {m: [1, 2, 3]}}, k: {run: r}", "8",
     EACH(1), 0, "0-1/1 0-1/1 1-2/1 0-1/1"},
    {"an isolated unit pays the setup", "j: {run: r, image: i, isolate: unit, units: [a, b, c, d]}",
     "8", EACH(1), 9, "0-20/4"},
    {"history suggests a listing", "j: {run: r, list: l}", "1",
     "{\"weights\": {\"a\": 1, \"b\": 2}}", 0, "0-3/1"},
    {"a listing without history", "j: {run: r, list: l}", "1", "{}", 0, "unknown"},
    {"units without history", "j: {run: r}", "1", "{}", 0, "unknown"},
    {"no host", "j: {run: r, list: l}", "", EACH(1), 0, "no host is up"},
    {"a unit that no host fits",
     "j: {run: r, units: [a, b], overrides: [{when: {unit: b}, needs: {n: 7}}]}", "1", EACH(1), 0,
     "for unit 'b', no host fits: h lacks the label n=7"},
    {"a group that no one host fits",
     "j: {run: r, units: [{name: a, group: g, needs: {n: 1}}, {name: b, group: g, needs: {n: 2}}]}",
     "11", EACH(1), 0, "for group 'g', no host fits: h, which comes nearest, lacks the label n=2"},
};

static GPtrArray *make_hosts(const char *slots)
{
    GPtrArray *hosts = g_ptr_array_new_with_free_func(farm_message_free);
    for (size_t i = 0; slots[i]; i++) {
        Farm__Host *host = farm_message_new(&farm__host__descriptor);
        farm_message_set_text(&host->name, "h");
        host->slots = slots[i] - '0';
        host->memory_mib = 3000;
        Farm__Emulator *emulator = farm_message_new(&farm__emulator__descriptor);
        farm_message_set_text(&emulator->arch, "x86_64");
        FARM_MESSAGE_APPEND(host, emulators, emulator);
        FARM_MESSAGE_APPEND(host, labels,
                            farm_variable_new("n", (char[]){(char)('1' + i), '\0'}, false));
        g_ptr_array_add(hosts, host);
    }
    return hosts;
}

static void test_forecast(void **state)
{
    const struct forecast_case *c = *state;
    g_autofree char *text = g_strdup_printf("images: {i: {disk: {path: d}}}\njobs: {%s}", c->jobs);
    g_autoptr(FarmJobFile) file = farm_job_file_parse("f", text, strlen(text), NULL);
    g_autoptr(GPtrArray) plan = farm_job_file_plan(file, &(FarmChoice){0}, NULL);
    g_autoptr(FarmWeights) history = farm_weights_parse("w", c->history, strlen(c->history), NULL);
    g_autoptr(GPtrArray) hosts = make_hosts(c->slots);
    FarmKnowledge known = {.of_job = history,
                           .setup_us = (uint64_t)c->setup_seconds * G_USEC_PER_SEC};
    Farm__Submission submission = FARM__SUBMISSION__INIT;

    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func((GDestroyNotify)farm_forecast_free);
    g_autofree FarmCellEstimate *estimates = g_new0(FarmCellEstimate, plan->len);
    for (size_t i = 0; i < plan->len; i++) {
        FarmForecast *cell = farm_forecast_new(plan->pdata[i], &submission, &known, hosts);
        g_ptr_array_add(cells, cell);
        estimates[i] = (FarmCellEstimate){
            .recipe = cell->recipe, .setup_us = cell->setup_us, .work = cell->work};
    }
    farm_estimate(estimates, plan->len, hosts);

    g_autoptr(GString) actual = g_string_new(NULL);
    for (size_t i = 0; i < cells->len; i++) {
        const FarmForecast *cell = cells->pdata[i];
        g_string_append(actual, i > 0 ? " " : "");
        if (cell->is_timed)
            g_string_append_printf(
                actual, "%g-%g/%u", (double)estimates[i].start_us / G_USEC_PER_SEC,
                (double)estimates[i].end_us / G_USEC_PER_SEC, estimates[i].n_shards);
        else
            g_string_append(actual, cell->lack ? cell->lack : "unknown");
    }
    assert_string_equal(actual->str, c->expected);
}

int main(void)
{
    return run_table(forecasts, test_forecast);
}
