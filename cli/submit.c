/* farm run and farm submit, which differ only in where the coordinator and the agents are. */
#include "cli/commands.h"

#include "base/text.h"
#include "cli/display/terminal.h"
#include "cli/follow.h"
#include "cli/json.h"
#include "cli/project.h"

#include <inttypes.h>

#define SELECTION_OPTIONS(selection)                                                               \
    FARM_TEXT("file", 'f', &(selection).file, "FILE", "The job file (default: farm.yaml)"),        \
        FARM_TEXTS("profile", 'p', &(selection).profiles, "PROFILE",                               \
                   "Short for --set profile=PROFILE"),                                             \
        FARM_TEXTS("set", 0, &(selection).sets, "AXIS=A[,B]",                                      \
                   "Only the cells with these matrix values"),                                     \
        FARM_TEXTS("env", 0, &(selection).env, "K=V", "Set a variable for every command"),         \
        FARM_TEXTS("only", 0, &(selection).only, "GLOB", "Only the units whose names match")

#define EXIT_HELP                                                                                  \
    "Without a JOB, every job runs that does not say `default: false`. --set, --env and\n"         \
    "--only may be repeated. Ctrl-C cancels the run.\n\n"                                          \
    "Exit status: 0 passed; 1 a test failed; 2 farm could not check everything, or the\n"          \
    "input is wrong; 130 cancelled.\n\n"

typedef struct {
    FarmSelection selection;
    uint32_t local_slots; /* 0: on a farm */
    gboolean json, detach;
} Launch;

static void launch_clear(Launch *launch)
{
    farm_selection_clear(&launch->selection);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Launch, launch_clear)

static void announce(const FarmProject *project, const Farm__Run *run)
{
    FarmScreen screen = farm_screen_of(stderr);
    g_autoptr(GString) line = g_string_new(NULL);
    g_autofree char *size = g_format_size(project->sent_bytes);
    g_autoptr(GString) sent = g_string_new(size);
    g_string_replace(sent, "\u00a0", " ", 0);
    guint n_files = project->snapshot->paths->len;

    farm_screen_heading(&screen, line, FARM_GOOD, "Starting");
    g_string_append_printf(line, "run %" PRIu64 " of ", run->number);
    farm_screen_text(&screen, line, FARM_BOLD, run->submission->project);
    g_string_append_printf(line, ": %u cell%s; %u file%s, %zu sent (%s)", project->cells->len,
                           farm_plural(project->cells->len), n_files, farm_plural(n_files),
                           project->sent_files, sent->str);
    farm_screen_print(&screen, line);
}

static Farm__Run *submit(FarmSession *session, FarmProject *project, int signals, GError **error)
{
    farm_client_set_interrupt(session->client, signals);
    if (!farm_project_upload(project, session->client, error))
        return NULL;
    /* A request that is on its way may start the run, so a signal has to wait for the answer. */
    farm_client_set_interrupt(session->client, -1);
    g_autoptr(Farm__Reply) reply =
        farm_client_call(session->client, &FARM_REQUEST(SUBMIT, submit, project->submission),
                         FARM__REPLY__BODY_RUN, error);
    if (!reply)
        return NULL;

    announce(project, reply->run);
    g_autoptr(GError) forgotten = NULL;
    if (!farm_session_remember(session, reply->run, &forgotten))
        farm_report_error("farm: `last` will not name this run", forgotten);
    return g_steal_pointer(&reply->run);
}

static FarmView *start(const Launch *launch, FarmProject *project, int *signals, GError **error)
{
    bool is_local = launch->local_slots > 0;
    g_autoptr(FarmSession) session =
        farm_session_open(is_local ? FARM_REACH_LOCAL : FARM_REACH_FARM, error);
    project->submission->pinned = is_local;
    if (!session ||
        (is_local && !farm_local_start_agent(session->local, project->submission->id,
                                             launch->local_slots, error)) ||
        !farm_project_pack(project, session->home, error))
        return NULL;

    *signals = farm_follow_catch_signals();
    Farm__Run *run = submit(session, project, *signals, error);
    return run ? farm_view_new(g_steal_pointer(&session), run, error) : NULL;
}

static int launch_run(const Launch *launch, GError **error)
{
    g_autoptr(FarmProject) project = farm_project_read(&launch->selection, error);
    g_autofree char *place =
        g_strconcat(launch->selection.file ? launch->selection.file : "farm.yaml", ":", NULL);
    /* Editors find FILE:LINE: only at the start of a line. */
    if (!project && g_str_has_prefix((*error)->message, place))
        return farm_report_error("", *error);

    g_auto(FarmFd) signals = -1;
    g_autoptr(FarmView) view = project ? start(launch, project, &signals, error) : NULL;
    g_clear_pointer(&project, farm_project_free);
    if (!view)
        return -1;
    if (launch->detach && launch->json)
        return farm_status_of(farm_json_print_run(view, error));
    if (launch->detach)
        return farm_status_of(printf("%" PRIu64 "\n", view->run->number));

    if (!farm_follow(view, &(FarmWatch){.signals = signals, .cancels = true}, error))
        return -1;
    if (view->session->local)
        farm_local_dismiss_agent(view->session->local);
    return farm_follow_conclude(view, launch->json, error);
}

int farm_cli_run(char **args, GError **error)
{
    static const FarmUsage usage = {
        .name = "farm run",
        .operands = "[JOB...]",
        .summary = "Runs jobs from farm.yaml on this machine. It needs no setting up.",
        .details = EXIT_HELP "A small farm.yaml:\n"
                             "  jobs:\n"
                             "    unit:\n"
                             "      files: tests/*.bats\n"
                             "      run: bats --tap \"$1\"\n"
                             "      format: tap\n\n"
                             "Example:\n  farm run unit -j 4 --only '*cart*'",
        .max_operands = SIZE_MAX,
    };
    g_auto(Launch) launch = {.local_slots = MIN(g_get_num_processors(), FARM_MAX_SLOTS)};
    g_autofree char *slots = NULL;
    const GOptionEntry entries[] = {
        FARM_TEXT("slots", 'j', &slots, "SLOTS", "Units to run at once (default: one a processor)"),
        SELECTION_OPTIONS(launch.selection),
        FARM_JSON_FLAG(&launch.json),
        G_OPTION_ENTRY_NULL,
    };
    launch.selection.jobs = farm_options_parse(&usage, entries, args, error);
    if (!launch.selection.jobs ||
        !farm_option_number("-j", slots, 1, FARM_MAX_SLOTS, &launch.local_slots, error))
        return -1;
    return launch_run(&launch, error);
}

int farm_cli_submit(char **args, GError **error)
{
    static const FarmUsage usage = {
        .name = "farm submit",
        .operands = "[JOB...]",
        .summary = "Runs jobs from farm.yaml on the farm, and follows the run. The farm is the\n"
                   "`farm coordinator` on this FARM_HOME, or else the one that FARM_TOKEN or\n"
                   "`farm login` names.",
        .details = EXIT_HELP "Examples:\n  farm submit suite -p kde\n"
                             "  run=$(farm submit --detach) && farm wait \"$run\"",
        .max_operands = SIZE_MAX,
    };
    g_auto(Launch) launch = {0};
    const GOptionEntry entries[] = {
        FARM_FLAG("detach", 0, &launch.detach, "Print the run's number, and do not follow it"),
        SELECTION_OPTIONS(launch.selection),
        FARM_JSON_FLAG(&launch.json),
        G_OPTION_ENTRY_NULL,
    };
    launch.selection.jobs = farm_options_parse(&usage, entries, args, error);
    return launch.selection.jobs ? launch_run(&launch, error) : -1;
}
