/* What the files of the supervisor share.
 *
 * A shard takes two processes, both subreapers. The supervisor runs `setup` and `teardown`, and
 * between them forks a runner for the units. So whatever hangs below the runner after a unit is
 * that unit's to kill, while the servers that `setup` started live on beside it. */
#pragma once
#include "agent/channel.h"
#include "agent/supervisor/keep.h"
#include "agent/supervisor/mask.h"

#include <poll.h>
#include <sys/stat.h>

typedef struct {
    const char *home;
    const char *name;
    const char *host;
    const FarmLease *lease;
    char *folder; /* emptied after each shard */
    int signals;
    bool dismissed; /* the agent is gone, or we were told to end */

    /* The current shard. */
    Farm__ShardOrder *first_order;
    const Farm__ShardOpening *opening;
    Farm__Provisions *provisions;
    FarmMask *mask; /* may be NULL, like the next three */
    GArray *locks;  /* descriptors */
    FarmKeep *keep;
    char *in_folder;
    char *workspace;
    char *spare_out_folder; /* the last unit's, if that left it as new */
    GQueue assignments;
    bool is_leased; /* it holds a `farm:` lock */
    bool closing, stopping;
    pid_t runner;                 /* while there is one, it reads the orders */
    int setup_output;             /* still open in the processes that `setup` left running */
    GHashTable *written_by_units; /* paths of artifacts; filled in the runner */
    int watcher;                  /* the runner's inotify descriptor, or -1 */
} FarmSlot;

/* slot.c */
enum {
    FARM_SLOT_MAX_WATCHED = 2,
};
/* Waits until one of `watched` is ready, an order or a signal has been taken in, the lease has
 * ended, or the time is up. It may return sooner. `n_watched` may be 0, and a negative `timeout_ms`
 * never ends. */
void farm_slot_wait(FarmSlot *slot, struct pollfd *watched, size_t n_watched, int64_t timeout_ms);
/* The oldest, or NULL. Those that wait too long are reported as LAPSED by farm_slot_wait(). */
Farm__Assignment *farm_slot_next_assignment(FarmSlot *slot);
void farm_slot_drop_assignments(FarmSlot *slot);
/* Once true, it stays so for the rest of the shard. */
bool farm_slot_must_stop(FarmSlot *slot);
/* Whether the shard's `farm:` lock may be another's by now, so that nothing of it may run. */
bool farm_slot_is_fenced(const FarmSlot *slot);
void farm_slot_report(FarmSlot *slot, const Farm__Result *result);
void farm_slot_report_log_growth(uint64_t task);

/* locks.c: takes all of the shard's locks or none. FARM_ERROR_BUSY names one that is held. */
bool farm_locks_take(FarmSlot *slot, GError **error);
void farm_locks_release(FarmSlot *slot);

/* workspace.c */
bool farm_workspace_make(FarmSlot *slot, GError **error);
/* Stashes what the job keeps, and leaves a workdir as it is. */
void farm_workspace_remove(FarmSlot *slot);

/* environment.c */
/* A command's variables, as NAME=VALUE. `assignment` is NULL for setup and teardown. */
GStrv farm_environment_new(const FarmSlot *slot, const Farm__Assignment *assignment,
                           const char *out_folder);
/* Replaces $NAME in each glob by its value, which matches only itself. */
GStrv farm_environment_expand_globs(GStrv env, char *const *globs, size_t n_globs);

/* log.c: packs a task's output. A short, small log stays in memory and travels in the result; any
 * other goes to the spool, where the agent picks it up as it grows. */
typedef struct FarmTaskLog FarmTaskLog;
FarmTaskLog *farm_task_log_new(FarmSlot *slot, uint64_t task);
void farm_task_log_free(FarmTaskLog *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmTaskLog, farm_task_log_free)
/* A failure shows in farm_task_log_finish(). */
void farm_task_log_write(FarmTaskLog *log, const void *data, size_t size);
/* Makes output visible once it has waited long enough. Returns when to call again, or INT64_MAX. */
int64_t farm_task_log_flush_if_due(FarmTaskLog *log);
/* Leaves `*blob` NULL if nothing was written. */
bool farm_task_log_finish(FarmTaskLog *log, Farm__Blob **blob, GError **error);

/* command.c */
typedef struct {
    Farm__Task__Kind kind;
    const char *text;
    const char *const *arguments; /* ends with NULL; may be NULL */
    GStrv env;
    uint64_t timeout_ms;
    FarmTaskLog *log;
    /* Given the output too, unmasked, if set: standard output alone, or both streams in order. */
    void (*read)(void *reader, const char *data, size_t size);
    void *reader;
    bool read_stdout_only;
} FarmCommand;
/* Runs it to its end, and fills in the ending, the code and the duration. Its processes are gone
 * afterwards, except those of a `setup` that exited. */
bool farm_command_run(FarmSlot *slot, const FarmCommand *command, Farm__Result *result,
                      GError **error);

/* stamps.c: tells which files were written during an attempt. */
typedef enum {
    FARM_LINKS_KEPT,
    FARM_LINKS_FOLLOWED, /* and a file that has several names is found under the first */
} FarmLinks;
/* The files that the globs match in the workspace, those below matching folders included, sorted.
 * What cannot be read is passed over, and the first such cause goes to `*trouble`, if that is
 * unset.
 */
GPtrArray *farm_stamps_find_files(const char *workspace, GStrv globs, FarmLinks links,
                                  GError **trouble);

/* Only one may exist at a time. */
typedef struct FarmStamps FarmStamps;
FarmStamps *farm_stamps_new(FarmSlot *slot);
void farm_stamps_free(FarmStamps *stamps);
void farm_stamps_take(FarmStamps *stamps, GStrv globs, FarmLinks links);
/* Whether the file was there when the stamps were taken, and has not been written since. */
bool farm_stamps_match(FarmStamps *stamps, const char *path);

/* task.c: each runs a task and reports its result. */
void farm_task_run_unit(FarmSlot *slot, const Farm__Assignment *assignment);
void farm_task_list_units(FarmSlot *slot, const Farm__Assignment *assignment);
/* Runs `setup` with `revision`, or `teardown`, and returns the result unreported. */
Farm__Result *farm_task_run_step(FarmSlot *slot, Farm__Task__Kind kind);
Farm__Result *farm_result_new(uint64_t task, Farm__Result__Ending ending);
void farm_result_set_fault(Farm__Result *result, const GError *error);
bool farm_result_is_success(const Farm__Result *result);
/* Keeps the gravest flaw, and of equals the first. */
void farm_result_set_flaw(Farm__Result *result, Farm__Result__Flaw flaw, const char *detail);

/* What the three kinds of task have in common. */
typedef struct {
    FarmSlot *slot;
    Farm__Result *result;
    FarmBlobs *blobs;
    FarmTaskLog *log;
    char *out_folder;
    struct stat new_out_folder;
    GStrv env;
    GError *fault; /* the first */
} FarmTask;

/* attempt.c */
bool farm_attempt_run(FarmTask *task, const Farm__Assignment *assignment, GError **error);

/* revision.c: gives the setup's result its `revision`, or else a flaw. */
void farm_revision_run(FarmTask *task, FarmCommand command);

/* collect.c: fills in the result's `artifacts` and `trouble`. `globs` may be NULL. */
void farm_collect_artifacts(FarmTask *task, GStrv globs, FarmStamps *stamps);
