#include "base/workers.h"
#include "tests/support/testing.h"

static void note_exit(gpointer has_exited)
{
    g_usleep(20 * 1000); /* long enough for a caller that does not wait to get ahead */
    g_atomic_int_set((int *)has_exited, TRUE);
}

static void keep_thread_state(void *has_exited)
{
    static GPrivate state = G_PRIVATE_INIT(note_exit);
    g_private_set(&state, has_exited);
}

/* A thread that ends after the process has begun to would find OpenSSL gone. */
static void test_threads_have_ended_once_it_is_freed(void **state G_GNUC_UNUSED)
{
    static int has_exited;
    FarmWorkers *workers = farm_workers_new(2);
    farm_workers_run(workers, keep_thread_state, NULL, &has_exited);
    farm_workers_free(workers);
    assert_true(g_atomic_int_get(&has_exited));
}

static void add_a(void *text)
{
    g_string_append_c(text, 'a');
}

static void add_b(void *text)
{
    g_string_append_c(text, 'b');
}

static void test_one_thread_keeps_the_order_and_freeing_finishes_all(void **state G_GNUC_UNUSED)
{
    g_autoptr(GString) text = g_string_new(NULL);
    FarmWorkers *workers = farm_workers_new(1);
    farm_workers_run(workers, add_b, add_a, text);
    farm_workers_run(workers, add_a, add_b, text);
    farm_workers_free(workers);
    assert_string_equal(text->str, "baab");
}

static void await_word(void *queue)
{
    g_async_queue_pop(queue);
}

static void do_nothing(void *job G_GNUC_UNUSED)
{
}

static void test_after_all_waits_for_a_job_that_later_ones_overtake(void **state G_GNUC_UNUSED)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GAsyncQueue) words = g_async_queue_new();
    FarmWorkers *workers = farm_workers_new(2);
    farm_workers_run(workers, await_word, NULL, words);
    farm_workers_after_all(workers, add_a, text);
    farm_workers_run(workers, do_nothing, add_b, text);
    while (text->len == 0)
        g_main_context_iteration(NULL, TRUE);
    g_async_queue_push(words, "go");
    farm_workers_free(workers);
    assert_string_equal(text->str, "ba");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_threads_have_ended_once_it_is_freed),
        cmocka_unit_test(test_one_thread_keeps_the_order_and_freeing_finishes_all),
        cmocka_unit_test(test_after_all_waits_for_a_job_that_later_ones_overtake),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
