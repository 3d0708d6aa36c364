/* The shards and tasks that an agent holds, from their orders to their results. */
#include "agent/protocol_state.h"

#include "agent/stash.h"
#include "base/text.h"
#include "shard/needs.h"

enum {
    HOLD_BACK_MS = 40,
};

void farm_held_emit(FarmProtocol *protocol, FarmAgentEffect effect)
{
    protocol->setup.emit(&effect, protocol->setup.user);
}

static HeldTask *find_task(const FarmProtocol *protocol, uint64_t id)
{
    return g_hash_table_lookup(protocol->tasks_by_id, &id);
}

static HeldShard *find_shard(const FarmProtocol *protocol, uint64_t id)
{
    FARM_EACH (HeldShard, shard, &protocol->shards)
        if (shard->id == id)
            return shard;
    return NULL;
}

static HeldTask *hold(FarmProtocol *protocol, uint64_t id, HeldShard *shard)
{
    HeldTask *task = g_new0(HeldTask, 1);
    *task = (HeldTask){.id = id, .shard = shard, .arrived_ms = protocol->now_ms, .link.data = task};
    g_queue_push_tail_link(&protocol->tasks, &task->link);
    g_hash_table_insert(protocol->tasks_by_id, &task->id, task);
    if (shard && id != shard->teardown_task)
        g_queue_push_tail(&shard->tasks, task);
    return task;
}

static void task_free(FarmProtocol *protocol, HeldTask *task)
{
    g_hash_table_remove(protocol->tasks_by_id, &task->id);
    g_queue_unlink(&protocol->tasks, &task->link);
    farm_message_free(task->result);
    g_free(task);
}

static void forget(FarmProtocol *protocol, HeldTask *task)
{
    farm_held_emit(protocol, (FarmAgentEffect){FARM_AGENT_FORGET, .id = task->id});
    task_free(protocol, task);
}

static void keep_result(FarmProtocol *protocol, HeldTask *task, const Farm__Result *result)
{
    task->result = farm_message_copy(result);
    task->uploading = farm_blob_is_apart(result->log) || farm_result_has_files(result);
    if (task->uploading)
        farm_held_emit(protocol, (FarmAgentEffect){FARM_AGENT_UPLOAD, .result = result});
}

/* While a shard has as much work in hand as it has done, its results wait for one another, and
 * share a message and a commit. */
static void schedule_sending(FarmProtocol *protocol, HeldShard *shard)
{
    bool can_wait = shard && ++shard->n_held_back < shard->tasks.length;
    protocol->results_due_ms =
        MIN(protocol->results_due_ms, protocol->now_ms + (can_wait ? HOLD_BACK_MS : 0));
}

static void end_task(FarmProtocol *protocol, HeldTask *task, const Farm__Result *result)
{
    Farm__Result excused = FARM__RESULT__INIT;
    if (farm_health_excuses(protocol, task, result)) {
        excused.task = result->task;
        excused.ending = FARM__RESULT__ENDING__LOST;
        excused.detail = protocol->last_ailment;
        excused.duration_us = result->duration_us;
        excused.log = result->log;
        result = &excused;
    }
    if (task->shard) {
        g_queue_remove(&task->shard->tasks, task);
        task->shard->last_result_ms = protocol->now_ms;
    }
    schedule_sending(protocol, task->shard);
    task->shard = NULL;
    if (task->unwanted) {
        forget(protocol, task);
        return;
    }
    farm_held_emit(protocol, (FarmAgentEffect){FARM_AGENT_SPOOL, .result = result});
    keep_result(protocol, task, result);
}

static void end_task_as(FarmProtocol *protocol, HeldTask *task, Farm__Result__Ending ending,
                        const char *detail)
{
    g_autofree char *clean = farm_text_clean(detail, -1, FARM_MAX_DETAIL_BYTES);
    Farm__Result result = FARM__RESULT__INIT;
    result.task = task->id;
    result.ending = ending;
    result.detail = clean;
    end_task(protocol, task, &result);
}

static void shard_free(FarmProtocol *protocol, HeldShard *shard)
{
    if (shard->state == SHARD_RUNNING)
        protocol->slots[shard->slot] = NULL;
    g_queue_remove(&protocol->shards, shard);
    g_queue_clear_full(&shard->orders, farm_message_free);
    g_queue_clear(&shard->tasks);
    g_free(shard->stash_key);
    g_free(shard);
}

/* Gives a result to every task that lacks one. Only the first can have started. */
static void end_shard(FarmProtocol *protocol, HeldShard *shard, Farm__Result__Ending first_ending,
                      const char *detail)
{
    HeldTask *teardown = find_task(protocol, shard->teardown_task);
    if (teardown && teardown->shard)
        g_queue_push_tail(&shard->tasks, teardown);
    if (shard->tasks.head)
        end_task_as(protocol, shard->tasks.head->data, first_ending, detail);
    while (shard->tasks.head)
        end_task_as(protocol, shard->tasks.head->data, FARM__RESULT__ENDING__UNSTARTED, "");
    shard_free(protocol, shard);
}

static void pass_on(FarmProtocol *protocol, HeldShard *shard, const Farm__ShardOrder *order)
{
    if (shard->state == SHARD_RUNNING)
        farm_held_emit(protocol,
                       (FarmAgentEffect){FARM_AGENT_ORDER, .slot = shard->slot, .order = order});
    else
        g_queue_push_tail(&shard->orders, farm_message_copy(order));
}

void farm_held_stop(FarmProtocol *protocol, HeldShard *shard)
{
    if (shard->state != SHARD_RUNNING) {
        end_shard(protocol, shard, FARM__RESULT__ENDING__UNSTARTED, "");
    } else if (!shard->stopping) {
        shard->stopping = true;
        Farm__ShardOrder order = FARM__SHARD_ORDER__INIT;
        order.shard = shard->id;
        order.stop = true;
        pass_on(protocol, shard, &order);
    }
}

void farm_held_stop_all(FarmProtocol *protocol)
{
    FARM_EACH (HeldShard, shard, &protocol->shards)
        farm_held_stop(protocol, shard);
}

static HeldShard *open_shard(FarmProtocol *protocol, const Farm__ShardOrder *order)
{
    HeldShard *shard = g_new0(HeldShard, 1);
    shard->id = order->shard;
    shard->setup_task = order->opening->setup_task;
    shard->teardown_task = order->opening->teardown_task;
    shard->is_leased = farm_recipe_has_wide_lock(order->opening->recipe);
    shard->stash_key = farm_stash_key(order->opening);
    g_queue_push_tail(&protocol->shards, shard);
    hold(protocol, shard->setup_task, shard)->prepares = *order->opening->recipe->setup;
    hold(protocol, shard->teardown_task, shard);
    return shard;
}

static bool note_if_new(const FarmProtocol *protocol, GHashTable *given, const uint64_t *task)
{
    return !find_task(protocol, *task) && g_hash_table_add(given, (void *)task);
}

bool farm_held_is_new(const FarmProtocol *protocol, const Farm__ShardOrder *order)
{
    g_autoptr(GHashTable) given = g_hash_table_new(g_int64_hash, g_int64_equal);
    const Farm__ShardOpening *opening = order->opening;
    bool is_new = !opening || (!find_shard(protocol, order->shard) &&
                               note_if_new(protocol, given, &opening->setup_task) &&
                               note_if_new(protocol, given, &opening->teardown_task));
    for (size_t i = 0; is_new && i < order->n_assignments; i++)
        is_new = note_if_new(protocol, given, &order->assignments[i]->task);
    return is_new;
}

void farm_held_take_order(FarmProtocol *protocol, const Farm__ShardOrder *order)
{
    /* The scheduler sends a task again only if this session's Hello did not name it. */
    HeldShard *shard =
        order->opening ? open_shard(protocol, order) : find_shard(protocol, order->shard);
    for (size_t i = 0; i < order->n_assignments; i++) {
        HeldTask *task = hold(protocol, order->assignments[i]->task, shard);
        task->prepares = !order->assignments[i]->unit;
        if (!shard)
            end_task_as(protocol, task, FARM__RESULT__ENDING__UNSTARTED, "");
    }
    if (!shard)
        return;

    if (order->stop || protocol->leaving) {
        farm_held_stop(protocol, shard);
        return;
    }
    pass_on(protocol, shard, order);
    if (order->opening)
        farm_held_emit(protocol, (FarmAgentEffect){FARM_AGENT_FETCH, .id = shard->id,
                                                   .opening = order->opening});
}

void farm_held_release(FarmProtocol *protocol, uint64_t id)
{
    HeldTask *task = find_task(protocol, id);
    if (task && task->result) {
        forget(protocol, task);
    } else if (task) {
        task->unwanted = true;
        farm_held_stop(protocol, task->shard);
    }
}

static char *stash_name(size_t slot, const char *key)
{
    return g_strdup_printf("%zu/%s", slot, key);
}

void farm_protocol_note_stash(FarmProtocol *protocol, size_t slot, const char *key)
{
    g_hash_table_add(protocol->stashes, stash_name(slot, key));
}

/* The first free slot, unless another has the shard's cache. SIZE_MAX if none is free. */
static size_t choose_slot(const FarmProtocol *protocol, const HeldShard *shard)
{
    size_t first_free = SIZE_MAX;
    for (size_t slot = 0; slot < protocol->setup.host->slots; slot++) {
        if (protocol->slots[slot])
            continue;
        g_autofree char *name = shard->stash_key ? stash_name(slot, shard->stash_key) : NULL;
        if (!name || g_hash_table_contains(protocol->stashes, name))
            return slot;
        first_free = MIN(first_free, slot);
    }
    return first_free;
}

void farm_held_fill_slots(FarmProtocol *protocol)
{
    FARM_EACH (HeldShard, shard, &protocol->shards) {
        if (shard->state != SHARD_WAITING)
            continue;
        size_t slot = choose_slot(protocol, shard);
        if (slot == SIZE_MAX)
            return;

        protocol->slots[slot] = shard;
        shard->slot = slot;
        shard->state = SHARD_RUNNING;
        if (shard->stash_key)
            farm_protocol_note_stash(protocol, slot, shard->stash_key);
        if (shard->is_leased)
            farm_lease_stamp(protocol, g_queue_peek_head(&shard->orders));
        for (Farm__ShardOrder *order; (order = g_queue_pop_head(&shard->orders));) {
            pass_on(protocol, shard, order);
            farm_message_free(order);
        }
    }
}

void farm_held_clear(FarmProtocol *protocol)
{
    FARM_EACH (HeldShard, shard, &protocol->shards)
        shard_free(protocol, shard);
    FARM_EACH (HeldTask, task, &protocol->tasks)
        task_free(protocol, task);
}

void farm_protocol_restore(FarmProtocol *protocol, const Farm__Result *result)
{
    HeldTask *task = hold(protocol, result->task, NULL);
    task->from_spool = true;
    keep_result(protocol, task, result);
}

void farm_protocol_gathered(FarmProtocol *protocol, uint64_t id, const Farm__ShardOpening *opening)
{
    HeldShard *shard = find_shard(protocol, id);
    if (!shard || shard->state != SHARD_FETCHING)
        return;
    Farm__ShardOrder *order = g_queue_peek_head(&shard->orders);
    farm_message_free(order->opening);
    order->opening = farm_message_copy(opening);
}

void farm_protocol_fetched(FarmProtocol *protocol, uint64_t id, const char *failure)
{
    HeldShard *shard = find_shard(protocol, id);
    /* The fetch may be for an earlier opening of the same shard. */
    if (!shard || shard->state != SHARD_FETCHING)
        return;
    if (failure)
        end_shard(protocol, shard, FARM__RESULT__ENDING__FAULT, failure);
    else
        shard->state = SHARD_WAITING;
}

void farm_protocol_uploaded(FarmProtocol *protocol, uint64_t id, const char *failure)
{
    HeldTask *task = find_task(protocol, id);
    if (!task || !task->uploading)
        return;
    task->uploading = false;
    schedule_sending(protocol, NULL);
    if (!failure)
        return;

    /* The spool is not flushed, so a power cut may have damaged it: that is a lost host. */
    g_autofree char *detail = g_strconcat("its results could not be delivered: ", failure, NULL);
    g_clear_pointer(&task->result, farm_message_free);
    end_task_as(protocol, task,
                task->from_spool ? FARM__RESULT__ENDING__LOST : FARM__RESULT__ENDING__FAULT,
                detail);
}

void farm_protocol_slot_result(FarmProtocol *protocol, const Farm__Result *result)
{
    /* The supervisor may have seen the end of the lease before we did. */
    farm_lease_enforce(protocol);
    HeldTask *task = find_task(protocol, result->task);
    HeldShard *shard = task ? task->shard : NULL;
    if (!shard)
        return;
    shard->is_blocked |= result->ending == FARM__RESULT__ENDING__BLOCKED;
    end_task(protocol, task, result);
    if (result->task != shard->teardown_task)
        return;
    if (shard->stopping || shard->is_blocked)
        end_shard(protocol, shard, FARM__RESULT__ENDING__UNSTARTED, "");
    else
        end_shard(protocol, shard, FARM__RESULT__ENDING__LOST,
                  "the process that ran it was killed");
}

void farm_protocol_slot_died(FarmProtocol *protocol, size_t slot, const char *how)
{
    if (protocol->slots[slot])
        end_shard(protocol, protocol->slots[slot], FARM__RESULT__ENDING__LOST, how);
}
