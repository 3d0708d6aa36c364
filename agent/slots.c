#include "agent/slots.h"

#include "agent/channel.h"
#include "agent/family.h"
#include "base/files.h"
#include "base/process.h"

#include <glib-unix.h>
#include <sys/socket.h>
#include <sys/wait.h>

typedef struct {
    FarmSlots *slots;
    size_t index;
    pid_t pid; /* 0: there is no supervisor */
    int fd;
    FarmLease *lease;
    GQueue unsent;
    guint read_watch, write_watch, failure_notice;
    char *failure; /* why none could be started */
} Slot;

struct FarmSlots {
    FarmSlotsSetup setup;
    Slot *each;
};

FarmSlots *farm_slots_new(const FarmSlotsSetup *setup)
{
    FarmSlots *slots = g_new0(FarmSlots, 1);
    slots->setup = *setup;
    slots->each = g_new0(Slot, setup->n_slots);
    for (size_t i = 0; i < setup->n_slots; i++)
        slots->each[i] = (Slot){.slots = slots, .index = i, .fd = -1};
    farm_family_adopt_orphans();
    return slots;
}

static void hang_up(Slot *slot)
{
    g_clear_handle_id(&slot->read_watch, g_source_remove);
    g_clear_handle_id(&slot->write_watch, g_source_remove);
    g_clear_handle_id(&slot->failure_notice, g_source_remove);
    g_queue_clear_full(&slot->unsent, (GDestroyNotify)g_bytes_unref);
    g_clear_pointer(&slot->failure, g_free);
    g_clear_pointer(&slot->lease, farm_channel_unmap_lease);
    farm_close(&slot->fd);
}

void farm_slots_free(FarmSlots *slots)
{
    if (!slots)
        return;
    for (size_t i = 0; i < slots->setup.n_slots; i++)
        hang_up(&slots->each[i]);
    for (size_t i = 0; i < slots->setup.n_slots; i++)
        if (slots->each[i].pid)
            TEMP_FAILURE_RETRY(waitpid(slots->each[i].pid, NULL, 0));
    farm_family_kill(NULL, 0);
    g_free(slots->each);
    g_free(slots);
}

static FarmChannelStatus read_events(Slot *slot)
{
    const FarmSlotsSetup *setup = &slot->slots->setup;
    FarmChannelStatus status;
    void *event = NULL;
    while ((status = farm_channel_receive(slot->fd, &farm__slot_event__descriptor, &event)) ==
           FARM_CHANNEL_OK) {
        setup->on_event(event, setup->user);
        farm_message_free(event);
    }
    return status;
}

static gboolean on_readable(gint fd G_GNUC_UNUSED, GIOCondition condition G_GNUC_UNUSED,
                            gpointer user)
{
    Slot *slot = user;
    if (read_events(slot) != FARM_CHANNEL_CLOSED)
        return G_SOURCE_CONTINUE;
    slot->read_watch = 0;
    return G_SOURCE_REMOVE;
}

static gboolean send_unsent(gint fd, GIOCondition condition G_GNUC_UNUSED, gpointer user)
{
    Slot *slot = user;
    while (slot->unsent.head) {
        if (farm_channel_send(fd, slot->unsent.head->data, MSG_DONTWAIT) == FARM_CHANNEL_WAIT)
            return G_SOURCE_CONTINUE;
        g_bytes_unref(g_queue_pop_head(&slot->unsent));
    }
    slot->write_watch = 0;
    return G_SOURCE_REMOVE;
}

static bool start_supervisor(Slot *slot, GError **error)
{
    int fds[2];
    if (!farm_channel_open(fds, error))
        return false;
    g_auto(FarmFd) far_end = fds[1];
    slot->fd = fds[0];
    g_auto(FarmFd) lease_fd = -1;
    slot->lease = farm_channel_map_lease(&lease_fd, error);
    if (!slot->lease)
        return false;

    const FarmSlotsSetup *setup = &slot->slots->setup;
    g_autofree char *index = g_strdup_printf("%zu", slot->index);
    const char *argv[] = {"desk-agent", "supervise", setup->home, index, setup->host, NULL};
    /* Our own image, even if an upgrade has replaced the file. */
    FarmSpawn spawn = {.program = "/proc/self/exe",
                       .argv = (char **)argv,
                       .fds = {FARM_NULL_FD, FARM_NULL_FD, STDERR_FILENO, far_end, lease_fd},
                       .n_fds = FARM_LEASE_FD + 1};
    pid_t pid = farm_spawn(&spawn, error);
    if (pid < 0)
        return false;
    slot->pid = pid;
    slot->read_watch = g_unix_fd_add(slot->fd, G_IO_IN, on_readable, slot);
    return true;
}

static gboolean report_failure(gpointer user)
{
    Slot *slot = user;
    g_autofree char *how = g_steal_pointer(&slot->failure);
    slot->failure_notice = 0;
    hang_up(slot);
    slot->slots->setup.on_death(slot->index, how, slot->slots->setup.user);
    return G_SOURCE_REMOVE;
}

void farm_slots_prepare(FarmSlots *slots, size_t index)
{
    Slot *slot = &slots->each[index];
    g_autoptr(GError) error = NULL;
    if (!slot->pid && !slot->failure && !start_supervisor(slot, &error)) {
        slot->failure = g_strdup(error->message);
        slot->failure_notice = g_idle_add(report_failure, slot);
    }
}

void farm_slots_order(FarmSlots *slots, size_t index, const Farm__ShardOrder *order)
{
    Slot *slot = &slots->each[index];
    farm_slots_prepare(slots, index);
    if (slot->failure)
        return;

    if (order->lease_ms) {
        slot->lease->length_ms = (int64_t)order->lease_ms;
        slot->lease->end_ms = order->lease_end_ms;
        if (!order->opening && order->n_assignments == 0 && !order->close && !order->stop)
            return;
    }
    g_queue_push_tail(&slot->unsent, farm_message_pack(order));
    if (!slot->write_watch && send_unsent(slot->fd, G_IO_OUT, slot) == G_SOURCE_CONTINUE)
        slot->write_watch = g_unix_fd_add(slot->fd, G_IO_OUT, send_unsent, slot);
}

static void bury(Slot *slot)
{
    FarmSlots *slots = slot->slots;
    slot->pid = 0;
    g_autofree pid_t *living = g_new(pid_t, slots->setup.n_slots);
    for (size_t i = 0; i < slots->setup.n_slots; i++)
        living[i] = slots->each[i].pid;
    farm_family_kill(living, slots->setup.n_slots);

    read_events(slot);
    hang_up(slot);
    slots->setup.on_death(slot->index, "its supervisor was killed", slots->setup.user);
}

void farm_slots_reap(FarmSlots *slots)
{
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
        for (size_t i = 0; i < slots->setup.n_slots; i++)
            if (slots->each[i].pid == pid)
                bury(&slots->each[i]);
}
