/* What it costs to fetch an image and make its warm state on a host that lacks them, and when that
 * beats waiting for the hosts that have them. */
#include "shard/scheduler/state.h"

/* An image's figures are kept as the "units" of a job whose name no job can have. */
#define SUBJECT_PREFIX "image/"
#define FETCH "fetch"
#define WARM "warm"

enum {
    ASSUMED_STEP_US = 30 * G_USEC_PER_SEC, /* for each of the two, until it has been seen */
};

/* ---- What is known ---- */

static FarmSubject subject_of(const Cell *cell, const char *job)
{
    return (FarmSubject){cell->run->record->submission->project, job, cell->recipe->image->arch,
                         cell->record->run};
}

void farm_sched_recall_image(const FarmScheduler *scheduler, Cell *cell)
{
    const Farm__Image *image = cell->recipe->image;
    cell->image_key = farm_image_key(image);
    if (cell->image_key) {
        cell->image_id = g_strdup(cell->image_key);
    } else {
        /* What a job builds is this run's alone, while an owned image is the same for all. */
        g_autoptr(GBytes) packed = farm_message_pack(image);
        g_autofree char *digest = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, packed);
        cell->image_id = image->disk ? g_strconcat(cell->run->record->submission->id, digest, NULL)
                                     : g_strconcat("owned ", image->name, NULL);
    }

    const FarmSchedulerSetup *setup = &scheduler->setup;
    g_autofree char *job = g_strconcat(SUBJECT_PREFIX, image->name, NULL);
    FarmSubject subject = subject_of(cell, job);
    cell->fetch_us = (int64_t)setup->recall(&subject, FETCH, setup->user);
    cell->warm_us = (int64_t)setup->recall(&subject, WARM, setup->user);
}

/* A moment only counts for want of better: it may just be the time taken to find the result. */
static void learn_step(FarmScheduler *scheduler, const Cell *cell, char *step, uint64_t us,
                       bool was_due, int64_t *figure_us)
{
    us = MIN(us, FARM_MAX_WEIGHT_US);
    if (us < COSTLY_SETUP_US && !(us > 0 && was_due && *figure_us == 0))
        return;
    *figure_us = *figure_us ? (*figure_us + (int64_t)us) / 2 : (int64_t)us;

    g_autofree char *job = g_strconcat(SUBJECT_PREFIX, cell->recipe->image->name, NULL);
    FarmSubject subject = subject_of(cell, job);
    Farm__Timing timing = FARM__TIMING__INIT;
    timing.unit = step;
    timing.duration_us = us;
    farm_sched_emit(scheduler,
                    (FarmEffect){FARM_EFFECT_LEARN, .subject = &subject, .timing = &timing});
}

void farm_sched_learn_image(FarmScheduler *scheduler, const Outcome *outcome)
{
    const Shard *shard = outcome->task->shard;
    const Farm__Result *result = outcome->result;
    Cell *cell = shard->cell;
    learn_step(scheduler, cell, FETCH, MIN(result->fetch_us, result->duration_us),
               shard->readiness < FARM_IMAGE_FETCHED, &cell->fetch_us);
    learn_step(scheduler, cell, WARM, MIN(result->warm_us, result->duration_us),
               shard->readiness < FARM_IMAGE_WARM, &cell->warm_us);

    GHashTable *hosts = g_hash_table_lookup(cell->run->warm_hosts, cell->image_id);
    if (!hosts) {
        hosts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        g_hash_table_insert(cell->run->warm_hosts, g_strdup(cell->image_id), hosts);
    }
    g_hash_table_add(hosts, g_strdup(shard->host->id));
}

FarmImageReadiness farm_sched_readiness(const Cell *cell, const Host *host)
{
    if (!cell->recipe->image)
        return FARM_IMAGE_WARM;
    GHashTable *hosts = g_hash_table_lookup(cell->run->warm_hosts, cell->image_id);
    return hosts && g_hash_table_contains(hosts, host->id)
               ? FARM_IMAGE_WARM
               : farm_image_readiness(cell->recipe->image, cell->image_key, host->record);
}

int64_t farm_sched_cold_us(const FarmScheduler *scheduler, const Cell *cell, const Host *host)
{
    FarmImageReadiness readiness = farm_sched_readiness(cell, host);
    if (readiness == FARM_IMAGE_WARM)
        return 0;
    int64_t us = cell->warm_us ? cell->warm_us : ASSUMED_STEP_US;
    if (readiness == FARM_IMAGE_ABSENT)
        us += cell->fetch_us ? cell->fetch_us : ASSUMED_STEP_US;

    /* A host does it once. Having begun counts as a start, even within this very turn. */
    FARM_EACH (Shard, shard, &host->shards) {
        if (shard->setup && shard->cold_us > 0 &&
            g_str_equal(shard->cell->image_id, cell->image_id)) {
            int64_t spent_us = (scheduler->now.ms - shard->setup->since_ms) * US_PER_MS;
            us = MIN(us, MAX(shard->cold_us - MAX(spent_us, 1), 0));
        }
    }
    return us;
}

int64_t farm_sched_least_cold_us(const FarmScheduler *scheduler, const Lane *lane)
{
    int64_t least_us = lane->cell->recipe->image ? INT64_MAX : 0;
    FARM_EACH (Host, host, &scheduler->hosts)
        if (least_us > 0 && farm_sched_host_is_open_to(scheduler, lane, host))
            least_us = MIN(least_us, farm_sched_cold_us(scheduler, lane->cell, host));
    return least_us == INT64_MAX ? 0 : least_us;
}

/* ---- Waiting against warming ---- */

/* How many units other hosts would start before a shard on the cold one could. */
typedef struct {
    const FarmScheduler *scheduler;
    const Lane *lane;
    int64_t setup_us, deadline_us;
    int64_t turn_us; /* from the start of one unit to that of the next in its place */
    int64_t n_started;
    int64_t n_free; /* shards that could open on those hosts at once */
} Race;

static void add_place(Race *race, int64_t ready_us)
{
    if (ready_us <= race->deadline_us)
        race->n_started += 1 + (race->deadline_us - ready_us) / race->turn_us;
}

static bool has_work_left(const Cell *cell)
{
    for (guint i = 0; i < cell->lanes->len; i++)
        if (farm_sched_lane_has_work(cell->lanes->pdata[i]))
            return true;
    return false;
}

/* That a shard of another run gives way is a hope, and farm_sched_prefers_waiting() limits it. */
static bool may_leave(const Race *race, const Shard *shard)
{
    const Cell *cell = race->lane->cell;
    if (farm_sched_seems_stuck(race->scheduler, shard))
        return false;
    if (shard->closing)
        return !shard->doomed_at_ms;
    return shard->cell != cell && (farm_sched_is_spent(shard) || !has_work_left(shard->cell) ||
                                   farm_sched_yields_to(shard->cell->run, cell->run));
}

static int64_t count_room(const Lane *lane, const Host *host, int64_t slots, int64_t memory_mib)
{
    const Farm__Recipe *recipe = lane->cell->recipe;
    int64_t count = MIN(slots / MAX(farm_recipe_slots_on(recipe, host->record), 1),
                        memory_mib / (int64_t)farm_recipe_memory_on(recipe, host->record));
    return CLAMP(count, 0, recipe->n_locks > 0 ? 1 : FARM_MAX_SLOTS);
}

/* The shards that the host has room for now, and as its other work ends. */
static void add_new_places(Race *race, const Host *host, int64_t cold_us)
{
    int64_t slots = (int64_t)host->record->slots - host->used_slots;
    int64_t memory_mib =
        (int64_t)MIN(host->record->memory_mib, INT32_MAX) - (int64_t)host->used_memory_mib;
    FARM_EACH (Lane, claim, &host->claims) {
        if (claim != race->lane) {
            slots -= farm_recipe_slots_on(claim->cell->recipe, host->record);
            memory_mib -= (int64_t)farm_recipe_memory_on(claim->cell->recipe, host->record);
        }
    }
    int64_t n_places = count_room(race->lane, host, slots, memory_mib), free_us = cold_us;
    race->n_free += n_places;
    for (int64_t i = 0; i < n_places; i++)
        add_place(race, free_us + race->setup_us);

    FARM_EACH (Shard, shard, &host->shards) {
        int64_t busy_us = farm_sched_busy_us(race->scheduler, shard);
        if (!may_leave(race, shard) || busy_us + race->setup_us > race->deadline_us)
            continue;
        free_us = MAX(free_us, busy_us);
        slots += shard->slots;
        memory_mib += (int64_t)shard->memory_mib;
        for (; n_places < count_room(race->lane, host, slots, memory_mib); n_places++)
            add_place(race, free_us + race->setup_us);
    }
}

static void add_own_shards(Race *race)
{
    FARM_EACH (Shard, shard, &race->lane->cell->shards) {
        const Host *host = shard->host;
        if (!shard->closing && !shard->is_trial && farm_sched_takes_work(host) &&
            farm_sched_host_fits(host, race->lane) &&
            !farm_sched_seems_stuck(race->scheduler, shard))
            add_place(race, farm_sched_busy_us(race->scheduler, shard) +
                                (farm_sched_is_spent(shard) ? race->setup_us : 0));
    }
}

bool farm_sched_prefers_waiting(const FarmScheduler *scheduler, const Lane *lane, const Host *host)
{
    const Cell *cell = lane->cell;
    int64_t cold_us = farm_sched_cold_us(scheduler, cell, host);
    /* Whatever the estimates promise, no wait is longer than what it was meant to save. */
    if (cold_us == 0 || (scheduler->now.ms - lane->moved_at_ms) * US_PER_MS >= cold_us)
        return false;

    int64_t n_units = 0, work_us = farm_sched_expected_work_us(lane, &n_units);
    Race race = {scheduler, lane, .setup_us = farm_sched_setup_us(cell)};
    race.deadline_us = cold_us + race.setup_us;
    race.turn_us = n_units > 0 && work_us >= n_units ? work_us / n_units : ASSUMED_UNIT_US;
    race.turn_us += cell->recipe->isolates_units ? race.setup_us : 0;
    n_units = MAX(n_units, 1);

    add_own_shards(&race);
    FARM_EACH (Host, other, &scheduler->hosts) {
        if (race.n_started >= n_units || race.n_free >= lane->n_wanted)
            return true;
        if (other == host || !farm_sched_host_is_open_to(scheduler, lane, other) ||
            farm_sched_find_holder(scheduler, cell, other, STAYING_HOLDER))
            continue;
        int64_t other_cold_us = farm_sched_cold_us(scheduler, cell, other);
        if (other_cold_us < cold_us)
            add_new_places(&race, other, other_cold_us);
    }
    return race.n_started >= n_units || race.n_free >= lane->n_wanted;
}
