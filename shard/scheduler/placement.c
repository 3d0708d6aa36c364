/* Which lane a free slot opens a shard of. */
#include "shard/scheduler/state.h"

enum {
    FURTHEST_LOOK = 64, /* into a queue */
};

static bool would_take(const FarmScheduler *scheduler, const Lane *lane, const Host *host)
{
    if (!farm_sched_takes_work(host) || !farm_sched_host_fits(host, lane) ||
        farm_sched_setup_must_keep_away(lane->cell, host) ||
        farm_sched_awaits_unknown_holder(scheduler, lane->cell))
        return false;
    const Refusal *refusal = farm_sched_find_refusal(lane->cell, host);
    return !refusal || refusal->pause.until_ms <= scheduler->now.ms;
}

bool farm_sched_host_is_open_to(const FarmScheduler *scheduler, const Lane *lane, const Host *host)
{
    return would_take(scheduler, lane, host) && !farm_sched_is_in_doubt(lane->cell, host);
}

bool farm_sched_may_open(const FarmScheduler *scheduler, const Lane *lane, const Host *host)
{
    if (lane->n_wanted == 0 || !farm_sched_lane_has_work(lane) ||
        !would_take(scheduler, lane, host))
        return false;
    if (farm_sched_is_in_doubt(lane->cell, host))
        return farm_sched_trial_is_due(scheduler, lane->cell, host);
    return !farm_sched_prefers_waiting(scheduler, lane, host) &&
           !farm_sched_opens_elsewhere(scheduler, lane, host);
}

static uint32_t slots_on(const Lane *lane, const Host *host)
{
    return farm_recipe_slots_on(lane->cell->recipe, host->record);
}

static bool has_room(const Host *host, const Lane *lane, uint32_t claimed_slots)
{
    return host->used_slots + claimed_slots + slots_on(lane, host) <= host->record->slots;
}

static bool has_memory(const Host *host, const Lane *lane)
{
    uint64_t mib = farm_recipe_memory_on(lane->cell->recipe, host->record);
    return mib == 0 || host->used_memory_mib + mib <= host->record->memory_mib;
}

void farm_sched_claim(Host *host, Lane *lane)
{
    g_queue_push_tail(&host->claims, lane);
    lane->n_claims++;
    lane->cell->run->share += slots_on(lane, host);
}

static void drop_claim(Host *host, GList *claim)
{
    Lane *lane = claim->data;
    g_queue_delete_link(&host->claims, claim);
    lane->n_claims--;
    lane->cell->run->share -= slots_on(lane, host);
}

void farm_sched_drop_claims(Host *host, const Run *run)
{
    FARM_EACH (Lane, lane, &host->claims)
        if (!run || lane->cell->run == run)
            drop_claim(host, lane_link);
}

static void open_shard(FarmScheduler *scheduler, Lane *lane, Host *host)
{
    if (!farm_sched_is_in_doubt(lane->cell, host)) {
        farm_sched_renew_patience(scheduler, lane, host);
        lane->n_wanted--;
        lane->moved_at_ms = scheduler->now.ms;
    }
    farm_sched_open_shard(scheduler, lane->cell, host);
}

/* One that waits for room holds up those behind it, or they would take that room. */
static void honour_claims(FarmScheduler *scheduler, Host *host)
{
    FARM_EACH (Lane, lane, &host->claims) {
        bool stands = farm_sched_may_open(scheduler, lane, host) &&
                      farm_sched_memory_is_winnable(host, lane, 0) &&
                      !farm_sched_find_holder(scheduler, lane->cell, host, FIRM_HOLDER);
        if (stands && farm_sched_find_holder(scheduler, lane->cell, host, ANY_HOLDER))
            continue;
        if (stands && !(has_room(host, lane, 0) && has_memory(host, lane)))
            return;
        drop_claim(host, lane_link);
        if (stands)
            open_shard(scheduler, lane, host);
    }
}

/* A unit that would end after the rest unless it starts soon. */
bool farm_sched_is_critical(const Lane *lane, guint place)
{
    const Cell *cell = lane->cell;
    int64_t us = place < FURTHEST_LOOK ? farm_sched_queued_us(lane, place) : 0;
    return lane->work.known_us > 0 && us > 0 && cell->setup_us + us >= cell->run->horizon_us / 2;
}

/* The larger goes first, in the order of the fields. */
typedef struct {
    int64_t by[7];
} Urgency;

static Urgency urgency_of(const Lane *lane, const Host *host)
{
    const Cell *cell = lane->cell;
    uint32_t n_starting = 0;
    if (cell->shards.length < FURTHEST_LOOK)
        FARM_EACH (Shard, shard, &cell->shards)
            n_starting += shard->setup != NULL;
    int64_t work_us = cell->record->listed ? farm_sched_work_us(cell, lane->work) : cell->past_us;
    bool is_under_way = cell->n_working > 0 || (cell->recipe->isolates_units && cell->has_opened);
    return (Urgency){{
        cell->recipe->is_prerequisite,
        lane->needs->len, /* fewer hosts can take it */
        farm_host_appeal(host->record, lane->prefers),
        farm_sched_is_critical(lane, n_starting) ? farm_sched_queued_us(lane, n_starting) : 0,
        !is_under_way, /* its first setup has to be paid anyway */
        cell->setup_us + work_us / MAX(cell->n_working, 1),
        -(int64_t)cell->n_working,
    }};
}

static bool is_more_urgent(const Urgency *one, const Urgency *other)
{
    for (size_t i = 0; i < G_N_ELEMENTS(one->by); i++)
        if (one->by[i] != other->by[i])
            return one->by[i] > other->by[i];
    return false;
}

static bool comes_before(const Run *run, const Run *other)
{
    if (farm_sched_priority(run) != farm_sched_priority(other))
        return farm_sched_priority(run) > farm_sched_priority(other);
    if (run->share != other->share)
        return run->share < other->share;
    return run->served_ms != other->served_ms ? run->served_ms < other->served_ms
                                              : run->record->number < other->record->number;
}

static bool could_open(const FarmScheduler *scheduler, const Lane *lane, const Host *host)
{
    return farm_sched_may_open(scheduler, lane, host) &&
           !farm_sched_find_holder(scheduler, lane->cell, host, ANY_HOLDER) &&
           !farm_sched_lock_is_claimed(scheduler, lane->cell, host);
}

/* The most urgent of the run's cells that have yet to start, for want of memory that its own
 * smaller VMs would otherwise take again and again. */
static bool find_large_vm(const FarmScheduler *scheduler, const Run *run, const Host *host,
                          Urgency *most)
{
    bool is_found = false;
    for (guint i = 0; host->used_memory_mib > 0 && i < run->wanting->len; i++) {
        const Lane *lane = run->wanting->pdata[i];
        if (lane->cell->has_opened || farm_sched_missing_memory(host, lane) == 0 ||
            !farm_sched_memory_frees_up(host, lane) || !could_open(scheduler, lane, host))
            continue;
        Urgency urgency = urgency_of(lane, host);
        if (!is_found || is_more_urgent(&urgency, most))
            *most = urgency;
        is_found = true;
    }
    return is_found;
}

/* The run's most urgent lane that the host has room for. `*too_wide` is one that lacks only slots.
 */
static Lane *choose_in_run(const FarmScheduler *scheduler, const Run *run, const Host *host,
                           Lane **too_wide)
{
    Lane *best = NULL;
    Urgency most = {0}, of_large_vm = {0};
    bool has_large_vm = find_large_vm(scheduler, run, host, &of_large_vm);
    uint32_t claimed_slots = 0;
    FARM_EACH (Lane, claim, &host->claims)
        if (farm_sched_priority(claim->cell->run) >= farm_sched_priority(run))
            claimed_slots += slots_on(claim, host);
    for (guint i = 0; i < run->wanting->len; i++) {
        Lane *lane = run->wanting->pdata[i];
        if (farm_sched_missing_memory(host, lane) > 0 || !could_open(scheduler, lane, host))
            continue;
        if (!has_room(host, lane, claimed_slots)) {
            if (lane->n_claims < lane->n_wanted && !farm_sched_is_in_doubt(lane->cell, host))
                *too_wide = lane;
            continue;
        }
        Urgency urgency = urgency_of(lane, host);
        if (has_large_vm && lane->cell->recipe->image && is_more_urgent(&of_large_vm, &urgency))
            continue;
        if (!best || is_more_urgent(&urgency, &most)) {
            best = lane;
            most = urgency;
        }
    }
    return best;
}

/* Returns whether it opened a shard. */
static bool fill_slot(FarmScheduler *scheduler, Host *host)
{
    Lane *best = NULL, *widest = NULL;
    FARM_EACH (Run, run, &scheduler->runs) {
        if (best && !comes_before(run, best->cell->run))
            continue;
        Lane *too_wide = NULL, *lane = choose_in_run(scheduler, run, host, &too_wide);
        if (lane)
            best = lane;
        else if (too_wide && (!widest || comes_before(run, widest->cell->run)))
            widest = too_wide;
    }
    /* Narrow shards of other runs would take each slot as it came free, for ever. */
    if (best && widest && !host->claims.head && comes_before(widest->cell->run, best->cell->run)) {
        farm_sched_claim(host, widest);
        return false;
    }
    /* And small VMs each bit of memory. The slot may still go to work that needs none. */
    Lane *largest =
        best && !host->claims.head ? farm_sched_find_crowded_out(scheduler, host, best) : NULL;
    if (largest) {
        farm_sched_claim(host, largest);
        return fill_slot(scheduler, host);
    }
    if (best)
        open_shard(scheduler, best, host);
    return best != NULL;
}

/* Trials first, or a farm with room to spare would have none. Then the least loaded, and of equals
 * the quickest. */
static int compare_load(gconstpointer a, gconstpointer b, gpointer unused G_GNUC_UNUSED)
{
    const Host *left = a, *right = b;
    int doubt = !*left->record->setup_ailment - !*right->record->setup_ailment;
    if (doubt)
        return doubt;
    int load = (int)(left->used_slots * right->record->slots) -
               (int)(right->used_slots * left->record->slots);
    return load ? load : (left->pace > right->pace) - (left->pace < right->pace);
}

static bool has_free_slot(const Host *host)
{
    return farm_sched_takes_work(host) && host->used_slots < host->record->slots;
}

static bool is_anything_wanted(const FarmScheduler *scheduler)
{
    FARM_EACH (Run, run, &scheduler->runs)
        if (run->wanting->len > 0)
            return true;
    return false;
}

/* A slot at a time from each host, so that work spreads. */
void farm_sched_place(FarmScheduler *scheduler)
{
    FARM_EACH (Host, host, &scheduler->hosts)
        honour_claims(scheduler, host);
    if (!is_anything_wanted(scheduler))
        return;

    GQueue hosts = G_QUEUE_INIT;
    FARM_EACH (Host, host, &scheduler->hosts)
        if (has_free_slot(host))
            g_queue_push_tail(&hosts, host);
    g_queue_sort(&hosts, compare_load, NULL);
    for (Host *host; (host = g_queue_pop_head(&hosts));)
        if (fill_slot(scheduler, host) && has_free_slot(host))
            g_queue_push_tail(&hosts, host);
}
