/* The JSON that farm prints. Lists are written as they are read, so none is held whole. */
#pragma once
#include "cli/view.h"

#include <jansson.h>

/* A list on standard output, an item a line. */
typedef struct {
    size_t n_items;
} FarmJsonList;

void farm_json_list_add(FarmJsonList *list, json_t *owned_item);
void farm_json_list_end(const FarmJsonList *list);

/* null for 0. */
json_t *farm_json_time(int64_t wall_ms);
/* A run without its problems and units. */
json_t *farm_json_run_outline(const Farm__Run *run);

bool farm_json_print_run(FarmView *view, GError **error);
