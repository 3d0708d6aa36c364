/* The scheduler's memory, shared by the files of this folder.
 *
 * Invariants:
 * - A unit with no verdict is in exactly one place: its cell's queue, the paused list, or an open
 *   task. With its verdict it is saved and freed.
 * - A result counts only while its task is open, and closes it. So a unit that was executed twice
 *   is counted once.
 * - A shard lives, and holds a slot, while any of its tasks is open.
 * - Whatever an agent was told can be derived from the saved records.
 * - Hash tables only look things up: their order never reaches a decision. */
#pragma once
#include "base/each.h"
#include "shard/scheduler.h"

enum {
    MAX_LOSSES = 3,
};

typedef struct {
    Farm__Run *record;
    GPtrArray *cells;
    GQueue shards;
    uint32_t n_unlisted_cells;
    bool changed;
    /* For the estimate of the time left. */
    uint64_t n_timed, timed_us;
} Run;

/* Doubles with each `busy` in a row. */
typedef struct {
    int64_t until_ms;
    uint32_t count;
} Pause;

typedef struct {
    Farm__Cell *record;
    Run *run;
    GQueue queue;        /* Unit */
    uint32_t n_working;  /* shards that are not closing */
    uint32_t n_starting; /* those of them whose setup has not ended */
    Pause pause;
    GPtrArray *failed_hosts; /* ids of those where its setup failed */
    char *setup_failure;
    uint64_t setup_failure_task;
    uint64_t first_task_since_loss;
} Cell;

typedef struct {
    Farm__UnitState *record;
    Cell *cell;
    Pause pause;
} Unit;

typedef struct {
    char *id;
    Farm__Host *record; /* NULL until it has said Hello */
    bool pinned;
    bool leaving;
    int64_t lease_end_ms;
    GQueue shards;

    bool in_session, welcomed;
    FarmRoute route;
    uint64_t incarnation, session, next_in, next_out;
    uint64_t replaced_incarnation;
    GArray *committed, *unwanted; /* task ids to tell it */
    bool owed_message;
} Host;

typedef struct Task Task;

typedef struct {
    uint64_t id;
    Cell *cell;
    Host *host;
    uint64_t incarnation;
    GQueue tasks;           /* the open ones, oldest first */
    Task *setup, *teardown; /* while they are open */
    bool closing, had_loss;
    bool close_sent, stop_sent;
} Shard;

struct Task {
    Farm__Task *record;
    Shard *shard;
    Unit *unit;
    bool sent;
    int64_t since_ms;
};

struct FarmScheduler {
    FarmSchedulerSetup setup;
    FarmTime now;
    uint64_t next_task;
    GRand *first_sequences; /* seeded by the first task, which is new at each start */
    int64_t next_lease_check_ms;

    GQueue runs; /* oldest first */
    GQueue hosts;
    GHashTable *hosts_by_id;
    GHashTable *tasks_by_id;
    GQueue paused_units;

    /* Left for the end of the turn. */
    GQueue idle_shards;
    GQueue owed_hosts;
    bool placement_due;
    int64_t placement_due_ms; /* when the first pause of a cell ends */

    GHashTable *restored_units; /* of the run being restored, by index, until its tasks are seen */
};

#define FARM_SAVE(scheduler, CASE, field, value)                                                   \
    farm_sched_save((scheduler),                                                                   \
                    &(Farm__Record){.base = PROTOBUF_C_MESSAGE_INIT(&farm__record__descriptor),    \
                                    .record_case = FARM__RECORD__RECORD_##CASE,                    \
                                    .field = (value)})

/* scheduler.c */
void farm_sched_emit(FarmScheduler *scheduler, FarmEffect effect);
void farm_sched_save(FarmScheduler *scheduler, const Farm__Record *record);
void farm_sched_pause(const FarmScheduler *scheduler, Pause *pause);

/* runs.c */
Run *farm_sched_run_new(FarmScheduler *scheduler, Farm__Run *owned_record);
void farm_sched_run_free(Run *run);
Run *farm_sched_find_run(const FarmScheduler *scheduler, uint64_t number);
Cell *farm_sched_cell_new(Run *run, Farm__Cell *owned_record);
Unit *farm_sched_unit_new(Cell *cell, Farm__UnitState *owned_record);
void farm_sched_unit_free(void *unit);
void farm_sched_add_unit(FarmScheduler *scheduler, Cell *cell, Farm__Unit *owned_unit);
void farm_sched_end_listing(FarmScheduler *scheduler, Cell *cell, size_t n_listed, uint64_t task);
void farm_sched_end_unit(FarmScheduler *scheduler, Unit *unit, Farm__Verdict verdict,
                         const char *reason);
/* Ends all of a cell's work that is not running, and its listing, with a problem if for an ERROR.
 */
void farm_sched_end_cell(FarmScheduler *scheduler, Cell *cell, Farm__Verdict verdict,
                         const char *reason, uint64_t task);
void farm_sched_add_problem(FarmScheduler *scheduler, Run *run, const Cell *cell,
                            const char *message, uint64_t task);
void farm_sched_warn(FarmScheduler *scheduler, Cell *cell, const char *message, uint64_t task);
void farm_sched_settle_runs(FarmScheduler *scheduler);

/* shards.c */
Shard *farm_sched_shard_new(Cell *cell, Host *host, uint64_t id, uint64_t incarnation);
Task *farm_sched_task_new(FarmScheduler *scheduler, Shard *shard, Farm__Task *owned_record);
void farm_sched_open_shard(FarmScheduler *scheduler, Cell *cell, Host *host);
/* With no unit, the shard lists the units. */
void farm_sched_assign(FarmScheduler *scheduler, Shard *shard, Unit *unit);
void farm_sched_close_shard(FarmScheduler *scheduler, Shard *shard);
/* Saves the verdict, frees the task, and frees its shard if that was the last. */
void farm_sched_close_task(FarmScheduler *scheduler, Task *task, const Farm__Result *result,
                           Farm__Verdict verdict, const char *reason);
void farm_sched_shard_free(FarmScheduler *scheduler, Shard *shard);

/* results.c */
void farm_sched_take_result(FarmScheduler *scheduler, Host *host, const Farm__Result *result);
/* Gives up on the tasks of a shard that are not in `held`, which may be NULL. */
void farm_sched_lose_shard(FarmScheduler *scheduler, Shard *shard, GHashTable *held,
                           const char *how);

/* hosts.c */
Host *farm_sched_host(FarmScheduler *scheduler, const char *id, bool pinned);
void farm_sched_host_free(void *host);
void farm_sched_owe_message(FarmScheduler *scheduler, Host *host);
void farm_sched_check_leases(FarmScheduler *scheduler);

/* orders.c */
void farm_sched_send_orders(FarmScheduler *scheduler, Host *host);

/* placement.c */
bool farm_sched_host_serves(const Host *host, const Run *run);
void farm_sched_place(FarmScheduler *scheduler);
