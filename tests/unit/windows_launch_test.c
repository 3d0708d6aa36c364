#include "agent/guest/windows.h"
#include "tests/support/testing.h"

#include <string.h>

static FarmWindowsLaunch *launch(const char *shell, const char *entry, const char *argument,
                                 GError **error)
{
    g_auto(GStrv) words = g_strsplit(shell, " ", -1);
    FarmGuestCommand command = {.shell = words,
                                .n_shell = g_strv_length(words),
                                .text = "test",
                                .arguments = FARM_WORDS(argument),
                                .folder = "C:/farm/src/SECRET",
                                .out_folder = "C:/farm/out-1"};
    GStrv env = (char **)FARM_WORDS("PATH=old", entry);
    return farm_windows_launch_new(
        &(FarmGuestLaunch){.command = &command, .base = "C:/farm/task", .env = env}, "C:\\farm",
        error);
}

static const struct refusal {
    const char *name, *shell, *entry, *message;
} refusals[] = {
    {"another shell", "python -c", NULL, "powershell, pwsh or bash, not 'python'"},
    {"an option that cmd would ignore", "sh -ec", NULL, "cannot pass '-ec' to cmd"},
    {"a word that cmd would read", "bash a&b -c", NULL, "cannot pass 'a&b' to bash"},
    {"bytes that are no text", "sh -c", "KEY=\xff", "variable KEY cannot be set"},
    {"ERRORLEVEL", "pwsh -c", "errorlevel=0", "variable errorlevel cannot be set"},
};

static void test_refusal(void **state)
{
    const struct refusal *row = *state;
    g_autoptr(GError) error = NULL;
    assert_null(launch(row->shell, row->entry, NULL, &error));
    assert_error(error, FARM_ERROR_INPUT, row->message);
}

static void test_lengths(void **state G_GNUC_UNUSED)
{
    g_autofree char *value = g_strnfill(8191 - strlen("KEY="), 'x');
    g_autofree char *longest = g_strconcat("KEY=", value, NULL);
    g_autofree char *too_long = g_strconcat(longest, "x", NULL);
    g_autoptr(GError) of_variable = NULL, of_line = NULL;
    g_autoptr(FarmWindowsLaunch) made = launch("sh -c", longest, NULL, NULL);
    assert_non_null(made);
    assert_null(launch("sh -c", too_long, NULL, &of_variable));
    assert_error(of_variable, FARM_ERROR_INPUT, "variable KEY");
    assert_null(launch("sh -c", NULL, value + 100, &of_line));
    assert_error(of_line, FARM_ERROR_INPUT, "lower `batch`");
}

static void test_no_value_is_in_a_batch_file(void **state G_GNUC_UNUSED)
{
    g_autoptr(FarmWindowsLaunch) made = launch("sh -c", "Path=SECRET", "SECRET", NULL);
    assert_null(strstr(made->wrapper, "SECRET"));
    assert_null(strstr(made->script, "SECRET"));
    assert_null(strchr(made->wrapper, '{'));
    g_autofree char *env = g_strjoinv(" ", made->env);
    assert_string_equal(env, "Path=SECRET FARM_WORKSPACE=C:\\farm\\src\\SECRET FARM_ARG_1=SECRET");
}

#define YES "@echo yes>E\n"
#define NO "@echo no>E\n"

static const struct batch {
    const char *name, *text, *expected;
} batches[] = {
    {"nothing", "", ""},
    {"the last line may end it", "a\r\nb\n\nrem c\n", "a\n" YES "b\n\nrem c\n"},
    {"so may an exit", "if x Exit /B 0\nb", YES "if x Exit /B 0\n" NO YES "b\n"},
    {"but not one for failures", "a || exit /b\nb", "a || exit /b\n" YES "b\n"},
    {"joined lines stay joined", "a ^\r\nb", YES "a ^\nb\n"},
    {"a plain caret joins none", "a ^^\nb", "a ^^\n" YES "b\n"},
    {"a list stays as it is", "for %%a in (\nb\n) do c", "for %%a in (\nb\n) do c\n"},
};

static void test_batch(void **state)
{
    const struct batch *row = *state;
    g_autofree char *whole = g_strconcat("@setlocal EnableDelayedExpansion\n", row->expected,
                                         "\n" YES FARM_BATCH_END, NULL);
    g_autofree char *expected = farm_windows_crlf(whole);
    g_autofree char *script = farm_windows_batch(row->text, "E");
    assert_string_equal(script, expected);
    assert_contains(script, "Expansion\r\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_lengths),
        cmocka_unit_test(test_no_value_is_in_a_batch_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) + run_table(refusals, test_refusal) +
           run_table(batches, test_batch);
}
