/* Usage: bare_restore FOLDER GUEST WORKSPACE.tar
 * What `bench/run vm` compares farm with: the least that libvirt needs to restore a VM, set its
 * clock, reseed it, upload a small workspace and run one command. It boots and saves the amd64
 * guest, prints "ready", and then prints the seconds of one such start for each line of its input.
 */
#include "agent/guest/waker.h"

#include <jansson.h>
#include <libvirt/libvirt-qemu.h>
#include <libvirt/libvirt.h>
#include <libvirt/virterror.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    POLL_US = 5000,
    TIMEOUT_S = 30,
};

static virConnectPtr connection;

static void require(bool ok, const char *what)
{
    if (ok)
        return;
    fprintf(stderr, "bare_restore: %s failed: %s\n", what, virGetLastErrorMessage());
    virDomainDestroy(virDomainLookupByName(connection, "bare"));
    exit(2);
}

static void *run_events(void *unused G_GNUC_UNUSED)
{
    while (virEventRunDefaultImpl() == 0)
        continue;
    return NULL;
}

static void ignore_error(void *user G_GNUC_UNUSED, virErrorPtr error G_GNUC_UNUSED)
{
}

/* Takes `arguments`. */
static json_t *ask(virDomainPtr domain, const char *command, json_t *arguments)
{
    json_t *request = json_pack("{ss so*}", "execute", command, "arguments", arguments);
    g_autofree char *text = json_dumps(request, JSON_COMPACT);
    g_autofree char *answer = virDomainQemuAgentCommand(domain, text, TIMEOUT_S, 0);
    json_t *reply = answer ? json_loads(answer, 0, NULL) : NULL;
    json_t *value = json_incref(json_object_get(reply, "return"));
    json_decref(request);
    json_decref(reply);
    return value;
}

static void await_agent(virDomainPtr domain)
{
    json_t *answer = NULL;
    while (!(answer = ask(domain, "guest-ping", NULL))) {
        require(virDomainIsActive(domain) == 1, "the boot");
        g_usleep(POLL_US);
    }
    json_decref(answer);
}

static void run(virDomainPtr domain, const char *script)
{
    json_t *process =
        ask(domain, "guest-exec", json_pack("{ss s[ss]}", "path", "/bin/sh", "arg", "-c", script));
    for (bool has_exited = false; !has_exited;) {
        g_usleep(POLL_US);
        json_t *status = ask(domain, "guest-exec-status", json_incref(process));
        has_exited = json_is_true(json_object_get(status, "exited"));
        json_t *code = json_object_get(status, "exitcode");
        require(status && (!has_exited || (code && json_integer_value(code) == 0)), script);
        json_decref(status);
    }
    json_decref(process);
}

static void upload(virDomainPtr domain, const char *path, GBytes *content)
{
    g_autofree char *text =
        g_base64_encode(g_bytes_get_data(content, NULL), g_bytes_get_size(content));
    json_t *handle =
        ask(domain, "guest-file-open", json_pack("{ss ss}", "path", path, "mode", "w"));
    require(handle != NULL, path);
    json_decref(
        ask(domain, "guest-file-write", json_pack("{sO ss}", "handle", handle, "buf-b64", text)));
    json_decref(ask(domain, "guest-file-close", json_pack("{so}", "handle", handle)));
}

static void make_overlay(const char *base, const char *path)
{
    const char *argv[] = {"qemu-img", "create", "-qf", "qcow2", "-F",
                          "qcow2",    "-b",     base,  path,    NULL};
    int status = -1;
    g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, &status,
                 NULL);
    require(status == 0, "qemu-img");
}

static char *describe(const char *guest, const char *disk)
{
    return g_markup_printf_escaped(
        "<domain type='qemu'><name>bare</name><uuid>6f1c0d3e-5b7a-4c28-9e41-0a8d2b6f7c15</uuid>"
        "<memory unit='MiB'>256</memory><features><acpi/></features>"
        "<os><type arch='x86_64' machine='pc'>hvm</type><kernel>%s/vmlinuz</kernel>"
        "<initrd>%s/initrd.img</initrd><cmdline>console=ttyS0 quiet</cmdline></os><devices>"
        "<disk type='file'><driver name='qemu' type='qcow2' cache='unsafe'/><source file='%s'/>"
        "<target dev='vda' bus='virtio'/></disk><serial type='null'/>"
        "<channel type='unix'><target type='virtio' name='org.qemu.guest_agent.0'/></channel>"
        "<rng model='virtio'><backend model='random'>/dev/urandom</backend></rng>"
        "<controller type='usb' model='none'/><memballoon model='none'/></devices></domain>",
        guest, guest, disk);
}

static void make_warm(const char *guest, const char *disk, const char *saved)
{
    g_autofree char *golden = g_build_filename(guest, "disk.qcow2", NULL);
    g_autofree char *xml = describe(guest, disk);
    g_autoptr(GBytes) reseed = farm_waker_new("x86_64");
    make_overlay(golden, disk);
    virDomainPtr domain = virDomainCreateXML(connection, xml, 0);
    require(domain != NULL, "the boot");
    await_agent(domain);
    upload(domain, "/reseed", reseed);
    /* The guest agent sets the clock only if there is a hwclock. */
    run(domain, "chmod +x /reseed && ln -sf /bin/busybox /sbin/hwclock && tar --version && sync");
    require(virDomainSave(domain, saved) == 0, "saving");
    virDomainFree(domain);
}

static double time_start(const char *xml, const char *saved, GBytes *workspace)
{
    int64_t began_us = g_get_monotonic_time();
    require(virDomainRestoreFlags(connection, saved, xml, 0) == 0, "restoring");
    virDomainPtr domain = virDomainLookupByName(connection, "bare");
    await_agent(domain);
    require(virDomainSetTime(domain, g_get_real_time() / G_USEC_PER_SEC, 0, 0) == 0, "the clock");
    run(domain, "exec /reseed >/dev/urandom");
    upload(domain, "/workspace.tar", workspace);
    run(domain, "exec tar -xf /workspace.tar -C /var/tmp");
    run(domain, "true");
    double seconds = (double)(g_get_monotonic_time() - began_us) / G_USEC_PER_SEC;
    virDomainDestroy(domain);
    virDomainFree(domain);
    return seconds;
}

int main(int argc, char **argv)
{
    char *content = NULL;
    gsize size = 0;
    require(argc == 4 && g_file_get_contents(argv[3], &content, &size, NULL),
            "reading the arguments");
    g_autoptr(GBytes) workspace = g_bytes_new_take(content, size);
    g_autofree char *uri = g_strconcat("qemu:///embed?root=", argv[1], NULL);
    g_autofree char *warm = g_build_filename(argv[1], "warm.qcow2", NULL);
    g_autofree char *clone = g_build_filename(argv[1], "clone.qcow2", NULL);
    g_autofree char *saved = g_build_filename(argv[1], "saved", NULL);
    g_autofree char *xml = describe(argv[2], clone);

    virSetErrorFunc(NULL, ignore_error);
    virEventRegisterDefaultImpl();
    g_thread_unref(g_thread_new("events", run_events, NULL));
    connection = virConnectOpen(uri);
    require(connection != NULL, uri);
    make_warm(argv[2], warm, saved);
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    for (char line[2]; fgets(line, sizeof line, stdin);) {
        make_overlay(warm, clone);
        printf("%f\n", time_start(xml, saved, workspace));
    }
    virConnectClose(connection);
    return 0;
}
