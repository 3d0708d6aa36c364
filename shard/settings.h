/* The keys of a job. Each is a row of a table, with a function that stores its value in a cell. */
#pragma once
#include "shard/jobfile.h"
#include "shard/scope.h"

/* A cell that is being read. */
typedef struct {
    FarmPlannedCell *cell;
    Farm__Recipe *recipe; /* the cell's */
    FarmScope *scope;
} FarmDraft;

typedef enum {
    FARM_SETTING_JOB_ONLY = 1 << 0,    /* no override may set it */
    FARM_SETTING_PER_UNIT = 1 << 1,    /* an override that picks units may set it */
    FARM_SETTING_UNIT_SOURCE = 1 << 2, /* these replace each other */
    FARM_SETTING_MERGES = 1 << 3,      /* every layer's value is read, not just the last */
    FARM_SETTING_UNIT_ONLY = 1 << 4,   /* nothing but an override that picks units may set it */
} FarmSettingTrait;

typedef struct {
    const char *name;
    /* NULL if the key is read elsewhere. */
    bool (*read)(FarmDraft *draft, const FarmYaml *node, GError **error);
    FarmExpansion expansion; /* applied before `read` */
    unsigned traits;
} FarmSetting;

/* Ends with a row that has no name. */
extern const FarmSetting farm_settings[];

/* NULL if a job has no such key. */
const FarmSetting *farm_setting_find(const char *name);
