/* Runs the `revision` command, and makes one short line of what it prints. */
#include "agent/supervisor/slot.h"

#include "base/text.h"

#include <string.h>

enum {
    MAX_REVISION_BYTES = 200,
    START_BYTES = 160,
    HELD_BYTES = 64 * 1024,
};

typedef struct {
    GString *start;
    GChecksum *sum; /* of what did not fit in `start` */
    FarmMasking masking;
} Output;

static void hold(const char *data, size_t size, void *user)
{
    Output *output = user;
    size_t fitting = MIN(size, HELD_BYTES - output->start->len);
    g_string_append_len(output->start, data, (gssize)fitting);
    g_checksum_update(output->sum, (const guchar *)data + fitting, (gssize)(size - fitting));
}

static void read_output(void *output, const char *data, size_t size)
{
    farm_masking_feed(&((Output *)output)->masking, data, size);
}

static char *summarise(const Output *output)
{
    const char *text = output->start->str;
    size_t size = output->start->len;
    for (; size > 0 && g_ascii_isspace(*text); size--)
        text++;
    while (size > 0 && g_ascii_isspace(text[size - 1]))
        size--;

    size_t line_size = MIN(size, strcspn(text, "\r\n"));
    if (line_size == size && size <= MAX_REVISION_BYTES && output->start->len < HELD_BYTES &&
        g_utf8_validate_len(text, size, NULL))
        return g_strndup(text, size);
    g_checksum_update(output->sum, (const guchar *)text, (gssize)size);
    g_autofree char *start = farm_text_clean(text, (gssize)line_size, START_BYTES);
    return g_strdup_printf("%s (%.16s)", start, g_checksum_get_string(output->sum));
}

static char *describe_failure(const Farm__Result *ran, const char *revision)
{
    if (ran->ending == FARM__RESULT__ENDING__TIMED_OUT)
        return g_strconcat("`revision` timed out after ", ran->detail, NULL);
    if (ran->ending == FARM__RESULT__ENDING__SIGNALLED)
        return g_strconcat("`revision` was killed by ", ran->detail, NULL);
    if (ran->code != 0)
        return g_strdup_printf("`revision` exited with code %u", ran->code);
    if (ran->flaw != FARM__RESULT__FLAW__SOUND)
        return g_strconcat("`revision`: ", ran->flaw_detail, NULL);
    return *revision ? NULL : g_strdup("`revision` printed nothing");
}

void farm_revision_run(FarmTask *task, FarmCommand command)
{
    g_autoptr(GString) start = g_string_new(NULL);
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    Output output = {start, sum, {.mask = task->slot->mask, .write = hold, .user = &output}};
    command.read = read_output;
    command.reader = &output;
    command.read_stdout_only = true;

    /* Its own result, so that `exit_codes` cannot take its code for that of `setup`. */
    g_autoptr(Farm__Result) ran = farm_result_new(0, FARM__RESULT__ENDING__FAULT);
    farm_command_run(task->slot, &command, ran, &task->fault);
    farm_masking_finish(&output.masking);
    if (task->fault || ran->ending == FARM__RESULT__ENDING__STOPPED) {
        task->result->ending = ran->ending;
        return;
    }

    g_autofree char *revision = summarise(&output);
    g_autofree char *failure = describe_failure(ran, revision);
    if (failure)
        farm_result_set_flaw(task->result, FARM__RESULT__FLAW__FAILED, failure);
    else
        farm_message_set_text(&task->result->revision, revision);
}
