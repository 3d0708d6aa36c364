/* When a host leaves work to those that have more of the labels in its `prefers`. It does so only
 * while they have room, so a preference never leaves a slot idle for a host that is busy. */
#include "shard/scheduler/state.h"

enum {
    /* Room may come to nothing, so a lane that has wanted a shard this long takes any host. */
    PATIENCE_MS = 30 * 1000,
};

static bool hopes_for_better(const FarmScheduler *scheduler, const Lane *lane, const Host *host)
{
    if (farm_host_appeal(host->record, lane->prefers) == (int)lane->prefers->len)
        return false;
    /* One that was `busy` would go back to the same host for ever. */
    const Unit *next = lane->queue.head ? lane->queue.head->data : NULL;
    return !(next && next->pause.count > 0) &&
           (!lane->patient_until_ms || scheduler->now.ms < lane->patient_until_ms);
}

static bool is_better(const FarmScheduler *scheduler, const Lane *lane, const Host *other,
                      const Host *host)
{
    return farm_sched_host_is_open_to(scheduler, lane, other) &&
           farm_host_appeal(other->record, lane->prefers) >
               farm_host_appeal(host->record, lane->prefers);
}

/* The shards that better hosts could open at once. */
static guint count_openings(const FarmScheduler *scheduler, const Lane *lane, const Host *host)
{
    const Farm__Recipe *recipe = lane->cell->recipe;
    guint count = 0;
    FARM_EACH (Host, other, &scheduler->hosts) {
        if (!other->record || other->used_slots >= other->record->slots ||
            !is_better(scheduler, lane, other, host) ||
            farm_sched_missing_memory(other, lane) > 0 ||
            farm_sched_find_holder(scheduler, lane->cell, other, ANY_HOLDER) ||
            farm_sched_prefers_waiting(scheduler, lane, other))
            continue;
        guint room = (other->record->slots - other->used_slots) /
                     farm_recipe_slots_on(recipe, other->record);
        count += recipe->n_locks > 0 || *recipe->workdir ? MIN(room, 1) : room;
    }
    return count;
}

/* The cell's shards on better hosts that are idle, or will be once they are set up. */
static guint count_takers(const FarmScheduler *scheduler, const Lane *lane, const Host *host)
{
    guint count = 0;
    FARM_EACH (Shard, shard, &lane->cell->shards)
        count += (shard->setup || shard->tasks.length == 0) && !shard->closing && !shard->group &&
                 !farm_sched_is_spent(shard) && is_better(scheduler, lane, shard->host, host) &&
                 farm_sched_busy_us(scheduler, shard) < (int64_t)PATIENCE_MS * US_PER_MS;
    return count;
}

bool farm_sched_opens_elsewhere(const FarmScheduler *scheduler, const Lane *lane, const Host *host)
{
    return hopes_for_better(scheduler, lane, host) && count_openings(scheduler, lane, host) > 0;
}

bool farm_sched_runs_elsewhere(const FarmScheduler *scheduler, const Lane *lane, const Host *host)
{
    if (!hopes_for_better(scheduler, lane, host))
        return false;
    guint n_places = count_takers(scheduler, lane, host);
    if (farm_sched_setup_us(lane->cell) < (int64_t)PATIENCE_MS * US_PER_MS)
        n_places += count_openings(scheduler, lane, host);
    return n_places >= lane->queue.length;
}

static bool is_setting_up(const Cell *cell)
{
    FARM_EACH (Shard, shard, &cell->shards)
        if (shard->setup)
            return true;
    return false;
}

void farm_sched_review_patience(const FarmScheduler *scheduler, Lane *lane)
{
    if (lane->prefers->len == 0)
        return;
    if (lane->n_wanted > 0 && !lane->patient_until_ms)
        lane->patient_until_ms = scheduler->now.ms + PATIENCE_MS;
    /* A shard that opened because it had run out must still get its unit. */
    else if (lane->n_wanted == 0 && !is_setting_up(lane->cell))
        lane->patient_until_ms = 0;
}

void farm_sched_renew_patience(const FarmScheduler *scheduler, Lane *lane, const Host *host)
{
    if (lane->patient_until_ms && count_openings(scheduler, lane, host) == 0)
        lane->patient_until_ms = 0;
}
