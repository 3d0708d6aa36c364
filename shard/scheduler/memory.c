/* A host's memory for VMs, and who gets it when it is short. Like slots, it is won by a claim, for
 * which the shards of other runs close between units. */
#include "shard/scheduler/state.h"

static uint64_t memory_on(const Lane *lane, const Host *host)
{
    return farm_recipe_memory_on(lane->cell->recipe, host->record);
}

static uint64_t claimed_mib(const Host *host, const Run *run)
{
    uint64_t mib = 0;
    FARM_EACH (Lane, claim, &host->claims)
        if (farm_sched_priority(claim->cell->run) >= farm_sched_priority(run))
            mib += memory_on(claim, host);
    return mib;
}

static uint64_t staying_mib(const Host *host)
{
    uint64_t mib = 0;
    FARM_EACH (Shard, shard, &host->shards)
        mib += shard->closing ? 0 : shard->memory_mib;
    return mib;
}

/* Work without a VM is never short, even on a host that has come back with less than is in use. */
static uint64_t missing_beside(const Host *host, const Lane *lane, uint64_t taken_mib)
{
    uint64_t own_mib = memory_on(lane, host), total_mib = host->record->memory_mib;
    return own_mib > 0 && taken_mib + own_mib > total_mib ? taken_mib + own_mib - total_mib : 0;
}

uint64_t farm_sched_missing_memory(const Host *host, const Lane *lane)
{
    return lane->cell->recipe->image
               ? missing_beside(host, lane,
                                host->used_memory_mib + claimed_mib(host, lane->cell->run))
               : 0;
}

uint64_t farm_sched_memory_to_win(const Host *host, const Lane *lane)
{
    return lane->cell->recipe->image
               ? missing_beside(host, lane, staying_mib(host) + claimed_mib(host, lane->cell->run))
               : 0;
}

bool farm_sched_memory_is_winnable(const Host *host, const Lane *lane, uint64_t more_mib)
{
    FARM_EACH (Shard, shard, &host->shards) {
        bool would_go = shard->closing ? !shard->doomed_at_ms
                                       : farm_sched_yields_to(shard->cell->run, lane->cell->run);
        more_mib += would_go ? 0 : shard->memory_mib;
    }
    return missing_beside(host, lane, more_mib) == 0;
}

bool farm_sched_memory_is_claimed(const Shard *shard)
{
    const Host *host = shard->host;
    uint64_t mib = 0;
    FARM_EACH (Lane, claim, &host->claims)
        if (farm_sched_yields_to(shard->cell->run, claim->cell->run))
            mib += memory_on(claim, host);
    return shard->memory_mib > 0 && mib > 0 && mib + staying_mib(host) > host->record->memory_mib;
}

/* One large VM may displace many small ones, which could then displace it at once. So the shares
 * are compared as they would be afterwards, and runs that cannot have the host together take turns
 * that grow. A turn also comes with waiting, or a stream of new runs would always be ahead. */
bool farm_sched_is_owed_memory(const Host *host, const Lane *lane, const Cell *rival,
                               uint64_t each_mib)
{
    const Run *run = lane->cell->run, *other = rival->run;
    if (each_mib == 0 || !farm_sched_memory_is_winnable(host, lane, claimed_mib(host, run)))
        return false;
    if (farm_sched_priority(run) != farm_sched_priority(other))
        return farm_sched_priority(run) > farm_sched_priority(other);

    uint64_t n_displaced = (farm_sched_memory_to_win(host, lane) + each_mib - 1) / each_mib;
    uint64_t gained = farm_recipe_slots_on(lane->cell->recipe, host->record);
    uint64_t lost = n_displaced * farm_recipe_slots_on(rival->recipe, host->record);
    return run->share + gained + lost <= other->share ||
           (run->share == 0 &&
            (other->served_ms > 2 * run->served_ms || run->starved_ms > run->served_ms));
}

Lane *farm_sched_find_crowded_out(const FarmScheduler *scheduler, const Host *host,
                                  const Lane *next)
{
    uint64_t each_mib = memory_on(next, host);
    if (each_mib == 0)
        return NULL;
    FARM_EACH (Run, run, &scheduler->runs) {
        for (guint i = 0; run != next->cell->run && i < run->wanting->len; i++) {
            Lane *lane = run->wanting->pdata[i];
            if (lane->n_claims < lane->n_wanted && farm_sched_missing_memory(host, lane) > 0 &&
                farm_sched_is_owed_memory(host, lane, next->cell, each_mib) &&
                !farm_sched_find_holder(scheduler, lane->cell, host, STAYING_HOLDER) &&
                farm_sched_may_open(scheduler, lane, host))
                return lane;
        }
    }
    return NULL;
}

bool farm_sched_memory_frees_up(const Host *host, const Lane *lane)
{
    uint64_t mib = claimed_mib(host, lane->cell->run);
    FARM_EACH (Shard, shard, &host->shards) {
        bool is_brief = shard->cell->run == lane->cell->run && shard->cell->recipe->isolates_units;
        mib += shard->closing || is_brief ? 0 : shard->memory_mib;
    }
    return missing_beside(host, lane, mib) == 0;
}
