#include "tests/sim/sim.h"
#include "tests/support/testing.h"

enum {
    N_UNITS = 100 * 1000,
    N_CELLS = 4,
    N_HOSTS = 50,
    SLOTS_PER_HOST = 8,
    MIDWAY_MS = 125 * 1000,
};

/* Of each hundred, one fails, one is flaky and one is skipped. */
static const char *script_of(unsigned unit)
{
    static const char *const mishaps[] = {"f", "fp", "s"};
    return unit % 100 < G_N_ELEMENTS(mishaps) ? mishaps[unit % 100] : "p";
}

static void test_a_large_run_survives_a_restart(void **state G_GNUC_UNUSED)
{
    g_autoptr(Sim) sim = sim_new(1, 30 * 1000);
    for (int i = 0; i < N_HOSTS; i++)
        sim_add_host(sim, (SimHostSpec){.slots = SLOTS_PER_HOST});
    SimRun *run = sim_add_run(sim, 0);
    for (unsigned i = 0; i < N_CELLS; i++) {
        SimCell *cell = sim_add_cell(run, (SimCellSpec){.listed = i % 2, .retries = 1});
        for (unsigned j = 0; j < N_UNITS / N_CELLS; j++)
            sim_add_unit(cell, 500 + j % 1000, script_of(j));
    }

    assert_true(sim_run_until(sim, MIDWAY_MS));
    assert_in_range(farm_counts_total(run->record->counts), N_UNITS / 4, N_UNITS * 3 / 4);
    sim_inject(sim, (SimFault){SIM_RESTART, MIDWAY_MS, .for_ms = 5000});
    assert_true(sim_finish(sim));

    const Farm__Counts *counts = run->record->counts;
    assert_int_equal(sim_times_struck(sim, SIM_RESTART), 1);
    assert_int_equal(run->record->n_units, N_UNITS);
    assert_int_equal(counts->pass, N_UNITS / 100 * 97);
    assert_int_equal(counts->fail, N_UNITS / 100);
    assert_int_equal(counts->flaky, N_UNITS / 100);
    assert_int_equal(counts->skip, N_UNITS / 100);

    unsigned n_executions = 0;
    for (guint i = 0; i < run->units_by_index->len; i++)
        n_executions += ((SimUnit *)run->units_by_index->pdata[i])->command.n_started;
    assert_int_equal(n_executions, N_UNITS + counts->fail + counts->flaky);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_a_large_run_survives_a_restart)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
