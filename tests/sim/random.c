/* Draws a whole scenario from a seed. Each takes only some kinds of fault, since all at once would
 * hide the bugs that need a stretch of progress. */
#include "tests/sim/world.h"

enum {
    STORM_MS = 20 * 1000,
};

#define PICK(sim, ...)                                                                             \
    ((const char *[]){__VA_ARGS__})[sim_between(                                                   \
        (sim), 0, (int64_t)G_N_ELEMENTS(((const char *[]){__VA_ARGS__})) - 1)]

static int64_t draw_duration_ms(Sim *sim)
{
    int64_t ms = sim_between(sim, 0, 6000);
    return ms >> sim_between(sim, 0, 6);
}

static SimCommand draw_step(Sim *sim, const char *mishap)
{
    SimCommand command = {.ms = draw_duration_ms(sim) / 2};
    command.script = sim_chance(sim, 0.15) ? mishap : NULL;
    return command;
}

static void add_cell(Sim *sim, SimRun *run)
{
    SimCellSpec spec = {.listed = sim_chance(sim, 0.4)};
    spec.setup = draw_step(sim, PICK(sim, "f", "fp", "pf", "pcp", "t", "bp", "bbbp", "pbp"));
    spec.list = draw_step(sim, PICK(sim, "f", "c"));
    spec.teardown = draw_step(sim, PICK(sim, "f", "pt"));
    spec.retries = sim_between(sim, 0, 2);
    spec.flaky_fails = sim_chance(sim, 0.3);
    SimCell *cell = sim_add_cell(run, spec);
    cell->recipe->allow_empty = sim_chance(sim, 0.5);

    double mishaps = sim_chance(sim, 0.5) ? 0.4 : 0;
    for (int64_t n = sim_between(sim, 0, 12); n > 0; n--) {
        const char *mishap =
            PICK(sim, "f", "c", "t", "s", "k", "e", "fp", "ffp", "fs", "bp", "bbfp", "pf");
        int64_t ms = draw_duration_ms(sim);
        sim_add_unit(cell, ms, sim_chance(sim, mishaps) ? mishap : NULL);
    }
}

static void add_host(Sim *sim, SimRun *pinned_run)
{
    SimHostSpec spec = {.pinned_run = pinned_run};
    spec.slots = sim_between(sim, 1, 4);
    spec.speed = (double)sim_between(sim, 5, 20) / 10;
    spec.fails_setups = sim_chance(sim, 0.05);
    if (pinned_run)
        spec.joins_at_ms = pinned_run->at_ms;
    else if (sim_chance(sim, 0.2))
        spec.joins_at_ms = sim_between(sim, 0, STORM_MS / 2);
    sim_add_host(sim, spec);
}

static void add_run(Sim *sim)
{
    SimRun *run = sim_add_run(sim, sim->runs->len > 0 ? sim_between(sim, 0, STORM_MS * 3 / 4) : 0);
    for (int64_t n = sim_between(sim, 1, 3); n > 0; n--)
        add_cell(sim, run);
    if (sim_chance(sim, 0.1))
        add_host(sim, run);
}

static void *pick_from(Sim *sim, const GPtrArray *array)
{
    return array->pdata[sim_between(sim, 0, array->len - 1)];
}

static void add_faults(Sim *sim, SimFaultKind kind)
{
    SimFault fault = {.kind = kind};
    if (kind < SIM_FIRST_TIMED_FAULT) {
        fault.for_ms = STORM_MS;
        fault.spared = 1 - 0.3 / (double)sim_between(sim, 1, 12);
        sim_inject(sim, fault);
        return;
    }
    for (int64_t n = kind == SIM_CANCEL ? 1 : sim_between(sim, 1, 5); n > 0; n--) {
        fault.at_ms = sim_between(sim, 0, STORM_MS);
        fault.for_ms = sim_between(sim, 0, sim->lease_ms * 5 / 2);
        fault.for_ms >>= sim_chance(sim, 0.5) ? 0 : 6;
        fault.host = pick_from(sim, sim->hosts);
        fault.run = pick_from(sim, sim->runs);
        sim_inject(sim, fault);
    }
}

static bool strikes_coordinator(SimFaultKind kind)
{
    return kind >= SIM_FAILED_COMMIT && kind <= SIM_FREEZE;
}

Sim *sim_new_random(uint32_t seed)
{
    static const int64_t leases_ms[] = {2000, 5000, 30 * 1000};
    Sim *sim = sim_new(seed, leases_ms[seed % G_N_ELEMENTS(leases_ms)]);
    for (int64_t n = sim_between(sim, 1, 4); n > 0; n--)
        add_host(sim, NULL);
    for (int64_t n = sim_between(sim, 1, 4); n > 0; n--)
        add_run(sim);

    /* With the hosts spared, the ledger allows no work to be stopped or lost. */
    bool spares_hosts = sim_chance(sim, 0.2);
    double share = spares_hosts ? 0.6 : (double)sim_between(sim, 1, 7) / 10;
    for (SimFaultKind kind = 0; kind < SIM_N_FAULTS; kind++)
        if (sim_chance(sim, share) && (!spares_hosts || strikes_coordinator(kind)))
            add_faults(sim, kind);
    return sim;
}
