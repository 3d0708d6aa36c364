#include "agent/supervisor/clip.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

enum {
    LONGEST_TAIL_BYTES = 4 * 1024 * 1024, /* it is held in memory */
};

struct FarmClip {
    void (*write)(const char *data, size_t size, void *user);
    void *user;
    uint64_t head_left_bytes, limit_bytes;
    char *ring;
    size_t ring_bytes;
    uint64_t past_head_bytes;
};

FarmClip *farm_clip_new(uint64_t limit_bytes,
                        void (*write)(const char *data, size_t size, void *user), void *user)
{
    size_t ring_bytes = CLAMP(limit_bytes / 2, 1, LONGEST_TAIL_BYTES);
    FarmClip *clip = g_new(FarmClip, 1);
    *clip = (FarmClip){.write = write,
                       .user = user,
                       .head_left_bytes = limit_bytes - MIN(ring_bytes, limit_bytes),
                       .limit_bytes = limit_bytes,
                       .ring_bytes = ring_bytes};
    return clip;
}

void farm_clip_free(FarmClip *clip)
{
    if (!clip)
        return;
    g_free(clip->ring);
    g_free(clip);
}

static void pass(const FarmClip *clip, const char *data, size_t size)
{
    if (size > 0)
        clip->write(data, size, clip->user);
}

/* At once, so that whoever follows the log knows why it has fallen silent. */
static void announce(const FarmClip *clip)
{
    g_autofree char *limit = farm_size_text(clip->limit_bytes);
    g_autofree char *tail = farm_size_text(clip->ring_bytes);
    g_autofree char *marker = g_strdup_printf(
        "\nfarm: the output is past its `log_limit` of %s; the last %s follow when it ends\n",
        limit, tail);
    pass(clip, marker, strlen(marker));
}

static void hold(FarmClip *clip, const char *data, size_t size)
{
    if (!clip->ring)
        clip->ring = g_malloc(clip->ring_bytes);
    if (clip->past_head_bytes <= clip->ring_bytes &&
        clip->past_head_bytes + size > clip->ring_bytes)
        announce(clip);
    for (size_t part; size > 0; data += part, size -= part) {
        size_t at = clip->past_head_bytes % clip->ring_bytes;
        part = MIN(size, clip->ring_bytes - at);
        memcpy(clip->ring + at, data, part);
        clip->past_head_bytes += part;
    }
}

void farm_clip_feed(FarmClip *clip, const char *data, size_t size)
{
    size_t of_head = MIN(size, clip->head_left_bytes);
    clip->head_left_bytes -= of_head;
    pass(clip, data, of_head);
    if (size > of_head)
        hold(clip, data + of_head, size - of_head);
}

void farm_clip_finish(FarmClip *clip)
{
    if (clip->past_head_bytes <= clip->ring_bytes) {
        pass(clip, clip->ring, clip->past_head_bytes);
        return;
    }
    uint64_t left_out = clip->past_head_bytes - clip->ring_bytes;
    g_autofree char *marker = g_strdup_printf("farm: %" PRIu64 " byte%s left out here\n", left_out,
                                              farm_plural(left_out));
    size_t oldest = clip->past_head_bytes % clip->ring_bytes;
    pass(clip, marker, strlen(marker));
    pass(clip, clip->ring + oldest, clip->ring_bytes - oldest);
    pass(clip, clip->ring, oldest);
}
