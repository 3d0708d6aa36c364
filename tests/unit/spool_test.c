#include "agent/spool.h"
#include "tests/support/folders.h"

#include <inttypes.h>

static void show(const Farm__Result *result, void *shown)
{
    g_string_append_printf(shown, "%" PRIu64 ":%.8s ", result->task, result->detail);
}

static FarmSpool *open_expecting(const char *home, const char *results)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) shown = g_string_new(NULL);
    FarmSpool *spool = farm_spool_open(home, show, shown, &error);
    assert_no_error(error);
    assert_string_equal(shown->str, results);
    return spool;
}

static void keep(FarmSpool *spool, uint64_t task, const char *detail)
{
    Farm__Result result = FARM__RESULT__INIT;
    result.task = task;
    result.detail = (char *)detail;
    g_autoptr(GError) error = NULL;
    farm_spool_keep(spool, &result, &error);
    assert_no_error(error);
}

static void spool_two_results(const char *home)
{
    FarmSpool *spool = open_expecting(home, "");
    keep(spool, 1, "first");
    keep(spool, 2, "second");
    farm_spool_close(spool);
}

static void test_results_survive_reopening(void **state)
{
    spool_two_results(*state);
    farm_spool_close(open_expecting(*state, "1:first 2:second "));
    farm_spool_close(open_expecting(*state, "1:first 2:second "));
}

static void test_a_result_is_there_before_the_spool_is_closed(void **state)
{
    FarmSpool *killed = open_expecting(*state, "");
    keep(killed, 7, "kept");
    farm_spool_close(open_expecting(*state, "7:kept "));
    farm_spool_close(killed);
}

static void test_a_later_result_replaces_the_earlier(void **state)
{
    FarmSpool *spool = open_expecting(*state, "");
    keep(spool, 1, "earlier");
    keep(spool, 1, "later");
    farm_spool_close(spool);
    farm_spool_close(open_expecting(*state, "1:later "));
}

static void test_forgetting_all_leaves_nothing(void **state)
{
    FarmSpool *spool = open_expecting(*state, "");
    run_script(*state, "put spool/1/log spool/1/blobs/x");
    keep(spool, 1, "first");
    farm_spool_forget(spool, 1);
    farm_spool_close(spool);
    assert_prints(*state, "ls spool", "version\n");
}

static void test_files_with_no_result_are_removed(void **state)
{
    spool_two_results(*state);
    run_script(*state, "put spool/2/log spool/3/log");
    farm_spool_close(open_expecting(*state, "1:first 2:second "));
    assert_prints(*state, "echo spool/*/log", "spool/2/log\n");
}

static void test_the_journal_does_not_grow_for_ever(void **state)
{
    g_autofree char *detail = g_strnfill(4000, 'x');
    FarmSpool *spool = open_expecting(*state, "");
    keep(spool, 1, "first");
    for (uint64_t task = 2; task < 1000; task++) {
        keep(spool, task, detail);
        farm_spool_forget(spool, task);
    }
    farm_spool_close(spool);
    run_script(*state, "test $(wc -c < spool/journal) -lt 1100000; grep -q first spool/journal");
}

static const struct damage {
    const char *name, *script, *survivors;
} damages[] = {
    {"a torn record is dropped", "truncate -s -3 journal", "1:first "},
    {"so is rubbish at the end", "echo rubbish >> journal", "1:first 2:second "},
    {"so are the zeros of a power cut", "truncate -s +4096 journal", "1:first 2:second "},
    {"so is a record that is not text", "sed -i 's/first/fir\\xff\\xff/' journal", "2:second "},
    {"so is a journal of rubbish", "echo rubbish > journal", ""},
    {"a draft of the journal is ignored", "echo rubbish > journal.new", "1:first 2:second "},
};

static void test_damage(void **state)
{
    const struct damage *damage = *state;
    g_auto(TestFolder) home = folder_made_by("");
    spool_two_results(home);
    g_autofree char *script = g_strconcat("cd spool; ", damage->script, NULL);
    run_script(home, script);

    FarmSpool *spool = open_expecting(home, damage->survivors);
    keep(spool, 3, "third");
    farm_spool_close(spool);
    g_autofree char *all = g_strconcat(damage->survivors, "3:third ", NULL);
    farm_spool_close(open_expecting(home, all));
}

static void test_a_later_version_is_refused_untouched(void **state)
{
    spool_two_results(*state);
    run_script(*state, "echo 2 > spool/version; echo new >> spool/journal; put spool/3/log;"
                       "cp -a spool before");
    g_autoptr(GError) error = NULL;
    assert_null(farm_spool_open(*state, NULL, NULL, &error));
    assert_error(error, FARM_ERROR_VERSION, "upgrade desk-agent");
    run_script(*state, "diff -r before spool");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_results_survive_reopening),
        scratch_test(test_a_result_is_there_before_the_spool_is_closed),
        scratch_test(test_a_later_result_replaces_the_earlier),
        scratch_test(test_forgetting_all_leaves_nothing),
        scratch_test(test_files_with_no_result_are_removed),
        scratch_test(test_the_journal_does_not_grow_for_ever),
        scratch_test(test_a_later_version_is_refused_untouched),
    };
    return run_table(damages, test_damage) + cmocka_run_group_tests(tests, NULL, NULL);
}
