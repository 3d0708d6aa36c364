#include "artifacts/coverage/splits.h"

#include "artifacts/coverage/paths.h"

#include <string.h>

/* One tool's. The strings belong to `texts`. */
typedef struct {
    GHashTable *relative;
    GHashTable *first_runs; /* by absolute path */
    GPtrArray *absolute;
    GPtrArray *runs; /* the absolute paths of each */
} Paths;

struct FarmSplits {
    GStringChunk *texts;
    Paths tools[FARM_N_TOOLS];
};

FarmSplits *farm_splits_new(void)
{
    FarmSplits *splits = g_new(FarmSplits, 1);
    splits->texts = g_string_chunk_new(4096);
    for (size_t i = 0; i < FARM_N_TOOLS; i++)
        splits->tools[i] = (Paths){
            .relative = g_hash_table_new(g_str_hash, g_str_equal),
            .first_runs = g_hash_table_new(NULL, NULL),
            .absolute = g_ptr_array_new(),
            .runs = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
        };
    return splits;
}

void farm_splits_free(FarmSplits *splits)
{
    for (size_t i = 0; i < FARM_N_TOOLS; i++) {
        g_hash_table_unref(splits->tools[i].relative);
        g_hash_table_unref(splits->tools[i].first_runs);
        g_ptr_array_unref(splits->tools[i].absolute);
        g_ptr_array_unref(splits->tools[i].runs);
    }
    g_string_chunk_free(splits->texts);
    g_free(splits);
}

void farm_splits_add_run(FarmSplits *splits, FarmTool tool, const GPtrArray *paths)
{
    Paths *known = &splits->tools[tool];
    g_autoptr(GPtrArray) run = g_ptr_array_new();
    for (guint i = 0; i < paths->len; i++) {
        char *path = g_string_chunk_insert_const(splits->texts, paths->pdata[i]);
        if (!farm_path_is_absolute(path)) {
            g_hash_table_add(known->relative, path);
        } else if (!farm_path_is_system(path)) {
            g_ptr_array_add(run, path);
            if (g_hash_table_contains(known->first_runs, path))
                continue;
            g_hash_table_insert(known->first_runs, path, run);
            g_ptr_array_add(known->absolute, path);
        }
    }
    if (run->len > 0)
        g_ptr_array_add(known->runs, g_ptr_array_ref(run));
}

/* `shared` is the root if they may be two files of one checkout after all, or else NULL. */
static bool fail_split(const char *one, const char *other, GPtrArray *roots,
                       const GPtrArray *shared, GError **error)
{
    farm_paths_sort(roots);
    g_autofree char *text = farm_roots_text(roots, " ");
    g_autofree char *instead = farm_roots_text(shared ? shared : roots, " ");
    return farm_fail(error, FARM_ERROR_INPUT,
                     "%s and %s look like one file in two checkouts, and no file here settles it; "
                     "merge in a checkout, or say where each was, such as with %s%s%s",
                     one, other, text, shared ? "; if they are two files, with " : "",
                     shared ? instead : "");
}

/* ---- An absolute path against a relative one ---- */

static const char *relative_tail(const Paths *known, const char *path)
{
    while ((path = strchr(path, '/')))
        if (g_hash_table_contains(known->relative, ++path))
            return path;
    return NULL;
}

static bool check_against_relative(const Paths *known, GError **error)
{
    g_autoptr(GPtrArray) roots = g_ptr_array_new_with_free_func(g_free);
    const char *example = NULL;
    for (guint i = 0; i < known->absolute->len; i++) {
        const char *path = known->absolute->pdata[i], *tail = relative_tail(known, path);
        if (tail) {
            example = example ? example : path;
            g_ptr_array_add(roots, farm_path_before(path, tail));
        }
    }
    return !example || fail_split(example, relative_tail(known, example), roots, NULL, error);
}

/* ---- Two absolute paths ---- */

static const char *name_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static int compare_names(const void *a, const void *b)
{
    const char *left = *(char *const *)a, *right = *(char *const *)b;
    int by_name = strcmp(name_of(left), name_of(right));
    return by_name ? by_name : strcmp(left, right);
}

/* The size of the longest tail of whole parts that both have after a slash. */
static size_t shared_tail_size(const char *one, const char *other)
{
    size_t one_size = strlen(one), other_size = strlen(other), shared = 0;
    for (size_t n = 1; n <= MIN(one_size, other_size) && one[one_size - n] == other[other_size - n];
         n++)
        if (one[one_size - n] == '/')
            shared = n - 1;
    return shared;
}

/* One run is in one checkout, so two folders that it has files in are not two checkouts. */
static bool are_in_one_run(const Paths *known, const char *outer, const char *inner)
{
    for (guint r = 0; r < known->runs->len; r++) {
        const GPtrArray *run = known->runs->pdata[r];
        bool has_outer = false, has_inner = false;
        for (guint i = 0; i < run->len; i++) {
            if (farm_path_below(run->pdata[i], inner))
                has_inner = true;
            else if (farm_path_below(run->pdata[i], outer))
                has_outer = true;
            if (has_outer && has_inner)
                return true;
        }
    }
    return false;
}

static bool is_split(const Paths *known, const char *one, const char *other)
{
    size_t tail_size = shared_tail_size(one, other);
    if (tail_size == 0 || g_hash_table_lookup(known->first_runs, one) ==
                              g_hash_table_lookup(known->first_runs, other))
        return false;
    g_autofree char *first = farm_path_before(one, one + strlen(one) - tail_size);
    g_autofree char *second = farm_path_before(other, other + strlen(other) - tail_size);
    return farm_path_below(first, second) ? !are_in_one_run(known, second, first)
                                          : !are_in_one_run(known, first, second);
}

/* Each folder up to its last part of this name, or NULL if one has no such part. */
static GPtrArray *cut_after(const GPtrArray *folders, const char *name)
{
    g_autoptr(GPtrArray) cut = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *part = g_strconcat("/", name, "/", NULL);
    for (guint i = 0; i < folders->len; i++) {
        g_autofree char *folder = g_strconcat(folders->pdata[i], "/", NULL);
        const char *found = g_strrstr(folder, part);
        if (!found)
            return NULL;
        g_ptr_array_add(cut, g_strndup(folder, found - folder + strlen(part) - 1));
    }
    farm_paths_sort(cut);
    return g_steal_pointer(&cut);
}

/* The folder of each run's files. Checkouts mostly share a name, so each is cut after the deepest
 * name that all have. */
static GPtrArray *likely_roots(const FarmSplits *splits)
{
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
    for (size_t tool = 0; tool < FARM_N_TOOLS; tool++) {
        const GPtrArray *runs = splits->tools[tool].runs;
        for (guint i = 0; i < runs->len; i++) {
            char *folder = farm_paths_shared_folder(runs->pdata[i]);
            if (folder && strlen(folder) > 1)
                g_ptr_array_add(folders, folder);
            else
                g_free(folder);
        }
    }
    farm_paths_sort(folders);
    g_auto(GStrv) names = g_strsplit(folders->len ? folders->pdata[0] : "", "/", -1);
    for (guint i = g_strv_length(names); i-- > 1;) {
        g_autoptr(GPtrArray) cut = cut_after(folders, names[i]);
        if (cut && cut->len > 1)
            return g_steal_pointer(&cut);
    }
    return g_steal_pointer(&folders);
}

static bool fail_absolute(const FarmSplits *splits, const char *one, const char *other,
                          GError **error)
{
    g_autoptr(GPtrArray) likely = likely_roots(splits);
    if (likely->len > 1)
        return fail_split(one, other, likely, NULL, error);
    size_t tail_size = shared_tail_size(one, other);
    g_autoptr(GPtrArray) roots = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(roots, farm_path_before(one, one + strlen(one) - tail_size));
    g_ptr_array_add(roots, farm_path_before(other, other + strlen(other) - tail_size));
    return fail_split(one, other, roots, likely->len ? likely : NULL, error);
}

static bool check_absolute(const FarmSplits *splits, const Paths *known, GError **error)
{
    g_ptr_array_sort(known->absolute, compare_names);
    char **paths = (char **)known->absolute->pdata;
    for (guint i = 0; i < known->absolute->len; i++) {
        for (guint j = i + 1;
             j < known->absolute->len && g_str_equal(name_of(paths[i]), name_of(paths[j])); j++) {
            if (is_split(known, paths[i], paths[j]))
                return fail_absolute(splits, paths[i], paths[j], error);
        }
    }
    return true;
}

/* ---- A run that another tool merged ---- */

/* Packages of one checkout often share "src/index.js", but seldom a longer tail. */
static const char *long_tail(const char *path)
{
    const char *at = path + strlen(path);
    for (int n_parts = 0; n_parts < 3 && at; n_parts++)
        at = memrchr(path, '/', at - path);
    return at ? at + 1 : NULL;
}

static bool check_within_runs(const Paths *known, GError **error)
{
    g_autoptr(GHashTable) by_tail = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) roots = g_ptr_array_new_with_free_func(g_free);
    const char *example = NULL, *twin = NULL;
    for (guint i = 0; i < known->absolute->len; i++) {
        const char *path = known->absolute->pdata[i], *tail = long_tail(path);
        const char *other = tail ? g_hash_table_lookup(by_tail, tail) : NULL;
        if (other) {
            size_t size = shared_tail_size(other, path);
            g_ptr_array_add(roots, farm_path_before(other, other + strlen(other) - size));
            g_ptr_array_add(roots, farm_path_before(path, path + strlen(path) - size));
            example = other;
            twin = path;
        } else if (tail) {
            g_hash_table_insert(by_tail, (char *)tail, (char *)path);
        }
    }
    g_autoptr(GPtrArray) shared = g_ptr_array_new_with_free_func(g_free);
    char *folder = farm_paths_shared_folder(known->absolute);
    if (folder)
        g_ptr_array_add(shared, folder);
    return !example || fail_split(example, twin, roots, folder && folder[1] ? shared : NULL, error);
}

bool farm_splits_check(const FarmSplits *splits, GError **error)
{
    for (size_t i = 0; i < FARM_N_TOOLS; i++)
        if (!check_against_relative(&splits->tools[i], error) ||
            !check_absolute(splits, &splits->tools[i], error) ||
            !check_within_runs(&splits->tools[i], error))
            return false;
    return true;
}
