/* Keeps the user's own libvirt daemon running, from outside the agent's family.
 *
 * libvirt starts that daemon for its first client. Below the agent, it and all of the user's VMs
 * would count as a shard's leftovers, and be killed. */
#include "agent/vm/commands.h"
#include "agent/vm/hypervisor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CHECK_MS = 1000,
};

bool farm_vm_is_session(const char *uri)
{
    return g_str_has_prefix(uri, "qemu:///session") && geteuid() != 0;
}

/* Until its standard input closes. */
G_GNUC_NORETURN static void hold_connection(const char *uri)
{
    prctl(PR_SET_NAME, "desk-session");
    virConnectPtr connection = NULL;
    do {
        unsigned long version = 0;
        if (connection && virConnectGetLibVersion(connection, &version) < 0)
            virConnectClose(g_steal_pointer(&connection));
        if (!connection)
            connection = virConnectOpen(uri);
    } while (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, CHECK_MS) <= 0);
    _exit(0);
}

void farm_vm_keep_session(const char *uri)
{
    int life[2];
    if (!farm_vm_is_session(uri) || pipe2(life, O_CLOEXEC) < 0)
        return;
    pid_t child = fork();
    if (child == 0) {
        setsid();
        int null = open("/dev/null", O_WRONLY);
        dup2(life[0], STDIN_FILENO);
        dup2(null, STDOUT_FILENO);
        dup2(null, STDERR_FILENO);
        closefrom(STDERR_FILENO + 1);
        if (fork() == 0)
            hold_connection(uri);
        _exit(0);
    }
    close(life[0]); /* the other end stays open for as long as we live */
    if (child > 0)
        waitpid(child, NULL, 0);
}
