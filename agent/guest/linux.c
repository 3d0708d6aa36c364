/* Linux guests: the host's half of linux-tools.sh. Archives travel on the transfer disk, which is
 * tens of times quicker than the guest agent. */
#include "agent/guest/system.h"

#include "agent/guest/linux-reboot.sh.h"
#include "agent/guest/linux-tools.sh.h"
#include "agent/guest/waker.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SHELL "/bin/sh"
#define END_OF_LIST "//end\n"

static const char *const groups[] = {
    [FARM_GUEST_UNIT] = "unit",
    [FARM_GUEST_SETUP] = "setup",
    [FARM_GUEST_PROVISION] = "provision",
};

/* `words` are the tool's name and its arguments. */
static GStrv tool_argv(const FarmGuest *guest, const char *const *words)
{
    g_autofree char *tools = farm_guest_path(guest, "tools");
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    g_strv_builder_add_many(argv, SHELL, tools, guest->folder, NULL);
    g_strv_builder_addv(argv, (const char **)words);
    return g_strv_builder_end(argv);
}

static bool run_tool(FarmGuest *guest, const char *const *words, GError **error)
{
    g_auto(GStrv) argv = tool_argv(guest, words);
    return farm_qga_run(guest, (const char **)argv, error);
}

static bool spawn_tool(FarmGuest *guest, const char *const *words, int64_t *pid, GError **error)
{
    g_auto(GStrv) argv = tool_argv(guest, words);
    return farm_qga_spawn(guest, (const char **)argv, NULL, pid, error);
}

static bool put(FarmGuest *guest, const char *name, const void *data, size_t size, GError **error)
{
    g_autofree char *path = farm_guest_path(guest, name);
    return farm_qga_write_file(guest, path, data, size, error);
}

static bool put_waker(FarmGuest *guest, GError **error)
{
    g_autoptr(GBytes) waker = farm_waker_new(guest->image->arch);
    return put(guest, "waker", g_bytes_get_data(waker, NULL), g_bytes_get_size(waker), error);
}

static void append_word(GString *script, const char *word)
{
    g_autofree char *quoted = g_shell_quote(word);
    g_string_append_printf(script, " %s", quoted);
}

/* ---- Getting ready ---- */

static bool install(FarmGuest *guest, GError **error)
{
    g_autofree char *bin = farm_guest_path(guest, "bin");
    return farm_qga_run(guest, FARM_WORDS(SHELL, "-c", "umask 022 && mkdir -p \"$0\"", bin),
                        error) &&
           put(guest, "tools", linux_tools_sh, strlen(linux_tools_sh), error) &&
           put(guest, "bin/farm-reboot", linux_reboot_sh, strlen(linux_reboot_sh), error) &&
           put_waker(guest, error) && run_tool(guest, FARM_WORDS("install"), error);
}

static GStrv read_environment(FarmGuest *guest, const char *user, GError **error)
{
    g_autofree char *path = farm_guest_path(guest, "environment");
    g_autoptr(GString) text = run_tool(guest, FARM_WORDS("environment", user, path), error)
                                  ? farm_qga_read_text(guest, path, error)
                                  : NULL;
    if (!text)
        return NULL;
    g_autoptr(GStrvBuilder) env = g_strv_builder_new();
    for (const char *entry = text->str; entry < text->str + text->len; entry += strlen(entry) + 1) {
        g_autofree char *name = g_strndup(entry, strcspn(entry, "="));
        if (farm_is_variable_name(name) && strchr(entry, '=') &&
            !g_strv_contains(FARM_WORDS("_", "OLDPWD", "PWD", "SHLVL"), name))
            g_strv_builder_add(env, entry);
    }
    return g_strv_builder_end(env);
}

static bool flush(FarmGuest *guest, GError **error)
{
    return farm_qga_run(guest, FARM_WORDS(SHELL, "-c", "sync"), error);
}

static bool move_in(FarmGuest *guest, uint64_t size, GError **error)
{
    g_autofree char *bytes = g_strdup_printf("%" PRIu64, size);
    return put_waker(guest, error) &&
           run_tool(guest, FARM_WORDS("move_in", guest->image->user, bytes), error);
}

/* ---- Commands ---- */

/* Whatever fails in it before "started" is the farm's failure, not the test's. */
static GString *launcher(const FarmGuestLaunch *launch)
{
    const FarmGuestCommand *command = launch->command;
    GString *script = g_string_new("set -e\nexport");
    for (char **entry = launch->env; *entry; entry++)
        append_word(script, *entry);
    g_string_append(script, "\ncd");
    append_word(script, command->folder);
    g_string_append(script, "\nset --");
    for (size_t i = 0; i < command->n_shell; i++)
        append_word(script, command->shell[i]);
    append_word(script, command->text);
    append_word(script, "farm"); /* $0 */
    for (size_t i = 0; command->arguments && command->arguments[i]; i++)
        append_word(script, command->arguments[i]);
    return g_string_append(script,
                           "\ncommand -v \"$1\" >/dev/null || { echo \"no program $1\"; exit 1; }\n"
                           "echo started >&3\nexec \"$@\" 3>&- </dev/null\n");
}

static bool start(FarmGuest *guest, const FarmGuestLaunch *launch, int64_t *pid, GError **error)
{
    const FarmGuestCommand *command = launch->command;
    g_autofree char *path = g_strconcat(launch->base, ".sh", NULL);
    g_autoptr(GString) script = launcher(launch);
    return farm_qga_write_file(guest, path, script->str, script->len, error) &&
           spawn_tool(guest,
                      FARM_WORDS("run", launch->base, groups[command->scope], command->user,
                                 command->out_folder, command->errors_apart ? "apart" : "merged",
                                 launch->stale_base, launch->stale_out_folder),
                      pid, error);
}

static bool send_signal(FarmGuest *guest, const FarmGuestLaunch *launch, const char *name,
                        GError **error)
{
    return run_tool(guest, FARM_WORDS("signal", groups[launch->command->scope], name), error);
}

static bool reboot(FarmGuest *guest, GError **error)
{
    int64_t pid = 0;
    return spawn_tool(guest, FARM_WORDS("reboot"), &pid, error);
}

/* ---- Files ---- */

static void append_search(GString *script, const FarmGuestSearch *search)
{
    g_string_append(script, "list");
    append_word(script, search->pattern);
    g_auto(GStrv) pieces = g_strsplit(search->starts, "*", -1);
    for (size_t i = 0; pieces[i]; i++) {
        g_autofree char *quoted = g_shell_quote(pieces[i]);
        g_string_append_printf(script, "%c%s", i == 0 ? ' ' : '*', quoted);
    }
    g_string_append_c(script, '\n');
}

/* Each record is "PATH//MODE DEVICE:INODE SIZE TIME\n". */
static bool parse_listing(char *text, bool follow, GPtrArray *files, GError **error)
{
    while (!g_str_equal(text, END_OF_LIST)) {
        char *stamp = strstr(text, "//"), *end = stamp ? strchr(stamp, '\n') : NULL;
        if (!end)
            return farm_fail(error, FARM_ERROR_IO, "the list is cut short");
        *stamp = *end = '\0';
        mode_t mode = (mode_t)g_ascii_strtoull(stamp + 2, &stamp, 16);
        g_autofree char *identity = g_strndup(g_strchug(stamp), strcspn(g_strchug(stamp), " "));
        stamp += strcspn(stamp, ":"); /* a device may have another number after a reboot */
        if (S_ISREG(mode) || S_ISDIR(mode) || (S_ISLNK(mode) && !follow))
            g_ptr_array_add(files, farm_guest_file_new(text, identity, stamp, S_ISDIR(mode)));
        text = end + 1;
    }
    return true;
}

static bool list(FarmGuest *guest, const FarmGuestSearch *searches, size_t n_searches, bool follow,
                 GPtrArray *files, GError **error)
{
    g_autoptr(GString) script = g_string_new(NULL);
    for (size_t i = 0; i < n_searches; i++)
        append_search(script, &searches[i]);
    g_autofree char *request = farm_guest_path(guest, "request");
    g_autofree char *answer = farm_guest_path(guest, "listing");
    if (!farm_qga_write_file(guest, request, script->str, script->len, error) ||
        !run_tool(guest, FARM_WORDS("list", request, answer, follow ? "-L" : NULL), error))
        return false;
    g_autoptr(GString) text = farm_qga_read_text(guest, answer, error);
    return text && parse_listing(text->str, follow, files, error);
}

/* An earlier archive must not pass for the next. */
static bool wipe_disk(const char *path, GError **error)
{
    struct stat status;
    return (stat(path, &status) == 0 && truncate(path, 0) == 0 &&
            truncate(path, status.st_size) == 0) ||
           farm_fail_errno(error, "cannot empty %s", path);
}

static bool pack(FarmGuest *guest, const char *folder, char *const *names, size_t n_names,
                 bool follow, GError **error)
{
    g_autoptr(GString) script = g_string_new("set --");
    for (size_t i = 0; i < n_names; i++) {
        g_autofree char *no_option = g_strconcat("./", names[i], NULL);
        append_word(script, no_option);
    }
    g_autofree char *request = farm_guest_path(guest, "request");
    return wipe_disk(guest->link->transfer_path, error) &&
           farm_qga_write_file(guest, request, script->str, script->len, error) &&
           run_tool(guest, FARM_WORDS("pack", request, folder, follow ? "-h" : NULL), error);
}

static bool remove_files(FarmGuest *guest, char *const *paths, size_t n_paths, GError **error)
{
    g_autoptr(GString) script = g_string_new("set --");
    for (size_t i = 0; i < n_paths; i++)
        append_word(script, paths[i]);
    g_autofree char *request = farm_guest_path(guest, "request");
    return farm_qga_write_file(guest, request, script->str, script->len, error) &&
           run_tool(guest, FARM_WORDS("remove", request), error);
}

const FarmGuestSystem farm_linux_guest = {
    .usual_folder = "/var/tmp/farm",
    .separator = '/',
    .boot_id_path = "/proc/sys/kernel/random/boot_id",
    .tools = FARM_WORDS(linux_tools_sh, linux_reboot_sh),
    .install = install,
    .read_environment = read_environment,
    .flush = flush,
    .move_in = move_in,
    .start = start,
    .signal = send_signal,
    .reboot = reboot,
    .list = list,
    .pack = pack,
    .remove = remove_files,
};
