/* Keeps the labels that come from commands current. A command that fails gives no value. */
#pragma once
#include "agent/config.h"

typedef struct FarmLabelWatch FarmLabelWatch;
/* Gets all of the host's labels, on the main loop, whenever they have changed. */
typedef void (*FarmLabelListener)(const Farm__Labels *labels, void *user);

/* `host` has the labels that never change. It and `config` must outlive the watch. */
FarmLabelWatch *farm_label_watch_new(const FarmConfig *config, const Farm__Host *host,
                                     FarmLabelListener listener, void *user);
void farm_label_watch_free(FarmLabelWatch *watch);
/* Whether each command has ended once. */
bool farm_label_watch_is_ready(const FarmLabelWatch *watch);

/* Runs each command once, waits, and returns a copy of the host with their values. */
Farm__Host *farm_labels_ask(const FarmConfig *config, const Farm__Host *host);
