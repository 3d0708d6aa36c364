/* The limits of a tree. Whoever builds one, and whoever reads one, counts its entries here. */
#pragma once
#include "proto/messages.h"

typedef struct {
    const char *subject;
    uint64_t max_file_bytes, max_bytes;
    uint64_t n_entries, name_bytes, bytes;
} FarmTally;

FarmTally farm_tally_of_snapshot(void);
/* Also for $FARM_IN, and for a tree of unknown kind: no snapshot is larger. */
FarmTally farm_tally_of_artifacts(void);

/* `bytes` is 0 for all but files. An entry past a limit is FARM_ERROR_INPUT, and is not counted. */
bool farm_tally_add(FarmTally *tally, const char *path, uint64_t bytes, GError **error);
/* The same for an entry whose `path` has been checked. */
bool farm_tally_add_entry(FarmTally *tally, const char *path, const Farm__TreeEntry *entry,
                          GError **error);
