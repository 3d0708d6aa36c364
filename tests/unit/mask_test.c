#include "agent/supervisor/mask.h"
#include "tests/support/testing.h"

#include <string.h>

static const struct row {
    const char *name;
    const char *secrets[3];
    const char *text, *masked;
} rows[] = {
    {"no secret", {NULL}, "plain", "plain"},
    {"an empty secret", {""}, "plain", "plain"},
    {"at both ends", {"hunter2"}, "hunter2 and hunter2", "*** and ***"},
    {"side by side", {"ab"}, "abab", "******"},
    {"after a false start", {"aab"}, "aaab", "a***"},
    {"a start that never ends", {"hunter2"}, "x hunter", "x hunter"},
    {"one inside another", {"key", "keyring"}, "keyring keyrin", "*** ***rin"},
    {"two that overlap", {"abcd", "cdef"}, "-abcdef-", "-***-"},
    {"one that overlaps itself", {"aba"}, "ababa.", "***."},
    {"several lines", {"{\n first line\n}"}, "{\n first line\n}", "***"},
    {"a long line on its own", {"{\n first line\n}"}, "# {\n# first line\n", "# {\n# ***\n"},
    {"a trimmed value", {"hunter2000\n"}, "[hunter2000]", "[***]"},
};

static FarmMask *mask_of(const char *const *values)
{
    g_autoptr(GPtrArray) secrets = g_ptr_array_new_with_free_func(farm_message_free);
    for (; *values; values++)
        g_ptr_array_add(secrets, farm_variable_new("NAME", *values, false));
    return farm_mask_new((Farm__Variable **)secrets->pdata, secrets->len);
}

static void append(const char *data, size_t size, void *string)
{
    g_string_append_len(string, data, (gssize)size);
}

static void test_however_it_is_cut(void **state)
{
    const struct row *row = *state;
    g_autoptr(FarmMask) mask = mask_of(row->secrets);
    size_t size = strlen(row->text);
    for (size_t step = 1; step <= size; step++) {
        g_autoptr(GString) out = g_string_new(NULL);
        FarmMasking masking = {.mask = mask, .write = append, .user = out};
        for (size_t at = 0; at < size; at += step)
            farm_masking_feed(&masking, row->text + at, MIN(step, size - at));
        farm_masking_finish(&masking);
        assert_string_equal(out->str, row->masked);
    }
}

static void test_only_a_possible_start_is_held_back(void **state G_GNUC_UNUSED)
{
    g_autoptr(FarmMask) mask = mask_of((const char *[]){"hunter2", NULL});
    g_autoptr(GString) out = g_string_new(NULL);
    FarmMasking masking = {.mask = mask, .write = append, .user = out};
    farm_masking_feed(&masking, "a hun", 5);
    assert_string_equal(out->str, "a ");
    farm_masking_feed(&masking, "ch", 2);
    assert_string_equal(out->str, "a hunc");
    farm_masking_finish(&masking);
}

static void test_a_cut_text_does_not_show_the_start(void **state G_GNUC_UNUSED)
{
    g_autoptr(FarmMask) mask = mask_of((const char *[]){"hunter2", NULL});
    g_autofree char *masked = farm_mask_text(mask, "got hunte…");
    assert_string_equal(masked, "got ***…");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_a_possible_start_is_held_back),
        cmocka_unit_test(test_a_cut_text_does_not_show_the_start),
    };
    return run_table(rows, test_however_it_is_cut) + cmocka_run_group_tests(tests, NULL, NULL);
}
