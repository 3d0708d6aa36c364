/* What is wrong with a host itself: a full disk, or setups that fail there alone. */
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
    look(host->sim, &(SimEvent){.subject = host});
    if (for_ms != SIM_FOREVER)
        sim_after(host->sim, for_ms, (SimEvent){look, .subject = host});
}

void sim_mend_setups(SimHost *host)
{
    host->spec.fails_setups = false;
}
