#include "agent/inquiry.h"

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <string.h>
#include <sys/socket.h>

/* The agent reaps every child as it comes, so the exit status travels through descriptor 3. Closing
 * our end of that kills the process group. */
#define WRAPPER "(read -r _ <&3; kill -KILL 0) & sh -c \"$1\" 3>&-; echo $? >&3"

enum {
    MAX_OUTPUT_BYTES = 16 * 1024,
    MAX_COMPLAINT_BYTES = 400,
};

enum {
    OUTPUT,
    COMPLAINTS,
    STATUS,
    N_STREAMS
};

typedef struct {
    FarmInquiry *inquiry;
    int fd;
    guint watch;
    GString *text; /* its end, if there was too much */
    bool overflowed;
} Stream;

struct FarmInquiry {
    FarmInquiryListener listener;
    void *user;
    Stream streams[N_STREAMS];
    guint timer;
    char *failure; /* for when the timer fires */
};

/* Returns what read() did. */
static ssize_t read_some(Stream *stream)
{
    char data[MAX_OUTPUT_BYTES];
    ssize_t size = read(stream->fd, data, sizeof data);
    g_string_append_len(stream->text, data, MAX(size, 0));
    if (stream->text->len > MAX_OUTPUT_BYTES) {
        g_string_erase(stream->text, 0, (gssize)stream->text->len - MAX_OUTPUT_BYTES);
        stream->overflowed = true;
    }
    return size;
}

static char *describe_failure(const FarmInquiry *inquiry)
{
    if (inquiry->streams[OUTPUT].overflowed)
        return g_strdup_printf("printed over %d KiB", MAX_OUTPUT_BYTES / 1024);
    const char *status = g_strchomp(inquiry->streams[STATUS].text->str);
    if (g_str_equal(status, "0"))
        return NULL;
    if (!*status)
        return g_strdup("was killed");

    const char *complaints = g_strchomp(inquiry->streams[COMPLAINTS].text->str);
    const char *newline = strrchr(complaints, '\n');
    g_autofree char *last =
        farm_text_clean(newline ? newline + 1 : complaints, -1, MAX_COMPLAINT_BYTES);
    g_autofree char *printable = farm_text_printable(last);
    return g_strdup_printf("exited with code %s%s%s", status, *last ? ": " : "", printable);
}

static gboolean on_readable(gint fd G_GNUC_UNUSED, GIOCondition condition G_GNUC_UNUSED,
                            gpointer user)
{
    Stream *stream = user, *streams = stream->inquiry->streams;
    ssize_t size = read_some(stream);
    bool is_over = stream == &streams[STATUS] || streams[OUTPUT].overflowed;
    if (size != 0 && !is_over)
        return G_SOURCE_CONTINUE;

    stream->watch = 0;
    if (is_over) {
        for (size_t i = 0; i < STATUS; i++)
            while (!streams[i].overflowed && read_some(&streams[i]) > 0)
                continue;
        const FarmInquiry *inquiry = stream->inquiry;
        g_autofree char *failure = describe_failure(inquiry);
        inquiry->listener(failure ? NULL : streams[OUTPUT].text, failure, inquiry->user);
    }
    return G_SOURCE_REMOVE;
}

static gboolean on_timer(gpointer user)
{
    FarmInquiry *inquiry = user;
    inquiry->timer = 0;
    inquiry->listener(NULL, inquiry->failure, inquiry->user);
    return G_SOURCE_REMOVE;
}

static GStrv environment(void)
{
    GStrv env = g_get_environ();
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++)
        if (g_str_has_prefix(*name, "FARM_"))
            env = g_environ_unsetenv(env, *name);
    return env;
}

/* Returns the command's end. Only STATUS has to be read there too. */
static int open_stream(Stream *stream, bool is_two_way)
{
    int ends[2];
    if ((is_two_way ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)
                    : pipe2(ends, O_CLOEXEC)) < 0)
        return -1;
    stream->fd = ends[0];
    g_unix_set_fd_nonblocking(stream->fd, TRUE, NULL);
    return ends[1];
}

static bool start(FarmInquiry *inquiry, const FarmLabelCommand *command, GError **error)
{
    Stream *streams = inquiry->streams;
    g_auto(FarmFd) output = open_stream(&streams[OUTPUT], false);
    g_auto(FarmFd) complaints = open_stream(&streams[COMPLAINTS], false);
    g_auto(FarmFd) status = open_stream(&streams[STATUS], true);
    if (output < 0 || complaints < 0 || status < 0)
        return farm_fail_errno(error, "cannot make a pipe");

    g_auto(GStrv) env = environment();
    FarmSpawn spawn = {.argv = (char *[]){"sh", "-c", WRAPPER, "sh", command->command, NULL},
                       .env = env,
                       .folder = command->folder,
                       .fds = {FARM_NULL_FD, output, complaints, status},
                       .n_fds = 4};
    if (farm_spawn(&spawn, error) < 0)
        return false;
    for (size_t i = 0; i < N_STREAMS; i++)
        streams[i].watch =
            g_unix_fd_add(streams[i].fd, G_IO_IN | G_IO_HUP, on_readable, &streams[i]);
    return true;
}

FarmInquiry *farm_inquiry_new(const FarmLabelCommand *command, FarmInquiryListener listener,
                              void *user)
{
    FarmInquiry *inquiry = g_new(FarmInquiry, 1);
    *inquiry = (FarmInquiry){.listener = listener, .user = user};
    for (size_t i = 0; i < N_STREAMS; i++)
        inquiry->streams[i] = (Stream){inquiry, .fd = -1, .text = g_string_new(NULL)};

    g_autoptr(GError) error = NULL;
    bool has_started = start(inquiry, command, &error);
    g_autofree char *timeout = farm_duration_text(command->timeout_ms);
    inquiry->failure = has_started ? g_strconcat("timed out after ", timeout, NULL)
                                   : g_strconcat("did not run: ", error->message, NULL);
    inquiry->timer =
        g_timeout_add(has_started ? MIN(command->timeout_ms, G_MAXUINT) : 0, on_timer, inquiry);
    return inquiry;
}

void farm_inquiry_free(FarmInquiry *inquiry)
{
    if (!inquiry)
        return;
    for (size_t i = 0; i < N_STREAMS; i++) {
        g_clear_handle_id(&inquiry->streams[i].watch, g_source_remove);
        farm_close(&inquiry->streams[i].fd);
        g_string_free(inquiry->streams[i].text, TRUE);
    }
    g_clear_handle_id(&inquiry->timer, g_source_remove);
    g_free(inquiry->failure);
    g_free(inquiry);
}
