/* Sorts the inputs of `farm merge` into coverage and JUnit reports, and reads the coverage. */
#pragma once
#include "artifacts/coverage/intake.h"
#include "cli/junit/inputs.h"

#define FARM_JOINED_NAME "junit.xml"

typedef struct {
    FarmCoverage *coverage; /* NULL if every input is only JUnit */
    FarmJunitInputs *reports;
    bool has_reports;
    GPtrArray *only_reports; /* the inputs that have no coverage beside theirs; borrowed */
    bool has_mixed_folder;   /* one that has both */
} FarmMergeInputs;

void farm_merge_inputs_clear(FarmMergeInputs *inputs);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FarmMergeInputs, farm_merge_inputs_clear)

/* `out` and `junit`, which may be NULL, are where the results will go. An earlier result
 * there counts only if `paths` names it. Fails if the results would hide or replace an input. */
bool farm_merge_inputs_read(FarmMergeInputs *inputs, char *const *paths,
                            const FarmIntakeRules *rules, const char *out, const char *junit,
                            GError **error);
