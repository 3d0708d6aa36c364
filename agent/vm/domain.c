#include "agent/vm/domain.h"

#include "agent/guest/link.h"
#include "shard/image.h"

#include <unistd.h>

/* The arguments are escaped. */
G_GNUC_PRINTF(2, 3) static void add(GString *xml, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_markup_vprintf_escaped(format, args);
    va_end(args);
    g_string_append(xml, text);
}

static bool is_arm(const Farm__Image *image)
{
    return g_str_equal(image->arch, "aarch64");
}

static void add_boot(GString *xml, const FarmGolden *golden, const char *folder)
{
    const Farm__Image *image = golden->image;
    g_string_append(xml, image->uefi ? "<os firmware='efi'>" : "<os>");
    add(xml, "<type arch='%s' machine='%s'>hvm</type>", image->arch,
        is_arm(image) ? "virt" : "q35");
    /* Secure Boot would refuse the kernels that people have just built. */
    if (image->uefi)
        add(xml,
            "<firmware><feature enabled='no' name='enrolled-keys'/>"
            "<feature enabled='no' name='secure-boot'/></firmware><nvram>%s/%s</nvram>",
            folder, FARM_VM_NVRAM);
    if (golden->kernel)
        add(xml, "<kernel>%s</kernel><cmdline>%s</cmdline>", farm_pin_path(golden->kernel),
            *image->cmdline ? image->cmdline
            : is_arm(image) ? "root=/dev/vda console=ttyAMA0"
                            : "root=/dev/vda console=ttyS0");
    if (golden->initrd)
        add(xml, "<initrd>%s</initrd>", farm_pin_path(golden->initrd));
    g_string_append(xml, "</os>");
}

static void add_processor(GString *xml, const FarmHardware *hardware)
{
    const Farm__Image *image = hardware->golden->image;
    bool is_kvm = g_str_equal(hardware->accel, "kvm");
    /* On ARM, ACPI comes only with UEFI, and the older interrupt controller stops at 8 CPUs. */
    g_string_append(xml, "<features>");
    if (!is_arm(image) || image->uefi)
        g_string_append(xml, "<acpi/>");
    if (is_arm(image))
        add(xml, "<gic version='%s'/>", is_kvm ? "host" : "3");
    else
        g_string_append(xml, "<apic/>");
    g_string_append(xml, "</features>");

    /* ARM's `maximum` has pointer authentication, which is very slow to emulate. */
    add(xml, "<cpu mode='%s'>", is_kvm ? "host-passthrough" : is_arm(image) ? "custom" : "maximum");
    if (!is_kvm && is_arm(image))
        g_string_append(xml, "<model>cortex-a72</model>");
    /* Windows uses only a socket or two. */
    add(xml, "<topology sockets='1' cores='%u' threads='1'/></cpu>", image->cpus);
}

/* Nothing outlives the VM, so nothing is flushed. Windows gets devices that it has drivers for. */
static void add_disks(GString *xml, const Farm__Image *image, const char *folder)
{
    bool is_windows = farm_image_is_windows(image);
    add(xml,
        "<disk type='file'><driver name='qemu' type='qcow2' cache='unsafe' discard='unmap'/>"
        "<source file='%s/%s'/><target dev='%s' bus='%s'/><boot order='1'/></disk>",
        folder, FARM_VM_DISK, is_windows ? "sda" : "vda", is_windows ? "sata" : "virtio");
    if (!is_windows)
        add(xml,
            "<disk type='file'><driver name='qemu' type='raw' cache='unsafe'/><source file='%s/%s'/>"
            "<target dev='vdb' bus='virtio'/><serial>%s</serial></disk>",
            folder, FARM_VM_TRANSFER, FARM_TRANSFER_DISK_SERIAL);
}

static void add_devices(GString *xml, const FarmHardware *hardware, const char *folder)
{
    const Farm__Image *image = hardware->golden->image;
    add(xml, "<devices><emulator>%s</emulator>", hardware->emulator);
    add_disks(xml, image, folder);
    if (image->has_network)
        add(xml, "<interface type='user'><model type='%s'/><rom enabled='no'/></interface>",
            farm_image_is_windows(image) ? "e1000e" : "virtio");
    add(xml,
        "<serial type='file'><source path='%s/%s' append='on'/></serial>"
        "<channel type='unix'><target type='virtio' name='org.qemu.guest_agent.0'/></channel>"
        "<rng model='virtio'><backend model='random'>/dev/urandom</backend></rng>"
        "<video><model type='%s'/></video>"
        "<controller type='usb' model='none'/><memballoon model='none'/></devices>",
        folder, FARM_VM_CONSOLE, is_arm(image) ? "virtio" : "vga");
}

char *farm_domain_xml(const FarmHardware *hardware, const char *name, const char *folder,
                      bool as_this_user)
{
    const Farm__Image *image = hardware->golden->image;
    GString *xml = g_string_new(NULL);
    add(xml, "<domain type='%s'><name>%s</name><memory unit='MiB'>%u</memory><vcpu>%u</vcpu>",
        g_str_equal(hardware->accel, "kvm") ? "kvm" : "qemu", name, image->memory_mib, image->cpus);
    /* libvirt draws a new one at each restore, which tells Windows to reseed its random numbers. */
    if (!is_arm(image))
        g_string_append(xml, "<genid/>");
    add_boot(xml, hardware->golden, folder);
    add_processor(xml, hardware);
    add_devices(xml, hardware, folder);
    if (as_this_user)
        add(xml,
            "<seclabel type='static' model='dac' relabel='no'><label>+%u:+%u</label></seclabel>",
            geteuid(), getegid());
    return g_string_free(g_string_append(xml, "</domain>"), FALSE);
}
