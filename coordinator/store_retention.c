#include "coordinator/store_retention.h"

#include "coordinator/store_db.h"

enum {
    BATCH_ROWS = 500,
    REMEMBERED_RUNS = 1000, /* of those removed, by UUID */
    TIMED_RUNS = 100,       /* the last ones, whose durations outlive them */
};

static const char *text_at(sqlite3_stmt *statement, int column)
{
    const char *text = (const char *)sqlite3_column_text(statement, column);
    return text ? text : "";
}

void farm_store_pin(FarmStore *store, uint64_t run, bool is_kept)
{
    farm_db_write(store, "UPDATE runs SET is_kept = ? WHERE number = ?", "ii", (uint64_t)is_kept,
                  run);
}

void farm_store_drop_ended_holds(FarmStore *store, int64_t wall_ms)
{
    farm_db_write(
        store,
        "DELETE FROM holds WHERE owner IN (SELECT owner FROM holds GROUP BY owner"
        " HAVING NOT coalesce((SELECT open FROM tasks WHERE id = owner), max(at_ms) > ?))",
        "i", (uint64_t)(wall_ms - FARM_UPLOAD_PATIENCE_MS));
}

void farm_store_hold(FarmStore *store, uint64_t owner, const Farm__StatRequest *blobs,
                     int64_t wall_ms)
{
    /* An upload that is tried again and again takes one row. */
    g_autoptr(GChecksum) name = g_checksum_new(G_CHECKSUM_SHA1);
    for (size_t i = 0; i < blobs->n_digests; i++)
        g_checksum_update(name, (const guchar *)blobs->digests[i], -1);
    farm_db_write(store,
                  "INSERT INTO holds VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET at_ms = ?3",
                  "isim", owner, g_checksum_get_string(name), (uint64_t)wall_ms, blobs);
    farm_store_drop_ended_holds(store, wall_ms);
}

void farm_store_release(FarmStore *store, uint64_t owner)
{
    farm_db_write(store, "DELETE FROM holds WHERE owner = ?", "i", owner);
}

bool farm_store_read_hold(FarmStore *store, int64_t *position, GPtrArray *digests)
{
    sqlite3_stmt *statement =
        farm_db_statement(store, "SELECT body, rowid FROM holds WHERE rowid > ? ORDER BY rowid");
    sqlite3_bind_int64(statement, 1, *position);
    if (farm_db_step(store, statement)) {
        Farm__StatRequest *held =
            farm_db_column_message(store, statement, 0, &farm__stat_request__descriptor);
        for (size_t i = 0; held && i < held->n_digests; i++)
            g_ptr_array_add(digests, g_strdup(held->digests[i]));
        farm_message_free(held);
        *position = sqlite3_column_int64(statement, 1);
        sqlite3_reset(statement);
        return true;
    }
    statement = farm_db_statement(
        store, "SELECT digest FROM log_names WHERE (SELECT open FROM tasks WHERE id = task)");
    while (farm_db_step(store, statement))
        g_ptr_array_add(digests, g_strdup(text_at(statement, 0)));
    return false;
}

bool farm_store_read_naming_rows(FarmStore *store, uint64_t run, FarmRowCursor *cursor,
                                 GPtrArray *messages)
{
    static const struct {
        const ProtobufCMessageDescriptor *type;
        const char *sql;
    } tables[] = {
        {&farm__cell__descriptor,
         "SELECT body, 0, position FROM cells WHERE run = ?1 AND position > ?3 ORDER BY position"},
        {&farm__task__descriptor, "SELECT body, unit, id FROM tasks"
                                  " WHERE run = ?1 AND (unit, id) > (?2, ?3) ORDER BY unit, id"},
        {&farm__output__descriptor,
         "SELECT body, cell, unit FROM outputs"
         " WHERE run = ?1 AND (cell, unit) > (?2, ?3) ORDER BY cell, unit"},
    };
    for (; cursor->table < G_N_ELEMENTS(tables);
         *cursor = (FarmRowCursor){cursor->table + 1, 0, 0, cursor->has_damage}) {
        sqlite3_stmt *statement = farm_db_statement(store, tables[cursor->table].sql);
        sqlite3_bind_int64(statement, 1, (int64_t)run);
        sqlite3_bind_int64(statement, 2, cursor->major);
        sqlite3_bind_int64(statement, 3, cursor->minor);
        while (farm_db_step(store, statement)) {
            void *message = farm_db_try_message(statement, 0, tables[cursor->table].type);
            cursor->has_damage |= !message;
            if (message)
                g_ptr_array_add(messages, message);
            cursor->major = sqlite3_column_int64(statement, 1);
            cursor->minor = sqlite3_column_int64(statement, 2);
            if (messages->len >= BATCH_ROWS) {
                sqlite3_reset(statement);
                return true;
            }
        }
    }
    return false;
}

static uint64_t count_changes(FarmStore *store)
{
    return farm_db_select_number(store, "SELECT changes()");
}

bool farm_store_remove_run(FarmStore *store, uint64_t number)
{
    /* It notes the last task, so that no id is used twice even if the clock goes back. */
    farm_db_write(store,
                  "INSERT INTO removed_runs SELECT number, uuid, ?2, 1 FROM runs"
                  " WHERE number = ?1 AND NOT open AND NOT is_kept",
                  "ii", number, farm_store_last_task(store));
    if (count_changes(store) == 0)
        return false;
    farm_db_write(store, "DELETE FROM runs WHERE number = ?", "i", number);
    return true;
}

uint64_t farm_store_removed_number(FarmStore *store, const char *uuid)
{
    sqlite3_stmt *statement =
        farm_db_statement(store, "SELECT number FROM removed_runs WHERE uuid = lower(?)");
    sqlite3_bind_text(statement, 1, uuid, -1, SQLITE_STATIC);
    uint64_t number = farm_db_step(store, statement) ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_reset(statement);
    return number;
}

/* Returns how much of `room` is left, which is none unless the run has no more rows. */
static uint64_t purge_run(FarmStore *store, uint64_t run, uint64_t room)
{
#define PURGE(table, key)                                                                          \
    "DELETE FROM " table " WHERE (" key ") IN (SELECT " key " FROM " table " WHERE run = ? LIMIT ?)"
    static const char *const purges[] = {
        PURGE("cells", "run, position"),
        PURGE("units", "run, position"),
        PURGE("problems", "run, position"),
        PURGE("outputs", "run, cell, unit"),
        PURGE("tasks", "id"),
    };
#undef PURGE
    for (size_t i = 0; room > 0 && i < G_N_ELEMENTS(purges); i++) {
        farm_db_write(store, purges[i], "ii", run, room);
        room -= count_changes(store);
    }
    if (room > 0)
        farm_db_write(store, "UPDATE removed_runs SET has_rows = 0 WHERE number = ?", "i", run);
    return room;
}

bool farm_store_purge_rows(FarmStore *store)
{
    for (uint64_t room = BATCH_ROWS; room > 0;) {
        uint64_t run =
            farm_db_select_number(store, "SELECT number FROM removed_runs WHERE has_rows");
        if (run == 0) {
            farm_db_write(store,
                          "DELETE FROM removed_runs"
                          " WHERE rowid <= (SELECT max(rowid) FROM removed_runs) - ?",
                          "i", (uint64_t)REMEMBERED_RUNS);
            return false;
        }
        room = purge_run(store, run, room);
    }
    return true;
}

bool farm_store_purge_small_logs(FarmStore *store, int64_t *position,
                                 bool (*is_needed)(const char *digest, void *user), void *user)
{
    sqlite3_stmt *statement = farm_db_statement(
        store, "SELECT rowid, digest FROM small_logs WHERE rowid > ? ORDER BY rowid LIMIT ?");
    sqlite3_bind_int64(statement, 1, *position);
    sqlite3_bind_int(statement, 2, BATCH_ROWS);
    uint64_t unneeded[BATCH_ROWS];
    size_t n_rows = 0, n_unneeded = 0;
    for (; farm_db_step(store, statement); n_rows++) {
        *position = sqlite3_column_int64(statement, 0);
        if (!is_needed(text_at(statement, 1), user))
            unneeded[n_unneeded++] = *position;
    }
    for (size_t i = 0; i < n_unneeded; i++)
        farm_db_write(store, "DELETE FROM small_logs WHERE rowid = ?", "i", unneeded[i]);
    return n_rows == BATCH_ROWS;
}

bool farm_store_purge_timings(FarmStore *store, GStrv *position)
{
    enum {
        KEY_COLUMNS = 4
    };
    uint64_t last_run = farm_store_last_run(store);
    sqlite3_stmt *statement =
        farm_db_statement(store, "SELECT project, job, axes, unit,"
                                 " run <= ?5 AND run NOT IN (SELECT number FROM runs) FROM timings"
                                 " WHERE (project, job, axes, unit) >= (?1, ?2, ?3, ?4)"
                                 " ORDER BY project, job, axes, unit LIMIT ?6");
    g_auto(GStrv) start = g_steal_pointer(position);
    for (int i = 0; i < KEY_COLUMNS; i++)
        sqlite3_bind_text(statement, i + 1, start ? start[i] : "", -1, SQLITE_STATIC);
    sqlite3_bind_int64(statement, KEY_COLUMNS + 1, (int64_t)last_run - TIMED_RUNS);
    sqlite3_bind_int(statement, KEY_COLUMNS + 2, BATCH_ROWS + 1);

    g_autoptr(GPtrArray) stale = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    for (size_t n_rows = 0; farm_db_step(store, statement); n_rows++) {
        char *key[KEY_COLUMNS + 1] = {0};
        for (int i = 0; i < KEY_COLUMNS; i++)
            key[i] = (char *)text_at(statement, i);
        if (n_rows == BATCH_ROWS)
            *position = g_strdupv(key);
        else if (sqlite3_column_int(statement, KEY_COLUMNS))
            g_ptr_array_add(stale, g_strdupv(key));
    }
    for (guint i = 0; i < stale->len; i++) {
        char **key = stale->pdata[i];
        farm_db_write(store, "DELETE FROM timings WHERE (project, job, axes, unit) = (?, ?, ?, ?)",
                      "ssss", key[0], key[1], key[2], key[3]);
    }
    return *position != NULL;
}

static void run_pragma(FarmStore *store, const char *sql)
{
    sqlite3_stmt *statement = farm_db_statement(store, sql);
    while (farm_db_step(store, statement))
        continue;
}

static uint64_t count_free_pages(FarmStore *store)
{
    return farm_db_select_number(store, "PRAGMA freelist_count");
}

bool farm_store_shrink(FarmStore *store)
{
    /* A database that was made without auto_vacuum keeps its free pages, and uses them again. */
    uint64_t before = count_free_pages(store);
    if (before > 0)
        run_pragma(store, "PRAGMA incremental_vacuum(500)");
    if (count_free_pages(store) < before)
        return true;
    farm_db_empty_wal(store);
    return false;
}

uint64_t farm_store_used_bytes(FarmStore *store)
{
    return farm_db_select_number(store,
                                 "SELECT (page_count - freelist_count) * page_size FROM"
                                 " pragma_page_count, pragma_freelist_count, pragma_page_size");
}
