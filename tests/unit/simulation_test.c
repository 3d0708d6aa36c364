/* Random farms with random faults. SIM_SEED is the first seed, and SIM_SEEDS how many to run. */
#include "tests/sim/sim.h"
#include "tests/support/testing.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

enum {
    DEFAULT_SEEDS = 300,
    REPEATED_SEEDS = 10,
    /* Each is a fifth of the lowest share that the seeds have, so that chance fails no run. */
    COMMON_ONE_IN = 100,
    RARE_ONE_IN = 500,
    /* Of processor time, which is thousands of times what a seed needs. */
    ENDLESS_SECONDS = 60,
};

/* Kept ready, as a crash leaves no time to make it. */
static char replay[1024];

static void print_replay(void)
{
    if (write(STDERR_FILENO, replay, strlen(replay)) < 0)
        _exit(1);
}

static void on_abort(int signal G_GNUC_UNUSED)
{
    print_replay(); /* NOLINT(bugprone-signal-handler): it only writes */
}

static void on_endless_seed(int signal G_GNUC_UNUSED)
{
    abort();
}

static int print_replay_if_unfinished(void **state G_GNUC_UNUSED)
{
    print_replay();
    *replay = '\0';
    return 0;
}

static uint32_t number_from(const char *variable, uint32_t otherwise)
{
    const char *text = g_getenv(variable);
    guint64 number = otherwise;
    if (text && !g_ascii_string_to_unsigned(text, 10, 1, UINT32_MAX, &number, NULL))
        fail_msg("%s must be a number from 1", variable);
    return number;
}

static Sim *simulate(uint32_t seed)
{
    snprintf(replay, sizeof replay, "to replay: SIM_SEED=%u SIM_TRACE=1 %s\n", seed,
             program_invocation_name);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = ENDLESS_SECONDS}, NULL);
    Sim *sim = sim_new_random(seed);
    assert_true(sim_finish(sim));
    *replay = '\0';
    return sim;
}

static bool is_rare(SimSituation situation)
{
    return situation == SIM_HOST_LOCK_REFUSED || situation == SIM_HOLDER_KILLED;
}

static void assert_reached(const char *what, unsigned n_with, uint32_t n_seeds, unsigned one_in)
{
    print_message("# %6u of %u seeds: %s\n", n_with, n_seeds, what);
    if (n_with < n_seeds / one_in)
        fail_msg("too few seeds come to this: %s", what);
}

static void test_promises_hold_whatever_fails(void **state G_GNUC_UNUSED)
{
    uint32_t first = number_from("SIM_SEED", 1);
    uint32_t n_seeds = number_from("SIM_SEEDS", g_getenv("SIM_SEED") ? 1 : DEFAULT_SEEDS);
    unsigned n_struck[SIM_N_FAULTS] = {0}, n_reached[SIM_N_SITUATIONS] = {0};
    for (uint32_t i = 0; i < n_seeds; i++) {
        g_autoptr(Sim) sim = simulate(first + i);
        for (SimFaultKind kind = 0; kind < SIM_N_FAULTS; kind++)
            n_struck[kind] += sim_times_struck(sim, kind) > 0;
        for (SimSituation situation = 0; situation < SIM_N_SITUATIONS; situation++)
            n_reached[situation] += sim_times_reached(sim, situation) > 0;
    }

    if (n_seeds < DEFAULT_SEEDS)
        return;
    for (SimFaultKind kind = 0; kind < SIM_N_FAULTS; kind++)
        assert_reached(sim_fault_name(kind), n_struck[kind], n_seeds, COMMON_ONE_IN);
    for (SimSituation situation = 0; situation < SIM_N_SITUATIONS; situation++)
        assert_reached(sim_situation_name(situation), n_reached[situation], n_seeds,
                       is_rare(situation) ? RARE_ONE_IN : COMMON_ONE_IN);
}

/* The first gets the store that earlier seeds have used, and the second a new one. */
static void test_the_same_seed_gives_the_same_trace(void **state G_GNUC_UNUSED)
{
    uint64_t previous = 0;
    for (uint32_t seed = 1; !g_getenv("SIM_SEED") && seed <= REPEATED_SEEDS; seed++) {
        g_autoptr(Sim) first = simulate(seed);
        g_autoptr(Sim) second = simulate(seed);
        assert_int_equal(sim_trace_hash(first), sim_trace_hash(second));
        assert_int_not_equal(sim_trace_hash(first), previous);
        previous = sim_trace_hash(first);
    }
}

int main(void)
{
    signal(SIGABRT, on_abort);
    signal(SIGVTALRM, on_endless_seed);
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_set_death_callback(print_replay);
#endif
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(test_promises_hold_whatever_fails, print_replay_if_unfinished),
        cmocka_unit_test_teardown(test_the_same_seed_gives_the_same_trace,
                                  print_replay_if_unfinished),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
