/* Gives decoded replies to the agent's real protocol. The supervisors and the couriers are
 * stand-ins, so no command runs. Each line of the input is a reply, or one of:
 *
 *   wait MILLISECONDS
 *   fetched, unfetched   the oldest fetch ends, well or badly
 *   uploaded, refused    likewise an upload
 *   ended SLOT ENDING    the slot's next task ends, with a log to upload if ENDING is over 9
 *   died SLOT
 *   ailing, well, leave
 *
 * Replies are numbered for the coordinator, unless they name a session. */
#include "tests/fuzz/notation.h"

#include "agent/protocol.h"
#include "proto/check.h"

enum {
    N_SLOTS = 2,
    LONGEST_WAIT_MS = 1000 * 1000 * 1000,
    TURNS_TO_LEAVE = 20,
};

typedef struct {
    FarmProtocol *protocol;
    int64_t now_ms;
    uint64_t session, sequence;
    GArray *fetches, *uploads, *slots[N_SLOTS]; /* of ids; a slot's teardown comes last */
    bool has_exited;
} Play;

static void take_order(GArray *tasks, const Farm__ShardOrder *order)
{
    REQUIRE(!order->opening == (tasks->len > 0));
    if (order->opening) {
        g_array_append_val(tasks, order->opening->setup_task);
        g_array_append_val(tasks, order->opening->teardown_task);
    }
    for (size_t i = 0; i < order->n_assignments; i++)
        g_array_insert_val(tasks, tasks->len - 1, order->assignments[i]->task);
}

static void carry_out(const FarmAgentEffect *effect, void *user)
{
    Play *play = user;
    GError *error = NULL;
    if (effect->kind == FARM_AGENT_SEND) {
        fuzz_require_success(farm_message_check(effect->message, &error), &error);
        play->session = effect->message->session;
    } else if (effect->kind == FARM_AGENT_FETCH) {
        g_array_append_val(play->fetches, effect->id);
    } else if (effect->kind == FARM_AGENT_UPLOAD) {
        g_array_append_val(play->uploads, effect->result->task);
    } else if (effect->kind == FARM_AGENT_ORDER) {
        REQUIRE(effect->slot < N_SLOTS);
        take_order(play->slots[effect->slot], effect->order);
    } else if (effect->kind == FARM_AGENT_EXIT) {
        play->has_exited = true;
    }
}

static uint64_t take_first(GArray *ids)
{
    uint64_t id = g_array_index(ids, uint64_t, 0);
    g_array_remove_index(ids, 0);
    return id;
}

static void end_task(Play *play, GArray *tasks, uint64_t ending)
{
    if (tasks->len == 0)
        return;
    g_autoptr(Farm__Result) result = fuzz_message(
        &farm__result__descriptor, ending > 9 ? "log{ digest=0*64 size=99999 }" : "", NULL);
    result->task = take_first(tasks);
    result->ending = (Farm__Result__Ending)(ending % 10);
    farm_protocol_slot_result(play->protocol, result);
}

static void kill_slot(Play *play, size_t slot)
{
    g_array_set_size(play->slots[slot], 0);
    farm_protocol_slot_died(play->protocol, slot, "it died");
}

static void receive(Play *play, const char *line)
{
    g_autoptr(Farm__Reply) reply = fuzz_message(&farm__reply__descriptor, line, NULL);
    if (reply->body_case != FARM__REPLY__BODY_AGENT || !farm_message_check(reply, NULL))
        return;
    if (reply->agent->session == 0) {
        reply->agent->session = play->session;
        reply->agent->sequence += play->sequence++;
    }
    farm_protocol_receive(play->protocol, reply->agent);
}

static void play_line(Play *play, const char *line)
{
    g_autofree char *verb = g_strndup(line, strcspn(line, " "));
    char *rest = NULL;
    uint64_t number = g_ascii_strtoull(line + strlen(verb), &rest, 10);
#define IS(word) g_str_equal(verb, word)
    if (IS("wait"))
        farm_protocol_advance(play->protocol, play->now_ms += MIN(number, LONGEST_WAIT_MS));
    else if ((IS("fetched") || IS("unfetched")) && play->fetches->len)
        farm_protocol_fetched(play->protocol, take_first(play->fetches),
                              IS("fetched") ? NULL : "no");
    else if ((IS("uploaded") || IS("refused")) && play->uploads->len)
        farm_protocol_uploaded(play->protocol, take_first(play->uploads),
                               IS("refused") ? "no" : NULL);
    else if (IS("ended"))
        end_task(play, play->slots[number % N_SLOTS], g_ascii_strtoull(rest, NULL, 10));
    else if (IS("died"))
        kill_slot(play, number % N_SLOTS);
    else if (IS("ailing") || IS("well"))
        farm_protocol_health_changed(play->protocol, IS("well") ? "" : "its disk is full");
    else if (IS("leave"))
        farm_protocol_leave(play->protocol);
    else
        receive(play, line);
#undef IS
    farm_protocol_finish_turn(play->protocol);
}

static void fuzz_agent(const FuzzInput *input)
{
    g_autoptr(Farm__Host) host = fuzz_message(&farm__host__descriptor, "name=a", NULL);
    host->slots = N_SLOTS;
    Play play = {.now_ms = 1,
                 .fetches = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
                 .uploads = g_array_new(FALSE, FALSE, sizeof(uint64_t))};
    for (size_t slot = 0; slot < N_SLOTS; slot++)
        play.slots[slot] = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    play.protocol = farm_protocol_new(
        &(FarmProtocolSetup){.incarnation = 2, .host = host, .emit = carry_out, .user = &play},
        play.now_ms);
    farm_protocol_finish_turn(play.protocol);

    g_auto(GStrv) lines = g_strsplit(input->text, "\n", -1);
    for (char **line = lines; *line && !play.has_exited; line++)
        play_line(&play, *line);

    /* Whatever it was told, it can leave once its supervisors are gone. */
    farm_protocol_leave(play.protocol);
    for (size_t slot = 0; slot < N_SLOTS; slot++)
        kill_slot(&play, slot);
    for (int turn = 0; turn < TURNS_TO_LEAVE && !play.has_exited; turn++)
        play_line(&play, "wait 1000");
    REQUIRE(play.has_exited);

    farm_protocol_free(play.protocol);
    g_array_unref(play.fetches);
    g_array_unref(play.uploads);
    for (size_t slot = 0; slot < N_SLOTS; slot++)
        g_array_unref(play.slots[slot]);
}

const FuzzTarget fuzz_agent_targets[] = {
    {"agent", fuzz_agent, 3000, .message = &farm__reply__descriptor},
    {0},
};
