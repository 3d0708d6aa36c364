#include "coordinator/restore.h"

typedef struct {
    FarmScheduler *scheduler;
    FarmStore *store;
    Farm__Record__RecordCase kind;
} Restoring;

static bool restore_host(const FarmRow *row, void *scheduler)
{
    const Farm__Host *host = row->message;
    if (host->state != FARM__HOST__STATE__LOST)
        farm_scheduler_restore_host(scheduler, row->id, host);
    farm_message_free(row->message);
    return true;
}

static bool restore_record(const FarmRow *row, void *user)
{
    const Restoring *restoring = user;
    Farm__Record record = FARM__RECORD__INIT;
    record.record_case = restoring->kind;
    record.run = row->message; /* the fields of a oneof share their place */
    farm_scheduler_restore(restoring->scheduler, &record);
    farm_message_free(row->message);
    return true;
}

static void restore_all(Restoring restoring, uint64_t run, FarmQuery query,
                        Farm__Record__RecordCase kind)
{
    Farm__PageRequest of_run = FARM__PAGE_REQUEST__INIT;
    of_run.run = run;
    restoring.kind = kind;
    farm_store_each(restoring.store, query, &of_run, restore_record, &restoring);
}

static bool restore_run(const FarmRow *row, void *user)
{
    const Restoring *restoring = user;
    bool has_groups = ((const Farm__Run *)row->message)->has_groups;
    restore_record(row, user);
    restore_all(*restoring, row->position, FARM_QUERY_CELLS, FARM__RECORD__RECORD_CELL);
    restore_all(*restoring, row->position, has_groups ? FARM_QUERY_UNITS : FARM_QUERY_OPEN_UNITS,
                FARM__RECORD__RECORD_UNIT);
    restore_all(*restoring, row->position, FARM_QUERY_OPEN_TASKS, FARM__RECORD__RECORD_TASK);
    return true;
}

void farm_restore_scheduler(FarmScheduler *scheduler, FarmStore *store)
{
    Farm__PageRequest all = FARM__PAGE_REQUEST__INIT;
    farm_store_each(store, FARM_QUERY_HOSTS, &all, restore_host, scheduler);
    farm_store_each(store, FARM_QUERY_OPEN_RUNS, &all, restore_run,
                    &(Restoring){scheduler, store, FARM__RECORD__RECORD_RUN});
    farm_scheduler_end_restoring(scheduler);
}
