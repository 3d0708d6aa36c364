#include "artifacts/coverage/credit.h"

#include "artifacts/coverage/stored.h"

static void add_gap(FarmCoverage *coverage, const char *cell, const char *name, const char *reason)
{
    Farm__CoverageNote gap = FARM__COVERAGE_NOTE__INIT;
    gap.cell = (char *)cell;
    gap.name = (char *)name;
    gap.reason = (char *)reason;
    farm_coverage_add_note(coverage, &gap);
}

/* NULL if the unit gave all that it should. */
static const char *find_lack(const FarmCredit *credit)
{
    const Farm__Result *result = credit->attempt ? credit->attempt->result : NULL;
    Farm__Verdict verdict = credit->unit->verdict;
    if (verdict == FARM__VERDICT__NONE)
        return "it has not ended";
    if (!result && verdict == FARM__VERDICT__FAIL)
        return "its batch had to be run again without it";
    if (!result)
        return verdict == FARM__VERDICT__CANCELLED ? "it was cancelled" : "it could not be run";
    if (result->ending != FARM__RESULT__ENDING__EXITED)
        return "it did not run to its end";
    if (*result->coverage_gap)
        return result->coverage_gap;
    return result->coverage || verdict == FARM__VERDICT__SKIP ? NULL : "it wrote no coverage";
}

typedef struct {
    FarmCoverage *coverage;
    const FarmCredit *credit;
    unsigned tools;
} Crediting;

/* Where the input was on its host says less than which unit wrote it. */
static bool take_entry(const void *record, void *user, GError **error)
{
    const Farm__CoverageEntry *entry = record;
    Crediting *crediting = user;
    Farm__CoverageNote *note =
        entry->entry_case == FARM__COVERAGE_ENTRY__ENTRY_NOTE ? entry->note : NULL;
    /* The result has the first of its gaps, which is told under the unit's name. */
    if (note && !note->is_warning)
        return true;
    /* Without their folders, the like warnings of many units become one. */
    if (note && *note->name) {
        g_autofree char *name = g_path_get_basename(note->name);
        farm_message_set_text(&note->name, name);
    }
    Farm__CoveredFile *file =
        entry->entry_case == FARM__COVERAGE_ENTRY__ENTRY_FILE ? entry->file : NULL;
    for (size_t i = 0; file && i < file->n_versions; i++)
        farm_message_set_text(&file->versions[i]->origin, crediting->credit->unit->unit->name);
    if (!farm_coverage_take_entry(entry, crediting->coverage, error))
        return false;
    crediting->tools |= file && file->n_lines ? 1U << file->tool : 0;
    return true;
}

unsigned farm_coverage_credit(FarmCoverage *coverage, const FarmCredit *credit,
                              FarmEntryReader read, void *user)
{
    const char *lack = find_lack(credit), *name = credit->unit->unit->name;
    if (lack)
        add_gap(coverage, credit->cell, name, lack);

    /* The units of a batch share one measurement, which counts with the first. */
    const Farm__Task *attempt = credit->unit->verdict ? credit->attempt : NULL;
    if (!attempt || !attempt->result || !attempt->result->coverage || attempt->batch_position > 1)
        return 0;
    Crediting crediting = {coverage, credit, 0};
    g_autoptr(GError) unreadable = NULL;
    if (!read(attempt->result->coverage, take_entry, &crediting, user, &unreadable))
        add_gap(coverage, credit->cell, name, unreadable->message);
    return crediting.tools;
}

void farm_coverage_credit_unlisted(FarmCoverage *coverage, const char *cell)
{
    add_gap(coverage, "", cell, "its units are not known");
}
