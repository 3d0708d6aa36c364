/* Scheduling VMs: memory, warm and cold hosts, isolation and lost guests. In these stories a cell's
 * `setup` is the start of its guest. */
#include "tests/support/stories.h"

static const SimImage SMALL = {"small", .memory_mib = 1024};
static const SimImage LARGE = {"large", .memory_mib = 4096};
static const SimImage SLOW = {"slow", 1024, 40 * SECOND, 60 * SECOND, SIM_BY_URL};

#define IN(vm, ...) ((SimCellSpec){.image = (vm), .setup.ms = SECOND, __VA_ARGS__})

static SimHost *add_vm_host(Sim *sim, uint32_t slots, const SimImage *warm)
{
    return sim_add_host(sim, (SimHostSpec){.slots = slots, .memory_mib = 4096, .warm = warm});
}

static SimCell *weighed(SimCell *cell)
{
    sim_add_weights(cell);
    return cell;
}

/* ---- Memory ---- */

static void test_memory_limits_vms_across_a_restart_and_leaves_slots_to_others(void **state)
{
    Sim *sim = *state;
    SimHost *host = add_vm_host(sim, 8, &SMALL);
    SimCell *vms = with_units(add_job(sim, IN(SMALL, .isolates = true)), 12, 20 * SECOND);
    SimCell *plain = with_units(add_job_at(sim, SECOND, (SimCellSpec){0}), 40, SECOND);
    sim_inject(sim, (SimFault){SIM_RESTART, 15 * SECOND, .for_ms = SECOND});
    assert_true(sim_run_until(sim, 19 * SECOND));
    assert_waits(sim, unit_at(vms, 11), "waits for 1 GiB of memory for its VM");
    assert_true(sim_finish(sim));
    assert_int_equal(sim_peak_memory_mib(host), 4096);
    assert_in_range(vms->run->makespan_ms, 63 * SECOND, 65 * SECOND);
    assert_in_range(plain->run->makespan_ms, 10 * SECOND, 11 * SECOND);
    assert_int_equal(plain->setup.n_started, 4);
}

static void test_work_without_a_vm_does_not_give_way_for_memory(void **state)
{
    Sim *sim = *state;
    add_vm_host(sim, 8, &LARGE);
    SimCell *plain = with_units(add_job(sim, (SimCellSpec){0}), 700, SECOND);
    weighed(with_units(add_job_at(sim, 2 * SECOND, IN(LARGE)), 10, 20 * SECOND));
    assert_true(sim_finish(sim));
    assert_in_range(plain->run->makespan_ms, 99 * SECOND, 103 * SECOND);
    assert_int_equal(plain->setup.n_started, 8);
}

static void test_a_large_vm_is_not_starved_by_a_sweep_of_small_ones(void **state)
{
    Sim *sim = *state;
    add_vm_host(sim, 8, &SMALL);
    SimCell *sweep = add_job(sim, IN(SMALL));
    for (int i = 0; i < 400; i++)
        sim_add_unit(sweep, 2 * SECOND + i % 7 * 100, "p");
    SimCell *large = with_units(add_job_at(sim, 20 * SECOND, IN(LARGE)), 1, SECOND);
    assert_true(sim_finish(sim));
    assert_in_range(large->run->makespan_ms, 2 * SECOND, 6 * SECOND);
    assert_int_equal(sweep->setup.n_started, 8);
}

static SimCell *add_isolated_sweep(SimRun *run)
{
    SimCell *sweep = sim_add_cell(run, IN(SMALL, .isolates = true));
    for (int i = 0; i < 200; i++)
        sim_add_unit(sweep, 2 * SECOND + i % 7 * 300, "p");
    return sweep;
}

static void test_nor_by_isolated_units(void **state)
{
    Sim *sim = *state;
    add_vm_host(sim, 8, &SMALL);
    SimCell *sweep = add_isolated_sweep(sim_add_run(sim, 0));
    SimCell *large = with_units(add_job_at(sim, 20 * SECOND, IN(LARGE)), 1, SECOND);
    assert_true(sim_finish(sim));
    assert_in_range(large->run->makespan_ms, 2 * SECOND, 9 * SECOND);
    assert_int_equal(sweep->setup.n_started, 200);
}

static void test_nor_by_those_of_its_own_run(void **state)
{
    Sim *sim = *state;
    add_vm_host(sim, 8, &SMALL);
    SimRun *run = sim_add_run(sim, 0);
    SimCell *build = with_units(sim_add_cell(run, (SimCellSpec){0}), 1, 10 * SECOND);
    add_isolated_sweep(run);
    SimCell *large = with_units(sim_add_cell(run, IN(LARGE)), 1, SECOND);
    sim_add_prerequisite(large, build);
    assert_true(sim_finish(sim));
    assert_in_range(unit_at(large, 0)->command.started_at_ms, 11 * SECOND, 18 * SECOND);
}

static void test_nor_by_a_stream_of_new_runs(void **state)
{
    Sim *sim = *state;
    add_vm_host(sim, 8, &SMALL);
    SimCell *large = with_units(add_job(sim, IN(LARGE, .isolates = true)), 3, 2 * SECOND);
    for (int i = 1; i <= 150; i++)
        with_units(add_job_at(sim, i * SECOND, IN(SMALL)), 1, SECOND);
    assert_true(sim_finish(sim));
    assert_in_range(large->run->makespan_ms, 9 * SECOND, 45 * SECOND);
}

static void test_runs_that_cannot_share_a_host_take_turns_that_grow(void **state)
{
    Sim *sim = *state;
    add_vm_host(sim, 8, &SMALL);
    SimCell *small = with_units(add_job(sim, IN(SMALL)), 2000, SECOND);
    SimCell *large = with_units(add_job_at(sim, 10 * SECOND, IN(LARGE)), 500, SECOND);
    assert_true(sim_finish(sim));
    assert_in_range(large->setup.n_started, 2, 8);
    assert_in_range(small->setup.n_started, 8, 32);
    assert_in_range(MAX(small->run->makespan_ms, large->run->makespan_ms), 990 * SECOND,
                    1050 * SECOND);
}

static void test_an_owned_image_runs_where_it_is_owned(void **state)
{
    Sim *sim = *state;
    add_vm_host(sim, 4, NULL);
    SimHost *owner =
        sim_add_host(sim, (SimHostSpec){.slots = 4, .memory_mib = 2500, .owns = "win"});
    SimImage owned = {"win", .source = SIM_OWNED};
    SimCell *cell = with_units(add_job(sim, IN(owned, .isolates = true)), 8, SECOND);
    assert_true(sim_finish(sim));
    assert_verdict(cell->run, "pass");
    assert_int_equal(sim_peak_memory_mib(owner), 2048);
}

/* ---- Warm and cold ---- */

static void test_short_work_waits_for_the_warm_host(void **state)
{
    Sim *sim = *state;
    add_vm_host(sim, 4, NULL);
    add_vm_host(sim, 1, &SLOW);
    SimCell *cell = with_units(add_job_at(sim, SECOND, IN(SLOW, .isolates = true)), 10, 2 * SECOND);
    assert_true(sim_run_until(sim, 3 * SECOND));
    assert_waits(sim, unit_at(cell, 9),
                 "waits for a warm host, which is quicker than warming 'slow' on h1");
    assert_true(sim_finish(sim));
    assert_int_equal(cell->n_cold_setups, 0);
    assert_in_range(cell->run->makespan_ms, 30 * SECOND, 32 * SECOND);
}

static void test_long_work_warms_another_at_once(void **state)
{
    Sim *sim = *state;
    SimHost *cold = add_vm_host(sim, 4, NULL);
    add_vm_host(sim, 1, &SLOW);
    SimCell *cell = weighed(with_units(add_job_at(sim, SECOND, IN(SLOW)), 5, 10 * MINUTE));
    assert_true(sim_finish(sim));
    assert_in_range(cell->run->makespan_ms, 700 * SECOND, 703 * SECOND);
    g_autoptr(Farm__Host) saved = sim_saved_host(cold);
    assert_int_equal(saved->stock->n_warm, 1);
}

static void test_only_one_of_many_cold_hosts_is_warmed_for_little_work(void **state)
{
    Sim *sim = *state;
    add_hosts(sim, 5, (SimHostSpec){.slots = 2, .memory_mib = 4096});
    SimImage built = {"built", 1024, 5 * SECOND, 20 * SECOND, SIM_BUILT};
    SimRun *run = sim_add_run(sim, SECOND);
    SimCell *first = with_units(sim_add_cell(run, IN(built)), 3, SECOND);
    SimCell *second = with_units(sim_add_cell(run, IN(built)), 3, SECOND);
    SimCell *later = with_units(sim_add_cell(run, IN(built, .isolates = true)), 4, SECOND);
    sim_add_prerequisite(later, first);
    assert_true(sim_finish(sim));
    assert_int_equal(first->n_cold_setups + second->n_cold_setups + later->n_cold_setups, 1);
}

/* With a setup of over 20 s the pair would share a shard, and with the cold start that is assumed
 * the long run would spread to the new host. */
static void test_the_cold_start_is_learned_apart_from_the_setup(void **state)
{
    Sim *sim = *state;
    add_vm_host(sim, 2, NULL);
    sim_add_host(sim, (SimHostSpec){.slots = 2, .memory_mib = 4096, .joins_at_ms = 5 * MINUTE});
    with_units(add_job(sim, IN(SLOW)), 1, 10 * SECOND);
    SimCell *pair = weighed(with_units(add_job_at(sim, 3 * MINUTE, IN(SLOW)), 2, 10 * SECOND));
    SimCell *again = weighed(with_units(add_job_at(sim, 6 * MINUTE, IN(SLOW)), 18, 10 * SECOND));
    sim_inject(sim, (SimFault){SIM_RESTART, 4 * MINUTE, .for_ms = SECOND});
    assert_true(sim_finish(sim));
    assert_int_equal(pair->setup.n_started, 2);
    assert_int_equal(again->n_cold_setups, 0);
    assert_int_equal(again->setup.n_started, 2);
    assert_in_range(again->run->makespan_ms, 91 * SECOND, 92 * SECOND);
}

static void test_a_drained_warm_host_is_not_waited_for(void **state)
{
    Sim *sim = *state;
    add_vm_host(sim, 1, NULL);
    SimHost *warm = add_vm_host(sim, 4, &SLOW);
    assert_true(sim_run_until(sim, SECOND));
    sim_drain(sim, warm, true);
    SimCell *cell = with_units(add_job_at(sim, 2 * SECOND, IN(SLOW)), 1, SECOND);
    assert_true(sim_finish(sim));
    assert_in_range(cell->run->makespan_ms, 102 * SECOND, 103 * SECOND);
}

static SimCell *add_behind(Sim *sim, SimCell *blocker)
{
    add_vm_host(sim, 1, NULL);
    sim_add_host(sim, (SimHostSpec){.labels = "pool=a", .memory_mib = 4096, .warm = &SLOW});
    SimCell *cell = with_units(add_job_at(sim, 5 * SECOND, IN(SLOW)), 1, SECOND);
    assert_true(sim_finish(sim));
    assert_verdict(blocker->run, "pass");
    return cell;
}

static void test_a_warm_host_that_is_soon_free_is_waited_for(void **state)
{
    SimCell *brief = with_units(add_job(*state, (SimCellSpec){.needs = "pool=a"}), 1, 30 * SECOND);
    assert_in_range(add_behind(*state, weighed(brief))->run->makespan_ms, 27 * SECOND, 28 * SECOND);
}

static void test_one_with_long_work_is_not(void **state)
{
    SimCell *hour = with_units(add_job(*state, (SimCellSpec){.needs = "pool=a"}), 1, 60 * MINUTE);
    assert_in_range(add_behind(*state, weighed(hour))->run->makespan_ms, 102 * SECOND,
                    103 * SECOND);
}

/* A teardown has no figure, so it always seems about to end. */
static void test_a_stuck_one_no_longer_than_warming_should_take(void **state)
{
    SimCellSpec spec = {.needs = "pool=a", .teardown.ms = 20 * MINUTE};
    SimCell *stuck = with_units(add_job(*state, spec), 1, SECOND);
    assert_in_range(add_behind(*state, stuck)->run->makespan_ms, 162 * SECOND, 163 * SECOND);
}

/* ---- Isolation and lost guests ---- */

static void join_group(SimCell *cell, guint from, guint to)
{
    for (guint i = from; i <= to; i++)
        farm_message_set_text(&unit_at(cell, i)->unit->group, "g");
}

static void test_each_attempt_and_each_group_has_a_vm(void **state)
{
    Sim *sim = *state;
    add_vm_host(sim, 2, &SMALL);
    SimCell *cell =
        with_units(add_job(sim, IN(SMALL, .isolates = true, .listed = true, .retries = 1)), 20, 1);
    unit_at(cell, 0)->command.script = "fp";
    join_group(cell, 1, 3);
    assert_true(sim_finish(sim));
    assert_verdict(unit_at(cell, 0), "flaky");
    assert_int_equal(cell->setup.n_started, 2 + 1 + 16);
}

static void test_a_lost_guest_is_one_error_and_the_rest_get_a_fresh_one(void **state)
{
    Sim *sim = *state;
    add_vm_host(sim, 1, &SMALL);
    SimCell *cell = with_units(add_job(sim, IN(SMALL, .retries = 3, .teardown.ms = 50)), 60, 5);
    SimUnit *killer = unit_at(cell, 20);
    killer->command.script = "gp";
    assert_true(sim_finish(sim));
    assert_verdict(killer, "error");
    assert_string_equal(killer->record->reason, "the guest stopped answering");
    assert_int_equal(killer->record->attempts, 1);
    assert_int_equal(cell->run->record->counts->pass, 59);
    assert_int_equal(unit_at(cell, 21)->record->attempts, 1);
    assert_int_equal(cell->setup.n_started, 2);
    assert_int_equal(cell->run->record->n_warnings, 1);
    assert_int_equal(cell->run->record->n_problems, 0);
}

static void test_a_group_ends_with_its_guest(void **state)
{
    Sim *sim = *state;
    add_vm_host(sim, 1, &SMALL);
    SimCell *cell = with_units(add_job(sim, IN(SMALL)), 5, SECOND);
    join_group(cell, 0, 3);
    unit_at(cell, 1)->command.script = "g";
    assert_true(sim_finish(sim));
    assert_int_equal(unit_at(cell, 0)->command.n_started, 1);
    assert_verdict(unit_at(cell, 3), "error");
    assert_string_equal(unit_at(cell, 3)->record->reason,
                        "its group's guest was lost on h1, during 'u2'");
    assert_int_equal(cell->run->record->counts->pass, 2);
}

static void test_a_batch_that_loses_its_guest_runs_singly(void **state)
{
    Sim *sim = *state;
    add_vm_host(sim, 1, &SMALL);
    SimCell *cell = with_units(add_job(sim, IN(SMALL, .batch = 8)), 8, 100);
    unit_at(cell, 5)->command.script = "g";
    assert_true(sim_finish(sim));
    assert_verdict(unit_at(cell, 5), "error");
    assert_int_equal(cell->run->record->counts->pass, 7);
    assert_int_equal(cell->n_commands, 1 + 8);
    assert_int_equal(cell->setup.n_started, 3);
}

static void test_isolated_units_go_on_beside_hosts_that_cannot_boot_them(void **state)
{
    Sim *sim = *state;
    add_hosts(sim, 3, (SimHostSpec){.memory_mib = 4096, .warm = &SMALL, .fails_setups = true});
    add_vm_host(sim, 1, &SMALL);
    SimCell *cell = with_units(add_job_at(sim, SECOND, IN(SMALL, .isolates = true)), 6, SECOND);
    assert_true(sim_finish(sim));
    assert_verdict(cell->run, "pass");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        story(test_memory_limits_vms_across_a_restart_and_leaves_slots_to_others),
        story(test_work_without_a_vm_does_not_give_way_for_memory),
        story(test_a_large_vm_is_not_starved_by_a_sweep_of_small_ones),
        story(test_nor_by_isolated_units),
        story(test_nor_by_those_of_its_own_run),
        story(test_nor_by_a_stream_of_new_runs),
        story(test_runs_that_cannot_share_a_host_take_turns_that_grow),
        story(test_an_owned_image_runs_where_it_is_owned),
        story(test_short_work_waits_for_the_warm_host),
        story(test_long_work_warms_another_at_once),
        story(test_only_one_of_many_cold_hosts_is_warmed_for_little_work),
        story(test_the_cold_start_is_learned_apart_from_the_setup),
        story(test_a_drained_warm_host_is_not_waited_for),
        story(test_a_warm_host_that_is_soon_free_is_waited_for),
        story(test_one_with_long_work_is_not),
        story(test_a_stuck_one_no_longer_than_warming_should_take),
        story(test_each_attempt_and_each_group_has_a_vm),
        story(test_a_lost_guest_is_one_error_and_the_rest_get_a_fresh_one),
        story(test_a_group_ends_with_its_guest),
        story(test_a_batch_that_loses_its_guest_runs_singly),
        story(test_isolated_units_go_on_beside_hosts_that_cannot_boot_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
