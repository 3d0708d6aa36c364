/* When a shard closes between units although its cell has more, so that its slots or locks go to
 * work that needs them more. That work claims the host, or it could lose them again. */
#include "shard/scheduler/state.h"

enum {
    CHECK_EVERY_MS = 20,
    LEAST_GAIN_US = 200 * US_PER_MS,
};

static bool is_claimed_away(const Shard *shard)
{
    const Host *host = shard->host;
    const Run *run = shard->cell->run;
    uint32_t wanted = 0;
    FARM_EACH (Lane, lane, &host->claims) {
        if (lane->cell->run == run ||
            farm_sched_priority(lane->cell->run) < farm_sched_priority(run))
            return false;
        wanted += farm_recipe_slots_on(lane->cell->recipe, host->record);
    }
    if (wanted == 0)
        return false;
    FARM_EACH (Shard, other, &host->shards)
        wanted += other->closing ? 0 : other->slots;
    return wanted > host->record->slots;
}

/* With fewer slots than runs, the one that has had least time goes next. Its turns double, so the
 * number of setups grows only with the logarithm of the time. */
static bool is_starved_by(const Run *run, uint32_t slots, const Shard *shard)
{
    const Run *own = shard->cell->run;
    if (farm_sched_priority(run) != farm_sched_priority(own))
        return farm_sched_priority(run) > farm_sched_priority(own);
    return shard->recent_us > 0 && (run->share + slots + shard->slots <= own->share ||
                                    (run->share == 0 && own->served_ms > 2 * run->served_ms));
}

/* Whether another cell of the same run should come before the rest of this shard's. */
static bool is_more_pressing(const Lane *lane, const Shard *shard, const Lane *next)
{
    const Cell *cell = lane->cell, *own = shard->cell;
    if (cell == own || shard->recent_us == 0 || own->recipe->is_prerequisite ||
        farm_recipe_slots_on(cell->recipe, shard->host->record) > shard->slots)
        return false;
    if (cell->n_working == 0 && lane->needs->len > next->needs->len)
        return own->n_working > 1 && lane->n_claims == 0;

    guint place = lane->n_claims;
    FARM_EACH (Shard, other, &cell->shards)
        place += other->setup != NULL;
    int64_t cost_us = farm_sched_setup_us(cell) + farm_sched_setup_us(own);
    return lane->needs->len >= next->needs->len && farm_sched_is_critical(lane, place) &&
           farm_sched_queued_us(lane, place) >
               farm_sched_queued_us(next, 0) * 3 / 2 + 4 * cost_us + LEAST_GAIN_US;
}

static Lane *find_successor(const FarmScheduler *scheduler, const Run *run, const Shard *shard,
                            const Lane *next)
{
    bool is_own = run == shard->cell->run;
    if (!is_own && !is_starved_by(run, 1, shard))
        return NULL;
    for (guint i = 0; i < run->wanting->len; i++) {
        Lane *lane = run->wanting->pdata[i];
        uint32_t slots = farm_recipe_slots_on(lane->cell->recipe, shard->host->record);
        if (lane->n_claims < lane->n_wanted &&
            (is_own ? is_more_pressing(lane, shard, next) : is_starved_by(run, slots, shard)) &&
            farm_sched_may_open(scheduler, lane, shard->host) &&
            !farm_sched_find_holder(scheduler, lane->cell, shard->host, shard, NULL))
            return lane;
    }
    return NULL;
}

bool farm_sched_gives_way(FarmScheduler *scheduler, Shard *shard, const Lane *next)
{
    if (scheduler->now.ms < shard->next_yield_check_ms)
        return false;
    shard->next_yield_check_ms = scheduler->now.ms + CHECK_EVERY_MS;
    if (is_claimed_away(shard))
        return true;

    Lane *best = NULL;
    FARM_EACH (Run, run, &scheduler->runs) {
        const Run *rival = best ? best->cell->run : NULL;
        bool would_win =
            !rival || farm_sched_priority(run) > farm_sched_priority(rival) ||
            (farm_sched_priority(run) == farm_sched_priority(rival) && run->share < rival->share);
        Lane *lane = would_win ? find_successor(scheduler, run, shard, next) : NULL;
        best = lane ? lane : best;
    }
    if (best)
        farm_sched_claim(shard->host, best);
    return best != NULL;
}
