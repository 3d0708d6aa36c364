#include "artifacts/report/excerpt.h"
#include "tests/support/testing.h"

#include <string.h>

/* With room for 6 bytes at each end. */
static const struct excerpt_case {
    const char *name, *stream, *head;
    uint64_t cut;
    const char *tail;
} excerpts[] = {
    {"nothing", "", "", 0, ""},
    {"all that fits is the head", "abcdef\nghijk", "abcdef\nghijk", 0, ""},
    {"one byte too many", "abcdefXghijkl", "abcdef", 1, "ghijkl"},
    {"cuts fall between lines", "abc\ndefghijklmnopqrstuvw\nxyz\n", "abc\n", 21, "xyz\n"},
    {"but not at the cost of most of an end", "a\nbcdefghijklmn\no", "a\nbcde", 5, "klmn\no"},
};

static void test_excerpt(void **state)
{
    const struct excerpt_case *c = *state;
    size_t size = strlen(c->stream);
    for (size_t piece = 1; piece <= size + 1; piece++) {
        g_auto(FarmExcerpt) excerpt = farm_excerpt_new(6, 6);
        for (size_t at = 0; at < size; at += piece) {
            farm_excerpt_write(c->stream + at, MIN(piece, size - at), &excerpt, NULL);
            assert_in_range(excerpt.tail->len, 0, 12);
        }
        assert_int_equal(farm_excerpt_finish(&excerpt), c->cut);
        assert_string_equal(excerpt.head->str, c->head);
        assert_string_equal(excerpt.tail->str, c->tail);
    }
}

int main(void)
{
    return run_table(excerpts, test_excerpt);
}
