/* What is in an image folder at one moment. Reading it takes no lock and changes nothing. */
#pragma once
#include "agent/images/record.h"

/* In the order in which items that were last used together are evicted. */
typedef enum {
    FARM_ITEM_DRAFT,
    FARM_ITEM_WARM,
    FARM_ITEM_FILE,
    FARM_ITEM_OWNED,
} FarmItemKind;

typedef struct {
    FarmItemKind kind;
    char *name; /* a file's digest, an owned image's name, or else the name of its folder */
    char *path;
    /* Of a warm state or an owned image. If its record cannot be read, there is a `fault`. */
    Farm__Image *image;
    char *key;
    GError *fault;
    bool has_owned_mark;
    int64_t used_us; /* by the wall clock; a file is used whenever a warm state of it is */
} FarmItem;

/* FarmItem, the least recently used first. A missing folder has none. */
typedef GPtrArray FarmCatalog;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmCatalog, g_ptr_array_unref)
FarmCatalog *farm_catalog_read(const char *folder);

const FarmItem *farm_catalog_find(const FarmCatalog *catalog, FarmItemKind kind, const char *name);
/* An owned image, other than `except`, to which the file or the warm state belongs, or NULL. */
const FarmItem *farm_catalog_owner(const FarmCatalog *catalog, const FarmItem *item,
                                   const FarmItem *except);
bool farm_catalog_has_files(const FarmCatalog *catalog, const Farm__Image *image);
bool farm_catalog_is_warm(const FarmCatalog *catalog, const FarmItem *owned);

/* What it takes on disk. */
uint64_t farm_item_bytes(const FarmItem *item);
uint64_t farm_catalog_bytes(const FarmCatalog *catalog);
