/* `after`: which jobs come before which, and which of their cells a cell waits for. */
#pragma once
#include "shard/job.h"

/* Checks every `after` of the FarmJob in `jobs`, and puts each job behind those that it names. The
 * order is otherwise kept. Each FarmMention in `others` must name a job too. `file` is for
 * messages. */
bool farm_after_sort_jobs(GPtrArray *jobs, const GPtrArray *others, const char *file,
                          GError **error);

/* Whether some cell of the job has `other` in its `after`. */
bool farm_after_names(const FarmJob *job, const FarmJob *other);
bool farm_after_cell_names(const FarmJob *job, size_t cell, const FarmJob *other);

/* Matches the cells of `other` that agree with this cell on the axes that both jobs have. */
FarmCellFilter *farm_after_agreeing(const FarmJob *job, size_t cell, const FarmJob *other);
