/* What holds for any plan: of fixed shards, and of the scheduler on the simulator. */
#include "shard/split.h"
#include "tests/support/seeds.h"
#include "tests/support/stories.h"

#include <stdlib.h>

enum {
    MOST_NAMES = 60,
    MOST_SHARDS = 9,
    /* Few enough to try every plan. */
    FEW_NAMES = 9,
    FEW_SHARDS = 4,
    /* Messages and commits, for one unit. */
    OVERHEAD_MS = 50,
};

/* Names are their own indexes. */
typedef struct {
    GPtrArray *names;
    FarmWeights *weights;
    uint64_t us[MOST_NAMES]; /* what each should count as */
    size_t n_names, n_shards;
} Work;

static void work_clear(Work *work)
{
    g_ptr_array_unref(work->names);
    farm_weights_free(work->weights);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Work, work_clear)

/* From nearly all alike to a microsecond beside hours. */
static Work draw_work(GRand *random, uint32_t most_names, uint32_t most_shards)
{
    Work work = {.names = g_ptr_array_new_with_free_func(g_free), .weights = farm_weights_new()};
    work.n_names = draw(random, 0, most_names);
    work.n_shards = draw(random, 1, most_shards);
    uint32_t most_bits = g_rand_boolean(random) ? 0 : draw(random, 0, 30);
    uint64_t sum_us = 0, n_known = 0;
    for (size_t i = 0; i < work.n_names; i++) {
        g_ptr_array_add(work.names, g_strdup_printf("%zu", i));
        if (draw(random, 0, 4) == 0)
            continue;
        work.us[i] = draw(random, 1, 20);
        work.us[i] <<= draw(random, 0, most_bits);
        farm_weights_set(work.weights, work.names->pdata[i], work.us[i]);
        sum_us += work.us[i];
        n_known++;
    }
    farm_weights_set(work.weights, "not among the names", 1000000);

    uint64_t usual_us = n_known ? sum_us / n_known : 1;
    if (g_rand_boolean(random))
        usual_us = work.weights->default_us = draw(random, 1, 20);
    for (size_t i = 0; i < work.n_names; i++)
        work.us[i] = work.us[i] ? work.us[i] : usual_us;
    return work;
}

static size_t index_of(const char *name)
{
    return strtoul(name, NULL, 10);
}

static uint64_t heaviest_shard_us(const Work *work)
{
    uint64_t heaviest_us = 0;
    for (size_t shard = 0; shard < work->n_shards; shard++) {
        g_autoptr(GPtrArray) chosen = farm_split(work->names, work->weights, shard, work->n_shards);
        uint64_t us = 0;
        for (guint i = 0; i < chosen->len; i++)
            us += work->us[index_of(chosen->pdata[i])];
        heaviest_us = MAX(heaviest_us, us);
    }
    return heaviest_us;
}

static void check_partition(GRand *random)
{
    g_auto(Work) work = draw_work(random, MOST_NAMES, MOST_SHARDS);
    unsigned n_places[MOST_NAMES] = {0};
    for (size_t shard = 0; shard < work.n_shards; shard++) {
        g_autoptr(GPtrArray) chosen = farm_split(work.names, work.weights, shard, work.n_shards);
        assert_int_equal(chosen->len > 0, shard < work.n_names);
        uint64_t previous_us = UINT64_MAX;
        for (guint i = 0; i < chosen->len; i++) {
            size_t index = index_of(chosen->pdata[i]);
            n_places[index]++;
            assert_true(work.us[index] <= previous_us);
            previous_us = work.us[index];
        }
    }
    for (size_t i = 0; i < work.n_names; i++)
        assert_int_equal(n_places[i], 1);
}

static void check_agreement(GRand *random)
{
    g_auto(Work) work = draw_work(random, MOST_NAMES, MOST_SHARDS);
    g_autoptr(GPtrArray) jumbled = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < work.n_names; i++)
        for (uint32_t n = draw(random, 1, 3); n > 0; n--)
            g_ptr_array_add(jumbled, g_strdup(work.names->pdata[i]));

    for (size_t shard = 0; shard < work.n_shards; shard++) {
        shuffle(random, jumbled);
        g_autoptr(GPtrArray) one = farm_split(work.names, work.weights, shard, work.n_shards);
        g_autoptr(GPtrArray) other = farm_split(jumbled, work.weights, shard, work.n_shards);
        assert_int_equal(other->len, one->len);
        for (guint i = 0; i < one->len; i++)
            assert_string_equal(other->pdata[i], one->pdata[i]);
    }
}

static int descending(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left < right) - (left > right);
}

/* The heaviest shard when each, longest first, goes to the lightest. Sorts `us`. */
static uint64_t longest_first_us(uint64_t *us, size_t n, size_t n_shards)
{
    uint64_t loads_us[MOST_SHARDS] = {0};
    qsort(us, n, sizeof *us, descending);
    for (size_t i = 0; i < n; i++) {
        loads_us[n_shards - 1] += us[i];
        qsort(loads_us, n_shards, sizeof *loads_us, descending);
    }
    return loads_us[0];
}

static void check_against_longest_first(GRand *random)
{
    g_auto(Work) work = draw_work(random, MOST_NAMES, MOST_SHARDS);
    uint64_t heaviest_us = heaviest_shard_us(&work);
    assert_in_range(heaviest_us, 0, longest_first_us(work.us, work.n_names, work.n_shards));
}

/* Tries every place for the names from `next` on. Of the empty shards, one will do. */
static uint64_t best_us(const Work *work, size_t next, uint64_t *loads_us, uint64_t peak_us)
{
    if (next == work->n_names)
        return peak_us;
    uint64_t least_us = UINT64_MAX;
    for (size_t i = 0; i < work->n_shards && (i == 0 || loads_us[i - 1] > 0); i++) {
        loads_us[i] += work->us[next];
        uint64_t us = best_us(work, next + 1, loads_us, MAX(peak_us, loads_us[i]));
        loads_us[i] -= work->us[next];
        least_us = MIN(least_us, us);
    }
    return least_us;
}

/* The bound is Graham's for longest first: 4/3 - 1/(3 shards). */
static void check_against_the_best(GRand *random)
{
    g_auto(Work) work = draw_work(random, FEW_NAMES, FEW_SHARDS);
    uint64_t least_us = best_us(&work, 0, (uint64_t[FEW_SHARDS]){0}, 0);
    uint64_t heaviest_us = heaviest_shard_us(&work);
    assert_in_range(heaviest_us, least_us,
                    least_us * (4 * work.n_shards - 1) / (3 * work.n_shards));
}

static const Property fixed_shards[] = {
    {"each name is in one shard, longest first, and no shard is idle", check_partition, 500},
    {"the order of the names, and repeats, do not matter", check_agreement, 300},
    {"no plan is worse than longest first", check_against_longest_first, 500},
    {"every plan is within a third of the best there is", check_against_the_best, 1000},
};

/* Units of known length with no set-up, on hosts of one speed. */
static void check_schedule(GRand *random)
{
    g_autoptr(Sim) sim = sim_new(g_rand_int(random), LEASE_MS);
    size_t n_slots = 0;
    for (uint32_t n = draw(random, 1, 3); n > 0; n--) {
        uint32_t slots = draw(random, 1, MOST_SHARDS / 3);
        sim_add_host(sim, (SimHostSpec){.slots = slots});
        n_slots += slots;
    }
    SimCell *cell = add_job_at(sim, SECOND, (SimCellSpec){0});
    sim_add_weights(cell);
    uint64_t ms[MOST_NAMES];
    size_t n_units = draw(random, 1, 25);
    for (size_t i = 0; i < n_units; i++) {
        ms[i] = (uint64_t)draw(random, 1, 12) * SECOND / 2;
        sim_add_unit(cell, (int64_t)ms[i], "p");
    }
    assert_true(sim_finish(sim));

    for (size_t i = 0; i < n_units; i++) {
        const SimCommand *one = &unit_at(cell, i)->command;
        assert_int_equal(one->n_started, 1);
        for (size_t j = 0; j < n_units; j++)
            if (ms[i] > ms[j])
                assert_in_range(one->started_at_ms, 0,
                                unit_at(cell, j)->command.started_at_ms + OVERHEAD_MS);
    }
    uint64_t planned_ms = longest_first_us(ms, n_units, n_slots);
    assert_in_range(cell->run->makespan_ms, ms[0], planned_ms + SECOND / 2 + n_units * OVERHEAD_MS);
}

static const Property schedules[] = {
    {"a run starts its units longest first, and takes no longer than that should", check_schedule,
     100},
};

int main(void)
{
    return run_properties(fixed_shards) + run_properties(schedules);
}
