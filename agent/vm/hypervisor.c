#include "agent/vm/hypervisor.h"

#include "agent/vm/commands.h"
#include "base/clock.h"
#include "base/files.h"

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#define EMBEDDED "qemu:///embed"
#define SYSTEM "qemu:///system"

enum {
    /* The agent restarts a session daemon that has died. */
    SESSION_PATIENCE_MS = 5000,
    SESSION_RETRY_MS = 100,
};

/* QEMU runs as the agent's user, and nothing is changed outside the driver's own folder. */
static const char embedded_config[] = "stdio_handler = \"file\"\n"
                                      "security_driver = \"none\"\n"
                                      "dynamic_ownership = 0\n"
                                      "remember_owner = 0\n"
                                      "cgroup_controllers = []\n"
                                      "namespaces = []\n";
static const char config_for_root[] = "user = \"root\"\ngroup = \"root\"\n";

static void ignore_error(void *user G_GNUC_UNUSED, virErrorPtr error G_GNUC_UNUSED)
{
}

void farm_libvirt_prepare(void)
{
    /* The embedded driver would log to our standard error. */
    g_setenv("LIBVIRT_LOG_OUTPUTS", "4:file:/dev/null", FALSE);
    /* A daemon that we started would be our descendant, and be killed with the shard. */
    g_setenv("LIBVIRT_AUTOSTART", "0", TRUE);
    virSetErrorFunc(NULL, ignore_error);
}

bool farm_fail_libvirt(GError **error, const char *what)
{
    return farm_fail(error, FARM_ERROR_IO, "%s: %s", what, virGetLastErrorMessage());
}

char *farm_libvirt_root(const char *uri)
{
    if (!g_str_has_prefix(uri, EMBEDDED "?"))
        return NULL;
    g_autoptr(GHashTable) query =
        g_uri_parse_params(uri + strlen(EMBEDDED "?"), -1, "&", G_URI_PARAMS_NONE, NULL);
    return query ? g_strdup(g_hash_table_lookup(query, "root")) : NULL;
}

static void *run_events(void *unused G_GNUC_UNUSED)
{
    while (virEventRunDefaultImpl() == 0)
        continue;
    return NULL;
}

static void start_libvirt(void)
{
    farm_libvirt_prepare();
    virEventRegisterDefaultImpl();
    g_thread_unref(g_thread_new("libvirt", run_events, NULL));
}

/* Probing an emulator takes seconds, so all VMs of the host share what was found. */
static bool make_root(const char *root, const char *images_folder, GError **error)
{
    g_autofree char *etc = g_build_filename(root, "etc", NULL);
    g_autofree char *config_path = g_build_filename(etc, "qemu.conf", NULL);
    g_autofree char *config = g_strconcat(embedded_config, geteuid() ? "" : config_for_root, NULL);
    g_autofree char *cache = g_build_filename(root, "cache", NULL);
    g_autofree char *shared_cache = g_build_filename(images_folder, "qemu", NULL);
    return (mkdir(root, 0700) == 0 || farm_fail_errno(error, "cannot make %s", root)) &&
           farm_make_folder(etc, error) && farm_make_folder(shared_cache, error) &&
           g_file_set_contents_full(config_path, config, -1, G_FILE_SET_CONTENTS_NONE, 0600,
                                    error) &&
           (symlink(shared_cache, cache) == 0 || farm_fail_errno(error, "cannot make %s", cache));
}

/* The driver admits one process to a folder, and the paths of its sockets must be short. */
static char *own_uri(const FarmHypervisor *hypervisor, const char *uri)
{
    g_autofree char *parent =
        g_str_equal(uri, EMBEDDED) ? g_strdup("/tmp") : farm_libvirt_root(uri);
    if (!parent)
        return g_strdup(uri);
    farm_make_folder(parent, NULL);
    g_autofree char *root = g_canonicalize_filename(hypervisor->name, parent);
    g_autofree char *escaped = g_uri_escape_string(root, "/", FALSE);
    return g_strconcat(EMBEDDED "?root=", escaped, NULL);
}

static const char *remedy(const char *uri)
{
    if (g_str_has_prefix(uri, EMBEDDED) && geteuid() == 0 && !getpwnam("libvirt-qemu") &&
        strstr(virGetLastErrorMessage(), "libvirt-qemu"))
        return "run the agent as an ordinary user, or else `useradd -r -U -M libvirt-qemu`";
    if (g_str_has_prefix(uri, SYSTEM))
        return "is libvirtd running, and is this user in the group libvirt?";
    if (g_str_has_suffix(uri, "/session") && geteuid() == 0)
        return "root has no session";
    return "libvirt's QEMU driver is in Debian's libvirt-daemon-driver-qemu";
}

static bool connect_to(FarmHypervisor *hypervisor, const char *uri, const char *images_folder,
                       const FarmProgress *progress, GError **error)
{
    g_autofree char *exact = own_uri(hypervisor, uri);
    g_autofree char *root = farm_libvirt_root(exact);
    if (!farm_run_folder_note_uri(hypervisor->folder, exact, error) ||
        (root && !make_root(root, images_folder, error)))
        return false;

    int64_t deadline_ms = farm_now_ms() + (farm_vm_is_session(uri) ? SESSION_PATIENCE_MS : 0);
    while (!(hypervisor->connection = virConnectOpen(exact)) && farm_now_ms() < deadline_ms)
        if (!farm_progress_pause(progress, SESSION_RETRY_MS, error))
            return false;
    if (!hypervisor->connection) {
        farm_fail(error, FARM_ERROR_IO, "%s: %s (%s)", uri, virGetLastErrorMessage(), remedy(uri));
        if (root)
            farm_remove_tree(root, NULL);
        return false;
    }
    hypervisor->uri = g_strdup(uri);
    hypervisor->is_system = g_str_has_prefix(uri, SYSTEM);
    return true;
}

/* A session daemon needs all that the embedded driver does, so it is no further choice. */
static bool connect_to_any(FarmHypervisor *hypervisor, const Farm__VmSettings *settings,
                           const FarmProgress *progress, GError **error)
{
    if (*settings->libvirt)
        return connect_to(hypervisor, settings->libvirt, settings->folder, progress, error);
    g_autoptr(GError) first = NULL;
    if (connect_to(hypervisor, EMBEDDED, settings->folder, progress, &first) ||
        connect_to(hypervisor, SYSTEM, settings->folder, progress, error))
        return true;
    g_prefix_error(error, "%s; ", first->message);
    return false;
}

FarmHypervisor *farm_hypervisor_open(const Farm__VmSettings *settings, const FarmProgress *progress,
                                     GError **error)
{
    g_autoptr(FarmHypervisor) hypervisor = g_new0(FarmHypervisor, 1);
    hypervisor->lock =
        farm_run_folder_make(settings->folder, &hypervisor->name, &hypervisor->folder, error);
    if (hypervisor->lock < 0)
        return NULL;
    start_libvirt();
    if (connect_to_any(hypervisor, settings, progress, error))
        return g_steal_pointer(&hypervisor);
    g_prefix_error(error, "cannot use libvirt: ");
    return NULL;
}

void farm_hypervisor_close(FarmHypervisor *hypervisor)
{
    if (!hypervisor)
        return;
    g_autoptr(GError) error = NULL;
    if (hypervisor->lock >= 0 && !hypervisor->connection)
        farm_remove_tree(hypervisor->folder, &error);
    else if (hypervisor->lock >= 0)
        farm_run_folder_clear(hypervisor->folder, hypervisor->connection, &error);
    if (error)
        farm_log("%s", error->message);
    if (hypervisor->connection)
        virConnectClose(hypervisor->connection);
    farm_close(&hypervisor->lock);
    g_free(hypervisor->name);
    g_free(hypervisor->folder);
    g_free(hypervisor->uri);
    g_free(hypervisor);
}
