/* Work that prefers some hosts, and hosts whose labels change. */
#include "tests/support/stories.h"

#define assert_host(unit, name) assert_string_equal((unit)->record->host, (name))

static int count_on(const SimCell *cell, const char *host)
{
    int count = 0;
    for (guint i = 0; i < cell->units->len; i++)
        count += g_str_equal(unit_at(cell, i)->record->host, host);
    return count;
}

/* h1 is cold, and would be the first choice otherwise. */
static SimHost *add_cold_and_warm(Sim *sim, uint32_t warm_slots)
{
    sim_add_host(sim, (SimHostSpec){.slots = 4});
    return sim_add_host(sim, (SimHostSpec){.slots = warm_slots, .labels = "warm=a"});
}

static SimCell *add_fussy_job(Sim *sim, SimCellSpec spec, int n_units, int64_t ms)
{
    SimCell *cell = with_units(add_job_at(sim, SECOND, spec), n_units, ms);
    for (int i = 0; i < n_units; i++)
        sim_add_preferences(unit_at(cell, i), "warm=a");
    return cell;
}

static void test_a_job_goes_to_the_host_that_it_prefers(void **state)
{
    Sim *sim = *state;
    add_cold_and_warm(sim, 3);
    SimCell *cell =
        with_units(add_job_at(sim, SECOND, (SimCellSpec){.prefers = "warm=a"}), 3, MINUTE);
    assert_true(sim_finish(sim));
    assert_int_equal(count_on(cell, "h2"), 3);
    assert_int_equal(cell->setup.n_started, 3);
}

static void test_the_host_that_lists_leaves_them_to_it(void **state)
{
    Sim *sim = *state;
    add_cold_and_warm(sim, 2);
    SimCell *cell =
        add_fussy_job(sim, (SimCellSpec){.listed = true, .setup.ms = 2 * SECOND}, 2, MINUTE);
    assert_true(sim_finish(sim));
    assert_int_equal(count_on(cell, "h2"), 2);
    assert_in_range(cell->run->makespan_ms, MINUTE, MINUTE + 10 * SECOND);
}

static void test_what_it_has_no_room_for_starts_elsewhere_at_once(void **state)
{
    Sim *sim = *state;
    add_cold_and_warm(sim, 2);
    SimCell *cell = add_fussy_job(sim, (SimCellSpec){0}, 5, MINUTE);
    assert_true(sim_finish(sim));
    assert_int_equal(count_on(cell, "h2"), 2);
    assert_in_range(cell->run->makespan_ms, MINUTE, MINUTE + SECOND);
}

static void test_nothing_waits_for_a_host_that_is_busy_drained_or_locked(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){0});
    sim_add_host(sim, (SimHostSpec){.labels = "warm=a is=busy"});
    sim_add_host(sim, (SimHostSpec){.labels = "warm=a is=locked", .slots = 2});
    SimHost *drained = sim_add_host(sim, (SimHostSpec){.labels = "warm=a"});
    with_units(add_job(sim, (SimCellSpec){.needs = "is=busy"}), 1, MINUTE);
    with_units(add_job(sim, (SimCellSpec){.needs = "is=locked", .locks = "disk"}), 1, MINUTE);
    SimCell *cell = add_fussy_job(sim, (SimCellSpec){.locks = "disk"}, 1, SECOND);
    assert_true(sim_run_until(sim, SECOND / 2));
    sim_drain(sim, drained, true);
    assert_true(sim_finish(sim));
    assert_host(unit_at(cell, 0), "h1");
    assert_in_range(cell->run->makespan_ms, SECOND, 2 * SECOND);
}

static void test_each_host_takes_first_what_prefers_it(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){.labels = "warm=b"});
    sim_add_host(sim, (SimHostSpec){.labels = "warm=a"});
    SimCell *cell = with_units(add_job_at(sim, SECOND, (SimCellSpec){0}), 8, MINUTE);
    for (guint i = 0; i < 8; i++)
        sim_add_preferences(unit_at(cell, i), i < 4 ? "warm=a" : "warm=b");
    assert_true(sim_finish(sim));
    for (guint i = 0; i < 8; i++)
        assert_host(unit_at(cell, i), i < 4 ? "h2" : "h1");
}

static void test_a_slot_chooses_the_cell_that_prefers_it(void **state)
{
    Sim *sim = *state;
    sim_add_host(sim, (SimHostSpec){.labels = "warm=a"});
    SimRun *run = sim_add_run(sim, SECOND);
    SimCell *other = with_units(sim_add_cell(run, (SimCellSpec){.prefers = "warm=b"}), 1, MINUTE);
    SimCell *own = with_units(sim_add_cell(run, (SimCellSpec){.prefers = "warm=a"}), 1, MINUTE);
    assert_true(sim_finish(sim));
    assert_true(unit_at(own, 0)->command.started_at_ms < unit_at(other, 0)->command.started_at_ms);
}

static void test_a_group_prefers_what_any_member_does(void **state)
{
    Sim *sim = *state;
    add_cold_and_warm(sim, 1);
    SimCell *cell = with_units(add_job_at(sim, SECOND, (SimCellSpec){0}), 2, SECOND);
    for (guint i = 0; i < 2; i++)
        farm_message_set_text(&unit_at(cell, i)->unit->group, "g");
    sim_add_preferences(unit_at(cell, 1), "warm=a");
    assert_true(sim_finish(sim));
    assert_int_equal(count_on(cell, "h2"), 2);
}

static void test_a_long_setup_is_not_paid_again_for_a_preference(void **state)
{
    Sim *sim = *state;
    add_cold_and_warm(sim, 1);
    SimCell *cell =
        add_fussy_job(sim, (SimCellSpec){.listed = true, .setup.ms = 5 * MINUTE}, 1, SECOND);
    assert_true(sim_finish(sim));
    assert_int_equal(cell->setup.n_started, 1);
}

static void test_a_unit_that_was_busy_takes_any_host(void **state)
{
    Sim *sim = *state;
    add_cold_and_warm(sim, 1);
    SimCell *cell = add_job_at(sim, SECOND, (SimCellSpec){.prefers = "warm=a"});
    SimUnit *unit = sim_add_unit(cell, SECOND, "bp");
    assert_true(sim_finish(sim));
    assert_host(unit, "h1");
}

static void add_room_that_comes_to_nothing(Sim *sim)
{
    add_cold_and_warm(sim, 2);
    /* Its one free slot is held for a shard that needs both. */
    with_units(add_job(sim, (SimCellSpec){.needs = "warm=a"}), 1, 10 * MINUTE);
    SimCell *wide = with_units(
        add_job_at(sim, SECOND / 2, (SimCellSpec){.needs = "warm=a", .slots = 2}), 1, SECOND);
    wide->run->submission->priority = 1;
}

static void test_room_that_comes_to_nothing_is_given_up(void **state)
{
    Sim *sim = *state;
    add_room_that_comes_to_nothing(sim);
    SimCell *cell = add_fussy_job(sim, (SimCellSpec){.setup.ms = SECOND}, 1, SECOND);
    assert_true(sim_run_until(sim, 10 * SECOND));
    assert_waits(sim, unit_at(cell, 0), "waits for a host that it prefers");
    assert_true(sim_finish(sim));
    assert_host(unit_at(cell, 0), "h1");
    assert_in_range(cell->run->makespan_ms, 32 * SECOND, 33 * SECOND);
}

static void test_nor_does_it_keep_a_late_host_idle(void **state)
{
    Sim *sim = *state;
    add_room_that_comes_to_nothing(sim);
    sim_add_host(sim, (SimHostSpec){.joins_at_ms = MINUTE});
    SimCell *cell = add_fussy_job(sim, (SimCellSpec){0}, 100, 5 * SECOND);
    assert_true(sim_finish(sim));
    assert_in_range(count_on(cell, "h3"), 12, 20);
}

static void test_the_host_that_lists_starts_on_what_is_too_much_for_it(void **state)
{
    Sim *sim = *state;
    add_cold_and_warm(sim, 1);
    SimCell *cell =
        add_fussy_job(sim, (SimCellSpec){.listed = true, .setup.ms = 10 * SECOND}, 2, MINUTE);
    assert_true(sim_finish(sim));
    assert_int_equal(count_on(cell, "h2"), 1);
    assert_int_equal(cell->setup.n_started, 2);
}

static void test_a_preference_outlasts_a_long_first_setup(void **state)
{
    Sim *sim = *state;
    add_cold_and_warm(sim, 3);
    SimCellSpec spec = {.prefers = "warm=a", .listed = true, .setup.ms = MINUTE};
    SimCell *cell = with_units(add_job_at(sim, SECOND, spec), 3, 20 * MINUTE);
    assert_true(sim_finish(sim));
    assert_int_equal(count_on(cell, "h2"), 3);
}

static void test_a_slot_without_memory_is_no_room(void **state)
{
    Sim *sim = *state;
    SimImage image = {.name = "a"};
    sim_add_host(sim, (SimHostSpec){.memory_mib = 1024, .warm = &image});
    sim_add_host(sim,
                 (SimHostSpec){.memory_mib = 1024, .warm = &image, .slots = 2, .labels = "warm=a"});
    with_units(add_job(sim, (SimCellSpec){.image = image, .needs = "warm=a"}), 1, MINUTE);
    SimCell *cell = add_fussy_job(sim, (SimCellSpec){.image = image}, 1, SECOND);
    assert_true(sim_finish(sim));
    assert_in_range(cell->run->makespan_ms, SECOND, 5 * SECOND);
}

static void test_a_host_that_loses_a_label_ends_its_unit_and_takes_no_more(void **state)
{
    Sim *sim = *state;
    SimHost *host = sim_add_host(sim, (SimHostSpec){.labels = "image=a"});
    SimCell *cell = with_units(add_job(sim, (SimCellSpec){.needs = "image=a"}), 2, MINUTE);
    sim_relabel(host, 10 * SECOND, "");
    sim_relabel(host, 5 * MINUTE, "image=a");
    assert_true(sim_run_until(sim, 2 * MINUTE));
    assert_verdict(unit_at(cell, 0), "pass");
    assert_waits(sim, unit_at(cell, 1), "h1 lacks the label image=a");
    g_autoptr(Farm__Host) saved = sim_saved_host(host);
    assert_int_equal(saved->n_labels, 0);
    assert_true(sim_finish(sim));
    assert_verdict(cell->run, "pass");
    assert_int_equal(unit_at(cell, 0)->command.n_started, 1);
    assert_in_range(cell->run->makespan_ms, 6 * MINUTE, 6 * MINUTE + SECOND);
}

static void test_a_host_that_loses_a_label_in_setup_does_not_list(void **state)
{
    Sim *sim = *state;
    SimHost *host = sim_add_host(sim, (SimHostSpec){.labels = "image=a"});
    SimCellSpec spec = {.needs = "image=a", .listed = true, .setup.ms = 10 * SECOND};
    SimCell *cell = with_units(add_job(sim, spec), 1, SECOND);
    sim_relabel(host, 5 * SECOND, "");
    assert_true(sim_run_until(sim, MINUTE));
    assert_int_equal(cell->list.n_started, 0);
}

static void test_a_change_outlasts_a_broken_link_and_a_restart(void **state)
{
    Sim *sim = *state;
    SimHost *warm = add_cold_and_warm(sim, 1);
    sim_inject(sim, (SimFault){SIM_PARTITION, SECOND, 3 * SECOND, .host = warm});
    sim_relabel(warm, 2 * SECOND, "");
    sim_inject(sim, (SimFault){SIM_RESTART, .at_ms = 20 * SECOND, .for_ms = SECOND});
    SimCell *cell =
        with_units(add_job_at(sim, MINUTE, (SimCellSpec){.needs = "warm=a"}), 1, SECOND);
    assert_true(sim_run_until(sim, 2 * MINUTE));
    assert_waits(sim, unit_at(cell, 0), "lacks the label warm=a");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        story(test_a_job_goes_to_the_host_that_it_prefers),
        story(test_the_host_that_lists_leaves_them_to_it),
        story(test_what_it_has_no_room_for_starts_elsewhere_at_once),
        story(test_nothing_waits_for_a_host_that_is_busy_drained_or_locked),
        story(test_each_host_takes_first_what_prefers_it),
        story(test_a_slot_chooses_the_cell_that_prefers_it),
        story(test_a_group_prefers_what_any_member_does),
        story(test_a_long_setup_is_not_paid_again_for_a_preference),
        story(test_a_unit_that_was_busy_takes_any_host),
        story(test_room_that_comes_to_nothing_is_given_up),
        story(test_nor_does_it_keep_a_late_host_idle),
        story(test_the_host_that_lists_starts_on_what_is_too_much_for_it),
        story(test_a_preference_outlasts_a_long_first_setup),
        story(test_a_slot_without_memory_is_no_room),
        story(test_a_host_that_loses_a_label_ends_its_unit_and_takes_no_more),
        story(test_a_host_that_loses_a_label_in_setup_does_not_list),
        story(test_a_change_outlasts_a_broken_link_and_a_restart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
