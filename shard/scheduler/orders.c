/* Tells a host whatever it has not been told in this session. */
#include "shard/scheduler/state.h"

#include "base/text.h"

enum {
    /* With one more assignment of the largest kind, it still fits a datagram to a supervisor. */
    ORDER_BYTES = 24 * 1024,
};

static void send_message(FarmScheduler *scheduler, Host *host, Farm__ShardOrder *order)
{
    Farm__ToAgent message = FARM__TO_AGENT__INIT;
    message.session = host->session;
    message.sequence = host->next_out++;
    message.heard = host->next_in - 1;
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

static uint64_t timeout_of(const Farm__Recipe *recipe, const Farm__Unit *ruled)
{
    return ruled->timeout_ms ? ruled->timeout_ms : recipe->timeout_ms;
}

static Farm__Assignment *assignment_for(const Task *task)
{
    const Farm__Recipe *recipe = task->shard->cell->recipe;
    Farm__Assignment *assignment = farm_message_new(&farm__assignment__descriptor);
    assignment->task = task->record->id;
    assignment->attempt = task->record->attempt;
    assignment->lapse_ms = task->is_ahead ? FARM_LAPSE_MS : 0;
    if (!task->unit)
        return assignment;

    Farm__Unit *unit = assignment->unit = farm_unit_with_rules(recipe, task->unit->record->unit);
    for (guint i = 0; task->followers && i < task->followers->len; i++) {
        const Task *follower = task->followers->pdata[i];
        g_autoptr(Farm__Unit) ruled = farm_unit_with_rules(recipe, follower->unit->record->unit);
        unit->timeout_ms = timeout_of(recipe, unit) + timeout_of(recipe, ruled);
        FARM_MESSAGE_APPEND(assignment, more_units, g_strdup(ruled->name));
    }
    return assignment;
}

static Farm__Input *input_from(const Cell *source, const Farm__Recipe *recipe)
{
    g_autofree char *job = farm_text_folder_name(source->recipe->job);
    GString *folder = g_string_new(job);
    for (size_t i = 0; i < source->recipe->n_axes; i++) {
        const Farm__Variable *axis = source->recipe->axes[i];
        g_autofree char *pair = g_strjoin("=", axis->name, axis->value, NULL);
        g_autofree char *name = farm_text_folder_name(pair);
        if (!farm_variables_have(recipe->axes, recipe->n_axes, axis->name))
            g_string_append_printf(folder, "/%s", name);
    }
    Farm__Input *input = farm_message_new(&farm__input__descriptor);
    input->cell = source->record->index;
    input->folder = g_string_free(folder, FALSE);
    input->folder_per_unit = source->record->n_units > 1;
    input->is_for_image = farm_cells_have(recipe->image_cells, recipe->n_image_cells, input->cell);
    return input;
}

static void send_opening(FarmScheduler *scheduler, const Shard *shard, Farm__ShardOrder order)
{
    const Cell *cell = shard->cell;
    const Farm__Submission *submission = cell->run->record->submission;
    g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func(farm_message_free);
    for (size_t i = 0; i < cell->recipe->n_after_cells; i++)
        g_ptr_array_add(
            inputs,
            input_from(cell->run->cells->pdata[cell->recipe->after_cells[i] - 1], cell->recipe));

    Farm__ShardOpening opening = FARM__SHARD_OPENING__INIT;
    opening.run = cell->record->run;
    opening.recipe = cell->record->recipe;
    opening.snapshot = submission->snapshot;
    opening.folder = submission->folder;
    opening.project = submission->project;
    opening.env = submission->env;
    opening.n_env = submission->n_env;
    opening.inputs = (Farm__Input **)inputs->pdata;
    opening.n_inputs = inputs->len;
    opening.setup_task = shard->setup->record->id;
    opening.teardown_task = shard->teardown->record->id;
    order.opening = &opening;
    send_message(scheduler, shard->host, &order);
}

/* Takes unsent assignments until the order is full, and returns whether any are left. */
static bool add_assignments(Shard *shard, GPtrArray *assignments)
{
    size_t bytes = 0;
    FARM_EACH (Task, task, &shard->tasks) {
        if (task->sent || task == shard->setup)
            continue;
        if (bytes >= ORDER_BYTES)
            return true;
        task->sent = true;
        g_ptr_array_add(assignments, assignment_for(task));
        bytes += farm_message_size(assignments->pdata[assignments->len - 1]);
    }
    return false;
}

static void send_orders(FarmScheduler *scheduler, Shard *shard)
{
    for (bool has_more = true; has_more;) {
        g_autoptr(GPtrArray) assignments = g_ptr_array_new_with_free_func(farm_message_free);
        has_more = add_assignments(shard, assignments);

        Farm__ShardOrder order = FARM__SHARD_ORDER__INIT;
        order.shard = shard->id;
        order.assignments = (Farm__Assignment **)assignments->pdata;
        order.n_assignments = assignments->len;
        order.close = !has_more && shard->closing && !shard->close_sent;
        order.stop =
            (farm_sched_is_stopping(shard->cell->run) || shard->is_called_off) && !shard->stop_sent;
        shard->close_sent |= order.close;
        shard->stop_sent |= order.stop;

        if (shard->setup && shard->teardown && !shard->setup->sent) {
            shard->setup->sent = true;
            send_opening(scheduler, shard, order);
        } else if (order.n_assignments > 0 || order.close || order.stop) {
            send_message(scheduler, shard->host, &order);
        }
    }
}

void farm_sched_send_orders(FarmScheduler *scheduler, Host *host)
{
    uint64_t first = host->next_out;
    FARM_EACH (Shard, shard, &host->shards)
        if (shard->incarnation == host->incarnation)
            send_orders(scheduler, shard);
    if (host->next_out == first)
        send_message(scheduler, host, NULL);
}
