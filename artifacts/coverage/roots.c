#include "artifacts/coverage/roots.h"

#include "artifacts/coverage/paths.h"

#include <stdlib.h>
#include <string.h>

struct FarmRoots {
    GPtrArray *given;
    char *checkout;        /* its real path, or NULL */
    GHashTable *top_names; /* what is directly in it, so that most tails need no system call */
    GHashTable *files;     /* those that were found in it */
};

/* A folder below which some of a run's paths name files of the checkout. */
typedef struct {
    char *root;
    guint n_matches;
    bool has_deep_match; /* of more than a file's own name */
} Candidate;

static GHashTable *set_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void add_given(FarmRoots *roots, const char *root)
{
    g_autofree char *tidy = farm_path_tidy(root);
    g_ptr_array_add(roots->given, farm_path_is_absolute(tidy)
                                      ? g_strdup(tidy)
                                      : g_canonicalize_filename(root, NULL));
    /* Most tools record a path with its symlinks resolved. */
    char *real = realpath(root, NULL);
    if (real)
        g_ptr_array_add(roots->given, real);
}

FarmRoots *farm_roots_new(const FarmIntakeRules *rules)
{
    FarmRoots *roots = g_new(FarmRoots, 1);
    *roots = (FarmRoots){.given = g_ptr_array_new_with_free_func(g_free),
                         .checkout = rules->checkout ? realpath(rules->checkout, NULL) : NULL,
                         .top_names = set_new(),
                         .files = set_new()};
    for (const char *const *root = rules->roots; root && *root; root++)
        add_given(roots, *root);
    farm_paths_sort(roots->given);
    g_autoptr(GDir) top = roots->checkout ? g_dir_open(roots->checkout, 0, NULL) : NULL;
    for (const char *name; top && (name = g_dir_read_name(top));)
        g_hash_table_add(roots->top_names, g_strdup(name));
    return roots;
}

void farm_roots_free(FarmRoots *roots)
{
    if (!roots)
        return;
    g_ptr_array_unref(roots->given);
    g_free(roots->checkout);
    g_hash_table_unref(roots->top_names);
    g_hash_table_unref(roots->files);
    g_free(roots);
}

const GPtrArray *farm_roots_given(const FarmRoots *roots)
{
    return roots->given;
}

const char *farm_roots_strip(const GPtrArray *folders, const char *path)
{
    if (!farm_path_is_absolute(path))
        return g_str_has_prefix(path, "../") || g_str_equal(path, "..") || g_str_equal(path, ".")
                   ? NULL
                   : path;
    const char *shortest = NULL;
    for (guint i = 0; i < folders->len; i++) {
        const char *rest = farm_path_below(path, folders->pdata[i]);
        if (rest && (!shortest || rest > shortest))
            shortest = rest;
    }
    return shortest;
}

static bool is_in_checkout(FarmRoots *roots, const char *tail)
{
    g_autofree char *top_name = g_strndup(tail, strcspn(tail, "/"));
    if (!g_hash_table_contains(roots->top_names, top_name))
        return false;
    if (g_hash_table_contains(roots->files, tail))
        return true;
    g_autofree char *path = g_build_filename(roots->checkout, tail, NULL);
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) &&
           g_hash_table_add(roots->files, g_strdup(tail));
}

/* The longest tail that starts after `from` and names a file of the checkout, or NULL. */
static const char *next_match(FarmRoots *roots, const char *from)
{
    while ((from = strchr(from, '/')))
        if (is_in_checkout(roots, ++from))
            return from;
    return NULL;
}

/* ---- Inference ---- */

static void candidate_clear(void *candidate)
{
    g_free(((Candidate *)candidate)->root);
}

static void count_match(GArray *candidates, const char *path, const char *tail)
{
    g_autofree char *root = farm_path_before(path, tail);
    guint i = 0;
    while (i < candidates->len && !g_str_equal(g_array_index(candidates, Candidate, i).root, root))
        i++;
    if (i == candidates->len)
        g_array_append_vals(candidates, &(Candidate){.root = g_steal_pointer(&root)}, 1);
    Candidate *candidate = &g_array_index(candidates, Candidate, i);
    candidate->n_matches++;
    candidate->has_deep_match |= strchr(tail, '/') != NULL;
}

/* The best comes first. */
static int compare_candidates(const void *a, const void *b)
{
    const Candidate *left = a, *right = b;
    if (left->n_matches != right->n_matches)
        return left->n_matches > right->n_matches ? -1 : 1;
    return strcmp(left->root, right->root);
}

/* One file's name alone is too easily met by chance. */
static bool is_telling(const Candidate *candidate)
{
    return candidate->n_matches > 1 || candidate->has_deep_match;
}

static guint count_below(const GPtrArray *paths, const char *root)
{
    guint count = 0;
    for (guint i = 0; i < paths->len; i++)
        count += farm_path_below(paths->pdata[i], root) != NULL;
    return count;
}

/* Whether the paths read as well from `other`, or it looks like a second checkout. */
static bool is_rival(const Candidate *other, const Candidate *best, const GPtrArray *paths)
{
    if (other->n_matches == best->n_matches)
        return true;
    return is_telling(other) && !farm_path_below(other->root, best->root) &&
           2 * other->n_matches > count_below(paths, other->root);
}

static bool check_best(const GArray *candidates, const GPtrArray *paths, guint n_relative,
                       GError **error)
{
    const Candidate *best = (Candidate *)candidates->data;
    g_autoptr(GPtrArray) choices = g_ptr_array_new();
    for (guint i = 0; i < candidates->len; i++)
        if (is_rival(best + i, best, paths))
            g_ptr_array_add(choices, best[i].root);
    g_autofree char *text = farm_roots_text(choices, " or ");
    if (choices->len > 1)
        return farm_fail(error, FARM_ERROR_INPUT,
                         "its paths match the files here in more than one way; say where the "
                         "checkout was, once for each that there was, with %s",
                         text);

    guint n_inside = count_below(paths, best->root);
    return n_inside + n_relative >= paths->len - n_inside ||
           farm_fail(error, FARM_ERROR_INPUT,
                     "only %u of its %u paths match the files here; say where the checkout was, "
                     "with %s if that is right",
                     best->n_matches, paths->len, text);
}

bool farm_roots_infer(FarmRoots *roots, const GPtrArray *paths, FarmRootGuess *guess,
                      GError **error)
{
    *guess = (FarmRootGuess){0};
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(Candidate));
    g_array_set_clear_func(candidates, candidate_clear);
    g_autoptr(GPtrArray) telling = g_ptr_array_new();
    guint n_relative = 0;
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        if (!farm_path_is_absolute(path)) {
            n_relative++;
            guess->relatives_match |= is_in_checkout(roots, path);
        } else if (!farm_path_is_system(path)) {
            g_ptr_array_add(telling, (char *)path);
            for (const char *tail = path; (tail = next_match(roots, tail));)
                count_match(candidates, path, tail);
        }
    }
    g_array_sort(candidates, compare_candidates);
    const Candidate *best = (Candidate *)candidates->data;
    if (candidates->len == 0 || (n_relative > 0 && !is_telling(best)))
        return true;

    /* Paths that lead to this very checkout need no guess, unless others lead to a second. */
    for (guint i = 0; i < candidates->len && best[i].n_matches == best->n_matches; i++) {
        if (g_str_equal(best[i].root, roots->checkout) &&
            count_below(telling, roots->checkout) == telling->len) {
            guess->root = g_strdup(roots->checkout);
            return true;
        }
    }
    if (!check_best(candidates, telling, n_relative, error))
        return false;
    guess->root = g_strdup(best->root);
    return true;
}

/* ---- Relative paths ---- */

static guint count_files_from(FarmRoots *roots, const GPtrArray *paths, const char *folder)
{
    guint count = 0;
    for (guint i = 0; i < paths->len; i++) {
        if (farm_path_is_absolute(paths->pdata[i]))
            continue;
        g_autofree char *path = farm_path_join(folder, paths->pdata[i]);
        count += is_in_checkout(roots, path);
    }
    return count;
}

char *farm_roots_find_start(FarmRoots *roots, const GPtrArray *paths, const char *input)
{
    guint most = count_files_from(roots, paths, "");
    g_autofree char *best = most > 0 ? g_strdup("") : NULL;
    g_autofree char *above = roots->checkout ? realpath(input, NULL) : NULL;
    while (above && most < paths->len) {
        *strrchr(above, '/') = '\0';
        const char *folder = farm_path_below(above, roots->checkout);
        if (!folder)
            break;
        guint count = count_files_from(roots, paths, folder);
        if (count > most) {
            bool is_root = g_ptr_array_find_with_equal_func(roots->given, above, g_str_equal, NULL);
            g_free(best);
            best = g_strdup(is_root ? "" : folder);
            most = count;
        }
    }
    return g_steal_pointer(&best);
}

/* ---- Several sources ---- */

/* Higher for more evidence that the file was there. */
static size_t likelihood(FarmRoots *roots, const char *path)
{
    if (roots->given->len == 0 && farm_path_is_absolute(path)) {
        const char *tail = next_match(roots, path);
        return tail ? 1 + strlen(tail) : 1;
    }
    const char *rest = farm_roots_strip(roots->given, path);
    if (!rest)
        return 0;
    bool exists =
        is_in_checkout(roots, rest) || (*path == '/' && g_file_test(path, G_FILE_TEST_EXISTS));
    return exists ? 2 : 1;
}

const char *farm_roots_choose(FarmRoots *roots, const GPtrArray *paths, bool *is_sure)
{
    const char *best = paths->pdata[0];
    size_t highest = paths->len > 1 ? likelihood(roots, best) : 0;
    *is_sure = true;
    for (guint i = 1; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        size_t score = likelihood(roots, path);
        if (score > highest) {
            best = path;
            highest = score;
            *is_sure = true;
        } else if (score == highest && score > 0 && !g_str_equal(path, best)) {
            *is_sure = false;
        }
    }
    return best;
}
