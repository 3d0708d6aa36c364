/* A note beside the database of how far it has come. SQLite takes a damaged or missing -wal file
 * for commits that never happened, and this is how the loss shows.
 *
 * It is written after a commit and never flushed, so it may be behind the database but not ahead.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#define FARM_MARK_ENDING "-mark"

typedef struct {
    uint64_t n_commits, last_run;
    bool is_suspect; /* the database showed damage */
} FarmStoreMark;

/* Zeroes if there is none, or it is damaged. */
FarmStoreMark farm_store_mark_read(const char *database);
/* Returns -1 if it cannot be written, which the database can do without. */
int farm_store_mark_open(const char *database);
bool farm_store_mark_write(int fd, FarmStoreMark mark);
