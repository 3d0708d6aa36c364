/* The supervisor's dealings with its agent. */
#include "agent/supervisor/slot.h"

#include "agent/channel.h"
#include "agent/spool.h"
#include "base/process.h"

#include <signal.h>
#include <unistd.h>

static void take_order(FarmSlot *slot, Farm__ShardOrder *owned_order)
{
    g_autoptr(Farm__ShardOrder) order = owned_order;
    bool opens = order->opening && !slot->first_order;
    /* Any other order crossed the end of its shard on the way. */
    if (!opens && (!slot->first_order || slot->first_order->shard != order->shard))
        return;

    for (size_t i = 0; i < order->n_assignments; i++)
        g_queue_push_tail(&slot->assignments, g_steal_pointer(&order->assignments[i]));
    order->n_assignments = 0;
    slot->closing |= order->close;
    slot->stopping |= order->stop;
    if (opens) {
        slot->opening = order->opening;
        slot->first_order = g_steal_pointer(&order);
    }
}

static void read_orders(FarmSlot *slot)
{
    FarmChannelStatus status;
    void *order = NULL;
    while ((status = farm_channel_receive(FARM_CHANNEL_FD, &farm__shard_order__descriptor,
                                          &order)) == FARM_CHANNEL_OK)
        take_order(slot, order);
    slot->dismissed |= status == FARM_CHANNEL_CLOSED;
}

static void read_signals(FarmSlot *slot)
{
    for (int signal; (signal = farm_signals_next(slot->signals));)
        slot->dismissed |= signal != SIGCHLD;
}

/* A server would block on a full pipe, and die on a closed one. */
static void discard_setup_output(FarmSlot *slot)
{
    char buffer[64 * 1024];
    if (read(slot->setup_output, buffer, sizeof buffer) == 0)
        farm_close(&slot->setup_output);
}

void farm_slot_wait(FarmSlot *slot, struct pollfd *watched, size_t n_watched, int64_t timeout_ms)
{
    enum {
        ORDERS,
        SIGNALS,
        SETUP_OUTPUT,
        WATCHED
    };
    struct pollfd fds[WATCHED + FARM_SLOT_MAX_WATCHED] = {
        [ORDERS] = {slot->dismissed || slot->runner ? -1 : FARM_CHANNEL_FD, POLLIN},
        [SIGNALS] = {slot->signals, POLLIN},
        [SETUP_OUTPUT] = {slot->setup_output, POLLIN},
    };
    for (size_t i = 0; i < n_watched; i++)
        fds[WATCHED + i] = (struct pollfd){.fd = watched[i].fd, .events = POLLIN};
    poll(fds, WATCHED + n_watched, (int)MIN(timeout_ms, G_MAXINT));

    for (size_t i = 0; i < n_watched; i++)
        watched[i].revents = fds[WATCHED + i].revents;
    if (fds[ORDERS].revents)
        read_orders(slot);
    if (fds[SIGNALS].revents)
        read_signals(slot);
    if (fds[SETUP_OUTPUT].revents)
        discard_setup_output(slot);
}

bool farm_slot_must_stop(const FarmSlot *slot)
{
    return slot->stopping || slot->dismissed;
}

static bool tell_agent(FarmSlot *slot, const Farm__SlotEvent *event)
{
    g_autoptr(GBytes) packed = farm_message_pack(event);
    bool told = farm_channel_send(FARM_CHANNEL_FD, packed, 0) == FARM_CHANNEL_OK;
    slot->dismissed |= !told;
    return told;
}

void farm_slot_report(FarmSlot *slot, const Farm__Result *result)
{
    Farm__SlotEvent event = FARM__SLOT_EVENT__INIT;
    event.event_case = FARM__SLOT_EVENT__EVENT_RESULT;
    event.result = (Farm__Result *)result;
    if (tell_agent(slot, &event))
        return;
    g_autofree char *folder = farm_spool_task_folder(slot->home, result->task);
    farm_remove_tree(folder, NULL);
}

void farm_slot_report_log_growth(FarmSlot *slot, uint64_t task)
{
    Farm__SlotEvent event = FARM__SLOT_EVENT__INIT;
    event.event_case = FARM__SLOT_EVENT__EVENT_LOG_GREW;
    event.log_grew = task;
    tell_agent(slot, &event);
}
