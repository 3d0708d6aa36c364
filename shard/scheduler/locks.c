/* What keeps a cell off a host for now: locks that our own shards hold, and the refusals of its
 * setup. A shard opens only when it can have all of its locks, so none can deadlock. */
#include "shard/scheduler/state.h"

enum {
    /* Trying a lock costs little, while a `busy` setup may have done real work. */
    LONGEST_LOCK_PAUSE_MS = 2000,
    LONGEST_BUSY_PAUSE_MS = 30 * 1000,
};

static const char *common_lock(const Farm__Recipe *one, const Farm__Recipe *other, bool only_wide)
{
    for (size_t i = 0; i < one->n_locks; i++)
        for (size_t j = 0; j < other->n_locks; j++)
            if (g_str_equal(one->locks[i], other->locks[j]) &&
                (!only_wide || farm_lock_is_wide(one->locks[i])))
                return one->locks[i];
    return NULL;
}

static bool share_workdir(const Cell *one, const Cell *other)
{
    return *one->recipe->workdir && g_str_equal(one->recipe->workdir, other->recipe->workdir);
}

bool farm_sched_conflicts(const Cell *one, const Cell *other, bool on_one_host)
{
    return common_lock(one->recipe, other->recipe, !on_one_host) ||
           (on_one_host && share_workdir(one, other));
}

char *farm_sched_describe_conflict(const Cell *one, const Cell *other, bool on_one_host)
{
    const char *lock = common_lock(one->recipe, other->recipe, !on_one_host);
    return lock ? g_strdup_printf("the lock '%s'", lock)
                : g_strdup_printf("the workdir '%s'", one->recipe->workdir);
}

bool farm_sched_yields_to(const Run *run, const Run *claimant)
{
    return run != claimant && farm_sched_priority(run) <= farm_sched_priority(claimant);
}

static const Shard *find_among(const GQueue *shards, const Cell *cell, bool on_one_host,
                               HolderKind kind)
{
    FARM_EACH (Shard, shard, shards) {
        bool is_going = shard->closing && !shard->doomed_at_ms;
        bool would_go = !shard->closing && farm_sched_yields_to(shard->cell->run, cell->run);
        if (!(kind >= STAYING_HOLDER && is_going) && !(kind == FIRM_HOLDER && would_go) &&
            farm_sched_conflicts(cell, shard->cell, on_one_host))
            return shard;
    }
    return NULL;
}

static bool needs_locks(const Cell *cell)
{
    return cell->recipe->n_locks > 0 || *cell->recipe->workdir;
}

const Shard *farm_sched_find_holder(const FarmScheduler *scheduler, const Cell *cell,
                                    const Host *host, HolderKind kind)
{
    if (!needs_locks(cell))
        return NULL;
    const Shard *holder = find_among(&host->shards, cell, true, kind);
    return holder ? holder : find_among(&scheduler->wide_lock_holders, cell, false, kind);
}

static bool is_claimed_on(const Host *host, const Cell *cell, bool on_one_host)
{
    FARM_EACH (Lane, lane, &host->claims)
        if (farm_sched_yields_to(cell->run, lane->cell->run) &&
            farm_sched_conflicts(cell, lane->cell, on_one_host))
            return true;
    return false;
}

bool farm_sched_lock_is_claimed(const FarmScheduler *scheduler, const Cell *cell, const Host *host)
{
    if (farm_recipe_has_wide_lock(cell->recipe))
        FARM_EACH (Host, other, &scheduler->hosts)
            if (is_claimed_on(other, cell, false))
                return true;
    return needs_locks(cell) && is_claimed_on(host, cell, true);
}

Refusal *farm_sched_find_refusal(const Cell *cell, const Host *host)
{
    for (guint i = 0; i < cell->refusals->len; i++)
        if (g_str_equal(((Refusal *)cell->refusals->pdata[i])->host_id, host->id))
            return cell->refusals->pdata[i];
    return NULL;
}

void farm_sched_note_refusal(FarmScheduler *scheduler, const Outcome *outcome)
{
    const Shard *shard = outcome->task->shard;
    Refusal *refusal = farm_sched_find_refusal(shard->cell, shard->host);
    if (!refusal) {
        refusal = g_new0(Refusal, 1);
        refusal->host_id = g_strdup(shard->host->id);
        g_ptr_array_add(shard->cell->refusals, refusal);
    }
    bool is_lock = outcome->result->ending == FARM__RESULT__ENDING__BLOCKED;
    g_free(refusal->reason);
    refusal->reason =
        g_strdup_printf("on %s, %s", outcome->task->record->host,
                        is_lock || outcome->lost ? outcome->reason : "its setup is busy");
    if (refusal->pause.until_ms <= scheduler->now.ms)
        farm_sched_pause(scheduler, &refusal->pause,
                         is_lock ? LONGEST_LOCK_PAUSE_MS : LONGEST_BUSY_PAUSE_MS);
}

void farm_sched_refusal_free(void *refusal)
{
    g_free(((Refusal *)refusal)->host_id);
    g_free(((Refusal *)refusal)->reason);
    g_free(refusal);
}
