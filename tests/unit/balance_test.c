/* Shards finish together: order, set-up against waiting, and work handed out ahead. */
#include "tests/support/stories.h"

static void test_the_second_run_starts_with_the_longest(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){.slots = 4});
    SimCell *cells[2];
    for (int i = 0; i < 2; i++) {
        cells[i] = with_units(add_job_at(sim, i * MINUTE, (SimCellSpec){0}), 30, SECOND);
        sim_add_unit(cells[i], 10 * SECOND, "p");
    }
    assert_true(sim_finish(sim));
    assert_in_range(cells[0]->run->makespan_ms, 17 * SECOND, 18 * SECOND);
    assert_in_range(cells[1]->run->makespan_ms, 10 * SECOND, 10 * SECOND + 500);
}

static void test_history_is_kept_for_each_project(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){0});
    sim_add_unit(add_job(sim, (SimCellSpec){0}), SECOND, "p");
    SimUnit *same = sim_add_unit(add_job_at(sim, MINUTE, (SimCellSpec){0}), SECOND, "p");
    SimUnit *other = sim_add_unit(add_job_at(sim, MINUTE, (SimCellSpec){0}), SECOND, "p");
    farm_message_set_text(&other->cell->run->submission->project, "another");
    assert_true(sim_finish(sim));
    assert_int_equal(same->record->expected_us, G_USEC_PER_SEC);
    assert_int_equal(other->record->expected_us, 0);
}

static void test_measurements_replace_weights_and_an_early_failure_teaches_nothing(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){.speed = 0.5});
    SimUnit *units[3];
    for (int i = 0; i < 3; i++) {
        SimCell *cell = add_job_at(sim, i * MINUTE, (SimCellSpec){0});
        units[i] = sim_add_unit(cell, i == 1 ? 10 : 4 * SECOND, i == 1 ? "f" : "p");
        sim_add_weights(cell);
    }
    assert_true(sim_finish(sim));
    assert_int_equal(units[0]->record->expected_us, 4 * G_USEC_PER_SEC);
    assert_int_equal(units[1]->record->expected_us, 8 * G_USEC_PER_SEC);
    assert_int_equal(units[2]->record->expected_us, 8 * G_USEC_PER_SEC);
}

static void test_a_new_unit_goes_after_the_longest_and_before_the_rest(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){0});
    SimCell *cell = NULL;
    for (int i = 0; i < 2; i++) {
        cell = with_units(add_job_at(sim, i * 5 * MINUTE, (SimCellSpec){0}), 20, SECOND);
        sim_add_unit(cell, MINUTE, "p");
    }
    SimUnit *unknown = sim_add_unit(cell, SECOND, "p");
    assert_true(sim_finish(sim));
    assert_true(unit_at(cell, 20)->command.started_at_ms < unknown->command.started_at_ms);
    assert_true(unknown->command.started_at_ms < unit_at(cell, 0)->command.started_at_ms);
}

static void test_the_longest_unit_of_a_late_cell_does_not_start_last(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){.slots = 2});
    SimRun *run = sim_add_run(sim, 0);
    for (int i = 0; i < 6; i++) {
        SimCell *cell = with_units(sim_add_cell(run, (SimCellSpec){0}), 10, SECOND);
        sim_add_unit(cell, i < 5 ? 3 * SECOND : 30 * SECOND, "p");
        sim_add_weights(cell);
    }
    assert_true(sim_finish(sim));
    assert_in_range(run->makespan_ms, 52 * SECOND, 55 * SECOND);
}

static void test_a_shard_leaves_its_short_units_for_a_long_one_of_another_cell(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){.slots = 2});
    SimRun *run = sim_add_run(sim, 0);
    for (int i = 0; i < 3; i++) {
        SimCell *cell = with_units(sim_add_cell(run, (SimCellSpec){0}), i < 2 ? 30 : 0, SECOND);
        sim_add_unit(cell, (30 - i) * SECOND, "p");
        sim_add_weights(cell);
    }
    assert_true(sim_finish(sim));
    assert_in_range(run->makespan_ms, 73 * SECOND, 76 * SECOND);
}

static void test_short_units_behind_a_long_setup_use_one_host(void **state)
{
    Sim *sim = *state;
    add_hosts(sim, 5, (SimHostSpec){.slots = 2});
    SimCell *cells[4];
    for (int i = 0; i < 4; i++) {
        SimCellSpec spec = {.setup.ms = 10 * MINUTE, .listed = i >= 2};
        cells[i] = with_units(add_job_at(sim, i * 30 * MINUTE, spec), 20, SECOND);
    }
    assert_true(sim_finish(sim));
    for (int i = 0; i < 4; i++)
        assert_int_equal(cells[i]->setup.n_started, 1);
}

static void test_long_units_are_worth_more_setups(void **state)
{
    Sim *sim = *state;
    add_hosts(sim, 6, (SimHostSpec){0});
    SimCellSpec spec = {.setup.ms = MINUTE, .listed = true};
    SimCell *first = with_units(add_job(sim, spec), 4, 10 * MINUTE);
    SimCell *second = with_units(add_job_at(sim, 30 * MINUTE, spec), 4, 10 * MINUTE);
    assert_true(sim_finish(sim));

    assert_int_equal(first->setup.n_started, 4);
    assert_in_range(first->run->makespan_ms, 12 * MINUTE, 15 * MINUTE);
    /* With history, the others do not wait for the listing. */
    assert_int_equal(second->setup.n_started, 4);
    assert_in_range(second->run->makespan_ms, 11 * MINUTE, 11 * MINUTE + 2 * SECOND);
}

static void test_no_setup_is_paid_for_a_cell_that_ends_early_anyway(void **state)
{
    Sim *sim = *state;
    add_hosts(sim, 6, (SimHostSpec){0});
    SimCell *quick = NULL;
    for (int i = 0; i < 2; i++) {
        SimRun *run = sim_add_run(sim, i * 100 * MINUTE);
        with_units(sim_add_cell(run, (SimCellSpec){0}), 1, 60 * MINUTE);
        quick = with_units(sim_add_cell(run, (SimCellSpec){.setup.ms = MINUTE}), 10, MINUTE);
    }
    assert_true(sim_finish(sim));
    assert_int_equal(quick->setup.n_started, 1);
}

static void test_short_units_do_not_wait_out_a_unit_that_hangs(void **state)
{
    Sim *sim = *state;
    add_hosts(sim, 3, (SimHostSpec){0});
    SimCellSpec spec = {.setup.ms = MINUTE};
    with_units(add_job(sim, spec), 5, SECOND);
    SimCell *cell = with_units(add_job_at(sim, 10 * MINUTE, spec), 5, SECOND);
    unit_at(cell, 0)->command.ms = 60 * MINUTE;
    assert_true(sim_run_until(sim, 15 * MINUTE));
    assert_int_equal(cell->run->record->counts->pass, 4);
    assert_int_equal(cell->setup.n_started, 2);
}

static void test_a_slot_keeps_to_its_cell(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){0});
    SimRun *run = sim_add_run(sim, 0);
    SimCell *cells[3];
    for (int i = 0; i < 3; i++) {
        cells[i] = sim_add_cell(run, (SimCellSpec){.setup.ms = 20 * SECOND});
        for (int j = 1; j <= 5; j++)
            sim_add_unit(cells[i], j * 10 * SECOND + i, "p");
        sim_add_weights(cells[i]);
    }
    assert_true(sim_finish(sim));
    for (int i = 0; i < 3; i++)
        assert_int_equal(cells[i]->setup.n_started, 1);
}

static void test_short_units_do_not_wait_for_the_network(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){0});
    sim_inject(sim, (SimFault){SIM_DELAY, 0, MINUTE, .late_ms = 10});
    SimCell *cell = with_units(add_job(sim, (SimCellSpec){0}), 2000, 2);
    assert_true(sim_finish(sim));
    assert_in_range(cell->run->makespan_ms, 4 * SECOND, 5 * SECOND);
}

static void test_work_behind_a_slow_unit_is_taken_back(void **state)
{
    Sim *sim = *state;
    add_hosts(sim, 2, (SimHostSpec){0});
    SimCell *cell = with_units(add_job(sim, (SimCellSpec){0}), 400, 2);
    unit_at(cell, 100)->command.ms = MINUTE;
    assert_true(sim_run_until(sim, 5 * SECOND));
    assert_int_equal(cell->run->record->counts->pass, 399);
    assert_true(sim_finish(sim));
    assert_int_equal(cell->setup.n_started, 2);
    for (guint i = 0; i < cell->units->len; i++)
        assert_int_equal(unit_at(cell, i)->record->attempts, 1);
}

static void test_a_lost_host_counts_against_one_of_its_units(void **state)
{
    Sim *sim = *state;
    SimHost *first = sim_add_host(sim, (SimHostSpec){0});
    sim_add_host(sim, (SimHostSpec){.joins_at_ms = 2 * SECOND});
    SimCell *cell = with_units(add_job(sim, (SimCellSpec){0}), 1000, 2);
    sim_inject(sim, (SimFault){SIM_PARTITION, SECOND, SIM_FOREVER, .host = first});
    assert_true(sim_finish(sim));
    unsigned n_losses = 0;
    for (guint i = 0; i < cell->units->len; i++)
        n_losses += unit_at(cell, i)->record->losses;
    assert_int_equal(n_losses, 1);
}

static void test_slow_and_late_hosts_get_their_part(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){0});
    sim_add_host(sim, (SimHostSpec){.speed = 0.25});
    sim_add_host(sim, (SimHostSpec){.joins_at_ms = 40 * SECOND});
    SimCell *cell = with_units(add_job(sim, (SimCellSpec){.setup.ms = SECOND}), 1400, 100);
    assert_true(sim_finish(sim));
    /* 140 s of work: 50 by the time that the third joins, and 90 at a speed of 2.25. */
    assert_in_range(cell->run->makespan_ms, 80 * SECOND, 87 * SECOND);
}

static void test_batches_end_together(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){.slots = 3});
    SimCell *cell = add_job(sim, (SimCellSpec){.batch = 100});
    for (int i = 1; i <= 24; i++)
        sim_add_unit(cell, i * 300, "p");
    sim_add_weights(cell);
    assert_true(sim_finish(sim));
    assert_int_equal(cell->n_commands, 3);
    assert_in_range(cell->run->makespan_ms, 30 * SECOND, 30 * SECOND + 500);
}

static void test_batches_without_history_are_even_and_bounded(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){.slots = 2});
    SimCell *even = with_units(add_job(sim, (SimCellSpec){.batch = 100}), 10, SECOND);
    SimCell *bounded = with_units(add_job_at(sim, MINUTE, (SimCellSpec){.batch = 3}), 12, SECOND);
    assert_true(sim_finish(sim));
    assert_int_equal(even->n_commands, 2);
    assert_in_range(even->run->makespan_ms, 5 * SECOND, 5 * SECOND + 500);
    assert_int_equal(bounded->n_commands, 4);
}

static void test_a_slow_host_gets_smaller_batches(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){0});
    sim_add_host(sim, (SimHostSpec){.speed = 0.25});
    SimCell *cell = with_units(add_job(sim, (SimCellSpec){.batch = 20}), 250, SECOND);
    sim_add_weights(cell);
    assert_true(sim_finish(sim));
    assert_in_range(cell->run->makespan_ms, 200 * SECOND, 210 * SECOND);
}

/* A host that seemed to be fast would be given nearly all of the last run's batch. */
static void test_cached_results_teach_no_duration_and_no_pace(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){.labels = "pool=a"});
    sim_add_host(sim, (SimHostSpec){0});
    with_units(add_job(sim, (SimCellSpec){0}), 20, SECOND);
    SimCell *cached = with_units(add_job_at(sim, MINUTE, (SimCellSpec){.needs = "pool=a"}), 20, 10);
    Farm__ExitRule *rule = cached->recipe->exit_codes[0];
    rule->code = 0;
    rule->verdict = FARM__VERDICT__PASS;
    rule->is_cached = true;
    SimCell *last = with_units(add_job_at(sim, 2 * MINUTE, (SimCellSpec){.batch = 20}), 20, SECOND);
    assert_true(sim_finish(sim));

    assert_int_equal(cached->run->record->n_cached, 20);
    assert_int_equal(unit_at(last, 0)->record->expected_us, G_USEC_PER_SEC);
    assert_in_range(last->run->makespan_ms, 10 * SECOND, 11 * SECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        story(test_the_second_run_starts_with_the_longest),
        story(test_history_is_kept_for_each_project),
        story(test_measurements_replace_weights_and_an_early_failure_teaches_nothing),
        story(test_a_new_unit_goes_after_the_longest_and_before_the_rest),
        story(test_the_longest_unit_of_a_late_cell_does_not_start_last),
        story(test_a_shard_leaves_its_short_units_for_a_long_one_of_another_cell),
        story(test_short_units_behind_a_long_setup_use_one_host),
        story(test_long_units_are_worth_more_setups),
        story(test_no_setup_is_paid_for_a_cell_that_ends_early_anyway),
        story(test_short_units_do_not_wait_out_a_unit_that_hangs),
        story(test_a_slot_keeps_to_its_cell),
        story(test_short_units_do_not_wait_for_the_network),
        story(test_work_behind_a_slow_unit_is_taken_back),
        story(test_a_lost_host_counts_against_one_of_its_units),
        story(test_slow_and_late_hosts_get_their_part),
        story(test_batches_end_together),
        story(test_batches_without_history_are_even_and_bounded),
        story(test_a_slow_host_gets_smaller_batches),
        story(test_cached_results_teach_no_duration_and_no_pace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
