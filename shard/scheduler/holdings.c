/* What a host holds, for those who decide what it may see. */
#include "shard/scheduler/state.h"

GPtrArray *farm_scheduler_cells_on(const FarmScheduler *scheduler, const char *host_id)
{
    GPtrArray *cells = g_ptr_array_new();
    const Host *host = g_hash_table_lookup(scheduler->hosts_by_id, host_id);
    if (!host)
        return cells;
    FARM_EACH (Shard, shard, &host->shards)
        if (!g_ptr_array_find(cells, shard->cell->record, NULL))
            g_ptr_array_add(cells, shard->cell->record);
    return cells;
}
