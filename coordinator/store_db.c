#include "coordinator/store_db.h"

/* migrations[N] leads from version N to N + 1. A released one never changes. */
static const char *const migrations[] = {
    "CREATE TABLE keys (public_key TEXT NOT NULL UNIQUE, body BLOB NOT NULL);"
    "CREATE TABLE hosts (id TEXT NOT NULL UNIQUE, body BLOB NOT NULL);"
    "CREATE TABLE runs (number INTEGER PRIMARY KEY AUTOINCREMENT, uuid TEXT NOT NULL UNIQUE,"
    "  open INTEGER NOT NULL, body BLOB NOT NULL);"
    "CREATE INDEX open_runs ON runs (number) WHERE open;"
    "CREATE TABLE cells (run INTEGER, position INTEGER, body BLOB NOT NULL,"
    "  PRIMARY KEY (run, position)) WITHOUT ROWID;"
    "CREATE TABLE units (run INTEGER, position INTEGER, name TEXT NOT NULL,"
    "  end_order INTEGER NOT NULL, body BLOB NOT NULL, PRIMARY KEY (run, position)) WITHOUT ROWID;"
    "CREATE INDEX ended_units ON units (run, end_order) WHERE end_order > 0;"
    "CREATE TABLE tasks (id INTEGER PRIMARY KEY, run INTEGER NOT NULL, cell INTEGER NOT NULL,"
    "  unit INTEGER NOT NULL, shard INTEGER NOT NULL, open INTEGER NOT NULL, body BLOB NOT NULL);"
    "CREATE INDEX tasks_of_unit ON tasks (run, unit);"
    "CREATE INDEX open_tasks ON tasks (run) WHERE open;"
    "CREATE TABLE problems (run INTEGER, position INTEGER, body BLOB NOT NULL,"
    "  PRIMARY KEY (run, position)) WITHOUT ROWID;"
    "CREATE TABLE outputs (run INTEGER, cell INTEGER, unit INTEGER, body BLOB NOT NULL,"
    "  PRIMARY KEY (run, cell, unit)) WITHOUT ROWID;"
    "CREATE TABLE timings (project TEXT, job TEXT, axes TEXT, unit TEXT, us INTEGER NOT NULL,"
    "  is_weight INTEGER NOT NULL, run INTEGER NOT NULL,"
    "  PRIMARY KEY (project, job, axes, unit)) WITHOUT ROWID;"
    "CREATE TABLE log_names (task INTEGER PRIMARY KEY, digest TEXT NOT NULL);"
    "CREATE TABLE small_logs (digest TEXT NOT NULL UNIQUE, packed BLOB NOT NULL);",

    "ALTER TABLE runs ADD COLUMN is_kept INTEGER NOT NULL DEFAULT 0;"
    "CREATE TABLE removed_runs (number INTEGER NOT NULL UNIQUE, uuid TEXT NOT NULL,"
    "  last_task INTEGER NOT NULL, has_rows INTEGER NOT NULL);"
    "CREATE INDEX unpurged_runs ON removed_runs (number) WHERE has_rows;"
    "CREATE TABLE holds (owner INTEGER NOT NULL, name TEXT NOT NULL, at_ms INTEGER NOT NULL,"
    "  body BLOB NOT NULL, UNIQUE (owner, name));",
};

struct FarmStore {
    char *path;
    sqlite3 *db;
    GHashTable *statements;
    GError *failure; /* the first since the last commit */
};

static void note_failure(FarmStore *store, FarmErrorCode code, const char *cause)
{
    if (!store->failure)
        farm_fail(&store->failure, code, "%s: %s", store->path, cause);
}

static bool succeeded(FarmStore *store, int outcome)
{
    if (outcome == SQLITE_OK || outcome == SQLITE_ROW || outcome == SQLITE_DONE)
        return true;
    bool damaged = outcome == SQLITE_CORRUPT || outcome == SQLITE_NOTADB;
    note_failure(store, damaged ? FARM_ERROR_CORRUPT : FARM_ERROR_IO, sqlite3_errmsg(store->db));
    return false;
}

static bool execute(FarmStore *store, const char *sql)
{
    return !store->failure && succeeded(store, sqlite3_exec(store->db, sql, NULL, NULL, NULL));
}

static void finalize(gpointer statement)
{
    sqlite3_finalize(statement);
}

sqlite3_stmt *farm_db_statement(FarmStore *store, const char *sql)
{
    if (store->failure)
        return NULL;
    sqlite3_stmt *statement = g_hash_table_lookup(store->statements, sql);
    if (!statement && succeeded(store, sqlite3_prepare_v2(store->db, sql, -1, &statement, NULL)))
        g_hash_table_insert(store->statements, (gpointer)sql, statement);
    return statement;
}

bool farm_db_step(FarmStore *store, sqlite3_stmt *statement)
{
    if (!statement)
        return false;
    int outcome = sqlite3_step(statement);
    if (outcome == SQLITE_ROW)
        return true;
    succeeded(store, outcome);
    sqlite3_reset(statement);
    return false;
}

static void bind_message(sqlite3_stmt *statement, int index, const void *message)
{
    gsize size = 0;
    void *packed = g_bytes_unref_to_data(farm_message_pack(message), &size);
    sqlite3_bind_blob(statement, index, packed, (int)size, g_free);
}

void farm_db_write(FarmStore *store, const char *sql, const char *types, ...)
{
    if (sqlite3_get_autocommit(store->db))
        farm_db_step(store, farm_db_statement(store, "BEGIN"));
    sqlite3_stmt *statement = farm_db_statement(store, sql);
    if (!statement)
        return;

    va_list args;
    va_start(args, types);
    for (int i = 0; types[i]; i++) {
        if (types[i] == 'i') {
            sqlite3_bind_int64(statement, i + 1, (int64_t)va_arg(args, uint64_t));
        } else if (types[i] == 's') {
            sqlite3_bind_text(statement, i + 1, va_arg(args, const char *), -1, SQLITE_STATIC);
        } else if (types[i] == 'm') {
            bind_message(statement, i + 1, va_arg(args, const void *));
        } else {
            const ProtobufCBinaryData *bytes = va_arg(args, const ProtobufCBinaryData *);
            sqlite3_bind_blob(statement, i + 1, bytes->data, (int)bytes->len, SQLITE_STATIC);
        }
    }
    va_end(args);
    farm_db_step(store, statement);
}

void *farm_db_column_message(FarmStore *store, sqlite3_stmt *statement, int column,
                             const ProtobufCMessageDescriptor *type)
{
    const void *packed = sqlite3_column_blob(statement, column);
    void *message = farm_message_unpack(type, packed, sqlite3_column_bytes(statement, column));
    if (!message)
        note_failure(store, FARM_ERROR_CORRUPT, "a record is damaged");
    return message;
}

bool farm_store_commit(FarmStore *store, GError **error)
{
    if (!sqlite3_get_autocommit(store->db))
        farm_db_step(store, farm_db_statement(store, "COMMIT"));
    if (!store->failure)
        return true;

    if (!sqlite3_get_autocommit(store->db))
        sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    g_propagate_error(error, g_steal_pointer(&store->failure));
    return false;
}

static void migrate(FarmStore *store)
{
    sqlite3_stmt *statement = farm_db_statement(store, "PRAGMA user_version");
    size_t version = farm_db_step(store, statement) ? sqlite3_column_int(statement, 0) : 0;
    sqlite3_reset(statement);
    if (version > G_N_ELEMENTS(migrations))
        note_failure(store, FARM_ERROR_VERSION,
                     "a later version of farm wrote it; upgrade farm, or use another FARM_HOME");

    /* It lets the file shrink, and can only be chosen before anything is written. */
    if (version == 0)
        execute(store, "PRAGMA auto_vacuum = INCREMENTAL");
    execute(store, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
    for (; version < G_N_ELEMENTS(migrations); version++) {
        g_autofree char *sql = g_strdup_printf("BEGIN; %s PRAGMA user_version = %zu; COMMIT",
                                               migrations[version], version + 1);
        execute(store, sql);
    }
}

FarmStore *farm_store_open(const char *path, GError **error)
{
    FarmStore *store = g_new0(FarmStore, 1);
    store->path = g_strdup(path);
    store->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    succeeded(store, sqlite3_open(path, &store->db));
    /* A checkpoint that races another connection can corrupt the file in SQLite before 3.51.3. */
    execute(store, "PRAGMA locking_mode = EXCLUSIVE");
    migrate(store);
    if (!farm_store_commit(store, error))
        g_clear_pointer(&store, farm_store_close);
    return store;
}

void farm_store_close(FarmStore *store)
{
    if (!store)
        return;
    g_hash_table_unref(store->statements);
    sqlite3_close(store->db);
    g_clear_error(&store->failure);
    g_free(store->path);
    g_free(store);
}
