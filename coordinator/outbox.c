#include "coordinator/outbox.h"

typedef struct {
    FarmRoute route;
    uint64_t id;
    GBytes *packed;
    bool is_blamed;
} Letter;

struct FarmOutbox {
    FarmOutboxSetup setup;
    GArray *letters;
};

static void letter_clear(gpointer letter)
{
    g_bytes_unref(((Letter *)letter)->packed);
}

static GArray *letters_new(void)
{
    GArray *letters = g_array_new(FALSE, FALSE, sizeof(Letter));
    g_array_set_clear_func(letters, letter_clear);
    return letters;
}

FarmOutbox *farm_outbox_new(const FarmOutboxSetup *setup)
{
    FarmOutbox *outbox = g_new(FarmOutbox, 1);
    *outbox = (FarmOutbox){*setup, letters_new()};
    return outbox;
}

void farm_outbox_free(FarmOutbox *outbox)
{
    g_array_unref(outbox->letters);
    g_free(outbox);
}

void farm_outbox_post(FarmOutbox *outbox, const FarmRoute *route, uint64_t id, Farm__Reply reply)
{
    reply.id = id;
    Letter letter = {*route, id, farm_message_pack(&reply), false};
    g_array_append_val(outbox->letters, letter);
}

void farm_outbox_post_error(FarmOutbox *outbox, const FarmRoute *route, uint64_t id,
                            const GError *error)
{
    g_autofree char *message = g_utf8_make_valid(error->message, -1);
    Farm__Failure failure = FARM__FAILURE__INIT;
    failure.code = error->domain == FARM_ERROR ? error->code : FARM_ERROR_IO;
    failure.message = message;
    /* Our own disk may recover, and the sender still has what it sent. */
    if (failure.code == FARM_ERROR_IO)
        failure.code = FARM_ERROR_UNREACHABLE;
    farm_outbox_post(outbox, route, id, FARM_REPLY(FAILURE, failure, &failure));
}

void farm_outbox_blame(FarmOutbox *outbox, const FarmRoute *route, uint64_t id)
{
    for (guint i = 0; i < outbox->letters->len; i++) {
        Letter *letter = &g_array_index(outbox->letters, Letter, i);
        letter->is_blamed |= letter->id == id && memcmp(&letter->route, route, sizeof *route) == 0;
    }
}

static void withdraw_letters(FarmOutbox *outbox, const GError *failure)
{
    g_autoptr(GArray) unsent = g_steal_pointer(&outbox->letters);
    outbox->letters = letters_new();
    g_autoptr(GError) passing =
        g_error_new_literal(FARM_ERROR, FARM_ERROR_UNREACHABLE, failure->message);
    for (guint i = 0; i < unsent->len; i++) {
        const Letter *letter = &g_array_index(unsent, Letter, i);
        if (letter->id != 0)
            farm_outbox_post_error(outbox, &letter->route, letter->id,
                                   letter->is_blamed ? failure : passing);
    }
}

static void send_letters(FarmOutbox *outbox)
{
    for (guint i = 0; i < outbox->letters->len; i++) {
        const Letter *letter = &g_array_index(outbox->letters, Letter, i);
        outbox->setup.send(&letter->route, letter->packed, outbox->setup.user);
    }
    g_array_set_size(outbox->letters, 0);
}

void farm_outbox_commit_and_send(FarmOutbox *outbox, FarmStore *store)
{
    g_autoptr(GError) failure = NULL;
    if (!farm_store_commit(store, &failure)) {
        withdraw_letters(outbox, failure);
        outbox->setup.go_back(failure, outbox->setup.user);
    }
    send_letters(outbox);
}
