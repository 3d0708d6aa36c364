/* How long things take. A measurement counts for its cell and for its whole job, whose figures
 * stand in for a cell that has none yet. */
#include "coordinator/store_db.h"

static void save_timing(FarmStore *store, const FarmSubject *subject, const char *axes,
                        const Farm__Timing *timing, bool is_lower_bound)
{
    /* The mean of the old figure and the new follows a change within a few runs. */
    farm_db_write(store,
                  "INSERT INTO timings VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?8)"
                  " ON CONFLICT DO UPDATE SET is_weight = ?6, run = max(run, ?8),"
                  " us = max(iif(is_weight, ?5, (us + ?5) / 2), iif(?7, us, 0))"
                  " WHERE is_weight OR NOT ?6",
                  "ssssiiii", subject->project, subject->job, axes, timing->unit,
                  timing->duration_us, (uint64_t)timing->is_weight, (uint64_t)is_lower_bound,
                  subject->run);
}

void farm_store_learn(FarmStore *store, const FarmSubject *subject, const Farm__Timing *timing,
                      bool is_lower_bound)
{
    if (timing->duration_us == 0) {
        farm_db_write(store,
                      "UPDATE timings SET run = max(run, ?5)"
                      " WHERE project = ?1 AND job = ?2 AND axes IN ('', ?3) AND unit = ?4",
                      "ssssi", subject->project, subject->job, subject->axes, timing->unit,
                      subject->run);
        return;
    }
    save_timing(store, subject, "", timing, is_lower_bound);
    if (*subject->axes && !timing->is_weight)
        save_timing(store, subject, subject->axes, timing, is_lower_bound);
}

/* The job keeps a unit for as long as any of its cells has it. */
void farm_store_forget(FarmStore *store, const FarmSubject *subject)
{
    farm_db_write(store,
                  "DELETE FROM timings"
                  " WHERE project = ?1 AND job = ?2 AND axes = ?3 AND unit > '' AND run < ?4"
                  " AND (?3 > '' OR unit NOT IN"
                  "   (SELECT unit FROM timings WHERE project = ?1 AND job = ?2 AND axes > ''))",
                  "sssi", subject->project, subject->job, subject->axes, subject->run);
}

static sqlite3_stmt *ask_about(FarmStore *store, const char *sql, const FarmSubject *subject)
{
    sqlite3_stmt *statement = farm_db_statement(store, sql);
    sqlite3_bind_text(statement, 1, subject->project, -1, SQLITE_STATIC);
    sqlite3_bind_text(statement, 2, subject->job, -1, SQLITE_STATIC);
    sqlite3_bind_text(statement, 3, subject->axes, -1, SQLITE_STATIC);
    return statement;
}

static uint64_t recall_exactly(FarmStore *store, const FarmSubject *subject, const char *unit)
{
    sqlite3_stmt *statement = ask_about(
        store, "SELECT us FROM timings WHERE project = ? AND job = ? AND axes = ? AND unit = ?",
        subject);
    sqlite3_bind_text(statement, 4, unit, -1, SQLITE_STATIC);
    uint64_t us = farm_db_step(store, statement) ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_reset(statement);
    return us;
}

uint64_t farm_store_recall(FarmStore *store, const FarmSubject *subject, const char *unit)
{
    uint64_t us = recall_exactly(store, subject, unit);
    return us || !*subject->axes
               ? us
               : recall_exactly(store, &(FarmSubject){subject->project, subject->job, .axes = ""},
                                unit);
}

static uint64_t sum_up(FarmStore *store, const FarmSubject *subject, int64_t *n_units)
{
    sqlite3_stmt *statement = ask_about(store,
                                        "SELECT count(*), total(us) FROM timings"
                                        " WHERE project = ? AND job = ? AND axes = ? AND unit > ''",
                                        subject);
    bool found = farm_db_step(store, statement);
    *n_units = found ? sqlite3_column_int64(statement, 0) : 0;
    uint64_t us = found ? sqlite3_column_int64(statement, 1) : 0;
    sqlite3_reset(statement);
    return us;
}

uint64_t farm_store_recall_all(FarmStore *store, const FarmSubject *subject, int64_t *n_units)
{
    uint64_t us = sum_up(store, subject, n_units);
    return us || !*subject->axes
               ? us
               : sum_up(store, &(FarmSubject){subject->project, subject->job, .axes = ""}, n_units);
}

void farm_store_each_timing(FarmStore *store, const Farm__PageRequest *filter, FarmVisitor visit,
                            void *user)
{
    sqlite3_stmt *statement =
        ask_about(store,
                  "SELECT unit, us, is_weight FROM timings"
                  " WHERE project = ? AND job = ? AND axes = ? ORDER BY unit LIMIT -1 OFFSET ?",
                  &(FarmSubject){filter->project, filter->job, .axes = filter->axes});
    sqlite3_bind_int64(statement, 4, (int64_t)filter->after);
    for (uint64_t position = filter->after + 1; farm_db_step(store, statement); position++) {
        Farm__Timing *timing = farm_message_new(&farm__timing__descriptor);
        farm_message_set_text(&timing->unit, (const char *)sqlite3_column_text(statement, 0));
        timing->duration_us = sqlite3_column_int64(statement, 1);
        timing->is_weight = sqlite3_column_int(statement, 2);
        if (!visit(&(FarmRow){.message = timing, .position = position}, user))
            break;
    }
    sqlite3_reset(statement);
}
