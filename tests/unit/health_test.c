/* Unwell hosts, and work that takes its host down. */
#include "tests/support/stories.h"

#define assert_host(host, name, part)                                                              \
    do {                                                                                           \
        g_autoptr(Farm__Host) saved = sim_saved_host(host);                                        \
        assert_string_equal(farm_host_state_name(saved->state), (name));                           \
        assert_contains(*saved->ailment ? saved->ailment : saved->setup_ailment, (part));          \
    } while (0)

static void test_a_full_disk_blames_no_unit_and_the_host_returns(void **state)
{
    Sim *sim = *state;
    SimHost *host = sim_add_host(sim, (SimHostSpec){0});
    SimCell *cell = with_units(add_job(sim, (SimCellSpec){.flaky_fails = true}), 3, 2 * SECOND);
    sim_inject(sim, (SimFault){SIM_FULL_DISK, SECOND, MINUTE, .host = host});
    assert_true(sim_run_until(sim, MINUTE));
    assert_host(host, "unwell", "the disk is full");
    assert_waits(sim, unit_at(cell, 1), "h1 is unwell, since the disk is full");
    assert_int_equal(cell->n_commands, 1);
    assert_true(sim_finish(sim));

    assert_host(host, "up", "");
    assert_int_equal(cell->run->record->counts->pass, 3);
    assert_verdict(cell->run, "pass");
}

static void test_a_failure_is_excused_only_if_the_disk_was_full_meanwhile(void **state)
{
    Sim *sim = *state;
    SimHost *host = sim_add_host(sim, (SimHostSpec){0});
    SimUnit *unit = sim_add_unit(add_job(sim, (SimCellSpec){0}), 5 * SECOND, "f");
    sim_inject(sim, (SimFault){SIM_FULL_DISK, SECOND, SECOND, .host = host});
    assert_true(sim_finish(sim));

    assert_verdict(unit, "fail");
    assert_int_equal(unit->record->losses, 1);
}

static void test_a_pass_counts_though_the_disk_was_full(void **state)
{
    Sim *sim = *state;
    SimHost *host = sim_add_host(sim, (SimHostSpec){0});
    SimUnit *unit = sim_add_unit(add_job(sim, (SimCellSpec){0}), 5 * SECOND, "p");
    sim_inject(sim, (SimFault){SIM_FULL_DISK, SECOND, SECOND, .host = host});
    assert_true(sim_finish(sim));

    assert_verdict(unit, "pass");
    assert_int_equal(unit->record->losses, 0);
}

static void test_a_full_host_takes_nothing_while_another_has_a_queue(void **state)
{
    Sim *sim = *state;
    SimHost *full = sim_add_host(sim, (SimHostSpec){0});
    sim_add_host(sim, (SimHostSpec){0});
    SimCell *cell = with_units(add_job_at(sim, 2 * SECOND, (SimCellSpec){0}), 5, SECOND);
    sim_inject(sim, (SimFault){SIM_FULL_DISK, SECOND, SIM_FOREVER, .host = full});
    assert_true(sim_finish(sim));

    assert_verdict(cell->run, "pass");
    assert_int_equal(cell->setup.n_started, 1);
}

static void test_a_disk_that_stays_full_is_an_error_that_says_so(void **state)
{
    Sim *sim = *state;
    SimHost *host = sim_add_host(sim, (SimHostSpec){0});
    SimUnit *unit = sim_add_unit(add_job_at(sim, SECOND, (SimCellSpec){0}), 0, "p");
    unit->cell->run->may_lack_host = true;
    sim_inject(sim, (SimFault){SIM_FULL_DISK, 0, SIM_FOREVER, .host = host});
    assert_true(sim_finish(sim));

    assert_verdict(unit, "error");
    assert_contains(unit->record->reason, "h1 is unwell, since the disk is full");
    assert_int_equal(unit->cell->setup.n_started, 0);
}

static void test_a_full_disk_is_no_reason_to_skip_a_local_job(void **state)
{
    Sim *sim = *state;
    SimUnit *unit = sim_add_unit(add_job(sim, (SimCellSpec){.needs = "a=b"}), 5 * SECOND, "p");
    unit->cell->recipe->optional_locally = true;
    SimHost *host =
        sim_add_host(sim, (SimHostSpec){.labels = "a=b", .pinned_run = unit->cell->run});
    sim_inject(sim, (SimFault){SIM_FULL_DISK, SECOND, SIM_FOREVER, .host = host});
    assert_true(sim_finish(sim));

    assert_verdict(unit, "error");
    assert_contains(unit->record->reason, "the disk is full");
}

/* Returns the bad one of two hosts, once it is unwell. */
static SimHost *spoil_a_host(Sim *sim, SimHostSpec spec)
{
    spec.fails_setups = true;
    SimHost *bad = sim_add_host(sim, spec);
    sim_add_host(sim, (SimHostSpec){0});
    SimCell *cell = with_units(add_job(sim, (SimCellSpec){0}), 20, SECOND);
    assert_true(sim_run_until(sim, MINUTE));
    assert_verdict(cell->run, "pass");
    assert_int_equal(cell->run->problems->len, 0);
    assert_host(bad, "unwell", "exited with code 1, and passed on h2");
    return bad;
}

static void test_a_host_whose_setups_alone_fail_is_unwell_until_one_passes(void **state)
{
    Sim *sim = *state;
    SimHost *bad = spoil_a_host(sim, (SimHostSpec){.slots = 4});
    sim_inject(sim, (SimFault){SIM_RESTART, MINUTE, .for_ms = SECOND});
    SimCell *meanwhile = with_units(add_job_at(sim, 2 * MINUTE, (SimCellSpec){0}), 4, 10);
    assert_true(sim_run_until(sim, 3 * MINUTE));
    assert_verdict(meanwhile->run, "pass");
    assert_int_equal(meanwhile->n_failed_setups, 1);
    assert_host(bad, "unwell", "its setups fail");

    sim_mend_setups(bad);
    with_units(add_job_at(sim, 4 * MINUTE, (SimCellSpec){0}), 1, 10);
    assert_true(sim_finish(sim));
    assert_host(bad, "up", "");
}

static void test_resuming_or_restarting_forgives_failed_setups(void **state)
{
    Sim *sim = *state;
    SimHost *bad = spoil_a_host(sim, (SimHostSpec){0});
    sim_drain(sim, bad, false);
    assert_true(sim_run_until(sim, MINUTE + SECOND));
    assert_host(bad, "up", "");

    with_units(add_job_at(sim, 2 * MINUTE, (SimCellSpec){0}), 20, SECOND);
    assert_true(sim_run_until(sim, 3 * MINUTE));
    assert_host(bad, "unwell", "its setups fail");
    sim_inject(sim, (SimFault){SIM_AGENT_KILL, 4 * MINUTE, SECOND, .host = bad});
    assert_true(sim_run_until(sim, 5 * MINUTE));
    assert_host(bad, "up", "");
}

static void test_no_run_waits_for_a_trial(void **state)
{
    Sim *sim = *state;
    SimHost *bad = sim_add_host(sim, (SimHostSpec){.speed = 0.001, .fails_setups = true});
    sim_add_host(sim, (SimHostSpec){0});
    with_units(add_job(sim, (SimCellSpec){0}), 20, SECOND);
    SimCell *cell = add_job_at(sim, MINUTE, (SimCellSpec){.setup.ms = 10 * SECOND});
    with_units(cell, 1, SECOND);
    assert_true(sim_finish(sim));

    assert_host(bad, "unwell", "its setups fail");
    assert_verdict(cell->run, "pass");
    assert_int_equal(cell->setup.n_stopped, 1);
    assert_in_range(cell->run->makespan_ms, 11 * SECOND, 17 * SECOND);
}

static void test_a_setup_that_fails_everywhere_makes_no_host_unwell(void **state)
{
    Sim *sim = *state;
    SimHost *first = sim_add_host(sim, (SimHostSpec){.slots = 4});
    SimHost *second = sim_add_host(sim, (SimHostSpec){.slots = 4});
    SimRun *run = sim_add_run(sim, 0);
    for (int i = 0; i < 6; i++)
        with_units(sim_add_cell(run, (SimCellSpec){.setup.script = "f"}), 8, SECOND);
    assert_true(sim_finish(sim));

    assert_int_equal(run->record->counts->error, 48);
    assert_host(first, "up", "");
    assert_host(second, "up", "");
}

static void test_unwell_hosts_do_not_use_up_the_tries_of_a_setup(void **state)
{
    Sim *sim = *state;
    add_hosts(sim, 3, (SimHostSpec){.fails_setups = true});
    sim_add_host(sim, (SimHostSpec){0});
    with_units(add_job(sim, (SimCellSpec){0}), 60, SECOND);
    with_units(add_job_at(sim, 2 * MINUTE, (SimCellSpec){0}), 1, MINUTE);
    SimCell *late = with_units(add_job_at(sim, 2 * MINUTE + SECOND, (SimCellSpec){0}), 1, SECOND);
    assert_true(sim_finish(sim));

    assert_int_equal(late->n_failed_setups, 3);
    assert_verdict(late->run, "pass");
}

static void test_a_unit_that_kills_its_host_spares_its_neighbours(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){.slots = 4});
    SimCell *cell = add_job(sim, (SimCellSpec){0});
    SimUnit *poison = sim_add_unit(cell, SECOND, "x");
    with_units(cell, 6, 10 * SECOND);
    assert_true(sim_finish(sim));

    assert_verdict(poison, "error");
    assert_contains(poison->record->reason, "its host was lost 3 times");
    assert_int_equal(cell->run->record->counts->pass, 6);
}

static void test_it_spares_their_groups_batches_and_setups_too(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){.slots = 4});
    SimRun *run = sim_add_run(sim, 0);
    SimUnit *poison = sim_add_unit(sim_add_cell(run, (SimCellSpec){0}), SECOND, "x");
    with_units(sim_add_cell(run, (SimCellSpec){.setup.ms = 10 * SECOND}), 1, SECOND);
    with_units(sim_add_cell(run, (SimCellSpec){.batch = 4}), 4, 10 * SECOND);
    SimCell *grouped = with_units(sim_add_cell(run, (SimCellSpec){.setup.ms = 300}), 1, 10);
    with_units(grouped, 1, 10 * SECOND);
    for (guint i = 0; i < 2; i++)
        farm_message_set_text(&unit_at(grouped, i)->unit->group, "chain");
    assert_true(sim_finish(sim));

    assert_verdict(poison, "error");
    assert_int_equal(run->record->counts->pass, 7);
}

static void test_a_setup_that_kills_its_host_spares_other_cells(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){.slots = 4});
    SimRun *run = sim_add_run(sim, 0);
    SimCell *poison = sim_add_cell(run, (SimCellSpec){.setup = {SECOND, "x"}});
    with_units(poison, 1, SECOND);
    with_units(sim_add_cell(run, (SimCellSpec){0}), 2, 10 * SECOND);
    with_units(sim_add_cell(run, (SimCellSpec){.setup.ms = 10 * SECOND}), 1, SECOND);
    assert_true(sim_finish(sim));

    assert_contains(unit_at(poison, 0)->record->reason,
                    "before any unit could start, last because");
    assert_int_equal(run->record->counts->pass, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        story(test_a_full_disk_blames_no_unit_and_the_host_returns),
        story(test_a_failure_is_excused_only_if_the_disk_was_full_meanwhile),
        story(test_a_pass_counts_though_the_disk_was_full),
        story(test_a_full_host_takes_nothing_while_another_has_a_queue),
        story(test_a_disk_that_stays_full_is_an_error_that_says_so),
        story(test_a_full_disk_is_no_reason_to_skip_a_local_job),
        story(test_a_host_whose_setups_alone_fail_is_unwell_until_one_passes),
        story(test_resuming_or_restarting_forgives_failed_setups),
        story(test_no_run_waits_for_a_trial),
        story(test_a_setup_that_fails_everywhere_makes_no_host_unwell),
        story(test_unwell_hosts_do_not_use_up_the_tries_of_a_setup),
        story(test_a_unit_that_kills_its_host_spares_its_neighbours),
        story(test_it_spares_their_groups_batches_and_setups_too),
        story(test_a_setup_that_kills_its_host_spares_other_cells),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
