/* libFuzzer's entry points. `fuzz --list` names the targets, and `fuzz --target=NAME` takes
 * libFuzzer's own arguments, whose paths must be absolute. */
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/mutation.h"
#include "tests/fuzz/stand_ins.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

static const FuzzTarget *const families[] = {
    fuzz_text_targets,     fuzz_settings_targets,    fuzz_report_targets,
    fuzz_coverage_targets, fuzz_storage_targets,     fuzz_tree_targets,
    fuzz_guest_targets,    fuzz_coordinator_targets, fuzz_agent_targets,
};

static const FuzzTarget *chosen;

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    const char *option = *argc > 1 ? (*argv)[1] : "";
    bool lists = g_str_equal(option, "--list");
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
        for (const FuzzTarget *target = families[i]; target->name; target++) {
            g_autofree char *own_option = g_strconcat("--target=", target->name, NULL);
            if (g_str_equal(option, own_option))
                chosen = target;
            if (lists)
                printf("%s %u %s\n", target->name, target->n_runs,
                       target->samples ? target->samples : "");
        }
    }
    if (lists)
        exit(0);
    if (!chosen) {
        fputs("Usage: fuzz --list | --target=NAME [LIBFUZZER ARGUMENT...]\n", stderr);
        exit(2);
    }
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    fuzz_enter_scratch();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_malloc0(size + 1);
    memcpy(text, data, size);
    fuzz_reset_clock();
    chosen->run(&(FuzzInput){chosen->name, text, size});
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    g_autofree char *changed =
        chosen->message && seed % 5 ? fuzz_mutate(chosen->message, (char *)data, size, seed) : NULL;
    size_t changed_size = changed ? strlen(changed) : 0;
    if (changed_size == 0 || changed_size > max_size)
        return LLVMFuzzerMutate(data, size, max_size);
    /* NOLINTNEXTLINE(bugprone-not-null-terminated-result): libFuzzer goes by the size */
    memcpy(data, changed, changed_size);
    return changed_size;
}
