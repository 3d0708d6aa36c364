/* Tells a host whatever it has not been told in this session. */
#include "shard/scheduler/state.h"

#include "shard/needs.h"

static void send_message(FarmScheduler *scheduler, Host *host, Farm__ShardOrder *order)
{
    Farm__ToAgent message = FARM__TO_AGENT__INIT;
    message.session = host->session;
    message.sequence = host->next_out++;
    message.lease_ms = host->welcomed ? 0 : scheduler->setup.lease_ms;
    host->welcomed = true;
    message.committed = (uint64_t *)host->committed->data;
    message.n_committed = host->committed->len;
    message.unwanted = (uint64_t *)host->unwanted->data;
    message.n_unwanted = host->unwanted->len;
    message.order = order;
    farm_sched_emit(scheduler,
                    (FarmEffect){FARM_EFFECT_SEND, .route = &host->route, .message = &message});
    g_array_set_size(host->committed, 0);
    g_array_set_size(host->unwanted, 0);
}

static Farm__Assignment *assignment_for(const Task *task)
{
    Farm__Assignment *assignment = farm_message_new(&farm__assignment__descriptor);
    assignment->task = task->record->id;
    assignment->attempt = task->record->attempt;
    if (task->unit)
        assignment->unit =
            farm_unit_with_rules(task->shard->cell->record->recipe, task->unit->record->unit);
    return assignment;
}

static Farm__ShardOpening opening_for(const Shard *shard)
{
    const Farm__Submission *submission = shard->cell->run->record->submission;
    Farm__ShardOpening opening = FARM__SHARD_OPENING__INIT;
    opening.run = shard->cell->record->run;
    opening.recipe = shard->cell->record->recipe;
    opening.snapshot = submission->snapshot;
    opening.folder = submission->folder;
    opening.env = submission->env;
    opening.n_env = submission->n_env;
    opening.setup_task = shard->setup->record->id;
    opening.teardown_task = shard->teardown->record->id;
    return opening;
}

/* Returns whether there was anything to say. */
static bool send_order(FarmScheduler *scheduler, Shard *shard)
{
    Farm__ShardOrder order = FARM__SHARD_ORDER__INIT;
    Farm__ShardOpening opening;
    order.shard = shard->id;
    if (shard->setup && shard->teardown && !shard->setup->sent) {
        opening = opening_for(shard);
        order.opening = &opening;
    }

    g_autoptr(GPtrArray) assignments = g_ptr_array_new_with_free_func(farm_message_free);
    FARM_EACH (Task, task, &shard->tasks) {
        if (!task->sent && task != shard->setup && task != shard->teardown)
            g_ptr_array_add(assignments, assignment_for(task));
        task->sent = true;
    }
    order.assignments = (Farm__Assignment **)assignments->pdata;
    order.n_assignments = assignments->len;
    order.close = shard->closing && !shard->close_sent;
    order.stop = shard->cell->run->record->cancelled && !shard->stop_sent;
    shard->close_sent |= order.close;
    shard->stop_sent |= order.stop;

    if (!order.opening && order.n_assignments == 0 && !order.close && !order.stop)
        return false;
    send_message(scheduler, shard->host, &order);
    return true;
}

void farm_sched_send_orders(FarmScheduler *scheduler, Host *host)
{
    bool sent = false;
    FARM_EACH (Shard, shard, &host->shards)
        if (shard->incarnation == host->incarnation)
            sent |= send_order(scheduler, shard);
    if (!sent)
        send_message(scheduler, host, NULL);
}
