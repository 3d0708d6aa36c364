/* Usage: windows_guest GROUP */
#include "tests/windows/machine.h"

#include <locale.h>

static const struct {
    const char *name;
    int (*run)(void);
} groups[] = {
    {"cmd", test_cmd},       {"powershell", test_powershell}, {"bash", test_bash},
    {"values", test_values}, {"running", test_running},       {"reboots", test_reboots},
    {"files", test_files},
};

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    for (size_t i = 0; argc == 2 && i < G_N_ELEMENTS(groups); i++) {
        if (!g_str_equal(argv[1], groups[i].name))
            continue;
        machine_start();
        int n_failures = groups[i].run();
        machine_stop();
        return n_failures != 0;
    }
    g_printerr("Usage: windows_guest GROUP\n");
    return 2;
}
