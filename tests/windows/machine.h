/* A Windows guest under Wine, behind the link that a VM has. tests/heavy/windows.bats sets it up.
 */
#pragma once
#include "agent/guest/guest.h"
#include "tests/support/testing.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
/* It has no !, since Wine's cmd, unlike Microsoft's, expands the result of !NAME! again. */
#define WORKSPACE "C:/farm/src/a b&%OS%^(é漢)"
#define OUT_FOLDER "C:/farm/out-1"
void machine_start(void);
void machine_stop(void);
/* Ready for commands; a new one if the last was lost. */
FarmGuest *machine_guest(void);

/* Where the host has this file of drive C. */
char *machine_path(const char *path);
bool machine_has(const char *path);
void machine_put(const char *path, const char *text);
/* The time that guest-set-time last gave, which is then forgotten. */
int64_t machine_take_time_us(void);
unsigned machine_resets(void);
/* Whether each of farm's programs gets the id of one whose result nobody has asked for. */
void machine_reuse_ids(bool does);

typedef struct {
    const char *shell; /* its words; NULL for the default */
    const char *text;
    const char *const *arguments, *const *env;
    FarmGuestScope scope;
    const char *folder;
    uint64_t timeout_ms;
    bool errors_apart;
    /* Once the output holds `cue`, this file is made; or with none, the command is stopped. */
    const char *cue, *gate;
} Order;

typedef struct {
    GString *output, *errors;
    Farm__Result *result;
    FarmGuestRemains remains;
    GError *error;
} Outcome;

Outcome *machine_run(const Order *order);
void outcome_free(Outcome *outcome);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outcome, outcome_free)
/* Fails the test unless the command runs, and exits with this code. */
Outcome *machine_expect(const Order *order, uint32_t code);

/* The groups of tests. Each returns its number of failures. */
int test_cmd(void);
int test_powershell(void);
int test_bash(void);
int test_values(void);
int test_running(void);
int test_reboots(void);
int test_files(void);
