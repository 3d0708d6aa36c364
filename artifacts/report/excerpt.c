#include "artifacts/report/excerpt.h"

#include <string.h>

FarmExcerpt farm_excerpt_new(size_t head_bytes, size_t tail_bytes)
{
    return (FarmExcerpt){g_string_new(NULL), g_string_new(NULL), head_bytes, tail_bytes, 0};
}

void farm_excerpt_clear(FarmExcerpt *excerpt)
{
    g_string_free(excerpt->head, TRUE);
    g_string_free(excerpt->tail, TRUE);
}

static void keep_last(GString *text, size_t size)
{
    g_string_erase(text, 0, text->len - MIN(text->len, size));
}

bool farm_excerpt_write(const void *data, size_t size, void *user, GError **error G_GNUC_UNUSED)
{
    FarmExcerpt *excerpt = user;
    size_t for_head = MIN(size, excerpt->head_bytes - excerpt->head->len);
    g_string_append_len(excerpt->head, data, for_head);
    g_string_append_len(excerpt->tail, (const char *)data + for_head, size - for_head);
    if (excerpt->tail->len > 2 * excerpt->tail_bytes)
        keep_last(excerpt->tail, excerpt->tail_bytes);
    excerpt->size += size;
    return true;
}

uint64_t farm_excerpt_finish(FarmExcerpt *excerpt)
{
    GString *head = excerpt->head, *tail = excerpt->tail;
    if (excerpt->size <= excerpt->head_bytes + excerpt->tail_bytes) {
        g_string_append_len(head, tail->str, tail->len);
        g_string_truncate(tail, 0);
        return 0;
    }

    keep_last(tail, excerpt->tail_bytes);
    const char *last = memrchr(head->str + head->len / 2, '\n', head->len - head->len / 2);
    const char *first = memchr(tail->str, '\n', tail->len / 2);
    if (last)
        g_string_truncate(head, last + 1 - head->str);
    if (first)
        g_string_erase(tail, 0, first + 1 - tail->str);
    return excerpt->size - head->len - tail->len;
}
