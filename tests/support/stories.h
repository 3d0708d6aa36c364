/* For tests that tell a story on the simulator. */
#pragma once
#include "tests/sim/sim.h"
#include "tests/support/testing.h"

enum {
    SECOND = 1000,
    MINUTE = 60 * SECOND,
    LEASE_MS = 10 * SECOND,
};

static inline int story_setup(void **state)
{
    *state = sim_new(1, LEASE_MS);
    return 0;
}

static inline int story_teardown(void **state)
{
    sim_free(*state);
    return 0;
}

#define story(function) cmocka_unit_test_setup_teardown(function, story_setup, story_teardown)

/* A run of one cell. */
static inline SimCell *add_job_at(Sim *sim, int64_t at_ms, SimCellSpec spec)
{
    return sim_add_cell(sim_add_run(sim, at_ms), spec);
}

static inline SimCell *add_job(Sim *sim, SimCellSpec spec)
{
    return add_job_at(sim, 0, spec);
}

static inline SimCell *with_units(SimCell *cell, int count, int64_t ms)
{
    for (int i = 0; i < count; i++)
        sim_add_unit(cell, ms, "p");
    return cell;
}

static inline void add_hosts(Sim *sim, int count, SimHostSpec spec)
{
    for (int i = 0; i < count; i++)
        sim_add_host(sim, spec);
}

static inline SimUnit *unit_at(const SimCell *cell, guint index)
{
    return cell->units->pdata[index];
}

#define assert_verdict(ended, name)                                                                \
    assert_string_equal(farm_verdict_name((ended)->record->verdict), (name))

#define assert_waits(sim, unit, part)                                                              \
    do {                                                                                           \
        g_autofree char *explanation = sim_explain((sim), (unit));                                 \
        assert_contains(explanation, (part));                                                      \
    } while (0)
