/* The real store, in memory. Making its tables and statements would be a sixth of a seed's work, so
 * a finished simulation empties its store and leaves it to the next. */
#include "tests/sim/world.h"

#include "coordinator/store_db.h"

static FarmStore *spare;

FarmStore *sim_store_new(void)
{
    if (spare)
        return g_steal_pointer(&spare);
    /* These spare SQLite its mutexes. It declines them once it is in use, which does no harm. */
    sqlite3_config(SQLITE_CONFIG_MULTITHREAD);
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    g_autoptr(GError) error = NULL;
    FarmStore *store = farm_store_open(":memory:", &error);
    g_assert_no_error(error);
    return store;
}

/* A statement that fails makes the store undo all since the last commit. */
void sim_store_lose_turn(FarmStore *store)
{
    farm_db_write(store, "DELETE FROM no_such_table", "");
    farm_store_commit(store, NULL);
}

static int add_deletion(void *sql, int n_columns G_GNUC_UNUSED, char **table,
                        char **names G_GNUC_UNUSED)
{
    g_string_append_printf(sql, "DELETE FROM %s;", *table);
    return 0;
}

void sim_store_free(FarmStore *store)
{
    if (spare) {
        farm_store_close(store);
        return;
    }
    sim_store_lose_turn(store);
    sqlite3 *db = sqlite3_db_handle(farm_db_statement(store, "COMMIT"));
    sqlite3_commit_hook(db, NULL, NULL);
    g_autoptr(GString) sql = g_string_new("BEGIN;");
    sqlite3_exec(db, "SELECT name FROM sqlite_schema WHERE type = 'table'", add_deletion, sql,
                 NULL);
    g_string_append(sql, "COMMIT");
    if (sqlite3_exec(db, sql->str, NULL, NULL, NULL) != SQLITE_OK)
        g_error("the store cannot be emptied: %s", sqlite3_errmsg(db));
    spare = store;
}
