/* Makes things go wrong, and counts how often they did. */
#include "tests/sim/world.h"

const char *sim_fault_name(SimFaultKind kind)
{
    static const char *const names[SIM_N_FAULTS] = {
        [SIM_LOSS] = "lost message",
        [SIM_DUPLICATE] = "duplicated message",
        [SIM_DELAY] = "delayed message",
        [SIM_REORDER] = "overtaken message",
        [SIM_FETCH_FAILURE] = "failed fetch",
        [SIM_UPLOAD_FAILURE] = "failed upload",
        [SIM_SLOW_TRANSFER] = "slow transfer",
        [SIM_FAILED_COMMIT] = "failed commit",
        [SIM_CRASH_BEFORE_COMMIT] = "crash before the commit",
        [SIM_CRASH_BEFORE_SENDING] = "crash after the commit",
        [SIM_RESTART] = "coordinator killed",
        [SIM_CLOCK_STEP] = "clock stepped",
        [SIM_FREEZE] = "coordinator frozen",
        [SIM_CANCEL] = "cancellation",
        [SIM_LINK_FAILURE] = "broken connection",
        [SIM_PARTITION] = "partition",
        [SIM_AGENT_FREEZE] = "agent frozen",
        [SIM_AGENT_KILL] = "agent killed",
        [SIM_POWER_CUT] = "power cut",
        [SIM_LEAVE] = "agent asked to leave",
        [SIM_FULL_DISK] = "full disk",
        [SIM_SUPERVISOR_DEATH] = "supervisor killed",
        [SIM_RUNNER_DEATH] = "runner killed",
    };
    return names[kind];
}

unsigned sim_times_struck(const Sim *sim, SimFaultKind kind)
{
    return sim->struck[kind];
}

static void note(Sim *sim, SimFaultKind kind, SimHost *host)
{
    sim->struck[kind]++;
    if (host)
        host->troubled = true;
    sim_trace(sim, host ? host->record->name : "coordinator", "FAULT: %s", sim_fault_name(kind));
}

const SimFault *sim_strikes(Sim *sim, SimFaultKind kind, SimHost *host)
{
    for (guint i = 0; i < sim->faults->len; i++) {
        const SimFault *fault = sim->faults->pdata[i];
        if (fault->kind == kind && (!fault->host || fault->host == host) &&
            sim->now_ms >= fault->at_ms && sim->now_ms < fault->at_ms + fault->for_ms &&
            !sim_chance(sim, fault->spared)) {
            note(sim, kind, host);
            return fault;
        }
    }
    return NULL;
}

/* Mostly short, which makes races, and at times longer than the lease. */
int64_t sim_lateness_ms(Sim *sim, const SimFault *fault)
{
    if (!fault || fault->late_ms)
        return fault ? fault->late_ms : 0;
    int64_t ms = sim_between(sim, 1, sim->lease_ms * 2);
    return 1 + (ms >> sim_between(sim, 0, 8));
}

/* One that has a shard of the living agent, or NULL. */
static SimSlot *pick_busy_slot(SimHost *host)
{
    size_t n_slots = host->record->slots, first = sim_between(host->sim, 0, (int64_t)n_slots - 1);
    for (size_t i = 0; i < n_slots; i++) {
        SimSlot *slot = &host->slots[(first + i) % n_slots];
        if (slot->teardown && !slot->orphaned)
            return slot;
    }
    return NULL;
}

static void notice_dead_slot(Sim *sim G_GNUC_UNUSED, const SimEvent *event)
{
    farm_protocol_slot_died(sim_agent_begin_turn(event->subject), event->id,
                            "its supervisor was killed");
    sim_agent_end_turn(event->subject);
}

static void notice_signal(Sim *sim G_GNUC_UNUSED, const SimEvent *event)
{
    farm_protocol_leave(sim_agent_begin_turn(event->subject));
    sim_agent_end_turn(event->subject);
}

static void strike_slot(Sim *sim, const SimFault *fault)
{
    SimHost *host = fault->host;
    SimSlot *slot = pick_busy_slot(host);
    if (!slot)
        return;
    note(sim, fault->kind, host);
    if (fault->kind == SIM_RUNNER_DEATH) {
        sim_slot_kill_runner(slot);
        return;
    }
    sim_slot_kill(slot);
    sim_now(sim, (SimEvent){notice_dead_slot, host, .epoch = &host->life, .id = slot - host->slots,
                            .agent = host});
}

static void strike_agent(Sim *sim, const SimFault *fault)
{
    SimHost *host = fault->host;
    if (!host->protocol)
        return;
    note(sim, fault->kind, host);
    if (fault->kind == SIM_LINK_FAILURE) {
        sim_network_break(host);
    } else if (fault->kind == SIM_AGENT_FREEZE) {
        sim_agent_freeze(host, fault->for_ms);
    } else if (fault->kind == SIM_AGENT_KILL) {
        sim_agent_kill(host, fault->for_ms);
    } else if (fault->kind == SIM_POWER_CUT) {
        sim_agent_cut_power(host, fault->for_ms);
    } else {
        host->away_ms = fault->for_ms;
        sim_now(sim, (SimEvent){notice_signal, host, .epoch = &host->life, .agent = host});
    }
}

static void strike(Sim *sim, const SimEvent *event)
{
    const SimFault *fault = event->subject;
    int64_t until_ms = sim->now_ms + fault->for_ms;
    switch (fault->kind) {
    case SIM_RESTART:
        note(sim, fault->kind, NULL);
        sim_coordinator_crash(sim, fault->for_ms);
        break;
    case SIM_CLOCK_STEP:
        note(sim, fault->kind, NULL);
        sim_step_wall(sim, fault->step_ms);
        break;
    case SIM_FREEZE:
        note(sim, fault->kind, NULL);
        sim->coordinator.frozen_until_ms = MAX(sim->coordinator.frozen_until_ms, until_ms);
        break;
    case SIM_CANCEL:
        note(sim, fault->kind, NULL);
        sim_client_cancel(sim, fault->run);
        break;
    case SIM_PARTITION:
        note(sim, fault->kind, fault->host);
        fault->host->cut_until_ms = MAX(fault->host->cut_until_ms, until_ms);
        break;
    case SIM_FULL_DISK:
        note(sim, fault->kind, fault->host);
        sim_fill_disk(fault->host, fault->for_ms);
        break;
    case SIM_SUPERVISOR_DEATH:
    case SIM_RUNNER_DEATH:
        strike_slot(sim, fault);
        break;
    default:
        strike_agent(sim, fault);
    }
}

void sim_inject(Sim *sim, SimFault fault)
{
    SimFault *kept = g_memdup2(&fault, sizeof fault);
    g_ptr_array_add(sim->faults, kept);
    int64_t over_ms = fault.at_ms + (fault.for_ms == SIM_FOREVER ? 0 : fault.for_ms);
    sim->calm_at_ms = MAX(sim->calm_at_ms, over_ms + fault.late_ms);
    if (fault.kind >= SIM_FIRST_TIMED_FAULT)
        sim_after(sim, fault.at_ms - sim->now_ms, (SimEvent){strike, .subject = kept});
}
