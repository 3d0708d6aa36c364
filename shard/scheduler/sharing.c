/* When a shard closes between units although its cell has more, so that its slots, memory or locks
 * go to work that needs them more. That work claims the host, or it could lose them again. */
#include "shard/scheduler/state.h"

enum {
    CHECK_EVERY_MS = 20,
    /* Work that may be refused again must not cost more than this part of a shard's time. */
    WORK_PER_WASTED_SETUP = 10,
    LEAST_GAIN_US = 200 * US_PER_MS,
};

static bool is_claimed_away(const Shard *shard)
{
    const Host *host = shard->host;
    const Run *run = shard->cell->run;
    /* A VM that closed before its first unit could be booted for nothing again and again. */
    bool is_new_vm = shard->memory_mib > 0 && !shard->has_worked;
    FARM_EACH (Lane, lane, &host->claims)
        is_new_vm &= farm_sched_priority(lane->cell->run) <= farm_sched_priority(run);
    if (is_new_vm)
        return false;
    if (farm_sched_memory_is_claimed(shard))
        return true;

    uint32_t wanted = 0;
    FARM_EACH (Lane, lane, &host->claims) {
        if (!farm_sched_yields_to(run, lane->cell->run))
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

static bool was_refused(const Lane *lane, const Host *host)
{
    const Unit *next = lane->queue.head ? lane->queue.head->data : NULL;
    return farm_sched_find_refusal(lane->cell, host) || (next && next->pause.count > 0);
}

/* Whether the shard stands between the lane and the host, and has the weaker right. */
static bool comes_first(const Lane *lane, const Host *host, const Shard *shard)
{
    const Run *run = lane->cell->run;
    uint64_t to_win_mib = farm_sched_memory_to_win(host, lane);
    uint64_t held_mib = host == shard->host ? shard->memory_mib : 0;
    if (run == shard->cell->run)
        return to_win_mib <= held_mib;
    if (to_win_mib == 0)
        return is_starved_by(run, farm_recipe_slots_on(lane->cell->recipe, host->record), shard);
    return (shard->has_worked ||
            farm_sched_priority(run) > farm_sched_priority(shard->cell->run)) &&
           farm_sched_is_owed_memory(host, lane, shard->cell, held_mib);
}

static bool could_use(const FarmScheduler *scheduler, const Lane *lane, const Host *host,
                      const Shard *shard)
{
    bool wants_lock = farm_sched_conflicts(lane->cell, shard->cell, host == shard->host);
    return farm_sched_may_open(scheduler, lane, host) &&
           !farm_sched_is_in_doubt(lane->cell, host) && comes_first(lane, host, shard) &&
           (!was_refused(lane, host) ||
            shard->worked_us > WORK_PER_WASTED_SETUP * shard->cell->setup_us) &&
           !farm_sched_find_holder(scheduler, lane->cell, host,
                                   wants_lock ? FIRM_HOLDER : STAYING_HOLDER);
}

/* Where the lane would run: in the shard's place, or anywhere if it wants its `farm:` lock. */
static Host *find_host(const FarmScheduler *scheduler, const Lane *lane, const Shard *shard)
{
    if (could_use(scheduler, lane, shard->host, shard))
        return shard->host;
    if (farm_sched_conflicts(lane->cell, shard->cell, false))
        FARM_EACH (Host, host, &scheduler->hosts)
            if (could_use(scheduler, lane, host, shard))
                return host;
    return NULL;
}

typedef struct {
    Lane *lane;
    Host *host;
} Successor;

static Successor find_successor(const FarmScheduler *scheduler, const Run *run, const Shard *shard,
                                const Lane *next)
{
    bool is_own = run == shard->cell->run;
    bool may_be_owed = is_own || shard->memory_mib > 0 || is_starved_by(run, 1, shard);
    for (guint i = 0; may_be_owed && i < run->wanting->len; i++) {
        Lane *lane = run->wanting->pdata[i];
        uint32_t n_wanted = farm_recipe_has_wide_lock(lane->cell->recipe) ? 1 : lane->n_wanted;
        bool may_follow =
            lane->n_claims < n_wanted && (!is_own || is_more_pressing(lane, shard, next));
        Host *host = may_follow ? find_host(scheduler, lane, shard) : NULL;
        if (host)
            return (Successor){lane, host};
    }
    return (Successor){0};
}

bool farm_sched_gives_way(FarmScheduler *scheduler, Shard *shard, const Lane *next)
{
    if (scheduler->now.ms < shard->next_yield_check_ms)
        return false;
    shard->next_yield_check_ms = scheduler->now.ms + CHECK_EVERY_MS;
    if (is_claimed_away(shard) || farm_sched_lock_is_claimed(scheduler, shard->cell, shard->host))
        return true;

    Successor best = {0};
    FARM_EACH (Run, run, &scheduler->runs) {
        const Run *rival = best.lane ? best.lane->cell->run : NULL;
        if (rival && (farm_sched_priority(run) != farm_sched_priority(rival)
                          ? farm_sched_priority(run) < farm_sched_priority(rival)
                          : run->share >= rival->share))
            continue;
        Successor successor = find_successor(scheduler, run, shard, next);
        best = successor.lane ? successor : best;
    }
    if (best.lane)
        farm_sched_claim(best.host, best.lane);
    return best.lane != NULL;
}
