#include "agent/kvm.h"

#include "agent/images/pin.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* Processor time decides, so that a busy host is not taken for a slow KVM. */
    PROCESSOR_LIMIT_MS = 2000,
    WALL_LIMIT_MS = 10 * 1000,
    POLL_US = 5000,
    X86_SUCCESS = 0x10 << 1 | 1, /* what isa-debug-exit makes of the byte */
    MAX_COMPLAINT_BYTES = 400,
};

/* A boot sector. It is the BIOS before it, in real mode, that a slow KVM takes seconds over. */
static const char x86_guest[] = "\xfa"                     /* cli */
                                "\x66\xb9\x01\x00\x00\x00" /* mov ecx, 1 */
                                "\x66\x49"                 /* dec ecx */
                                "\x75\xfc"                 /* jnz back */
                                "\xb0\x10"                 /* mov al, 0x10 */
                                "\xe6\xf4"                 /* out 0xf4, al */
                                "\xf4";                    /* hlt */

static const char arm_guest[] = "\x01\x20\xa0\xd2"  /* mov x1, 0x1000000 */
                                "\x21\x04\x00\xf1"  /* subs x1, x1, 1 */
                                "\xe1\xff\xff\x54"  /* b.ne back */
                                "\x00\x01\x80\xd2"  /* mov x0, 8 */
                                "\x00\x80\xb0\xf2"  /* movk x0, 0x8400, lsl 16: PSCI SYSTEM_OFF */
                                "\x02\x00\x00\xd4"  /* hvc 0 */
                                "\x00\x00\x00\x14"; /* b . */

static pid_t start_guest(const char *emulator, bool is_x86, const char *accel, int complaints,
                         GError **error)
{
    char sector[512] = {[510] = 0x55, [511] = (char)0xaa};
    memcpy(sector, is_x86 ? x86_guest : arm_guest, is_x86 ? sizeof x86_guest : sizeof arm_guest);
    g_auto(FarmFd) guest = memfd_create("probe", MFD_CLOEXEC);
    if (!farm_file_write(sector, sizeof sector, &(FarmFile){guest, "the probe guest"}, error))
        return -1;

    g_autofree char *options = g_strdup_printf(
        "-accel %s -nodefaults -no-user-config -display none -m 32 %s", accel,
        is_x86 ? "-device isa-debug-exit,iobase=0xf4 -drive file=/proc/self/fd/3,format=raw"
               : "-machine virt,gic-version=max -cpu max -kernel /proc/self/fd/3");
    g_auto(GStrv) words = g_strsplit(options, " ", -1);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, emulator);
    g_strv_builder_addv(builder, (const char **)words);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    /* If a parent left it ignored, the exit status would be lost. */
    signal(SIGCHLD, SIG_DFL);
    return farm_spawn(&(FarmSpawn){.argv = argv,
                                   .fds = {FARM_NULL_FD, FARM_NULL_FD, complaints, guest},
                                   .n_fds = 4},
                      error);
}

static int64_t processor_ms(pid_t pid)
{
    clockid_t clock;
    struct timespec time = {0};
    if (clock_getcpuclockid(pid, &clock) == 0)
        clock_gettime(clock, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static bool await_guest(pid_t pid, int *status, GError **error)
{
    int64_t started_ms = farm_now_ms();
    while (waitpid(pid, status, WNOHANG) == 0) {
        if (processor_ms(pid) > PROCESSOR_LIMIT_MS || farm_now_ms() - started_ms > WALL_LIMIT_MS) {
            kill(pid, SIGKILL);
            TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
            g_autofree char *time = farm_duration_text(farm_now_ms() - started_ms);
            return farm_fail(error, FARM_ERROR_IO,
                             "a probe guest had not ended after %s, so emulation is faster", time);
        }
        g_usleep(POLL_US);
    }
    return true;
}

bool farm_kvm_probe(const char *emulator, const char *arch, const char *accel, GError **error)
{
    bool is_x86 = g_str_equal(arch, "x86_64");
    g_auto(FarmFd) complaints = memfd_create("complaints", MFD_CLOEXEC);
    pid_t pid = start_guest(emulator, is_x86, accel, complaints, error);
    int status = -1;
    if (pid < 0 || !await_guest(pid, &status, error))
        return false;
    if (WIFEXITED(status) && WEXITSTATUS(status) == (is_x86 ? X86_SUCCESS : 0))
        return true;

    char said[MAX_COMPLAINT_BYTES];
    ssize_t size = pread(complaints, said, sizeof said, 0);
    g_autofree char *text = farm_text_clean(said, MAX(size, 0), sizeof said);
    g_strstrip(g_strdelimit(text, "\n", ' '));
    return farm_fail(error, FARM_ERROR_IO, "a probe guest failed: %s",
                     *text ? text : "QEMU ended without a word");
}

bool farm_kvm_opens(const char *device, GError **error)
{
    g_auto(FarmFd) fd = open(device, O_RDWR | O_CLOEXEC);
    if (fd >= 0)
        return true;
    if (errno == ENOENT)
        return farm_fail(error, FARM_ERROR_NOT_FOUND,
                         "there is no %s; turn on virtualization in the firmware or the outer "
                         "hypervisor, or pass the device to this container",
                         device);
    if (errno == EACCES)
        return farm_fail(
            error, FARM_ERROR_REFUSED,
            "this user may not open %s; run `sudo usermod -aG kvm %s` and log in again", device,
            g_get_user_name());
    return farm_fail_errno(error, "cannot open %s", device);
}

static bool check_processor(const char *cpuinfo, GError **error)
{
    FILE *file = fopen(cpuinfo, "re");
    if (!file)
        return farm_fail_errno(error, "cannot read %s", cpuinfo);
    g_autofree char *line = NULL;
    bool is_found = false;
    for (size_t size = 0; !is_found && getline(&line, &size, file) > 0;)
        is_found = g_str_has_prefix(line, "flags");
    fclose(file);
    return (is_found && g_regex_match_simple("\\s(vmx|svm)\\s", line, G_REGEX_RAW, 0)) ||
           farm_fail(error, FARM_ERROR_NOT_FOUND,
                     "the processor has neither vmx nor svm in %s; if this is a VM, turn on nested "
                     "virtualization",
                     cpuinfo);
}

/* The memo's first line. After it comes why the probe failed, or nothing. */
static char *describe_circumstances(const char *emulator)
{
    g_autofree char *boot = NULL;
    g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot, NULL, NULL);
    struct stat status = {0};
    stat(emulator, &status);
    return g_strdup_printf("%s %s %lld\n", boot ? g_strstrip(boot) : "", emulator,
                           (long long)status.st_mtime);
}

bool farm_kvm_works(const FarmKvmCheck *check, GError **error)
{
    if (!farm_kvm_opens(check->device, error) ||
        (g_str_equal(check->arch, "x86_64") && !check_processor(check->cpuinfo, error)))
        return false;

    g_autofree char *head = describe_circumstances(check->emulator);
    g_autofree char *memo = NULL;
    if (check->is_fresh || !g_file_get_contents(check->memo, &memo, NULL, NULL) ||
        !g_str_has_prefix(memo, head)) {
        g_autoptr(GError) cause = NULL;
        farm_kvm_probe(check->emulator, check->arch, "kvm", &cause);
        g_free(memo);
        memo = g_strconcat(head, cause ? cause->message : "", NULL);
        g_autofree char *folder = g_path_get_dirname(check->memo);
        if (farm_image_folder_make(folder, NULL))
            g_file_set_contents(check->memo, memo, -1, NULL);
    }
    const char *failure = memo + strlen(head);
    return !*failure || farm_fail(error, FARM_ERROR_IO, "%s", failure);
}
