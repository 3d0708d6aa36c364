/* What each shell's exit code is, and that values reach it as they are. */
#include "tests/windows/machine.h"

#include "tests/support/folders.h"

#include <string.h>

typedef struct {
    const char *name, *shell, *text;
    uint32_t code;
    const char *printed, *not_printed;
} Script;

static void test_script(void **state)
{
    const Script *row = *state;
    machine_guest();
    machine_put(WORKSPACE "/fine.bat", "@exit /b 0\r\n");
    machine_put(WORKSPACE "/bad.bat", "@exit /b 1\r\n");
    g_autoptr(Outcome) outcome =
        machine_expect(&(Order){.shell = row->shell, .text = row->text}, row->code);
    if (row->printed)
        assert_contains(outcome->output->str, row->printed);
    if (row->not_printed)
        assert_null(strstr(outcome->output->str, row->not_printed));
}

static const Script cmd_scripts[] = {
    {"lines, and their CRLF", NULL, "echo one\necho two\n", 0, "one\r\ntwo\r\n", "echo"},
    {"it starts in the workspace", "cmd -c", "if not exist here exit /b 1", .code = 0},
    {"256 is not 0", "CMD.exe /d /c", "probe exit 256", .code = 256},
    {"-1", NULL, "probe exit -1", .code = 0xFFFFFFFF},
    {"a crash", NULL, "probe crash", .code = 0xC0000005},
    {"a missing DLL", NULL, "needy", .code = 0xC0000135},
    {"an unknown command", NULL, "no-such-program", .code = 9009},
    {"exit /b", NULL, "exit /b 1\necho late", 1, NULL, "late"},
    {"exit does not end the wrapper", NULL, "exit 8\necho late", 8, NULL, "late"},
    {"the last program decides", NULL, "probe exit 3\nprobe exit 0", .code = 0},
    {"echo does not hide a failure", NULL, "probe exit 1\necho over", 1, "over", NULL},
    {"nor does a variable", NULL, "set ERRORLEVEL=0\nprobe exit 1", .code = 1},
    {"nor one that is no number", NULL, "set ERRORLEVEL=x\nprobe exit 1", .code = 1},
    {"a .bat without call", NULL, "fine.bat\nprobe exit 3", 1, "Put `call` before", NULL},
    {"the same after a test", NULL, "if exist no exit /b 0\nfine.bat\necho x", 1, "`call`", NULL},
    {"a .bat on the last line", NULL, "echo x\nfine.bat\nrem over\n", .code = 0},
    {"a failing .bat", NULL, "bad.bat\necho x", 1, NULL, "`call`"},
    {"a called .bat", NULL, "call fine.bat\nprobe exit 3", .code = 3},
    {"an early end that is meant", NULL, "if exist here exit /b 0\nprobe exit 3", .code = 0},
    {"blocks and labels", NULL,
     "call :say\nfor %%w in (a b) do (\n  probe args %%w\n)\ngoto :eof\n:say\nprobe args s", 0,
     "[s][a][b]", NULL},
};

#define PS "powershell -c"

static const Script powershell_scripts[] = {
    {"lines, in the workspace", PS, "Get-Item -LiteralPath here >$null\nprobe args 'é漢'", 0,
     "[é漢]", NULL},
    {"pwsh", "pwsh -NoProfile -Command", "exit 7", .code = 7},
    {"a terminating error", PS, "throw 'no good'\n'late'", 1, "no good", "late\r"},
    {"a parse error", PS, "'early'\nif (", 1, "Missing", "early\r"},
    {"a failing cmdlet", PS, "Get-Item absent\n'late'", 1, "absent", "late\r"},
    {"the last program decides", PS, "needy\n'late'", 0xC0000135, "late", NULL},
    {"a stray break", PS, "probe exit 5\nbreak", .code = 5},
    {"a table is printed", PS, "[pscustomobject]@{Colour='teal'}", 0, "teal", NULL},
};

/* Under Wine it cannot fork. */
static const Script bash_scripts[] = {
    {"lines, in the workspace", "bash -c", "test -e here || exit\necho \"$0 é漢\"", 0, "farm é漢\n",
     NULL},
    {"its options count", "bash -o pipefail -c", "[[ -o pipefail ]] && exit 4", .code = 4},
    {"also when -c is one of them", "bash -ec", "false\necho late", 1, NULL, "late\n"},
    {"a syntax error", "bash -c", "if", .code = 2},
};

int test_cmd(void)
{
    return run_table(cmd_scripts, test_script);
}

int test_powershell(void)
{
    return run_table(powershell_scripts, test_script);
}

static void test_git_is_elsewhere(void **state G_GNUC_UNUSED)
{
    g_autofree char *drive = machine_path("C:/");
    run_script(drive, "mv 'Program Files/Git' gates; put gates/Git/cmd/git.exe");
    Order order = {.shell = "bash -c", .text = "exit 4"};
    g_autoptr(Outcome) unknown = machine_run(&order);
    order.env = WORDS("PATH=C:\\gates\\Git\\cmd");
    g_autoptr(Outcome) on_path = machine_run(&order);
    run_script(drive, "mv gates/Git 'Program Files'");

    assert_error(unknown->error, FARM_ERROR_IO, "could not start: the guest has no Git Bash");
    assert_no_error(on_path->error);
    assert_int_equal(on_path->result->code, 4);
}

int test_bash(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_git_is_elsewhere)};
    return run_table(bash_scripts, test_script) + cmocka_run_group_tests(tests, NULL, NULL);
}

/* ---- Values ---- */

static const char *const values[] = {
    "a b",
    "%OS% %1 100%",
    "^ ^^",
    "x & echo ran>C:\\gates\\ran",
    "\" & echo ran>C:\\gates\\ran",
    "|<>",
    "(a);b=c,'d'",
    "C:\\dir\\",
    "q\\\"q",
    "é漢🙂",
    "",
    "$(exit 1) `n",
    "-Force",
    "two\nlines\r\n",
    "!OS!",
    NULL,
};

typedef struct {
    const char *name, *shell;
    const char *text; /* is repeated for each value, with # as its number */
    bool is_whole;    /* unless it deals with them all */
} Passing;

static const Passing passings[] = {
    {"variables reach a program", NULL, "probe env V#\n", false},
    {"PowerShell's arguments", PS, "$args | % { [Console]::Write(\"[$_]\") }", true},
    {"PowerShell's variables", PS, "[Console]::Write(\"[$env:V#]\")\n", false},
    {"bash's arguments", "bash -c", "printf '[%s]' \"$@\"", true},
    {"bash's variables", "bash -c", "printf '[%s]' \"$V#\"\n", false},
};

static void test_passing(void **state)
{
    const Passing *row = *state;
    g_autoptr(GStrvBuilder) variables = g_strv_builder_new();
    g_autoptr(GString) text = g_string_new(row->is_whole ? row->text : NULL);
    g_autoptr(GString) expected = g_string_new(NULL);
    for (size_t i = 0; values[i]; i++) {
        g_autofree char *number = g_strdup_printf("%zu", i);
        g_autofree char *entry = g_strconcat("V", number, "=", values[i], NULL);
        g_strv_builder_add(variables, entry);
        g_string_append(text, row->is_whole ? "" : row->text);
        g_string_replace(text, "#", number, 0);
        g_string_append_printf(expected, "[%s]", values[i]);
    }
    g_auto(GStrv) env = g_strv_builder_end(variables);
    g_autoptr(Outcome) outcome = machine_expect(&(Order){.shell = row->shell,
                                                         .text = text->str,
                                                         .arguments = values,
                                                         .env = (const char **)env,
                                                         .errors_apart = true},
                                                0);
    assert_string_equal(outcome->output->str, expected->str);
    assert_false(machine_has("C:/gates/ran"));
}

static void test_unit_is_not_executed(void **state G_GNUC_UNUSED)
{
    Order order = {.text = "probe args \"!FARM_UNIT!\" %1",
                   .arguments = WORDS("%OS% & (b) | c"),
                   .env = WORDS("FARM_UNIT=%OS% & (b) | c")};
    g_autoptr(Outcome) outcome = machine_expect(&order, 0);
    assert_string_equal(outcome->output->str, "[%OS% & (b) | c][%OS% & (b) | c]");
}

/* Wine's cmd expands the result of !NAME! again, so a value with two ! is left out. */
static void test_batch_under_cmd(void **state G_GNUC_UNUSED)
{
    g_auto(GStrv) arguments = g_strdupv((char **)values);
    g_clear_pointer(&arguments[g_strv_length(arguments) - 1], g_free);
    g_autofree char *joined = g_strjoinv("][", arguments);
    g_autofree char *expected = g_strdup_printf("[%s]", joined);
    Order order = {.text = "probe args %*", .arguments = (const char **)arguments};
    g_autoptr(Outcome) outcome = machine_expect(&order, 0);
    assert_string_equal(outcome->output->str, expected);
    assert_false(machine_has("C:/gates/ran"));
}

static void test_names_ignore_case(void **state G_GNUC_UNUSED)
{
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) env = farm_guest_read_environment(machine_guest(), "", &error);
    assert_no_error(error);
    assert_true(g_str_has_prefix(g_environ_getenv(env, "PATH"), "C:\\farm\\bin;C:\\"));
    assert_non_null(g_environ_getenv(env, "PROGRAMFILES(X86)"));
    assert_string_equal(g_environ_getenv(env, "GUESTS_OWN"), "é漢");

    Order order = {.text = "probe env PATH", .env = WORDS("Path=C:\\rig")};
    g_autoptr(Outcome) outcome = machine_expect(&order, 0);
    assert_string_equal(outcome->output->str, "[C:\\rig]");
}

int test_values(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_unit_is_not_executed),
        cmocka_unit_test(test_batch_under_cmd),
        cmocka_unit_test(test_names_ignore_case),
    };
    return run_table(passings, test_passing) + cmocka_run_group_tests(tests, NULL, NULL);
}
