#include "tests/support/seeds.h"

#include <errno.h>
#include <stdio.h>

/* A failed assertion leaves by longjmp, with this still set. */
static uint32_t unfinished_seed;

static void check_seeds(void **state)
{
    const Property *property = *state;
    guint64 only = 0;
    const char *text = g_getenv("SEED");
    if (text && !g_ascii_string_to_unsigned(text, 10, 1, UINT32_MAX, &only, NULL))
        fail_msg("SEED must be a number from 1");
    for (guint64 seed = only ? only : 1; seed <= (only ? only : property->n_seeds); seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        unfinished_seed = seed;
        property->check(random);
        unfinished_seed = 0;
    }
}

static int print_replay_if_unfinished(void **state G_GNUC_UNUSED)
{
    if (unfinished_seed)
        fprintf(stderr, "to replay: SEED=%u %s\n", unfinished_seed, program_invocation_name);
    unfinished_seed = 0;
    return 0;
}

int run_seeded(const char *group, const Property *properties, size_t n_properties)
{
    g_autofree struct CMUnitTest *tests = g_new(struct CMUnitTest, n_properties);
    for (size_t i = 0; i < n_properties; i++)
        tests[i] = (struct CMUnitTest){.name = properties[i].name,
                                       .test_func = check_seeds,
                                       .teardown_func = print_replay_if_unfinished,
                                       .initial_state = (void *)&properties[i]};
    return _cmocka_run_group_tests(group, tests, n_properties, NULL, NULL);
}

uint32_t draw(GRand *random, uint32_t least, uint32_t most)
{
    return g_rand_int_range(random, (gint32)least, (gint32)most + 1);
}

void shuffle(GRand *random, GPtrArray *items)
{
    for (guint n = items->len; n > 1; n--) {
        guint other = draw(random, 0, n - 1);
        void *last = items->pdata[n - 1];
        items->pdata[n - 1] = items->pdata[other];
        items->pdata[other] = last;
    }
}
