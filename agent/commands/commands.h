/* desk-agent's commands for people. Each takes the words from its own name on, and returns the exit
 * status, or -1 with an error. */
#pragma once
#include "agent/config.h"

int farm_image_command(char **args, GError **error);
int farm_doctor_command(char **args, GError **error);

/* Prints what the image folder holds. */
bool farm_image_list_print(const Farm__VmSettings *settings, bool as_json, GError **error);

#define FARM_CONFIG_OPTION(path)                                                                   \
    {                                                                                              \
        "config", 0, 0, G_OPTION_ARG_FILENAME, (path),                                             \
            "The host's settings (default: ~/.config/desk-agent/config.yaml)", "FILE"              \
    }
#define FARM_LIBVIRT_OPTION(uri)                                                                   \
    {                                                                                              \
        "libvirt", 0, 0, G_OPTION_ARG_FILENAME, (uri),                                             \
            "Run VMs through this libvirt (default: the first that works)", "URI"                  \
    }
