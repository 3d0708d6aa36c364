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

static const Shard *find_among(const GQueue *shards, const Farm__Recipe *recipe, bool only_wide,
                               const Shard *leaving, char **what)
{
    FARM_EACH (Shard, shard, shards) {
        const Farm__Recipe *held = shard->cell->recipe;
        const char *lock = common_lock(recipe, held, only_wide);
        bool has_workdir =
            !only_wide && *recipe->workdir && g_str_equal(recipe->workdir, held->workdir);
        if ((!lock && !has_workdir) || (leaving && (shard == leaving || shard->closing)))
            continue;
        if (what)
            *what = g_strdup_printf("the %s '%s'", lock ? "lock" : "workdir",
                                    lock ? lock : recipe->workdir);
        return shard;
    }
    return NULL;
}

const Shard *farm_sched_find_holder(const FarmScheduler *scheduler, const Cell *cell,
                                    const Host *host, const Shard *leaving, char **what)
{
    if (cell->recipe->n_locks == 0 && !*cell->recipe->workdir)
        return NULL;
    const Shard *holder =
        find_among(&scheduler->wide_lock_holders, cell->recipe, true, leaving, what);
    return holder ? holder : find_among(&host->shards, cell->recipe, false, leaving, what);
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
    refusal->reason = g_strdup_printf("on %s, %s", outcome->task->record->host,
                                      is_lock ? outcome->reason : "its setup is busy");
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
