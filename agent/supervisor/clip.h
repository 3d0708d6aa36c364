/* Keeps a stream within a limit: its head passes at once, its tail is held until the end, and two
 * marker lines stand for what lay between. A stream that fits comes out unchanged. */
#pragma once
#include <glib.h>
#include <stdint.h>

typedef struct FarmClip FarmClip;

FarmClip *farm_clip_new(uint64_t limit_bytes,
                        void (*write)(const char *data, size_t size, void *user), void *user);
void farm_clip_free(FarmClip *clip);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmClip, farm_clip_free)

void farm_clip_feed(FarmClip *clip, const char *data, size_t size);
void farm_clip_finish(FarmClip *clip);
