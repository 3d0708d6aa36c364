/* Virtual time: the queue of events, and the loop that runs it. */
#include "tests/sim/world.h"

enum {
    REST_CHECK_MS = 250,
    /* To notice every loss, and to wait out the longest pauses after `busy`. */
    RECOVERY_LEASES = 4,
    RECOVERY_MS = 60 * 1000,
};

static gint compare_events(gconstpointer a, gconstpointer b, gpointer unused G_GNUC_UNUSED)
{
    const SimEvent *left = a, *right = b;
    if (left->at_ms != right->at_ms)
        return left->at_ms < right->at_ms ? -1 : 1;
    return (left->order > right->order) - (left->order < right->order);
}

void sim_event_free(void *event)
{
    farm_message_free(((SimEvent *)event)->message);
    g_free(event);
}

Sim *sim_new(uint32_t seed, int64_t lease_ms)
{
    Sim *sim = g_new0(Sim, 1);
    sim->seed = seed;
    sim->random = g_rand_new_with_seed(seed);
    sim->lease_ms = lease_ms;
    sim->events = g_tree_new_full(compare_events, NULL, sim_event_free, NULL);
    sim->hosts = g_ptr_array_new_with_free_func(sim_host_free);
    sim->runs = g_ptr_array_new_with_free_func(sim_run_free);
    sim->faults = g_ptr_array_new_with_free_func(g_free);
    sim->runs_by_number = g_hash_table_new(NULL, NULL);
    sim->tasks = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    sim->open_shards = g_ptr_array_new();
    sim->acknowledged = g_ptr_array_new();
    sim->prints_trace = g_getenv("SIM_TRACE") != NULL;
    sim_coordinator_init(sim);
    return sim;
}

void sim_free(Sim *sim)
{
    if (!sim)
        return;
    sim_coordinator_clear(sim);
    g_tree_unref(sim->events);
    g_ptr_array_unref(sim->hosts);
    g_ptr_array_unref(sim->runs);
    g_ptr_array_unref(sim->faults);
    g_hash_table_unref(sim->runs_by_number);
    g_hash_table_unref(sim->tasks);
    g_ptr_array_unref(sim->open_shards);
    g_ptr_array_unref(sim->acknowledged);
    g_rand_free(sim->random);
    g_free(sim);
}

static SimEvent *event_new(Sim *sim, int64_t ms, SimEvent event)
{
    event.at_ms = sim->now_ms + MAX(ms, 0);
    event.order = sim->n_events++;
    event.epoch_then = event.epoch ? *event.epoch : 0;
    return g_memdup2(&event, sizeof event);
}

void sim_after(Sim *sim, int64_t ms, SimEvent event)
{
    g_tree_insert(sim->events, event_new(sim, ms, event), NULL);
}

void sim_now(Sim *sim, SimEvent event)
{
    sim_happen(sim, event_new(sim, 0, event));
}

void sim_happen(Sim *sim, SimEvent *event)
{
    bool is_current = !event->epoch || *event->epoch == event->epoch_then;
    if (is_current && event->agent && event->agent->is_frozen) {
        g_queue_push_tail(&event->agent->backlog, event);
        return;
    }
    if (is_current)
        event->happen(sim, event);
    sim_event_free(event);
}

int64_t sim_between(Sim *sim, int64_t least, int64_t most)
{
    return g_rand_int_range(sim->random, (gint32)least, (gint32)most + 1);
}

bool sim_chance(Sim *sim, double chance)
{
    return g_rand_double(sim->random) < chance;
}

bool sim_run_until(Sim *sim, int64_t ms)
{
    for (GTreeNode *first; !sim->broken && (first = g_tree_node_first(sim->events));) {
        SimEvent *event = g_tree_node_key(first);
        if (event->at_ms > ms)
            break;
        g_tree_steal(sim->events, event);
        sim->now_ms = event->at_ms;
        sim_happen(sim, event);
        sim_guests_check(sim);
    }
    sim->now_ms = MAX(sim->now_ms, ms);
    return !sim->broken;
}

/* NULL once the farm is at rest. */
static const char *find_unrest(const Sim *sim)
{
    if (sim->now_ms < sim->calm_at_ms)
        return "faults are still to come";
    for (guint i = 0; i < sim->runs->len; i++) {
        const SimRun *run = sim->runs->pdata[i];
        if (!run->record || run->record->state != FARM__RUN__STATE__DONE)
            return "a run has not ended";
    }
    for (guint i = 0; i < sim->hosts->len; i++)
        if (!sim_agent_holds_nothing(sim->hosts->pdata[i]))
            return "a host still holds something";
    return sim->coordinator.in_turn ? "a turn is under way" : NULL;
}

static int64_t find_deadline_ms(const Sim *sim)
{
    double slowest = 1, work_ms = 0;
    for (guint i = 0; i < sim->hosts->len; i++)
        slowest = MIN(slowest, ((SimHost *)sim->hosts->pdata[i])->spec.speed);
    for (guint i = 0; i < sim->runs->len; i++)
        work_ms += (double)sim_longest_ms(sim->runs->pdata[i]);
    return MAX(sim->now_ms, sim->calm_at_ms) + (int64_t)(work_ms / slowest) +
           RECOVERY_LEASES * sim->lease_ms + RECOVERY_MS;
}

bool sim_finish(Sim *sim)
{
    int64_t deadline_ms = find_deadline_ms(sim);
    for (const char *unrest; !sim->broken && (unrest = find_unrest(sim));)
        if (sim_check(sim, sim->now_ms < deadline_ms, "long after the last fault, %s", unrest))
            sim_run_until(sim, sim->now_ms + REST_CHECK_MS);
    if (!sim->broken)
        sim_ledger_check_end(sim);
    return !sim->broken;
}
