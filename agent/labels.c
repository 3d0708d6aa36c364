#include "agent/labels.h"

#include "agent/host.h"
#include "agent/inquiry.h"
#include "proto/check.h"
#include "shard/lines.h"

typedef struct {
    FarmLabelWatch *watch;
    const FarmLabelCommand *command;
    FarmInquiry *inquiry;
    guint timer;
    GPtrArray *values; /* NULL until the command has ended once */
    char *failure;     /* the last time, if it failed */
} Label;

struct FarmLabelWatch {
    const Farm__Host *host;
    FarmLabelListener listener;
    void *user;
    Label *labels;
    guint n_labels;
    GBytes *reported;
};

static Farm__Host *with_values(const FarmLabelWatch *watch)
{
    Farm__Host *host = farm_message_copy(watch->host);
    for (guint i = 0; i < watch->n_labels; i++) {
        const Label *label = &watch->labels[i];
        for (guint j = 0; label->values && j < label->values->len; j++)
            farm_host_add_label(host, label->command->name, label->values->pdata[j]);
    }
    return host;
}

static void report(FarmLabelWatch *watch)
{
    g_autoptr(Farm__Host) host = with_values(watch);
    Farm__Labels labels = FARM__LABELS__INIT;
    labels.each = host->labels;
    labels.n_each = host->n_labels;
    g_autoptr(GBytes) packed = farm_message_pack(&labels);
    if (!watch->listener || (watch->reported && g_bytes_equal(packed, watch->reported)))
        return;
    g_bytes_unref(watch->reported);
    watch->reported = g_steal_pointer(&packed);
    watch->listener(&labels, watch->user);
}

static void add_value(FarmLine *line, void *values)
{
    if (*g_strstrip(line->text))
        g_ptr_array_add(values, g_strdup(line->text));
}

/* Returns why it cannot, or NULL. */
static const char *take_values(Label *label, const GString *output)
{
    if (!g_utf8_validate_len(output->str, output->len, NULL))
        return "printed something other than UTF-8 text";
    FarmLines *lines = farm_lines_new(add_value, label->values);
    farm_lines_feed(lines, output->str, output->len);
    farm_lines_finish(lines);
    farm_lines_free(lines);

    /* The coordinator would turn such a host away. */
    g_autoptr(Farm__Host) host = with_values(label->watch);
    if (farm_message_check(host, NULL))
        return NULL;
    g_ptr_array_set_size(label->values, 0);
    return "printed more values than a host can have";
}

static void log_change(Label *label, const char *failure)
{
    if (g_strcmp0(failure, label->failure) == 0)
        return;
    if (failure)
        farm_log("the label '%s' has no value, since its command %s", label->command->name,
                 failure);
    else
        farm_log("the command of the label '%s' works again", label->command->name);
    g_free(label->failure);
    label->failure = g_strdup(failure);
}

static gboolean ask(gpointer user);

static void on_answer(const GString *output, const char *failure, void *user)
{
    Label *label = user;
    g_clear_pointer(&label->values, g_ptr_array_unref);
    label->values = g_ptr_array_new_with_free_func(g_free);
    log_change(label, output ? take_values(label, output) : failure);
    g_clear_pointer(&label->inquiry, farm_inquiry_free);
    label->timer = g_timeout_add(MIN(label->command->every_ms, G_MAXUINT), ask, label);
    report(label->watch);
}

static gboolean ask(gpointer user)
{
    Label *label = user;
    label->timer = 0;
    label->inquiry = farm_inquiry_new(label->command, on_answer, label);
    return G_SOURCE_REMOVE;
}

FarmLabelWatch *farm_label_watch_new(const FarmConfig *config, const Farm__Host *host,
                                     FarmLabelListener listener, void *user)
{
    guint n_labels = config->label_commands->len;
    FarmLabelWatch *watch = g_new(FarmLabelWatch, 1);
    *watch = (FarmLabelWatch){host, listener, user, g_new(Label, n_labels), n_labels, NULL};
    for (guint i = 0; i < n_labels; i++) {
        watch->labels[i] = (Label){watch, .command = config->label_commands->pdata[i]};
        ask(&watch->labels[i]);
    }
    return watch;
}

void farm_label_watch_free(FarmLabelWatch *watch)
{
    for (guint i = 0; i < watch->n_labels; i++) {
        Label *label = &watch->labels[i];
        farm_inquiry_free(label->inquiry);
        g_clear_handle_id(&label->timer, g_source_remove);
        g_clear_pointer(&label->values, g_ptr_array_unref);
        g_free(label->failure);
    }
    g_bytes_unref(watch->reported);
    g_free(watch->labels);
    g_free(watch);
}

bool farm_label_watch_is_ready(const FarmLabelWatch *watch)
{
    for (guint i = 0; i < watch->n_labels; i++)
        if (!watch->labels[i].values)
            return false;
    return true;
}

Farm__Host *farm_labels_ask(const FarmConfig *config, const Farm__Host *host)
{
    FarmLabelWatch *watch = farm_label_watch_new(config, host, NULL, NULL);
    while (!farm_label_watch_is_ready(watch))
        g_main_context_iteration(NULL, TRUE);
    Farm__Host *whole = with_values(watch);
    farm_label_watch_free(watch);
    return whole;
}
