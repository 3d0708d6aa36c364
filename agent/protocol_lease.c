/* The agent's own reckoning of its lease, for the holders of `farm:` locks.
 *
 * The coordinator counts a lease from when it heard a message, and the agent from when it sent that
 * message, so the agent's always ends first. A shard that has outlived one is stopped and gets no
 * other, since its lock may have been granted again. */
#include "agent/protocol_state.h"

void farm_lease_note_sending(FarmProtocol *protocol)
{
    if (protocol->next_out == 0) {
        g_array_set_size(protocol->unheard_ms, 0);
        protocol->first_unheard = 0;
    }
    g_array_append_val(protocol->unheard_ms, protocol->now_ms);
}

void farm_lease_stamp(const FarmProtocol *protocol, Farm__ShardOrder *order)
{
    order->lease_end_ms = protocol->lease_end_ms;
    order->lease_ms = (uint64_t)protocol->lease_ms;
}

int64_t farm_lease_enforce(FarmProtocol *protocol)
{
    int64_t due_ms = INT64_MAX;
    FARM_EACH (HeldShard, shard, &protocol->shards) {
        if (!shard->is_leased)
            continue;
        if (protocol->now_ms < protocol->lease_end_ms) {
            due_ms = protocol->lease_end_ms;
        } else {
            shard->is_leased = false;
            farm_held_stop(protocol, shard);
        }
    }
    return due_ms;
}

void farm_lease_renew(FarmProtocol *protocol, uint64_t heard)
{
    farm_lease_enforce(protocol);
    uint64_t index = heard - protocol->first_unheard;
    if (heard < protocol->first_unheard || index >= protocol->unheard_ms->len)
        return;
    protocol->lease_end_ms =
        g_array_index(protocol->unheard_ms, int64_t, index) + protocol->lease_ms;
    g_array_remove_range(protocol->unheard_ms, 0, index + 1);
    protocol->first_unheard = heard + 1;

    FARM_EACH (HeldShard, shard, &protocol->shards) {
        if (!shard->is_leased || shard->state != SHARD_RUNNING)
            continue;
        Farm__ShardOrder order = FARM__SHARD_ORDER__INIT;
        order.shard = shard->id;
        farm_lease_stamp(protocol, &order);
        farm_held_emit(protocol,
                       (FarmAgentEffect){FARM_AGENT_ORDER, .slot = shard->slot, .order = &order});
    }
}

bool farm_lease_is_needed(const FarmProtocol *protocol)
{
    FARM_EACH (HeldShard, shard, &protocol->shards)
        if (shard->is_leased)
            return true;
    return false;
}
