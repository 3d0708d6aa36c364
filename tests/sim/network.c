/* A stand-in for the wire, and a worse one than TCP: what an agent has sent may come late, twice or
 * never, even after either end has restarted. An answer finds only the connection that asked. */
#include "tests/sim/world.h"

#include "agent/protocol_state.h"
#include "proto/check.h"

#include <string.h>

enum {
    LONGEST_LATENCY_MS = 3,
};

typedef struct {
    uint64_t host, connection;
} Address;
G_STATIC_ASSERT(sizeof(Address) == sizeof(FarmRoute));

static bool is_cut_off(const SimHost *host)
{
    return host->sim->now_ms < host->cut_until_ms;
}

bool sim_network_reaches(const SimHost *host)
{
    return !is_cut_off(host) && host->sim->coordinator.scheduler;
}

static void notice_break(Sim *sim G_GNUC_UNUSED, const SimEvent *event)
{
    SimHost *host = event->subject;
    farm_protocol_link_failed(sim_agent_begin_turn(host), "the connection ended");
    sim_agent_end_turn(host);
}

void sim_network_break(SimHost *host)
{
    if (host->connected && !is_cut_off(host))
        sim_after(host->sim, 1,
                  (SimEvent){notice_break, host, .epoch = &host->connection, .agent = host});
}

/* `last_ms` keeps one direction of a connection in order. */
static void carry(SimHost *host, int64_t *last_ms, SimEvent arrival)
{
    Sim *sim = host->sim;
    sim_check(sim, farm_message_check(arrival.message, NULL),
              "a message would be refused on arrival");
    if (is_cut_off(host) || sim_strikes(sim, SIM_LOSS, host)) {
        farm_message_free(arrival.message);
        return;
    }

    int64_t at_ms = sim->now_ms + sim_between(sim, 1, LONGEST_LATENCY_MS);
    at_ms += sim_lateness_ms(sim, sim_strikes(sim, SIM_DELAY, host));
    *last_ms = MAX(*last_ms, at_ms);
    int64_t ms = *last_ms - sim->now_ms;

    sim_after(sim, ms + sim_lateness_ms(sim, sim_strikes(sim, SIM_REORDER, host)), arrival);
    const SimFault *duplicate = sim_strikes(sim, SIM_DUPLICATE, host);
    if (duplicate) {
        arrival.message = farm_message_copy(arrival.message);
        sim_after(sim, ms + sim_lateness_ms(sim, duplicate), arrival);
    }
}

static void note_heard(SimHost *host, const Farm__FromAgent *message)
{
    Sim *sim = host->sim;
    host->heard_at_ms = sim->now_ms;
    for (size_t i = 0; i < message->n_results; i++)
        sim->reached[SIM_LATE_RESULT] += !sim_task(sim, message->results[i]->task)->open;
}

static void reach_coordinator(Sim *sim, const SimEvent *event)
{
    SimHost *host = event->subject;
    if (is_cut_off(host))
        return;
    if (sim->now_ms < sim->coordinator.frozen_until_ms) {
        SimEvent again = *event;
        again.message = farm_message_copy(event->message);
        sim_after(sim, sim->coordinator.frozen_until_ms - sim->now_ms, again);
        return;
    }

    FarmScheduler *scheduler = sim_coordinator_turn(sim);
    if (scheduler) {
        FarmRoute route;
        memcpy(&route, &(Address){host->index, event->id}, sizeof route);
        sim_trace_from_agent(host, event->message);
        note_heard(host, event->message);
        farm_scheduler_receive(scheduler, host->id, &route, event->message);
    } else if (event->id == host->connection && sim_chance(sim, 0.7)) {
        sim_network_break(host);
    }
}

void sim_network_to_coordinator(SimHost *host, const Farm__FromAgent *message)
{
    if (sim_check(host->sim, host->connected, "%s sends with no connection", host->record->name))
        carry(host, &host->last_out_ms,
              (SimEvent){reach_coordinator, host, .id = host->connection,
                         .message = farm_message_copy(message)});
}

static void note_released(Sim *sim, const uint64_t *ids, size_t n_ids)
{
    for (size_t i = 0; i < n_ids; i++)
        sim_task(sim, ids[i])->released = true;
}

static void reach_agent(Sim *sim, const SimEvent *event)
{
    SimHost *host = event->subject;
    const Farm__ToAgent *message = event->message;
    if (is_cut_off(host))
        return;
    sim_trace_to_agent(host, message);
    /* The agent counts its lease from the message that this names. */
    sim_check(sim,
              message->session != host->protocol->session ||
                  message->heard < host->protocol->next_out,
              "the coordinator has counted a message of %s twice", host->record->name);
    note_released(sim, message->committed, message->n_committed);
    note_released(sim, message->unwanted, message->n_unwanted);
    farm_protocol_receive(sim_agent_begin_turn(host), message);
    sim_agent_end_turn(host);
}

void sim_network_to_agent(Sim *sim, const FarmRoute *route, Farm__ToAgent *owned_message)
{
    Address address;
    memcpy(&address, route, sizeof address);
    SimHost *host = sim->hosts->pdata[address.host];
    sim_ledger_check_sent(host, owned_message);
    if (address.connection == host->connection)
        carry(host, &host->last_in_ms,
              (SimEvent){reach_agent, host, .epoch = &host->connection, .message = owned_message,
                         .agent = host});
    else
        farm_message_free(owned_message);
}
