/* Keeps the head and the tail of a stream of any length. */
#pragma once
#include "base/error.h"

#include <stdint.h>

typedef struct {
    GString *head, *tail;
    size_t head_bytes, tail_bytes;
    uint64_t size; /* of the whole stream */
} FarmExcerpt;

FarmExcerpt farm_excerpt_new(size_t head_bytes, size_t tail_bytes);
void farm_excerpt_clear(FarmExcerpt *excerpt);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FarmExcerpt, farm_excerpt_clear)

/* A sink whose `user` is the excerpt. */
bool farm_excerpt_write(const void *data, size_t size, void *excerpt, GError **error);
/* Returns how many bytes lie between the two, which end and start at a line if one is near. With
 * none between them, the head has everything. */
uint64_t farm_excerpt_finish(FarmExcerpt *excerpt);
