#include "cli/display/live.h"

#include "base/text.h"

#include <sys/ioctl.h>

enum {
    BAR_COLUMNS = 20,
    COLUMNS_FOR_BAR = 100,
    MAX_ACTIVITY_LINES = 12,
    SHORTEST_HEARTBEAT_MS = 10 * 1000,
    LONGEST_HEARTBEAT_MS = 60 * 1000,
    STUCK_NOTICE_MS = 1000,
};

struct FarmLive {
    const FarmView *view;
    FarmScreen screen;
    GString *frame;      /* written at once, so that nothing flickers */
    GString *drawn;      /* the lines of the last frame that the next one replaces */
    uint64_t printed_ms; /* the run's age at the last heartbeat */
    bool said_stuck;
};

FarmLive *farm_live_new(const FarmView *view, FarmScreen screen)
{
    FarmLive *live = g_new0(FarmLive, 1);
    *live = (FarmLive){
        .view = view, .screen = screen, .frame = g_string_new(NULL), .drawn = g_string_new(NULL)};
    return live;
}

static struct winsize window_size(const FarmLive *live)
{
    struct winsize size = {0};
    ioctl(fileno(live->screen.stream), TIOCGWINSZ, &size);
    return size.ws_row && size.ws_col ? size : (struct winsize){.ws_row = 24, .ws_col = 80};
}

static void begin_frame(FarmLive *live)
{
    if (live->drawn->len == 0)
        return;
    /* A window that was made narrower has wrapped them. */
    size_t n_rows = 0, columns = window_size(live).ws_col;
    g_auto(GStrv) lines = g_strsplit(live->drawn->str, "\n", -1);
    for (char **line = lines; *line; line++)
        n_rows += (farm_text_columns(*line) + columns - 1) / columns;
    g_string_append_printf(live->frame, "\r\033[%zuA\033[J", n_rows);
    g_string_truncate(live->drawn, 0);
}

static void end_frame(FarmLive *live)
{
    fwrite(live->frame->str, 1, live->frame->len, live->screen.stream);
    fflush(live->screen.stream);
    g_string_truncate(live->frame, 0);
}

void farm_live_free(FarmLive *live)
{
    if (!live)
        return;
    begin_frame(live);
    end_frame(live);
    g_string_free(live->frame, TRUE);
    g_string_free(live->drawn, TRUE);
    g_free(live);
}

void farm_live_note(FarmLive *live, const char *heading, const char *text)
{
    begin_frame(live);
    farm_screen_heading(&live->screen, live->frame, FARM_DOUBTFUL, heading);
    farm_screen_text(&live->screen, live->frame, FARM_PLAIN, text);
    g_string_append_c(live->frame, '\n');
    end_frame(live);
}

static void add_clock(GString *line, uint64_t ms)
{
    unsigned seconds = ms / 1000;
    g_string_append_printf(line, "[ %02u:%02u:%02u] ", seconds / 3600, seconds / 60 % 60,
                           seconds % 60);
}

static void add_bar(GString *line, uint32_t done, uint32_t total)
{
    uint64_t filled = total ? (uint64_t)done * BAR_COLUMNS / total : 0;
    g_string_append_c(line, '[');
    for (uint64_t i = 0; i < BAR_COLUMNS; i++)
        g_string_append_c(line, i < filled ? '=' : i == filled ? '>' : ' ');
    g_string_append(line, "] ");
}

static void add_status(const FarmScreen *screen, GString *line, const Farm__Progress *progress,
                       bool with_bar)
{
    const Farm__Run *run = progress->run;
    uint32_t done = farm_counts_total(run->counts);
    farm_screen_heading(screen, line, FARM_NOTICE,
                        run->cancelled       ? "Stopping"
                        : progress->n_active ? "Running"
                                             : "Waiting");
    add_clock(line, progress->elapsed_ms);
    if (with_bar)
        add_bar(line, done, run->n_units);
    g_string_append_printf(line, "%u/%u: ", done, run->n_units);
    if (progress->n_active)
        g_string_append_printf(line, "%u running", progress->n_active);
    else
        farm_screen_text(screen, line, FARM_PLAIN,
                         *progress->waiting ? progress->waiting : "nothing is running");
    g_string_append(line, !done ? "" : progress->n_active ? ", " : "; ");
    farm_screen_counts(screen, line, run->counts);

    if (progress->estimate_case == FARM__PROGRESS__ESTIMATE_REMAINING_MS && !run->cancelled &&
        progress->remaining_ms > 0) {
        g_autofree char *left = farm_duration_text((progress->remaining_ms + 999) / 1000 * 1000);
        g_string_append_printf(line, "; about %s left", left);
    }
}

static void add_activity(const FarmView *view, const FarmScreen *screen, GString *line,
                         const Farm__Activity *activity)
{
    bool is_unit = activity->kind == FARM__TASK__KIND__UNIT;
    farm_screen_heading(screen, line, FARM_DIM, is_unit ? "" : farm_task_kind_name(activity->kind));
    add_clock(line, activity->elapsed_ms);
    farm_screen_unit(screen, line, farm_view_recipe(view, activity->cell),
                     is_unit ? activity->unit : NULL);
    farm_screen_add(screen, line, FARM_DIM, " on %s", activity->host);
    if (activity->batch_size)
        g_string_append_printf(line, " with %u more", activity->batch_size - 1);
    if (activity->attempt > 1)
        farm_screen_add(screen, line, FARM_DOUBTFUL, " (attempt %u)", activity->attempt);
}

static void add_state(const FarmView *view, const FarmScreen *screen, GString *text,
                      const Farm__Progress *progress, size_t max_activity, size_t columns)
{
    size_t n_shown = MIN(progress->n_activity, max_activity);
    size_t n_lines = 1 + n_shown + (n_shown < progress->n_active);
    for (size_t i = 0; i < n_lines; i++) {
        g_autoptr(GString) line = g_string_new(NULL);
        if (i == 0) {
            add_status(screen, line, progress, screen->is_terminal && columns >= COLUMNS_FOR_BAR);
        } else if (i <= n_shown) {
            add_activity(view, screen, line, progress->activity[i - 1]);
        } else {
            farm_screen_heading(screen, line, FARM_PLAIN, "");
            farm_screen_add(screen, line, FARM_DIM, "and %zu more", progress->n_active - n_shown);
        }
        farm_text_cut_to_columns(line, columns);
        g_string_append_printf(text, "%s\n", line->str);
    }
}

void farm_live_print_state(const FarmView *view, const FarmScreen *screen,
                           const Farm__Progress *progress)
{
    g_autoptr(GString) text = g_string_new(NULL);
    add_state(view, screen, text, progress, SIZE_MAX, SIZE_MAX);
    fputs(text->str, screen->stream);
}

static void draw_state(FarmLive *live, const Farm__Progress *progress)
{
    struct winsize size = window_size(live);
    add_state(live->view, &live->screen, live->drawn, progress,
              CLAMP(size.ws_row / 2 - 2, 0, MAX_ACTIVITY_LINES), size.ws_col - 1);
    g_string_append(live->frame, live->drawn->str);
}

/* A CI service takes a silent job for a dead one, and its reader wants to know what hangs. */
static void beat(FarmLive *live, const Farm__Progress *progress)
{
    bool is_stuck = *progress->waiting && progress->elapsed_ms >= STUCK_NOTICE_MS;
    uint64_t interval_ms =
        CLAMP(progress->elapsed_ms / 4, SHORTEST_HEARTBEAT_MS, LONGEST_HEARTBEAT_MS);
    if (progress->elapsed_ms >= live->printed_ms + interval_ms || (is_stuck && !live->said_stuck)) {
        add_state(live->view, &live->screen, live->frame, progress, 3, SIZE_MAX);
        live->printed_ms = progress->elapsed_ms;
    }
    live->said_stuck |= is_stuck;
}

void farm_live_update(FarmLive *live, const Farm__Progress *progress)
{
    begin_frame(live);
    for (size_t i = 0; i < progress->n_ended; i++) {
        const Farm__UnitState *unit = progress->ended[i];
        /* Units that never started would bury those that did. The summary counts them. */
        if (unit->attempts == 0 &&
            (unit->verdict == FARM__VERDICT__CANCELLED || unit->verdict == FARM__VERDICT__ERROR))
            continue;
        farm_screen_verdict(&live->screen, live->frame, farm_view_recipe(live->view, unit->cell),
                            unit);
        g_string_append_c(live->frame, '\n');
    }

    if (progress->run->state != FARM__RUN__STATE__DONE) {
        if (live->screen.is_terminal)
            draw_state(live, progress);
        else
            beat(live, progress);
    }
    end_frame(live);
}
