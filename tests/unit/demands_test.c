/* What jobs ask for: pools, slots, locks, groups, prerequisites and batches. */
#include "tests/support/stories.h"

static void test_units_go_to_hosts_with_their_labels(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){.labels = "pool=arm"});
    sim_add_host(sim, (SimHostSpec){.labels = "pool=kvm"});
    sim_add_host(sim, (SimHostSpec){.labels = "pool=kvm gpu=yes"});
    SimCell *cell = with_units(add_job(sim, (SimCellSpec){.needs = "pool=kvm"}), 8, SECOND);
    for (guint i = 4; i < 8; i++)
        sim_add_needs(unit_at(cell, i), "gpu=yes");
    assert_true(sim_finish(sim));
    assert_verdict(cell->run, "pass");
    assert_in_range(cell->run->makespan_ms, 4 * SECOND, 4 * SECOND + 500);
}

static void test_a_unit_that_no_host_fits_is_an_error_after_the_wait(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){.labels = "pool=kvm"});
    SimCell *cell = with_units(add_job(sim, (SimCellSpec){.needs = "pool=kvm"}), 2, SECOND);
    SimUnit *choosy = unit_at(cell, 0);
    sim_add_needs(choosy, "gpu=yes");
    cell->run->may_lack_host = true;
    assert_true(sim_run_until(sim, MINUTE));
    assert_verdict(unit_at(cell, 1), "pass");
    assert_waits(sim, choosy, "h1 lacks the label gpu=yes; it becomes an error in 9m00s");
    assert_true(sim_finish(sim));
    assert_verdict(choosy, "error");
    assert_contains(choosy->record->reason, "gpu=yes (waited 10m00s)");
}

static void test_a_host_that_comes_in_time_takes_it(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){.labels = "pool=kvm", .joins_at_ms = 9 * MINUTE});
    SimCell *cell = with_units(add_job(sim, (SimCellSpec){.needs = "pool=kvm"}), 3, MINUTE);
    assert_true(sim_finish(sim));
    assert_verdict(cell->run, "pass");
}

static void test_a_pinned_run_does_not_wait_for_a_host(void **state)
{
    Sim *sim = *state;
    SimCell *cell = with_units(add_job(sim, (SimCellSpec){.slots = 4}), 1, SECOND);
    sim_add_host(sim, (SimHostSpec){.slots = 2, .pinned_run = cell->run});
    assert_true(sim_finish(sim));
    assert_contains(unit_at(cell, 0)->record->reason,
                    "lacks the 4 slots that a shard takes (it has 2)");
    assert_in_range(cell->run->makespan_ms, 0, 200);
}

static void test_a_scarce_host_is_given_up_for_work_that_needs_it(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){0});
    sim_add_host(sim, (SimHostSpec){.labels = "pool=kvm"});
    SimRun *run = sim_add_run(sim, 0);
    SimCell *build = with_units(sim_add_cell(run, (SimCellSpec){0}), 1, 5 * SECOND);
    with_units(sim_add_cell(run, (SimCellSpec){0}), 100, SECOND);
    SimCell *boot =
        with_units(sim_add_cell(run, (SimCellSpec){.needs = "pool=kvm"}), 1, 50 * SECOND);
    sim_add_prerequisite(boot, build);
    assert_true(sim_finish(sim));
    assert_in_range(run->makespan_ms, 77 * SECOND, 81 * SECOND);
}

static void test_a_lock_takes_turns_and_its_waiter_holds_no_slot(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){.slots = 2});
    with_units(add_job(sim, (SimCellSpec){.locks = "disk"}), 1, 10 * SECOND);
    SimCell *waiter =
        with_units(add_job_at(sim, SECOND, (SimCellSpec){.locks = "disk"}), 1, SECOND);
    SimCell *free = with_units(add_job_at(sim, 2 * SECOND, (SimCellSpec){0}), 1, SECOND);
    assert_true(sim_run_until(sim, 5 * SECOND));
    assert_verdict(free->run, "pass");
    assert_waits(sim, unit_at(waiter, 0), "the lock 'disk', held by job1 of run 1 on h1");
    assert_true(sim_finish(sim));
    assert_verdict(waiter->run, "pass");
}

static void test_locks_in_any_order_do_not_deadlock(void **state)
{
    Sim *sim = *state;
    add_hosts(sim, 2, (SimHostSpec){.slots = 3});
    const char *orders[] = {"a b", "b c", "c a", "farm:x a", "c farm:x"};
    SimRun *run = sim_add_run(sim, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(orders); i++)
        with_units(sim_add_cell(run, (SimCellSpec){.locks = orders[i]}), 5, SECOND);
    assert_true(sim_finish(sim));
    assert_verdict(run, "pass");
}

static void test_a_farm_lock_is_granted_again_only_when_its_holder_must_be_gone(void **state)
{
    Sim *sim = *state;
    SimHost *first = sim_add_host(sim, (SimHostSpec){0});
    sim_add_host(sim, (SimHostSpec){.joins_at_ms = SECOND});
    SimCellSpec spec = {.locks = "farm:licence", .teardown.ms = MINUTE};
    SimUnit *unit = sim_add_unit(add_job(sim, spec), MINUTE, "p");
    sim_inject(sim, (SimFault){SIM_PARTITION, 5 * SECOND, 5 * MINUTE, .host = first});
    assert_true(sim_run_until(sim, 20 * SECOND));
    assert_int_equal(unit->command.n_stopped, 1);
    assert_int_equal(unit->command.n_started, 1);
    assert_true(sim_finish(sim));
    assert_string_equal(unit->record->host, "h2");
    assert_in_range(unit->command.started_at_ms, 24 * SECOND, 28 * SECOND);
}

static void test_a_busy_group_starts_over_in_a_new_shard_and_a_failure_there_is_told(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){0});
    SimCell *cell = add_job(sim, (SimCellSpec){.setup.ms = MINUTE});
    farm_message_set_text(&sim_add_unit(cell, SECOND, "pf")->unit->group, "db");
    farm_message_set_text(&sim_add_unit(cell, SECOND, "bp")->unit->group, "db");
    assert_true(sim_finish(sim));
    assert_int_equal(cell->setup.n_started, 2);
    assert_int_equal(cell->run->record->n_warnings, 1);
}

static void test_a_group_starts_over_when_it_loses_its_shard(void **state)
{
    Sim *sim = *state;
    SimHost *first = sim_add_host(sim, (SimHostSpec){0});
    sim_add_host(sim, (SimHostSpec){.joins_at_ms = SECOND});
    SimCell *cell = with_units(add_job(sim, (SimCellSpec){0}), 3, 10 * SECOND);
    for (guint i = 0; i < 3; i++)
        farm_message_set_text(&unit_at(cell, i)->unit->group, "upgrade");
    sim_inject(sim, (SimFault){SIM_RESTART, 12 * SECOND, .for_ms = SECOND});
    sim_inject(sim, (SimFault){SIM_POWER_CUT, 16 * SECOND, MINUTE, .host = first});
    assert_true(sim_finish(sim));
    assert_verdict(cell->run, "pass");
    assert_int_equal(unit_at(cell, 0)->command.n_finished, 2);
    assert_int_equal(unit_at(cell, 0)->record->attempts, 1);
    assert_string_equal(unit_at(cell, 2)->record->host, "h2");
}

static void test_what_comes_after_a_failure_is_an_error(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){.slots = 4});
    const char *scripts[] = {"p", "f", "s"};
    SimCell *tests[3], *packages[3];
    SimRun *run = sim_add_run(sim, 0);
    for (int i = 0; i < 3; i++) {
        SimCell *build = sim_add_cell(run, (SimCellSpec){0});
        sim_add_unit(build, 10 * SECOND, scripts[i]);
        tests[i] = with_units(sim_add_cell(run, (SimCellSpec){0}), 1, SECOND);
        packages[i] = with_units(sim_add_cell(run, (SimCellSpec){0}), 1, SECOND);
        sim_add_prerequisite(tests[i], build);
        sim_add_prerequisite(packages[i], tests[i]);
    }
    assert_true(sim_run_until(sim, SECOND));
    assert_waits(sim, unit_at(tests[0], 0), "waits for job1 to pass");
    assert_true(sim_finish(sim));
    assert_verdict(unit_at(packages[0], 0), "pass");
    for (int i = 1; i < 3; i++) {
        assert_verdict(unit_at(tests[i], 0), "error");
        assert_contains(unit_at(packages[i], 0)->record->reason, "did not pass");
    }
}

static SimCell *add_batch(Sim *sim, bool names_units, const char *script_of_sixth)
{
    sim_add_host(sim, (SimHostSpec){0});
    SimCell *cell = add_job(sim, (SimCellSpec){.batch = 16, .names_units = names_units});
    for (int i = 0; i < 16; i++)
        sim_add_unit(cell, 100, i == 5 ? script_of_sixth : "p");
    return cell;
}

static void test_a_report_that_names_units_needs_no_split(void **state)
{
    SimCell *cell = add_batch(*state, true, "f");
    assert_true(sim_finish(*state));
    assert_int_equal(cell->n_commands, 1);
    assert_verdict(unit_at(cell, 5), "fail");
    assert_int_equal(cell->run->record->counts->pass, 15);
}

static void test_a_failed_batch_is_halved_until_the_culprit_is_known(void **state)
{
    SimCell *cell = add_batch(*state, false, "f");
    sim_inject(*state, (SimFault){SIM_RESTART, 3300, .for_ms = SECOND});
    assert_true(sim_finish(*state));
    assert_in_range(cell->n_commands, 5, 9);
    assert_verdict(unit_at(cell, 5), "fail");
    assert_int_equal(cell->run->record->counts->pass, 15);
}

static void test_a_failure_that_no_unit_explains_makes_its_last_batch_flaky(void **state)
{
    SimCell *cell = add_batch(*state, false, "fffp");
    assert_true(sim_finish(*state));
    assert_verdict(unit_at(cell, 5), "flaky");
    assert_int_equal(cell->run->record->counts->flaky, 4);
    assert_int_equal(cell->run->record->counts->pass, 12);
}

static void test_units_with_other_variables_share_no_batch(void **state)
{
    SimCell *cell = add_batch(*state, false, "p");
    FARM_MESSAGE_APPEND(unit_at(cell, 3)->unit, env, farm_variable_new("TZ", "UTC", false));
    assert_true(sim_finish(*state));
    assert_int_equal(cell->n_commands, 2);
}

static void test_a_drained_host_finishes_its_unit_and_takes_no_more(void **state)
{
    Sim *sim = *state;
    SimHost *host = sim_add_host(sim, (SimHostSpec){0});
    SimCell *cell = with_units(add_job(sim, (SimCellSpec){0}), 2, 10 * SECOND);
    assert_true(sim_run_until(sim, SECOND));
    sim_drain(sim, host, true);
    assert_true(sim_run_until(sim, 30 * MINUTE));
    assert_verdict(unit_at(cell, 0), "pass");
    assert_waits(sim, unit_at(cell, 1), "draining");
    sim_drain(sim, host, false);
    assert_true(sim_finish(sim));
    assert_verdict(cell->run, "pass");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        story(test_units_go_to_hosts_with_their_labels),
        story(test_a_unit_that_no_host_fits_is_an_error_after_the_wait),
        story(test_a_host_that_comes_in_time_takes_it),
        story(test_a_pinned_run_does_not_wait_for_a_host),
        story(test_a_scarce_host_is_given_up_for_work_that_needs_it),
        story(test_a_lock_takes_turns_and_its_waiter_holds_no_slot),
        story(test_locks_in_any_order_do_not_deadlock),
        story(test_a_farm_lock_is_granted_again_only_when_its_holder_must_be_gone),
        story(test_a_busy_group_starts_over_in_a_new_shard_and_a_failure_there_is_told),
        story(test_a_group_starts_over_when_it_loses_its_shard),
        story(test_what_comes_after_a_failure_is_an_error),
        story(test_a_report_that_names_units_needs_no_split),
        story(test_a_failed_batch_is_halved_until_the_culprit_is_known),
        story(test_a_failure_that_no_unit_explains_makes_its_last_batch_flaky),
        story(test_units_with_other_variables_share_no_batch),
        story(test_a_drained_host_finishes_its_unit_and_takes_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
