/* Cells are placed one at a time, those with the longest way to the end first. */
#include "shard/estimate.h"

#include "shard/needs.h"

#include <stdlib.h>

#define NEVER UINT64_MAX

typedef struct {
    uint64_t end_us, memory_mib;
} Vm;

typedef struct {
    const Farm__Host *record;
    GArray *vms;          /* of the cells that are placed, the last to end first */
    uint64_t *free_at_us; /* for each slot, sorted */
    /* For the cell that is being placed: */
    size_t n_taken;    /* its shards hold this many slots, the first ones */
    uint64_t offer_us; /* when one more could start, or NEVER */
} Host;

typedef struct {
    size_t host;
    uint64_t *free_at_us; /* of its slots */
    size_t n_slots;
    uint64_t end_us;
} Shard;

typedef struct {
    Host *hosts;
    size_t n_hosts;
    GHashTable *released_at_us; /* by the names from exclusive_things() */
} Farm;

static int ascending(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

static int longest_first(const void *a, const void *b)
{
    return ascending(&((const FarmWork *)b)->duration_us, &((const FarmWork *)a)->duration_us);
}

/* ---- Locks and workdirs ---- */

static GPtrArray *exclusive_things(const Farm__Recipe *recipe, size_t host)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < recipe->n_locks; i++) {
        const char *lock = recipe->locks[i];
        g_ptr_array_add(names, farm_lock_is_wide(lock)
                                   ? g_strdup(lock)
                                   : g_strdup_printf("%zu lock %s", host, lock));
    }
    if (*recipe->workdir)
        g_ptr_array_add(names, g_strdup_printf("%zu workdir %s", host, recipe->workdir));
    return names;
}

static void hold_until(Farm *farm, const Farm__Recipe *recipe, size_t host, uint64_t time_us)
{
    g_autoptr(GPtrArray) names = exclusive_things(recipe, host);
    for (size_t i = 0; i < names->len; i++)
        g_hash_table_insert(farm->released_at_us, g_strdup(names->pdata[i]),
                            g_memdup2(&time_us, sizeof time_us));
}

/* ---- Memory ---- */

static int last_to_end_first(const void *a, const void *b)
{
    return ascending(&((const Vm *)b)->end_us, &((const Vm *)a)->end_us);
}

/* When the host has the memory for so many shards of the recipe, or NEVER. */
static uint64_t memory_free_at_us(const Host *host, const Farm__Recipe *recipe, size_t n_shards)
{
    uint64_t mib = n_shards * farm_recipe_memory_on(recipe, host->record);
    if (mib > host->record->memory_mib)
        return NEVER;
    for (guint i = 0; mib > 0 && i < host->vms->len; i++) {
        const Vm *vm = &g_array_index(host->vms, Vm, i);
        if ((mib += vm->memory_mib) > host->record->memory_mib)
            return vm->end_us;
    }
    return 0;
}

/* ---- One cell ---- */

/* An isolated unit has a setup of its own, which then counts as a part of it. */
static uint64_t shared_setup_us(const FarmCellEstimate *cell)
{
    return cell->recipe->isolates_units ? 0 : cell->setup_us;
}

static uint64_t work_us(const FarmCellEstimate *cell, const FarmWork *work)
{
    return work->duration_us + cell->setup_us - shared_setup_us(cell);
}

static void update_offers(Farm *farm, const Farm__Recipe *recipe, uint64_t ready_us)
{
    for (size_t i = 0; i < farm->n_hosts; i++) {
        Host *host = &farm->hosts[i];
        size_t n_needed = host->n_taken + farm_recipe_slots_on(recipe, host->record);
        host->offer_us = NEVER;
        if (n_needed == 0 || n_needed > host->record->slots)
            continue;
        host->offer_us = MAX(ready_us, host->free_at_us[n_needed - 1]);
        size_t n_shards = n_needed / (n_needed - host->n_taken);
        host->offer_us = MAX(host->offer_us, memory_free_at_us(host, recipe, n_shards));
        g_autoptr(GPtrArray) names = exclusive_things(recipe, i);
        for (size_t j = 0; j < names->len; j++) {
            const uint64_t *time_us = g_hash_table_lookup(farm->released_at_us, names->pdata[j]);
            host->offer_us = MAX(host->offer_us, time_us ? *time_us : 0);
        }
    }
}

static Host *earliest_offer(const Farm *farm, const FarmWork *work)
{
    Host *best = NULL;
    for (size_t i = 0; i < farm->n_hosts; i++)
        if (work->fits[i] && farm->hosts[i].offer_us < (best ? best->offer_us : NEVER))
            best = &farm->hosts[i];
    return best;
}

static Shard *earliest_shard(GArray *shards, const FarmWork *work)
{
    Shard *best = NULL;
    for (size_t i = 0; i < shards->len; i++) {
        Shard *shard = &g_array_index(shards, Shard, i);
        if (work->fits[shard->host] && (!best || shard->end_us < best->end_us))
            best = shard;
    }
    return best;
}

/* What a shard that is set up at `ready_us` would get, if all then ended together. */
static double share_us(const GArray *shards, uint64_t ready_us, double remaining_us)
{
    for (size_t i = 0; i < shards->len; i++)
        remaining_us += (double)g_array_index(shards, Shard, i).end_us - (double)ready_us;
    return remaining_us / (shards->len + 1);
}

static Shard *open_shard(Farm *farm, FarmCellEstimate *cell, GArray *shards, Host *host)
{
    size_t n_slots = farm_recipe_slots_on(cell->recipe, host->record);
    Shard shard = {host - farm->hosts, host->free_at_us + host->n_taken, n_slots,
                   host->offer_us + shared_setup_us(cell)};
    g_array_append_val(shards, shard);
    cell->start_us = MIN(cell->start_us, host->offer_us);
    host->n_taken += n_slots;
    hold_until(farm, cell->recipe, shard.host, NEVER);
    return &g_array_index(shards, Shard, shards->len - 1);
}

static void close_shards(Farm *farm, FarmCellEstimate *cell, const GArray *shards)
{
    for (size_t i = 0; i < shards->len; i++) {
        const Shard *shard = &g_array_index(shards, Shard, i);
        for (size_t j = 0; j < shard->n_slots; j++)
            shard->free_at_us[j] = shard->end_us;
        hold_until(farm, cell->recipe, shard->host, shard->end_us);
        Host *host = &farm->hosts[shard->host];
        Vm vm = {shard->end_us, farm_recipe_memory_on(cell->recipe, host->record)};
        if (vm.memory_mib > 0)
            g_array_append_val(host->vms, vm);
        cell->end_us = MAX(cell->end_us, shard->end_us);
    }
    for (Host *host = farm->hosts; host < farm->hosts + farm->n_hosts; host++) {
        if (host->n_taken == 0)
            continue;
        qsort(host->free_at_us, host->record->slots, sizeof(uint64_t), ascending);
        g_array_sort(host->vms, last_to_end_first);
        host->n_taken = 0;
    }
    cell->n_shards += shards->len;
}

static void place_cell(Farm *farm, FarmCellEstimate *cell, uint64_t ready_us)
{
    double remaining_us = 0;
    for (size_t i = 0; i < cell->work->len; i++)
        remaining_us += (double)work_us(cell, &g_array_index(cell->work, FarmWork, i));
    cell->start_us = cell->work->len > 0 ? NEVER : ready_us;
    cell->end_us = ready_us;
    cell->n_shards = 0;

    g_autoptr(GArray) shards = g_array_new(FALSE, FALSE, sizeof(Shard));
    update_offers(farm, cell->recipe, ready_us);
    for (size_t i = 0; i < cell->work->len; i++) {
        const FarmWork *work = &g_array_index(cell->work, FarmWork, i);
        Shard *shard = earliest_shard(shards, work);
        Host *host = earliest_offer(farm, work);
        if (!shard && !host) {
            /* The work needs another host than the one that has the cell's `farm:` lock. */
            close_shards(farm, cell, shards);
            update_offers(farm, cell->recipe, ready_us);
            g_array_set_size(shards, 0);
            host = earliest_offer(farm, work);
            g_assert(host);
        }

        uint64_t set_up_us = host ? host->offer_us + shared_setup_us(cell) : NEVER;
        if (!shard || (host && set_up_us < shard->end_us &&
                       MAX(share_us(shards, set_up_us, remaining_us), (double)work->duration_us) *
                               FARM_SETUP_PER_LEAST_WORK >=
                           (double)shared_setup_us(cell))) {
            shard = open_shard(farm, cell, shards, host);
            update_offers(farm, cell->recipe, ready_us);
        }
        shard->end_us += work_us(cell, work);
        remaining_us -= (double)work_us(cell, work);
    }
    close_shards(farm, cell, shards);
    if (cell->recipe->isolates_units)
        cell->n_shards = cell->work->len;
}

/* ---- The plan ---- */

typedef struct {
    uint64_t way_us; /* the least time from its start to the end of the run */
    size_t cell;
} Turn;

static int longest_way_first(const void *a, const void *b)
{
    const Turn *first = a, *second = b;
    if (first->way_us != second->way_us)
        return first->way_us > second->way_us ? -1 : 1;
    return (first->cell > second->cell) - (first->cell < second->cell);
}

/* A prerequisite's way includes those of the cells that wait for it, so it has an earlier turn. */
static Turn *order_cells(const FarmCellEstimate *cells, size_t n_cells)
{
    Turn *turns = g_new0(Turn, n_cells);
    for (size_t i = n_cells; i-- > 0;) {
        const FarmCellEstimate *cell = &cells[i];
        g_array_sort(cell->work, longest_first);
        turns[i].cell = i;
        if (cell->work->len > 0)
            turns[i].way_us += cell->setup_us + g_array_index(cell->work, FarmWork, 0).duration_us;
        for (size_t j = 0; j < cell->recipe->n_after_cells; j++) {
            Turn *awaited = &turns[cell->recipe->after_cells[j] - 1];
            awaited->way_us = MAX(awaited->way_us, turns[i].way_us);
        }
    }
    if (n_cells > 0)
        qsort(turns, n_cells, sizeof *turns, longest_way_first);
    return turns;
}

uint64_t farm_estimate(FarmCellEstimate *cells, size_t n_cells, const GPtrArray *hosts)
{
    g_autoptr(GHashTable) released_at_us =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree Host *states = g_new0(Host, hosts->len);
    Farm farm = {states, hosts->len, released_at_us};
    for (size_t i = 0; i < hosts->len; i++) {
        states[i].record = hosts->pdata[i];
        states[i].vms = g_array_new(FALSE, FALSE, sizeof(Vm));
        states[i].free_at_us = g_new0(uint64_t, states[i].record->slots);
    }

    uint64_t end_us = 0;
    g_autofree Turn *turns = order_cells(cells, n_cells);
    for (size_t i = 0; i < n_cells; i++) {
        FarmCellEstimate *cell = &cells[turns[i].cell];
        uint64_t ready_us = 0;
        for (size_t j = 0; j < cell->recipe->n_after_cells; j++)
            ready_us = MAX(ready_us, cells[cell->recipe->after_cells[j] - 1].end_us);
        place_cell(&farm, cell, ready_us);
        end_us = MAX(end_us, cell->end_us);
    }
    for (size_t i = 0; i < hosts->len; i++) {
        g_array_unref(states[i].vms);
        g_free(states[i].free_at_us);
    }
    return end_us;
}
