/* Each unit has several spellings. A text that a report gives for a case is matched by the longest
 * spelling that it starts with, and the matches of all such texts must agree. */
#include "shard/formats/attribution.h"

#include <string.h>

enum {
    AMBIGUOUS = -1,
};

typedef struct {
    Farm__Counts counts;
    uint64_t duration_us;
} Share;

struct FarmAttribution {
    /* From a spelling to its unit's place, or AMBIGUOUS. */
    GHashTable *for_names, *for_origins;
    GStrv roots;
    Share *shares;
    size_t n_units;
    bool found_any;
};

/* ---- Spellings ---- */

static void add_to(GHashTable *spellings, const char *spelling, int member)
{
    int known = GPOINTER_TO_INT(g_hash_table_lookup(spellings, spelling));
    if (*spelling)
        g_hash_table_insert(spellings, g_strdup(spelling),
                            GINT_TO_POINTER(known && known != member ? AMBIGUOUS : member));
}

static void add_spelling(FarmAttribution *attribution, const char *spelling, int member)
{
    add_to(attribution->for_names, spelling, member);
    add_to(attribution->for_origins, spelling, member);
}

static const char *relative(const FarmAttribution *attribution, const char *text)
{
    if (g_str_has_prefix(text, "file:///"))
        text += strlen("file://");
    for (char **root = attribution->roots; *root; root++)
        if (g_str_has_prefix(text, *root) && text[strlen(*root)] == '/')
            return text + strlen(*root) + 1;
    while (g_str_has_prefix(text, "./"))
        text += 2;
    return text;
}

static bool names_modules_after_files(const char *extension)
{
    static const char *const extensions[] = {".py", ".java", ".kt", ".scala", ".groovy", NULL};
    return g_strv_contains(extensions, extension);
}

/* tests/test_a.py::Cart::test_b[x::y] is tests.test_a.Cart.test_b[x::y]. */
static void add_module(FarmAttribution *attribution, const char *path, const char *selector,
                       bool is_whole, int member)
{
    const char *extension = strrchr(path, '.');
    if (!extension || strchr(extension, '/'))
        extension = path + strlen(path);
    g_autofree char *stem = g_strndup(path, extension - path);
    size_t plain_size = strcspn(selector, "[");
    g_autoptr(GString) module = g_string_new_len(selector, (gssize)plain_size);
    g_string_replace(module, "::", ".", 0);
    g_string_append(g_string_prepend(module, g_strdelimit(stem, "/", '.')), selector + plain_size);

    /* A bare stem, such as "cart", may well start the name of another file's case. */
    if (is_whole && (strchr(path, '/') || *selector))
        add_spelling(attribution, module->str, member);
    else if (names_modules_after_files(extension))
        add_to(attribution->for_origins, module->str, member);
}

/* Runners name a file from a root of their own, so each tail of its path is a spelling too. */
static void add_unit(FarmAttribution *attribution, const char *unit, int member)
{
    const char *name = relative(attribution, unit);
    const char *selector = strstr(name, "::");
    if (!selector)
        selector = name + strlen(name);
    g_autofree char *path = g_strndup(name, selector - name);
    if (g_str_has_suffix(path, "/"))
        path[strlen(path) - 1] = '\0';

    for (const char *tail = path; tail;) {
        g_autofree char *spelling = g_strconcat(tail, selector, NULL);
        add_spelling(attribution, spelling, member);
        add_module(attribution, tail, selector, tail == path, member);
        const char *slash = strchr(tail, '/');
        tail = slash ? slash + 1 : NULL;
    }
}

FarmAttribution *farm_attribution_new(const char *const *units, const char *const *roots)
{
    FarmAttribution *attribution = g_new0(FarmAttribution, 1);
    attribution->for_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    attribution->for_origins = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    attribution->roots = g_strdupv((char **)roots);
    attribution->n_units = g_strv_length((char **)units);
    attribution->shares = g_new(Share, attribution->n_units);
    for (size_t i = 0; i < attribution->n_units; i++) {
        attribution->shares[i] = (Share){.counts = FARM__COUNTS__INIT};
        add_unit(attribution, units[i], (int)i + 1);
    }
    return attribution;
}

void farm_attribution_free(FarmAttribution *attribution)
{
    if (!attribution)
        return;
    g_hash_table_unref(attribution->for_names);
    g_hash_table_unref(attribution->for_origins);
    g_strfreev(attribution->roots);
    g_free(attribution->shares);
    g_free(attribution);
}

/* ---- Matching ---- */

typedef struct {
    int member; /* 0: none */
    const char *text;
    size_t size;
} Match;

static bool is_boundary(const char *rest)
{
    return !*rest || strchr(".:/[#", *rest) || g_str_has_prefix(rest, " > ") ||
           g_str_has_prefix(rest, " › ");
}

static Match find_match(GHashTable *spellings, const char *text)
{
    g_autofree char *start = g_strdup(text);
    for (size_t size = strlen(text); size > 0; size--) {
        start[size] = '\0';
        int member =
            is_boundary(text + size) ? GPOINTER_TO_INT(g_hash_table_lookup(spellings, start)) : 0;
        if (member)
            return (Match){member, text, size};
    }
    return (Match){0, text, 0};
}

static bool extends(Match longer, Match shorter)
{
    return longer.size > shorter.size && strncmp(longer.text, shorter.text, shorter.size) == 0;
}

static uint32_t find_member(const FarmAttribution *attribution, const Farm__Case *test_case)
{
    size_t n_matches = test_case->n_origins + 1;
    g_autofree Match *matches = g_new(Match, n_matches);
    Match best = {0, "", 0};
    for (size_t i = 0; i < n_matches; i++) {
        const char *text = relative(attribution, i ? test_case->origins[i - 1] : test_case->name);
        matches[i] = find_match(i ? attribution->for_origins : attribution->for_names, text);
        if (matches[i].member > 0 && matches[i].size > best.size)
            best = matches[i];
    }
    for (size_t i = 0; i < n_matches; i++) {
        bool is_other = matches[i].member > 0 && matches[i].member != best.member;
        if (is_other ? !extends(best, matches[i])
                     : matches[i].member == AMBIGUOUS && extends(matches[i], best))
            return 0;
    }
    return (uint32_t)best.member;
}

uint32_t farm_attribution_add(FarmAttribution *attribution, const Farm__Case *test_case)
{
    uint32_t member = find_member(attribution, test_case);
    if (member == 0)
        return 0;
    Share *share = &attribution->shares[member - 1];
    farm_counts_add(&share->counts, test_case->verdict);
    if (test_case->timing_case == FARM__CASE__TIMING_DURATION_US)
        share->duration_us += test_case->duration_us;
    attribution->found_any = true;
    return member;
}

void farm_attribution_fill(const FarmAttribution *attribution, Farm__Result *result)
{
    for (size_t i = 0; attribution->found_any && i < attribution->n_units; i++) {
        const Share *own = &attribution->shares[i];
        Farm__Share *share = farm_message_new(&farm__share__descriptor);
        share->duration_us = own->duration_us;
        if (farm_counts_total(&own->counts) > 0)
            share->case_counts = farm_message_copy(&own->counts);
        FARM_MESSAGE_APPEND(result, shares, share);
    }
}
