/* A stand-in for `farm submit` and `farm cancel`: each asks again until the answer is on disk. */
#include "tests/sim/world.h"

enum {
    SUBMISSION,
    CANCELLATION,
    N_REQUESTS,
};

/* The request's id tells what was asked for which run. */
static void acknowledge(Sim *sim, uint64_t number, unsigned request)
{
    Farm__Empty empty = FARM__EMPTY__INIT;
    farm_outbox_post(sim->coordinator.outbox, &(FarmRoute){0}, number * N_REQUESTS + request,
                     FARM_REPLY(DONE, done, &empty));
}

void sim_client_hear(Sim *sim, const Farm__Reply *reply)
{
    if (reply->body_case == FARM__REPLY__BODY_FAILURE)
        return;
    uint64_t number = reply->id / N_REQUESTS;
    const SimRun *run = g_hash_table_lookup(sim->runs_by_number, GSIZE_TO_POINTER(number));
    if (sim_check(sim, run->record, "run %" PRIu64 " is acknowledged before it is saved", number))
        sim_check(sim,
                  reply->id % N_REQUESTS == SUBMISSION || run->record->cancelled ||
                      run->record->state == FARM__RUN__STATE__DONE,
                  "the cancellation of run %" PRIu64 " is acknowledged before it is saved", number);
}

static void submit(Sim *sim, const SimEvent *event)
{
    SimRun *run = event->subject;
    if (run->record)
        return;
    sim_after(sim, RETRY_MS, *event);
    FarmScheduler *scheduler = sim_coordinator_turn(sim);
    if (!scheduler)
        return;

    uint64_t number = farm_store_last_run(sim->coordinator.store) + 1;
    g_autoptr(GPtrArray) plan = sim_plan_of(run);
    sim_trace(sim, "client", "submits run %" PRIu64, number);
    g_hash_table_insert(sim->runs_by_number, GSIZE_TO_POINTER(number), run);
    farm_scheduler_submit(scheduler, number, run->submission, plan);
    acknowledge(sim, number, SUBMISSION);
}

void sim_client_submit(Sim *sim, SimRun *run)
{
    sim_after(sim, run->at_ms - sim->now_ms, (SimEvent){submit, .subject = run});
}

static void cancel(Sim *sim, const SimEvent *event)
{
    SimRun *run = event->subject;
    if (run->record && (run->record->cancelled || run->record->state == FARM__RUN__STATE__DONE))
        return;
    sim_after(sim, RETRY_MS, *event);
    FarmScheduler *scheduler = run->record ? sim_coordinator_turn(sim) : NULL;
    if (!scheduler)
        return;

    sim_trace(sim, "client", "cancels run %" PRIu64, run->record->number);
    run->was_cancelled = true;
    farm_scheduler_cancel(scheduler, run->record->number);
    /* As the daemon does, to answer with the run as it now is. */
    farm_scheduler_finish_turn(scheduler);
    acknowledge(sim, run->record->number, CANCELLATION);
}

void sim_client_cancel(Sim *sim, SimRun *run)
{
    sim_after(sim, 0, (SimEvent){cancel, .subject = run});
}

void sim_drain(Sim *sim, SimHost *host, bool drained)
{
    FarmScheduler *scheduler = sim_coordinator_turn(sim);
    if (scheduler)
        farm_scheduler_drain(scheduler, host->id, drained);
}

char *sim_explain(Sim *sim, const SimUnit *unit)
{
    return farm_scheduler_explain(sim->coordinator.scheduler, unit->record->run, unit->record->cell,
                                  unit->record->index);
}
