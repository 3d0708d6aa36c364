/* The files of a store, and who needs each. It does file work, so it is for a thread, one at a
 * time.
 *
 * Whoever needs files has a rank, from 0 for what must stay up to what would go first, and they are
 * marked in that order. A file belongs to the first that marks it, so keeping the ranks below some
 * number costs exactly the sum of their shares. */
#pragma once
#include "artifacts/blobs.h"
#include "coordinator/sparing.h"

typedef struct FarmCensus FarmCensus;

typedef struct {
    uint64_t file_bytes;
    uint64_t row_bytes; /* an estimate, to compare with other shares */
} FarmShare;

/* Borrows its arguments. It adds warnings and what it removes to `report`; in a dry run, what it
 * would remove. */
FarmCensus *farm_census_new(const char *home, const FarmBlobs *blobs, Farm__Collection *report,
                            bool is_dry);
void farm_census_free(FarmCensus *census);

/* Removes abandoned uploads and drafts. The others are rank 0's. */
bool farm_census_tidy(FarmCensus *census, GError **error);
/* Lists the blobs and the live logs. No file that comes later is removed. */
bool farm_census_list(FarmCensus *census, GError **error);

void farm_census_mark_digest(FarmCensus *census, const char *digest);
/* Marks all that a Run, Cell, Task or Output names, with the contents of its trees. A tree that is
 * damaged or gone is a warning; one that only cannot be read now is an error. */
bool farm_census_mark(FarmCensus *census, const void *record, uint32_t rank, GError **error);

/* Some of what this rank needs is unknown. While it stays, so does every file that nobody names. */
void farm_census_note_blindness(FarmCensus *census, uint32_t rank, const char *cause);
FarmShare farm_census_share(const FarmCensus *census, uint32_t rank);
/* Whether a rank below `n_ranks` needs it. It does no file work. */
bool farm_census_is_needed(const FarmCensus *census, const char *digest, uint32_t n_ranks);
/* Removes some of the files that no rank below `n_ranks` needs, and returns whether there may be
 * more. */
bool farm_census_sweep(FarmCensus *census, uint32_t n_ranks, FarmSparing *sparing);

void farm_collection_warn(Farm__Collection *report, const char *warning);
