#include "agent/supervisor/mask.h"

#include <string.h>

#define STARS "***"
#define ELLIPSIS "…"

enum {
    /* A shorter part of a secret, such as a lone brace, is too common to hide. */
    SHORTEST_PART_BYTES = 8,
};

struct FarmMask {
    GPtrArray *values; /* GBytes */
    bool may_start[256];
};

static void add_value(FarmMask *mask, const char *value)
{
    g_ptr_array_add(mask->values, g_bytes_new(value, strlen(value)));
    mask->may_start[(uint8_t)*value] = true;
}

FarmMask *farm_mask_new(Farm__Variable *const *secrets, size_t n_secrets)
{
    g_autoptr(FarmMask) mask = g_new0(FarmMask, 1);
    mask->values = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    for (size_t i = 0; i < n_secrets; i++) {
        const char *value = secrets[i]->value;
        if (*value)
            add_value(mask, value);
        /* Programs trim a value, and indent or prefix its lines. */
        g_auto(GStrv) lines = g_strsplit(value, "\n", -1);
        for (char **line = lines; *line; line++)
            if (strlen(g_strstrip(*line)) >= SHORTEST_PART_BYTES && !g_str_equal(*line, value))
                add_value(mask, *line);
    }
    return mask->values->len > 0 ? g_steal_pointer(&mask) : NULL;
}

void farm_mask_free(FarmMask *mask)
{
    if (!mask)
        return;
    g_ptr_array_unref(mask->values);
    g_free(mask);
}

/* The length of the longest value that the bytes start with. `*may_grow` says whether more bytes
 * could complete another. */
static size_t match(const FarmMask *mask, const char *data, size_t size, bool *may_grow)
{
    size_t longest = 0;
    for (guint i = 0; i < mask->values->len; i++) {
        gsize length = 0;
        const void *value = g_bytes_get_data(mask->values->pdata[i], &length);
        if (memcmp(data, value, MIN(size, length)) != 0)
            continue;
        if (length <= size)
            longest = MAX(longest, length);
        else
            *may_grow = true;
    }
    return longest;
}

typedef enum {
    MORE_FOLLOWS,
    ENDS_WHOLE,
    ENDS_CUT,
} Ending;

/* Tries every position, so that secrets which overlap are both hidden whole. */
static void write_held(FarmMasking *masking, Ending ending)
{
    GString *held = masking->held;
    size_t written = masking->n_hidden, at = 0;
    for (; at < held->len; at++) {
        if (!masking->mask->may_start[(uint8_t)held->str[at]])
            continue;
        bool may_grow = false;
        size_t rest = held->len - at;
        size_t length = match(masking->mask, held->str + at, rest, &may_grow);
        if (may_grow && ending == MORE_FOLLOWS)
            break;
        if (may_grow && ending == ENDS_CUT)
            length = rest;
        if (length == 0)
            continue;
        if (at > written)
            masking->write(held->str + written, at - written, masking->user);
        if (at >= written)
            masking->write(STARS, strlen(STARS), masking->user);
        written = MAX(written, at + length);
    }
    if (at > written)
        masking->write(held->str + written, at - written, masking->user);
    masking->n_hidden = MAX(written, at) - at;
    g_string_erase(held, 0, (gssize)at);
}

void farm_masking_feed(FarmMasking *masking, const char *data, size_t size)
{
    if (!masking->mask) {
        masking->write(data, size, masking->user);
        return;
    }
    if (!masking->held)
        masking->held = g_string_new(NULL);
    g_string_append_len(masking->held, data, (gssize)size);
    write_held(masking, MORE_FOLLOWS);
}

static void finish(FarmMasking *masking, Ending ending)
{
    if (!masking->held)
        return;
    write_held(masking, ending);
    g_string_free(g_steal_pointer(&masking->held), TRUE);
}

void farm_masking_finish(FarmMasking *masking)
{
    finish(masking, ENDS_WHOLE);
}

static void append(const char *data, size_t size, void *string)
{
    g_string_append_len(string, data, (gssize)size);
}

char *farm_mask_text(const FarmMask *mask, const char *text)
{
    GString *masked = g_string_new(NULL);
    FarmMasking masking = {.mask = mask, .write = append, .user = masked};
    const char *cut = g_str_has_suffix(text, ELLIPSIS) ? ELLIPSIS : "";
    farm_masking_feed(&masking, text, strlen(text) - strlen(cut));
    finish(&masking, *cut ? ENDS_CUT : ENDS_WHOLE);
    return g_string_free(g_string_append(masked, cut), FALSE);
}
