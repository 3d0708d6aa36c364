/* The units whose verdict differs from the baseline's. They are matched by cell and name. */
#include "cli/markdown/parts.h"

#include <inttypes.h>

/* The units of a run in their order, with the copies from --repeat as one. */
typedef struct {
    FarmView *view;
    GPtrArray *names;
    GHashTable *verdicts; /* by name */
} Census;

static void census_clear(Census *census)
{
    g_clear_pointer(&census->verdicts, g_hash_table_unref);
    g_clear_pointer(&census->names, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Census, census_clear)

static bool has_passed(Farm__Verdict verdict)
{
    return verdict == FARM__VERDICT__PASS || verdict == FARM__VERDICT__FLAKY;
}

/* A unit is fixed only if no copy of it failed or has yet to show. */
static int severity_of(Farm__Verdict verdict)
{
    if (farm_verdict_is_red(verdict))
        return 3;
    return verdict == FARM__VERDICT__SKIP ? 0 : has_passed(verdict) ? 1 : 2;
}

static bool find_verdict(const Census *census, const char *name, Farm__Verdict *verdict)
{
    void *value = NULL;
    bool is_known = g_hash_table_lookup_extended(census->verdicts, name, NULL, &value);
    *verdict = GPOINTER_TO_INT(value);
    return is_known;
}

static bool count_unit(const void *row, void *user, GError **error G_GNUC_UNUSED)
{
    const Farm__UnitState *unit = ((const Farm__UnitReport *)row)->state;
    Census *census = user;
    g_autofree char *name = farm_markdown_unit_name(census->view, unit);
    Farm__Verdict known;
    bool is_known = find_verdict(census, name, &known);
    if (!is_known || severity_of(unit->verdict) > severity_of(known))
        g_hash_table_insert(census->verdicts, name, GINT_TO_POINTER(unit->verdict));
    if (!is_known)
        g_ptr_array_add(census->names, g_steal_pointer(&name));
    return true;
}

static bool take_census(Census *census, FarmView *view, GError **error)
{
    *census = (Census){view, g_ptr_array_new_with_free_func(g_free),
                       g_hash_table_new(g_str_hash, g_str_equal)};
    return farm_view_each_unit(view, count_unit, census, error);
}

static void write_list(const FarmMarkdownList *list, const char *title, GString *page)
{
    g_autofree char *heading = g_strdup_printf("**%s: %u**\n\n", title, list->n_items);
    farm_markdown_list_write(list, heading, page);
}

bool farm_markdown_differences(FarmView *view, FarmView *baseline, GString *page, GError **error)
{
    g_auto(Census) now = {0};
    g_auto(Census) before = {0};
    if (!take_census(&now, view, error) || !take_census(&before, baseline, error))
        return false;

    g_auto(FarmMarkdownList) failing = {.room = ROOM_FOR_EACH_DIFFERENCE};
    g_auto(FarmMarkdownList) fixed = {.room = ROOM_FOR_EACH_DIFFERENCE};
    g_auto(FarmMarkdownList) skipped = {.room = ROOM_FOR_EACH_DIFFERENCE};
    g_auto(FarmMarkdownList) vanished = {.room = ROOM_FOR_EACH_DIFFERENCE};
    Farm__Verdict is, was;
    for (guint i = 0; i < now.names->len; i++) {
        const char *name = now.names->pdata[i];
        bool is_new = !find_verdict(&before, name, &was);
        find_verdict(&now, name, &is);
        if (farm_verdict_is_red(is) && !farm_verdict_is_red(was))
            farm_markdown_list_add_code(&failing, is_new ? "new unit " : "", name);
        if (has_passed(is) && farm_verdict_is_red(was))
            farm_markdown_list_add_code(&fixed, is == FARM__VERDICT__FLAKY ? "flaky now: " : "",
                                        name);
        if (is == FARM__VERDICT__SKIP && (has_passed(was) || farm_verdict_is_red(was)))
            farm_markdown_list_add_code(&skipped, "", name);
    }
    for (guint i = 0; i < before.names->len; i++)
        if (!find_verdict(&now, before.names->pdata[i], &is))
            farm_markdown_list_add_code(&vanished, "", before.names->pdata[i]);

    g_string_append_printf(page, "### Against run %" PRIu64 "\n\n", baseline->run->number);
    if (failing.n_items + fixed.n_items + skipped.n_items + vanished.n_items == 0)
        g_string_append(page, "No unit is newly failing, fixed, newly skipped or gone.\n\n");
    write_list(&failing, "Newly failing", page);
    write_list(&fixed, "Fixed", page);
    write_list(&skipped, "Newly skipped", page);
    write_list(&vanished, farm_view_is_done(view) ? "Vanished" : "Vanished, or not listed yet",
               page);
    return true;
}
