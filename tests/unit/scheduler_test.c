/* Chosen stories on the simulator, which checks its own promises throughout. */
#include "tests/support/stories.h"

static SimUnit *add_lone_unit(Sim *sim, int64_t ms)
{
    return sim_add_unit(add_job(sim, (SimCellSpec){0}), ms, "p");
}

static void test_units_share_the_slots(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){.slots = 2});
    sim_add_host(sim, (SimHostSpec){.speed = 2});
    SimCell *cell = add_job(sim, (SimCellSpec){.setup.ms = 2 * SECOND});
    for (int i = 0; i < 40; i++)
        sim_add_unit(cell, SECOND, "p");
    assert_true(sim_finish(sim));

    assert_verdict(cell->run, "pass");
    assert_int_equal(cell->setup.n_started, 3);
    assert_in_range(cell->run->makespan_ms, 11 * SECOND, 14 * SECOND);
}

static void test_an_expired_lease_moves_the_unit(void **state)
{
    Sim *sim = *state;
    SimHost *first = sim_add_host(sim, (SimHostSpec){0});
    sim_add_host(sim, (SimHostSpec){.joins_at_ms = SECOND});
    SimUnit *unit = add_lone_unit(sim, 5 * SECOND);
    sim_inject(sim, (SimFault){SIM_PARTITION, 2 * SECOND, SIM_FOREVER, .host = first});
    assert_true(sim_run_until(sim, LEASE_MS));
    assert_int_equal(unit->command.n_started, 1);
    assert_true(sim_finish(sim));

    assert_verdict(unit, "pass");
    assert_string_equal(unit->record->host, "h2");
    assert_int_equal(unit->command.n_finished, 2);
    assert_int_equal(unit->cell->run->record->counts->pass, 1);
}

static void test_a_short_partition_costs_nothing(void **state)
{
    Sim *sim = *state;
    SimHost *host = sim_add_host(sim, (SimHostSpec){0});
    SimUnit *unit = add_lone_unit(sim, 3 * SECOND);
    sim_inject(sim, (SimFault){SIM_PARTITION, 2 * SECOND, LEASE_MS / 2, .host = host});
    assert_true(sim_finish(sim));

    assert_verdict(unit, "pass");
    assert_int_equal(unit->record->attempts, 1);
}

static void test_a_returning_host_is_told_to_stop(void **state)
{
    Sim *sim = *state;
    SimHost *first = sim_add_host(sim, (SimHostSpec){0});
    sim_add_host(sim, (SimHostSpec){.joins_at_ms = SECOND});
    SimUnit *unit = add_lone_unit(sim, 60 * SECOND);
    sim_inject(sim, (SimFault){SIM_PARTITION, 2 * SECOND, 2 * LEASE_MS, .host = first});
    assert_true(sim_finish(sim));

    assert_verdict(unit, "pass");
    assert_string_equal(unit->record->host, "h2");
    assert_int_equal(unit->command.n_stopped, 1);
    assert_int_equal(unit->cell->teardown.n_finished, 2);
}

static void test_three_losses_are_an_error(void **state)
{
    Sim *sim = *state;
    SimHost *host = sim_add_host(sim, (SimHostSpec){0});
    SimUnit *unit = add_lone_unit(sim, 60 * SECOND);
    for (int i = 1; i <= 3; i++)
        sim_inject(sim, (SimFault){SIM_AGENT_KILL, i * 5 * SECOND, SECOND, .host = host});
    assert_true(sim_finish(sim));

    assert_verdict(unit, "error");
    assert_contains(unit->record->reason, "lost 3 times");
    assert_verdict(unit->cell->run, "error");
}

static void test_a_setup_that_kills_its_host_ends_the_cell(void **state)
{
    Sim *sim = *state;
    SimHost *host = sim_add_host(sim, (SimHostSpec){.slots = 3});
    SimCell *cell = add_job(sim, (SimCellSpec){.setup.ms = 60 * SECOND});
    SimUnit *unit = unit_at(with_units(cell, 3, 10 * MINUTE), 0);
    sim_add_weights(cell);
    for (int i = 1; i <= 3; i++)
        sim_inject(sim, (SimFault){SIM_POWER_CUT, i * 5 * SECOND, SECOND, .host = host});
    assert_true(sim_finish(sim));

    assert_verdict(unit, "error");
    assert_int_equal(cell->setup.n_started, 9);
}

static void test_a_result_outlives_its_agent(void **state)
{
    Sim *sim = *state;
    SimHost *host = sim_add_host(sim, (SimHostSpec){0});
    SimUnit *unit = add_lone_unit(sim, 2 * SECOND);
    sim_inject(sim, (SimFault){SIM_PARTITION, SECOND, 3 * SECOND, .host = host});
    sim_inject(sim, (SimFault){SIM_AGENT_KILL, 3 * SECOND, 2 * SECOND, .host = host});
    assert_true(sim_finish(sim));

    assert_verdict(unit, "pass");
    assert_int_equal(unit->command.n_started, 1);
}

static void test_a_leaving_host_hands_its_unit_over_at_once(void **state)
{
    Sim *sim = *state;
    SimHost *first = sim_add_host(sim, (SimHostSpec){0});
    sim_add_host(sim, (SimHostSpec){.joins_at_ms = SECOND});
    SimUnit *unit = add_lone_unit(sim, 5 * SECOND);
    sim_inject(sim, (SimFault){SIM_LEAVE, 2 * SECOND, SIM_FOREVER, .host = first});
    assert_true(sim_finish(sim));

    assert_verdict(unit, "pass");
    assert_in_range(unit->cell->run->makespan_ms, 7 * SECOND, 8 * SECOND);
}

static void test_a_long_outage_of_the_coordinator_disturbs_nothing(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){0});
    SimUnit *unit = add_lone_unit(sim, 10 * LEASE_MS);
    sim_inject(sim, (SimFault){SIM_RESTART, SECOND, .for_ms = 3 * LEASE_MS});
    sim_inject(sim, (SimFault){SIM_FREEZE, 5 * LEASE_MS, .for_ms = 3 * LEASE_MS});
    assert_true(sim_finish(sim));

    assert_verdict(unit, "pass");
    assert_int_equal(unit->command.n_started, 1);
}

/* The agent must not take the second answer for more of the first, and so miss its start. */
static void test_a_hello_may_be_answered_twice(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){.slots = 2});
    SimCell *cell = sim_add_cell(sim_add_run(sim, 50), (SimCellSpec){0});
    sim_add_unit(cell, SECOND, "p");
    sim_add_unit(cell, SECOND, "p");
    sim_inject(sim, (SimFault){SIM_DUPLICATE, 0, 1, .late_ms = 400});
    sim_inject(sim, (SimFault){SIM_FAILED_COMMIT, 50, .for_ms = 10});
    assert_true(sim_finish(sim));

    assert_int_equal(cell->run->record->counts->pass, 2);
}

static void test_retries(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){0});
    SimCell *cell = add_job(sim, (SimCellSpec){.retries = 2});
    SimUnit *flaky = sim_add_unit(cell, SECOND, "ftp");
    SimUnit *broken = sim_add_unit(cell, SECOND, "fffp");
    assert_true(sim_finish(sim));

    assert_verdict(flaky, "flaky");
    assert_verdict(broken, "fail");
    assert_int_equal(broken->record->attempts, 3);
}

static void test_flaky_fails_the_run_only_if_the_job_says_so(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){0});
    SimCell *lenient = add_job(sim, (SimCellSpec){.retries = 1});
    SimCell *strict = add_job(sim, (SimCellSpec){.retries = 1, .flaky_fails = true});
    sim_add_unit(lenient, SECOND, "fp");
    sim_add_unit(strict, SECOND, "fp");
    assert_true(sim_finish(sim));

    assert_verdict(lenient->run, "pass");
    assert_verdict(strict->run, "fail");
}

static void test_busy_waits_and_uses_no_attempt(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){0});
    SimUnit *unit = sim_add_unit(add_job(sim, (SimCellSpec){.setup.script = "bbp"}), 0, "bbbp");
    assert_true(sim_finish(sim));

    assert_verdict(unit, "pass");
    assert_int_equal(unit->record->attempts, 1);
    assert_in_range(unit->cell->run->makespan_ms, (250 + 500) + (250 + 500 + 1000), 4 * SECOND);
}

static void test_a_failed_setup_is_an_error(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){0});
    SimUnit *unit = sim_add_unit(add_job(sim, (SimCellSpec){.setup.script = "f"}), SECOND, "p");
    assert_true(sim_finish(sim));

    assert_verdict(unit, "error");
    assert_string_equal(unit->record->reason, "setup failed on h1: exited with code 1");
    assert_int_equal(unit->command.n_started, 0);
    assert_int_equal(unit->cell->teardown.n_finished, 1);
}

static void test_a_setup_that_fails_on_one_host_is_tried_on_another(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){.fails_setups = true});
    sim_add_host(sim, (SimHostSpec){.joins_at_ms = SECOND});
    SimUnit *unit = sim_add_unit(add_job(sim, (SimCellSpec){.setup.ms = 2 * SECOND}), 0, "p");
    assert_true(sim_finish(sim));

    assert_verdict(unit, "pass");
    assert_int_equal(unit->cell->setup.n_started, 2);
}

static void test_what_belongs_to_no_unit_is_a_problem(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){0});
    SimRun *run = sim_add_run(sim, 0);
    sim_add_unit(sim_add_cell(run, (SimCellSpec){.teardown.script = "f"}), 0, "p");
    sim_add_unit(sim_add_cell(run, (SimCellSpec){.listed = true, .list.script = "f"}), 0, "p");
    sim_add_cell(run, (SimCellSpec){.listed = true});
    assert_true(sim_finish(sim));

    assert_verdict(run, "error");
    assert_int_equal(run->problems->len, 3);
    assert_contains(run->problems->pdata[0], "teardown failed on h1");
    assert_contains(run->problems->pdata[1], "listing the units failed on h1");
    assert_contains(run->problems->pdata[2], "`list` printed nothing");
}

static void test_cancel_stops_the_work_and_tears_down(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){0});
    SimCell *cell = add_job(sim, (SimCellSpec){.teardown.ms = SECOND});
    SimUnit *done = sim_add_unit(cell, SECOND, "p");
    SimUnit *running = sim_add_unit(cell, 60 * SECOND, "p");
    SimUnit *waiting = sim_add_unit(cell, SECOND, "p");
    sim_inject(sim, (SimFault){SIM_CANCEL, 5 * SECOND, .run = cell->run});
    assert_true(sim_finish(sim));

    assert_verdict(done, "pass");
    assert_verdict(running, "cancelled");
    assert_verdict(waiting, "cancelled");
    assert_verdict(cell->run, "cancelled");
    assert_int_equal(cell->teardown.n_finished, 1);
    assert_in_range(cell->run->makespan_ms, 6 * SECOND, 7 * SECOND);
}

static void test_a_pinned_run_ends_with_its_agent(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){0});
    SimUnit *unit = add_lone_unit(sim, 60 * SECOND);
    SimHost *own = sim_add_host(sim, (SimHostSpec){.pinned_run = unit->cell->run});
    sim_inject(sim, (SimFault){SIM_AGENT_KILL, SECOND, SIM_FOREVER, .host = own});
    assert_true(sim_finish(sim));

    assert_verdict(unit, "error");
    assert_contains(unit->record->reason, "`farm run` that started it is gone");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        story(test_units_share_the_slots),
        story(test_an_expired_lease_moves_the_unit),
        story(test_a_short_partition_costs_nothing),
        story(test_a_returning_host_is_told_to_stop),
        story(test_three_losses_are_an_error),
        story(test_a_setup_that_kills_its_host_ends_the_cell),
        story(test_a_result_outlives_its_agent),
        story(test_a_leaving_host_hands_its_unit_over_at_once),
        story(test_a_long_outage_of_the_coordinator_disturbs_nothing),
        story(test_a_hello_may_be_answered_twice),
        story(test_retries),
        story(test_flaky_fails_the_run_only_if_the_job_says_so),
        story(test_busy_waits_and_uses_no_attempt),
        story(test_a_failed_setup_is_an_error),
        story(test_a_setup_that_fails_on_one_host_is_tried_on_another),
        story(test_what_belongs_to_no_unit_is_a_problem),
        story(test_cancel_stops_the_work_and_tears_down),
        story(test_a_pinned_run_ends_with_its_agent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
