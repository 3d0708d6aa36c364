/* Tells which inputs only say again what others say. */
#pragma once
#include "artifacts/coverage/finder.h"

/* The inputs that count, borrowed from `inputs`. A kcov-merged that is left may still be a repeat,
 * which only its content can show. */
GPtrArray *farm_inputs_without_repeats(const GPtrArray *inputs);

/* Whether a kcov-merged lies where it could have been made from runs among the inputs. */
bool farm_input_is_near_runs(const FarmInput *merged, const GPtrArray *inputs);
/* Whether `runs` has every file of kcov's that `merged` has, and has hit every line that it hit. */
bool farm_runs_account_for(const FarmCoverage *runs, const FarmCoverage *merged);
