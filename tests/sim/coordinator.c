/* A stand-in for the daemon around the real scheduler, outbox and store. The store is in memory and
 * outlives each crash. What counts as saved is what SQLite itself says that it commits. */
#include "tests/sim/world.h"

#include "coordinator/restore.h"
#include "coordinator/store_db.h"

static FarmTime time_now(const Sim *sim)
{
    return (FarmTime){sim_clock_ms(sim, sim->coordinator.clock), sim_wall_ms(sim)};
}

static void hand_over_listing(Sim *sim, const SimEvent *event)
{
    const Farm__Result *result = event->message;
    FarmScheduler *scheduler = sim_coordinator_turn(sim);
    if (!scheduler) {
        SimEvent again = *event;
        again.message = farm_message_copy(result);
        sim_after(sim, RETRY_MS, again);
        return;
    }
    g_autoptr(GPtrArray) units = sim_listing_of(sim_task(sim, result->task)->cell);
    farm_scheduler_take_listing(scheduler, result, units, NULL);
}

static void carry_out(const FarmEffect *effect, void *user)
{
    Sim *sim = user;
    SimCoordinator *self = &sim->coordinator;
    switch (effect->kind) {
    case FARM_EFFECT_SAVE:
        farm_store_save(self->store, effect->record);
        g_ptr_array_add(self->saved, farm_message_copy(effect->record));
        break;
    case FARM_EFFECT_SAVE_HOST:
        farm_store_save_host(self->store, effect->host_id, effect->host);
        sim->reached[SIM_HOST_LOST] += effect->host->state == FARM__HOST__STATE__LOST;
        sim->reached[SIM_HOST_UNWELL] += effect->host->state == FARM__HOST__STATE__UNWELL;
        sim_trace(sim, "coordinator", "holds %s to be %s", effect->host->name,
                  farm_host_state_name(effect->host->state));
        break;
    case FARM_EFFECT_SEND:
        farm_outbox_post(self->outbox, effect->route, 0,
                         FARM_REPLY(AGENT, agent, (Farm__ToAgent *)effect->message));
        break;
    case FARM_EFFECT_LEARN:
        farm_store_learn(self->store, effect->subject, effect->timing, effect->is_lower_bound);
        break;
    case FARM_EFFECT_FORGET:
        farm_store_forget(self->store, effect->subject);
        break;
    case FARM_EFFECT_MERGE_COVERAGE:
        sim_merge_coverage(sim, effect);
        break;
    case FARM_EFFECT_READ_LISTING:
        sim_after(sim, sim_between(sim, 1, 200),
                  (SimEvent){hand_over_listing, .epoch = &self->life,
                             .message = farm_message_copy(effect->result)});
        break;
    }
}

static uint64_t recall(const FarmSubject *subject, const char *unit, void *user)
{
    return farm_store_recall(((Sim *)user)->coordinator.store, subject, unit);
}

static uint64_t recall_all(const FarmSubject *subject, int64_t *n_units, void *user)
{
    return farm_store_recall_all(((Sim *)user)->coordinator.store, subject, n_units);
}

static void load(Sim *sim)
{
    SimCoordinator *self = &sim->coordinator;
    self->awake_since_ms = sim->now_ms;
    /* A real clock does not show the same microsecond twice in a row. */
    uint64_t wall_us = (uint64_t)sim_wall_ms(sim) * 1000 + ++self->n_loads % 1000;
    FarmSchedulerSetup setup = {
        .lease_ms = sim->lease_ms,
        .host_wait_ms = SIM_HOST_WAIT_MS,
        .first_task = MAX(farm_store_last_task(self->store) + 1, wall_us),
        .emit = carry_out,
        .recall = recall,
        .recall_all = recall_all,
        .user = sim,
    };
    farm_scheduler_free(self->scheduler);
    self->scheduler = farm_scheduler_new(&setup, time_now(sim));

    farm_restore_scheduler(self->scheduler, self->store);
    sim_check(sim, farm_store_commit(self->store, NULL), "the store cannot be read");
    sim_ledger_check_kept(sim);
}

static const SimFault *strikes_turn(Sim *sim, SimFaultKind kind)
{
    return sim->coordinator.saved->len > 0 ? sim_strikes(sim, kind, NULL) : NULL;
}

/* Anything but 0 makes SQLite fail the commit, and undo its writes. */
static int on_commit(void *user)
{
    Sim *sim = user;
    SimCoordinator *self = &sim->coordinator;
    self->crash = strikes_turn(sim, SIM_CRASH_BEFORE_COMMIT);
    self->refused_commit = self->crash || strikes_turn(sim, SIM_FAILED_COMMIT);
    if (!self->refused_commit) {
        sim_ledger_commit(sim, self->saved);
        self->crash = strikes_turn(sim, SIM_CRASH_BEFORE_SENDING);
    }
    g_ptr_array_set_size(self->saved, 0);
    return self->refused_commit;
}

static void go_back(const GError *failure, void *user)
{
    Sim *sim = user;
    sim_check(sim, sim->coordinator.refused_commit, "the store refuses a turn: %s",
              failure->message);
    sim->coordinator.refused_commit = false;
    if (!sim->coordinator.crash)
        load(sim);
}

static void send_reply(const FarmRoute *route, GBytes *packed, void *user)
{
    Sim *sim = user;
    if (sim->coordinator.crash)
        return;
    g_autoptr(Farm__Reply) reply = farm_message_unpack(
        &farm__reply__descriptor, g_bytes_get_data(packed, NULL), g_bytes_get_size(packed));
    if (reply->body_case == FARM__REPLY__BODY_AGENT)
        sim_network_to_agent(sim, route, g_steal_pointer(&reply->agent));
    else
        sim_client_hear(sim, reply);
}

static FarmOutbox *outbox_new(Sim *sim)
{
    return farm_outbox_new(&(FarmOutboxSetup){send_reply, go_back, sim});
}

static void end_turn(Sim *sim, const SimEvent *event G_GNUC_UNUSED)
{
    SimCoordinator *self = &sim->coordinator;
    farm_scheduler_finish_turn(self->scheduler);
    farm_outbox_commit_and_send(self->outbox, self->store);
    self->in_turn = false;
    if (self->crash)
        sim_coordinator_crash(sim, sim_lateness_ms(sim, g_steal_pointer(&self->crash)));
    else
        sim_rules_check_leases(sim);
}

static void lose_turn(Sim *sim)
{
    SimCoordinator *self = &sim->coordinator;
    sim_store_lose_turn(self->store);
    g_ptr_array_set_size(self->saved, 0);
    farm_outbox_free(self->outbox);
    self->outbox = outbox_new(sim);
    self->in_turn = false;
}

FarmScheduler *sim_coordinator_turn(Sim *sim)
{
    SimCoordinator *self = &sim->coordinator;
    if (!self->scheduler || sim->now_ms < self->frozen_until_ms)
        return NULL;
    if (!self->in_turn) {
        self->in_turn = true;
        if (sim->now_ms - self->last_turn_ms > 2 * TICK_MS)
            self->awake_since_ms = sim->now_ms;
        self->last_turn_ms = sim->now_ms;
        farm_scheduler_advance(self->scheduler, time_now(sim));
        sim_after(sim, sim_between(sim, 0, 2), (SimEvent){end_turn, .epoch = &self->life});
    }
    return self->scheduler;
}

static void tick(Sim *sim, const SimEvent *event)
{
    sim_after(sim, TICK_MS, *event);
    FarmScheduler *scheduler = sim_coordinator_turn(sim);
    /* As for someone who follows each run. Only a crash or a sanitizer can object. */
    for (guint i = 0; scheduler && i < sim->runs->len; i++) {
        g_autoptr(Farm__Progress) progress = farm_message_new(&farm__progress__descriptor);
        farm_scheduler_describe(scheduler, i + 1, progress);
        g_free(farm_scheduler_explain(scheduler, i + 1, 1, sim->now_ms / TICK_MS % 8));
    }
}

static void start(Sim *sim, const SimEvent *event G_GNUC_UNUSED)
{
    sim_trace(sim, "coordinator", "starts");
    load(sim);
    sim_after(sim, TICK_MS, (SimEvent){tick, .epoch = &sim->coordinator.life});
}

void sim_coordinator_crash(Sim *sim, int64_t down_ms)
{
    SimCoordinator *self = &sim->coordinator;
    lose_turn(sim);
    g_clear_pointer(&self->scheduler, farm_scheduler_free);
    self->life++;
    self->frozen_until_ms = 0;
    sim_after(sim, down_ms, (SimEvent){start, .epoch = &self->life});

    /* A machine that loses power closes no connection. */
    bool silently = sim_chance(sim, 0.3);
    if (silently)
        sim_clock_restart(sim, &self->clock);
    for (guint i = 0; !silently && i < sim->hosts->len; i++)
        sim_network_break(sim->hosts->pdata[i]);
}

void sim_coordinator_init(Sim *sim)
{
    SimCoordinator *self = &sim->coordinator;
    self->store = sim_store_new();
    self->saved = g_ptr_array_new_with_free_func(farm_message_free);
    self->outbox = outbox_new(sim);
    sqlite3_commit_hook(sqlite3_db_handle(farm_db_statement(self->store, "COMMIT")), on_commit,
                        sim);
    start(sim, NULL);
}

void sim_coordinator_clear(Sim *sim)
{
    SimCoordinator *self = &sim->coordinator;
    farm_scheduler_free(self->scheduler);
    sim_store_free(self->store);
    g_ptr_array_unref(self->saved);
    farm_outbox_free(self->outbox);
}
