/* Longest first onto the lightest shard, and then trades that lighten the heaviest. */
#include "shard/split.h"

#include <string.h>

enum {
    /* Only a short list gains much from trades, and that needs far fewer. */
    MAX_TRADES_TRIED = 20 * 1000 * 1000,
};

typedef struct {
    const char *name;
    uint64_t weight_us;
} Item;

typedef struct {
    size_t index;
    uint64_t load_us;
    GPtrArray *items;
} Bin;

static int longest_first(const Item *a, const Item *b)
{
    if (a->weight_us != b->weight_us)
        return a->weight_us > b->weight_us ? -1 : 1;
    return strcmp(a->name, b->name);
}

static int compare_items(const void *a, const void *b)
{
    return longest_first(a, b);
}

static int compare_item_pointers(const void *a, const void *b)
{
    return longest_first(*(const Item *const *)a, *(const Item *const *)b);
}

static GArray *weigh(const GPtrArray *names, const FarmWeights *weights)
{
    GArray *items = g_array_sized_new(FALSE, FALSE, sizeof(Item), names->len);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    uint64_t sum_us = 0, n_known = 0;
    for (size_t i = 0; i < names->len; i++) {
        if (!g_hash_table_add(seen, names->pdata[i]))
            continue;
        Item item = {names->pdata[i], farm_weights_get(weights, names->pdata[i])};
        sum_us += item.weight_us;
        n_known += item.weight_us > 0;
        g_array_append_val(items, item);
    }

    uint64_t usual_us = weights->default_us;
    if (!usual_us)
        usual_us = n_known ? sum_us / n_known : 1;
    for (size_t i = 0; i < items->len; i++)
        if (!g_array_index(items, Item, i).weight_us)
            g_array_index(items, Item, i).weight_us = usual_us;
    g_array_sort(items, compare_items);
    return items;
}

static void put(Bin *bin, Item *item)
{
    g_ptr_array_add(bin->items, item);
    bin->load_us += item->weight_us;
}

static int lightest_first(const void *a, const void *b, void *user G_GNUC_UNUSED)
{
    const Bin *first = a, *second = b;
    if (first->load_us != second->load_us)
        return first->load_us < second->load_us ? -1 : 1;
    return (first->index > second->index) - (first->index < second->index);
}

static void deal(GArray *items, Bin *bins, size_t n_bins)
{
    g_autoptr(GSequence) by_load = g_sequence_new(NULL);
    for (size_t i = 0; i < n_bins; i++)
        g_sequence_append(by_load, &bins[i]);
    for (size_t i = 0; i < items->len; i++) {
        GSequenceIter *lightest = g_sequence_get_begin_iter(by_load);
        put(g_sequence_get(lightest), &g_array_index(items, Item, i));
        g_sequence_sort_changed(lightest, lightest_first, NULL);
    }
}

/* ---- Trades ---- */

typedef struct {
    Bin *partner;
    Item *given, *taken; /* nothing may be taken */
    uint64_t peak_us;    /* the larger of the two loads afterwards */
} Trade;

static void find_better_trade(const Bin *heaviest, Bin *partner, Trade *best)
{
    for (size_t i = 0; i < heaviest->items->len; i++) {
        Item *given = heaviest->items->pdata[i];
        for (size_t j = 0; j <= partner->items->len; j++) {
            Item *taken = j < partner->items->len ? partner->items->pdata[j] : NULL;
            uint64_t taken_us = taken ? taken->weight_us : 0;
            uint64_t peak_us = MAX(heaviest->load_us - given->weight_us + taken_us,
                                   partner->load_us - taken_us + given->weight_us);
            if (peak_us < best->peak_us)
                *best = (Trade){partner, given, taken, peak_us};
        }
    }
}

static void move(Item *item, Bin *from, Bin *to)
{
    g_ptr_array_remove(from->items, item);
    from->load_us -= item->weight_us;
    put(to, item);
}

static void improve(Bin *bins, size_t n_bins, size_t n_items)
{
    for (uint64_t n_tried = 0;;) {
        Bin *heaviest = bins;
        for (size_t i = 1; i < n_bins; i++)
            if (bins[i].load_us > heaviest->load_us)
                heaviest = &bins[i];
        n_tried += (uint64_t)heaviest->items->len * (n_items + n_bins);
        if (n_tried > MAX_TRADES_TRIED)
            return;

        Trade best = {.peak_us = heaviest->load_us};
        for (size_t i = 0; i < n_bins; i++)
            if (&bins[i] != heaviest)
                find_better_trade(heaviest, &bins[i], &best);
        if (!best.partner)
            return;
        move(best.given, heaviest, best.partner);
        if (best.taken)
            move(best.taken, best.partner, heaviest);
    }
}

GPtrArray *farm_split(const GPtrArray *names, const FarmWeights *weights, size_t shard,
                      size_t n_shards)
{
    GPtrArray *chosen = g_ptr_array_new();
    g_autoptr(GArray) items = weigh(names, weights);
    size_t n_bins = MIN(n_shards, items->len);
    if (shard >= n_bins)
        return chosen;

    g_autofree Bin *bins = g_new(Bin, n_bins);
    for (size_t i = 0; i < n_bins; i++)
        bins[i] = (Bin){.index = i, .items = g_ptr_array_new()};
    deal(items, bins, n_bins);
    improve(bins, n_bins, items->len);

    g_ptr_array_sort(bins[shard].items, compare_item_pointers);
    for (size_t i = 0; i < bins[shard].items->len; i++)
        g_ptr_array_add(chosen, (char *)((const Item *)bins[shard].items->pdata[i])->name);
    for (size_t i = 0; i < n_bins; i++)
        g_ptr_array_unref(bins[i].items);
    return chosen;
}
