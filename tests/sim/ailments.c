/* What is wrong with a host itself: a full disk, a frozen agent, or setups that fail there alone.
 */
#include "tests/sim/world.h"

bool sim_disk_is_full(const SimHost *host)
{
    return host->sim->now_ms < host->full_until_ms;
}

void sim_agent_look_at_disk(SimHost *host)
{
    farm_protocol_health_changed(sim_agent_begin_turn(host),
                                 sim_disk_is_full(host) ? "the disk is full" : "");
}

static void look(Sim *sim G_GNUC_UNUSED, const SimEvent *event)
{
    SimHost *host = event->subject;
    if (!host->protocol)
        return;
    sim_agent_look_at_disk(host);
    sim_agent_end_turn(host);
}

void sim_fill_disk(SimHost *host, int64_t for_ms)
{
    host->full_until_ms = MAX(host->full_until_ms, host->sim->now_ms + for_ms);
    sim_now(host->sim, (SimEvent){look, host, .agent = host});
    if (for_ms != SIM_FOREVER)
        sim_after(host->sim, for_ms, (SimEvent){look, host, .agent = host});
}

/* What waits comes from sources that each keep their order, and the agent's loop may start with
 * any. An event's epoch tells its source: the connection, the alarm, or the agent's own children.
 */
static void thaw(Sim *sim, const SimEvent *event)
{
    SimHost *host = event->subject;
    if (sim->now_ms < host->thaws_at_ms)
        return;
    sim_trace(sim, host->record->name, "thaws");
    host->is_frozen = false;
    const uint64_t *sources[] = {&host->connection, &host->alarm, &host->life};
    const uint64_t *first = sources[sim_between(sim, 0, G_N_ELEMENTS(sources) - 1)];
    GQueue waiting = host->backlog, others = G_QUEUE_INIT;
    g_queue_init(&host->backlog);
    for (SimEvent *next; (next = g_queue_pop_head(&waiting));) {
        if (next->epoch == first)
            sim_happen(sim, next);
        else
            g_queue_push_tail(&others, next);
    }
    for (SimEvent *next; (next = g_queue_pop_head(&others));)
        sim_happen(sim, next);
}

void sim_agent_freeze(SimHost *host, int64_t for_ms)
{
    host->thaws_at_ms = MAX(host->is_frozen ? host->thaws_at_ms : 0, host->sim->now_ms + for_ms);
    host->is_frozen = true;
    sim_after(host->sim, for_ms, (SimEvent){thaw, host, .epoch = &host->life});
}

void sim_mend_setups(SimHost *host)
{
    host->spec.fails_setups = false;
}
