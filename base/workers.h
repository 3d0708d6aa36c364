/* Threads for work that would stall the main loop. With one thread, jobs run and end in order. */
#pragma once
#include <glib.h>

typedef struct FarmWorkers FarmWorkers;

typedef void (*FarmJobStep)(void *job);

FarmWorkers *farm_workers_new(int n_threads);
/* Waits for all jobs, and runs their `done` steps. */
void farm_workers_free(FarmWorkers *workers);

/* Runs `work` on a thread, then `done`, which may be NULL, on the main loop. */
void farm_workers_run(FarmWorkers *workers, FarmJobStep work, FarmJobStep done, void *job);
/* Calls `done` on the main loop once all jobs given so far have had their `done` steps. */
void farm_workers_after_all(FarmWorkers *workers, FarmJobStep done, void *job);
