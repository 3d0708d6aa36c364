#include "agent/family.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    KILL_PATIENCE_MS = 5000,
    KILL_ROUND_US = 1000,
};

typedef struct {
    pid_t pid, parent;
    char state;
} Process;

void farm_family_adopt_orphans(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

bool farm_family_exists(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

/* The file reads "PID (NAME) STATE PARENT ...", and NAME may hold anything. */
static Process read_process(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", pid);
    g_auto(FarmFd) fd = open(path, O_RDONLY | O_CLOEXEC);
    char text[256] = "";
    const char *name_end = read(fd, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    if (!name_end || strlen(name_end) <= 4)
        return (Process){.pid = pid};
    return (Process){pid, (pid_t)strtol(name_end + 4, NULL, 10), name_end[2]};
}

/* /proc/PID/task/TID/children would be quicker, but many kernels are built without it. */
static GArray *list_processes(void)
{
    GArray *processes = g_array_new(FALSE, FALSE, sizeof(Process));
    g_autoptr(GDir) proc = g_dir_open("/proc", 0, NULL);
    for (const char *name; proc && (name = g_dir_read_name(proc));) {
        if (!g_ascii_isdigit(*name))
            continue;
        Process process = read_process((pid_t)strtol(name, NULL, 10));
        g_array_append_val(processes, process);
    }
    return processes;
}

static bool is_among(pid_t pid, const pid_t *pids, size_t n_pids)
{
    for (size_t i = 0; i < n_pids; i++)
        if (pids[i] == pid)
            return true;
    return false;
}

/* Parents come before their children. */
static GArray *list_descendants(const pid_t *spared, size_t n_spared)
{
    g_autoptr(GArray) processes = list_processes();
    GArray *family = g_array_new(FALSE, FALSE, sizeof(pid_t));
    pid_t self = getpid();
    g_array_append_val(family, self);
    for (guint known = 0; known < family->len; known++) {
        for (guint i = 0; i < processes->len; i++) {
            Process *process = &g_array_index(processes, Process, i);
            if (process->parent != g_array_index(family, pid_t, known) ||
                is_among(process->pid, spared, n_spared))
                continue;
            g_array_append_val(family, process->pid);
            process->parent = -1; /* a list read over time may show a cycle */
        }
    }
    return g_array_remove_index(family, 0);
}

bool farm_family_is_busy(void)
{
    g_autoptr(GArray) family = list_descendants(NULL, 0);
    for (guint i = 0; i < family->len; i++) {
        char state = read_process(g_array_index(family, pid_t, i)).state;
        if (state == 'R' || state == 'D' || !state)
            return true;
    }
    return false;
}

size_t farm_family_signal(int signal)
{
    g_autoptr(GArray) family = list_descendants(NULL, 0);
    size_t count = 0;
    for (guint i = 0; i < family->len; i++)
        count += kill(g_array_index(family, pid_t, i), signal) == 0;
    return count;
}

void farm_family_kill(const pid_t *spared, size_t n_spared)
{
    int64_t deadline_ms = farm_now_ms() + KILL_PATIENCE_MS;
    while (farm_family_exists()) {
        g_autoptr(GArray) family = list_descendants(spared, n_spared);
        size_t dying = 0;
        for (guint i = 0; i < family->len; i++)
            dying += kill(g_array_index(family, pid_t, i), SIGKILL) == 0;
        if (dying == 0 || farm_now_ms() >= deadline_ms) {
            if (family->len > 0)
                farm_log("process %d cannot be killed", g_array_index(family, pid_t, 0));
            return;
        }
        g_usleep(KILL_ROUND_US);
        for (guint i = 0; i < family->len; i++)
            waitpid(g_array_index(family, pid_t, i), NULL, WNOHANG | __WALL);
    }
}
