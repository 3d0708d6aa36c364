/* Several runs on one farm. */
#include "tests/support/stories.h"

static void test_a_small_run_starts_soon_beside_a_sweep(void **state)
{
    Sim *sim = *state;
    add_hosts(sim, 10, (SimHostSpec){.slots = 8});
    SimCell *sweep = with_units(add_job(sim, (SimCellSpec){0}), 100 * 1000, 2 * SECOND);
    SimCell *small = with_units(add_job_at(sim, 11 * SECOND, (SimCellSpec){0}), 3, 5 * SECOND);
    assert_true(sim_run_until(sim, 30 * SECOND));
    assert_verdict(small->run, "pass");
    assert_in_range(small->run->makespan_ms, 5 * SECOND, 8 * SECOND);
    assert_int_equal(sweep->setup.n_started, 80 + 3);
}

static void test_even_one_slot_is_shared(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){0});
    SimCell *sweep = with_units(add_job(sim, (SimCellSpec){0}), 500, SECOND);
    SimCell *small = with_units(add_job_at(sim, 10 * SECOND, (SimCellSpec){0}), 3, SECOND);
    SimCell *rival = with_units(add_job_at(sim, 20 * SECOND, (SimCellSpec){0}), 500, SECOND);
    assert_true(sim_finish(sim));
    assert_in_range(small->run->makespan_ms, 3 * SECOND, 5 * SECOND);
    assert_in_range(sweep->setup.n_started + rival->setup.n_started, 4, 12);
}

static void test_two_sweeps_settle_at_half_each(void **state)
{
    Sim *sim = *state;
    add_hosts(sim, 2, (SimHostSpec){.slots = 4});
    SimCell *first = with_units(add_job(sim, (SimCellSpec){.setup.ms = SECOND}), 2000, SECOND);
    SimCell *second =
        with_units(add_job_at(sim, 10 * SECOND, (SimCellSpec){.setup.ms = SECOND}), 2000, SECOND);
    assert_true(sim_run_until(sim, 110 * SECOND));
    assert_in_range(second->run->record->counts->pass, 370, 400);
    assert_int_equal(first->setup.n_started, 8);
    assert_int_equal(second->setup.n_started, 4);
}

static void test_a_higher_priority_takes_every_slot(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){.slots = 4});
    with_units(add_job(sim, (SimCellSpec){0}), 400, SECOND);
    SimCell *urgent = with_units(add_job_at(sim, 10 * SECOND, (SimCellSpec){0}), 40, SECOND);
    SimCell *idle = with_units(add_job_at(sim, SECOND, (SimCellSpec){0}), 1, SECOND);
    urgent->run->submission->priority = 1;
    idle->run->submission->priority = -1;
    assert_true(sim_finish(sim));
    assert_in_range(urgent->run->makespan_ms, 10 * SECOND, 12 * SECOND);
    assert_true(idle->run->makespan_ms > 105 * SECOND);
}

static void test_a_sweep_gives_up_its_lock_too(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){.slots = 4});
    with_units(add_job(sim, (SimCellSpec){.locks = "disk"}), 300, SECOND);
    SimCell *small =
        with_units(add_job_at(sim, 10 * SECOND, (SimCellSpec){.locks = "disk"}), 3, SECOND);
    assert_true(sim_finish(sim));
    assert_in_range(small->run->makespan_ms, 3 * SECOND, 5 * SECOND);
}

static void test_a_farm_lock_is_given_up_to_another_pool(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){.labels = "pool=a"});
    sim_add_host(sim, (SimHostSpec){.labels = "pool=b"});
    with_units(add_job(sim, (SimCellSpec){.needs = "pool=a", .locks = "farm:db"}), 300, SECOND);
    SimCellSpec spec = {.needs = "pool=b", .locks = "farm:db"};
    SimCell *small = with_units(add_job_at(sim, 10 * SECOND, spec), 3, SECOND);
    assert_true(sim_finish(sim));
    assert_in_range(small->run->makespan_ms, 3 * SECOND, 5 * SECOND);
}

static void test_two_holders_both_give_way_and_other_work_goes_on(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){.slots = 4});
    with_units(add_job(sim, (SimCellSpec){.locks = "one"}), 300, SECOND);
    with_units(add_job(sim, (SimCellSpec){.locks = "two"}), 10, 30 * SECOND);
    SimCell *both =
        with_units(add_job_at(sim, 10 * SECOND, (SimCellSpec){.locks = "one two"}), 1, SECOND);
    SimCell *other = with_units(add_job_at(sim, 15 * SECOND, (SimCellSpec){0}), 1, SECOND);
    assert_true(sim_finish(sim));
    assert_in_range(both->run->makespan_ms, 21 * SECOND, 22 * SECOND);
    assert_in_range(other->run->makespan_ms, SECOND, 2 * SECOND);
}

static void test_work_that_is_refused_again_and_again_does_not_stop_the_rest(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){0});
    SimCell *refused = with_units(add_job(sim, (SimCellSpec){.setup.script = "b"}), 1, SECOND);
    refused->run->submission->priority = 1;
    SimCell *work =
        with_units(add_job(sim, (SimCellSpec){.setup.ms = 40 * SECOND}), 100, 10 * SECOND);
    assert_true(sim_run_until(sim, 20 * MINUTE));
    assert_verdict(work->run, "pass");
    assert_in_range(work->setup.n_started, 2, 4);
}

static void test_a_job_for_an_idle_host_is_not_starved_by_a_sweep(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){.slots = 8});
    SimCell *sweep = add_job(sim, (SimCellSpec){0});
    for (int i = 0; i < 1000; i++)
        sim_add_unit(sweep, SECOND + i % 7 * 100, "p");
    SimCell *bench =
        with_units(add_job_at(sim, 10 * SECOND, (SimCellSpec){.slots = -1}), 1, SECOND);
    assert_true(sim_finish(sim));
    assert_in_range(bench->run->makespan_ms, SECOND, 5 * SECOND);
}

static void test_nor_by_a_stream_of_small_runs(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){.slots = 2});
    for (int i = 0; i < 60; i++)
        with_units(add_job_at(sim, i * SECOND, (SimCellSpec){0}), 1, 1500);
    SimCell *bench =
        with_units(add_job_at(sim, 10 * SECOND + 100, (SimCellSpec){.slots = 2}), 1, SECOND);
    assert_true(sim_finish(sim));
    assert_in_range(bench->run->makespan_ms, SECOND, 5 * SECOND);
}

static void test_fail_fast_stops_the_rest_and_fails(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){.slots = 2});
    SimCell *cell = with_units(add_job(sim, (SimCellSpec){.retries = 1}), 10, MINUTE);
    unit_at(cell, 1)->command = (SimCommand){.ms = SECOND, .script = "f"};
    cell->run->submission->fail_fast = true;
    assert_true(sim_finish(sim));
    assert_verdict(cell->run, "fail");
    assert_int_equal(unit_at(cell, 1)->record->attempts, 2);
    assert_int_equal(cell->run->record->counts->cancelled, 9);
    assert_in_range(cell->run->makespan_ms, 2 * SECOND, 3 * SECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        story(test_a_small_run_starts_soon_beside_a_sweep),
        story(test_even_one_slot_is_shared),
        story(test_two_sweeps_settle_at_half_each),
        story(test_a_higher_priority_takes_every_slot),
        story(test_a_sweep_gives_up_its_lock_too),
        story(test_a_farm_lock_is_given_up_to_another_pool),
        story(test_two_holders_both_give_way_and_other_work_goes_on),
        story(test_work_that_is_refused_again_and_again_does_not_stop_the_rest),
        story(test_a_job_for_an_idle_host_is_not_starved_by_a_sweep),
        story(test_nor_by_a_stream_of_small_runs),
        story(test_fail_fast_stops_the_rest_and_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
