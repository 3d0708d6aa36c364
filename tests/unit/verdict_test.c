/* The rules for one task and for a run. Those that span attempts are in scheduler_test.c. */
#include "shard/verdict.h"
#include "tests/support/testing.h"

#define ENDING(name) .ending = FARM__RESULT__ENDING__##name
#define EXITS(number) ENDING(EXITED), .code = (number)
#define FLAW(name) .flaw = FARM__RESULT__FLAW__##name
#define KIND(name) .kind = FARM__TASK__KIND__##name

static const struct task_row {
    const char *name, *verdict, *reason;
    Farm__Result__Ending ending;
    uint32_t code;
    Farm__Counts cases;
    Farm__Result__Flaw flaw;
    Farm__Task__Kind kind;
    const char *format;
    bool require_run;
} task_rows[] = {
    {"stopped is cancelled", "cancelled", "it was stopped on its host", ENDING(STOPPED),
     .cases.fail = 1},
    {"a lost host is the farm's error", "error", "DETAIL", ENDING(LOST), .cases.fail = 1},
    {"so is a fault, though all passed", "error", "DETAIL", ENDING(FAULT), .cases.pass = 1},
    {"so is an unknown ending", "error", "DETAIL", .ending = 99, .cases.pass = 1},
    {"what did not start is put back", "busy", "not started", ENDING(UNSTARTED)},

    {"a Windows crash has a name", "fail", "exited with code 0xC0000135 (STATUS_DLL_NOT_FOUND)",
     EXITS(0xC0000135)},
    {"a rare one is in hex", "fail", "exited with code 0x80070005", EXITS(0x80070005), KIND(SETUP)},
    {"a code whose low byte is 0 fails", "fail", "exited with code 2147483392", EXITS(0x7FFFFF00)},
    {"exit_codes can skip", "skip", "exit code 77 means skip", EXITS(77), .cases.fail = 1},
    {"exit_codes can give an error", "error", "exit code 2 means error", EXITS(2)},
    {"which the report may explain", "error", "exit code 2 means error: FLAW", EXITS(2),
     FLAW(INCOMPLETE)},
    {"exit_codes can pass", "pass", "exit code 5 means pass", EXITS(5), FLAW(INCOMPLETE)},
    {"exit_codes can say that a pass was cached", "pass", "cached, not run again", EXITS(80)},
    {"a timeout is never cached", "fail", "timed out after DETAIL", ENDING(TIMED_OUT), .code = 80},
    {"nor is setup", "fail", "exited with code 80", EXITS(80), KIND(SETUP)},
    {"exit_codes can put back", "busy", "exit code 75 means busy", EXITS(75)},
    {"a rule with an unknown verdict is ignored", "fail", "exited with code 9", EXITS(9)},
    {"a timeout is no exit", "fail", "timed out after DETAIL", ENDING(TIMED_OUT), .code = 5},

    {"a crash fails", "fail", "killed by DETAIL", ENDING(SIGNALLED), .cases.pass = 1},
    {"a non-zero exit fails", "fail", "exited with code 1", EXITS(1), .cases.pass = 1},
    {"it outranks a missing report", "fail", "exited with code 1", EXITS(1), FLAW(INCOMPLETE)},
    {"a failed case fails", "fail", "1 of 2 cases failed", EXITS(0), .cases.pass = 1,
     .cases.fail = 1},
    {"it is a better reason than the code", "fail", "1 of 1 case failed", EXITS(1),
     .cases.fail = 1},
    {"unless the command is the case", "fail", "exited with code 1", EXITS(1), .cases.fail = 1,
     .format = "exit"},
    {"it outranks a cut report", "fail", "1 of 1 case failed", EXITS(0), .cases.fail = 1,
     FLAW(INCOMPLETE)},
    {"a report may fail with no failed case", "fail", "FLAW", EXITS(0), .cases.pass = 1,
     FLAW(FAILED)},
    {"a skip fails under require_run", "fail", "1 of 2 cases skipped under require_run", EXITS(0),
     .cases.pass = 1, .cases.skip = 1, .require_run = true},

    {"a cut report is an error", "error", "FLAW", EXITS(0), .cases.pass = 3, FLAW(INCOMPLETE)},
    {"so is an unknown flaw", "error", "FLAW", EXITS(0), .cases.pass = 3, .flaw = 99},
    {"so is a report with no case", "error", "its tap report has no case", EXITS(0)},

    {"all skipped is a skip", "skip", "every case was skipped", EXITS(0), .cases.skip = 2},
    {"a flaky case is flaky", "flaky", "1 of 2 cases passed only when retried", EXITS(0),
     .cases.pass = 1, .cases.flaky = 1},
    {"some skipped is a pass", "pass", NULL, EXITS(0), .cases.pass = 1, .cases.skip = 1},
    {"require_run lets a full run pass", "pass", NULL, EXITS(0), .cases.pass = 1,
     .require_run = true},

    {"setup needs no report", "pass", NULL, EXITS(0), KIND(SETUP)},
    {"setup may be busy", "busy", "exit code 75 means busy", EXITS(75), KIND(SETUP)},
    {"other rules do not excuse setup", "fail", "exited with code 5", EXITS(5), KIND(SETUP)},
    {"teardown cannot be busy", "fail", "exited with code 75", EXITS(75), KIND(TEARDOWN)},
    {"a malformed listing fails", "fail", "FLAW", EXITS(0), FLAW(INCOMPLETE), KIND(LIST)},
};

static void test_task(void **state)
{
    const struct task_row *row = *state;
    Farm__ExitRule *rules[] = {
        &(Farm__ExitRule){.code = 77, .verdict = FARM__VERDICT__SKIP},
        &(Farm__ExitRule){.code = 2, .verdict = FARM__VERDICT__ERROR},
        &(Farm__ExitRule){.code = 5, .verdict = FARM__VERDICT__PASS},
        &(Farm__ExitRule){.code = 75, .verdict = FARM__VERDICT__BUSY},
        &(Farm__ExitRule){.code = 80, .verdict = FARM__VERDICT__PASS, .is_cached = true},
        &(Farm__ExitRule){.code = 9, .verdict = 99},
    };
    Farm__Recipe recipe = {.format = (char *)(row->format ? row->format : "tap"),
                           .require_run = row->require_run,
                           .exit_codes = rules,
                           .n_exit_codes = G_N_ELEMENTS(rules)};
    Farm__Counts cases = row->cases;
    Farm__Result result = {.ending = row->ending,
                           .code = row->code,
                           .detail = "DETAIL",
                           .flaw = row->flaw,
                           .flaw_detail = "FLAW",
                           .case_counts = farm_counts_total(&cases) > 0 ? &cases : NULL};

    g_autofree char *reason = NULL;
    Farm__Verdict verdict = farm_verdict_of_task(&recipe, row->kind, &result, &reason);
    assert_string_equal(farm_verdict_name(verdict), row->verdict);
    assert_string_equal(reason ? reason : "(none)", row->reason ? row->reason : "(none)");
    if (row->kind != FARM__TASK__KIND__UNIT)
        return;
    bool is_cached = reason && g_str_has_prefix(reason, "cached");
    assert_int_equal(farm_verdict_is_cached(&recipe, &result), is_cached);
    assert_int_equal(farm_verdict_is_given(&recipe, &result),
                     is_cached || (reason && g_str_has_prefix(reason, "exit code")));
}

static const struct run_row {
    const char *name, *verdict;
    Farm__Counts units;
    uint32_t n_problems, n_forbidden_flaky;
    bool cancelled;
} whole_run_rows[] = {
    {"a pass and a skip pass", "pass", .units = {.pass = 1, .skip = 1}},
    {"flaky alone passes", "pass", .units = {.flaky = 1}},
    {"forbidden flaky fails", "fail", .units = {.flaky = 1}, .n_forbidden_flaky = 1},
    {"a failure outranks errors", "fail", .units = {.fail = 1, .error = 1}, .n_problems = 1},
    {"an error is not green", "error", .units = {.pass = 9, .error = 1}},
    {"nor is a problem", "error", .units = {.pass = 9}, .n_problems = 1},
    {"nor is a cancelled unit", "error", .units = {.pass = 9, .cancelled = 1}},
    {"nor are skips alone", "error", .units = {.skip = 3}},
    {"nor is nothing", "error", .n_problems = 0},
    {"cancelling outranks a failure", "cancelled", .units = {.fail = 1}, .cancelled = true},
};

static void test_run(void **state)
{
    const struct run_row *row = *state;
    Farm__Counts units = row->units;
    Farm__Run run = {.counts = &units,
                     .n_problems = row->n_problems,
                     .n_forbidden_flaky = row->n_forbidden_flaky,
                     .cancelled = row->cancelled};
    assert_string_equal(farm_verdict_name(farm_verdict_of_run(&run)), row->verdict);
}

int main(void)
{
    return run_table(task_rows, test_task) + run_table(whole_run_rows, test_run);
}
