#include "base/glob.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <locale.h>
#include <string.h>
#include <sys/stat.h>

/* Every host must agree on what `?` and `[a-z]` match, whatever its own locale. */
static bool wildcard_matches(const char *pattern, const char *text, int flags)
{
    static locale_t utf8;
    static gsize is_loaded;
    if (g_once_init_enter(&is_loaded)) {
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
        g_once_init_leave(&is_loaded, 1);
    }
    locale_t previous = uselocale(utf8);
    bool matches = fnmatch(pattern, text, flags) == 0;
    uselocale(previous);
    return matches;
}

static const char *next_character(const char *at)
{
    return at + (at[0] == '\\' && at[1] ? 2 : 1);
}

/* The comma or closing brace that ends the alternative at `at`, or else the end of the text. */
static const char *alternative_end(const char *at)
{
    for (int depth = 0; *at; at = next_character(at)) {
        if (depth == 0 && (*at == ',' || *at == '}'))
            break;
        depth += (*at == '{') - (*at == '}');
    }
    return at;
}

/* The brace that closes the one at `open`. As in a shell, braces with no comma are plain: NULL. */
static const char *closing_brace(const char *open)
{
    const char *end = alternative_end(open + 1);
    if (*end != ',')
        return NULL;
    while (*end == ',')
        end = alternative_end(end + 1);
    return *end ? end : NULL;
}

/* Stops at one more than the limit. */
static void expand_braces(const char *glob, size_t plain_bytes, GPtrArray *alternatives)
{
    if (alternatives->len > FARM_MAX_GLOB_ALTERNATIVES)
        return;
    for (const char *open = glob + plain_bytes; *open; open = next_character(open)) {
        const char *close = *open == '{' ? closing_brace(open) : NULL;
        if (!close)
            continue;
        for (const char *start = open + 1, *end; start <= close; start = end + 1) {
            end = alternative_end(start);
            g_autofree char *choice = g_strdup_printf("%.*s%.*s%s", (int)(open - glob), glob,
                                                      (int)(end - start), start, close + 1);
            expand_braces(choice, open - glob, alternatives);
        }
        return;
    }
    g_ptr_array_add(alternatives, g_strdup(glob));
}

static GPtrArray *alternatives_of(const char *glob)
{
    GPtrArray *alternatives = g_ptr_array_new_with_free_func(g_free);
    expand_braces(glob, 0, alternatives);
    return alternatives;
}

bool farm_glob_check(const char *glob, GError **error)
{
    if (strlen(glob) > FARM_MAX_GLOB_BYTES)
        return farm_fail(error, FARM_ERROR_INPUT, "a glob is past the limit of %d bytes",
                         FARM_MAX_GLOB_BYTES);
    g_autoptr(GPtrArray) alternatives = alternatives_of(glob);
    return alternatives->len <= FARM_MAX_GLOB_ALTERNATIVES ||
           farm_fail(error, FARM_ERROR_INPUT,
                     "the braces of a glob are past the limit of %d alternatives",
                     FARM_MAX_GLOB_ALTERNATIVES);
}

bool farm_glob_check_all(char *const *globs, size_t n_globs, GError **error)
{
    for (size_t i = 0; i < n_globs; i++)
        if (!farm_glob_check(globs[i], error))
            return false;
    return true;
}

/* The parts between slashes, less those that mean nothing. */
static char **split_parts(const char *path)
{
    char **parts = g_strsplit(path, "/", -1);
    size_t kept = 0;
    for (char **part = parts; *part; part++) {
        if (!**part || g_str_equal(*part, "."))
            g_free(*part);
        else
            parts[kept++] = *part;
    }
    parts[kept] = NULL;
    return parts;
}

static bool is_any_depth(const char *part)
{
    return g_strcmp0(part, "**") == 0;
}

static bool parts_match(char **glob, char **path, bool or_above)
{
    if (!*glob)
        return !*path || or_above;
    /* Else each would multiply the ways to split the path. */
    while (is_any_depth(glob[0]) && is_any_depth(glob[1]))
        glob++;
    if (is_any_depth(*glob))
        return parts_match(glob + 1, path, or_above) ||
               (*path && **path != '.' && parts_match(glob, path + 1, or_above));
    return *path && wildcard_matches(*glob, *path, FNM_PERIOD) &&
           parts_match(glob + 1, path + 1, or_above);
}

static bool path_matches(const char *glob, const char *path, bool or_above)
{
    g_autoptr(GPtrArray) alternatives = alternatives_of(glob);
    g_auto(GStrv) path_parts = split_parts(path);
    for (size_t i = 0; i < alternatives->len; i++) {
        const char *alternative = alternatives->pdata[i];
        if (!*alternative || g_path_is_absolute(alternative) != g_path_is_absolute(path))
            continue;
        g_auto(GStrv) glob_parts = split_parts(alternative);
        if (parts_match(glob_parts, path_parts, or_above))
            return true;
    }
    return false;
}

bool farm_glob_matches(const char *glob, const char *path)
{
    return path_matches(glob, path, false);
}

bool farm_glob_covers(const char *glob, const char *path)
{
    return path_matches(glob, path, true);
}

typedef struct {
    const char *root;
    GHashTable *found;
    GError **trouble;
} Search;

/* The one name that this part matches, or NULL if it has wildcards. */
static char *plain_name(const char *part)
{
    g_autoptr(GString) name = g_string_new(NULL);
    for (const char *at = part; *at; at = next_character(at)) {
        if (strchr("*?[", *at))
            return NULL;
        g_string_append_c(name, next_character(at)[-1]);
    }
    return g_strdup(name->str);
}

static char *place_of(const Search *search, const char *path)
{
    return g_path_is_absolute(path) ? g_strdup(path) : g_build_filename(search->root, path, NULL);
}

/* After a call failed. It is no trouble if there is just nothing there. */
static void note_failure(Search *search, const char *place)
{
    if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP && errno != ENAMETOOLONG)
        farm_fail_errno(farm_first_error(search->trouble), "cannot read %s", place);
}

static void keep_if_present(Search *search, const char *path)
{
    g_autofree char *place = place_of(search, path);
    struct stat status;
    if (lstat(place, &status) < 0)
        note_failure(search, place);
    else
        g_hash_table_add(search->found, g_strdup(*path ? path : "."));
}

static bool is_real_folder(const Search *search, const char *path)
{
    g_autofree char *place = place_of(search, path);
    struct stat status;
    return lstat(place, &status) == 0 && S_ISDIR(status.st_mode);
}

static void search_from(Search *search, const char *path, char **parts);

static void search_child(Search *search, const char *path, const char *name, char **parts)
{
    g_autofree char *child = g_build_filename(path, name, NULL);
    if (!is_any_depth(*parts)) {
        if (wildcard_matches(*parts, name, FNM_PERIOD))
            search_from(search, child, parts + 1);
    } else if (*name != '.' && is_real_folder(search, child)) {
        search_from(search, child, parts);
    } else if (*name != '.' && !parts[1]) {
        keep_if_present(search, child);
    }
}

static void search_children(Search *search, const char *path, char **parts)
{
    g_autofree char *place = place_of(search, path);
    g_autofree struct dirent **entries = NULL;
    int count = scandir(place, &entries, NULL, NULL);
    if (count < 0)
        note_failure(search, place);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (!g_str_equal(name, ".") && !g_str_equal(name, ".."))
            search_child(search, path, name, parts);
        free(entries[i]);
    }
}

/* Finds what the remaining parts match below `path`, which is empty for the root. */
static void search_from(Search *search, const char *path, char **parts)
{
    if (!*parts) {
        keep_if_present(search, path);
        return;
    }

    g_autofree char *name = plain_name(*parts);
    if (name) {
        g_autofree char *child = g_build_filename(path, name, NULL);
        search_from(search, child, parts + 1);
        return;
    }

    while (is_any_depth(parts[0]) && is_any_depth(parts[1]))
        parts++;
    /* A lone `**` means what is in the root, and not the root too. */
    if (is_any_depth(*parts) && (*path || parts[1]))
        search_from(search, path, parts + 1);
    search_children(search, path, parts);
}

GPtrArray *farm_glob_find_readable(const char *root, char *const *globs, size_t n_globs,
                                   GError **trouble)
{
    g_autoptr(GHashTable) found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Search search = {root, found, trouble};
    for (size_t i = 0; i < n_globs; i++) {
        g_autoptr(GPtrArray) alternatives = alternatives_of(globs[i]);
        for (size_t j = 0; j < alternatives->len; j++) {
            const char *glob = alternatives->pdata[j];
            g_auto(GStrv) parts = split_parts(glob);
            if (*glob)
                search_from(&search, g_path_is_absolute(glob) ? "/" : "", parts);
        }
    }

    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(found), (GCompareFunc)strcmp);
    for (GList *item = sorted; item; item = item->next)
        g_ptr_array_add(paths, g_strdup(item->data));
    return paths;
}

GPtrArray *farm_glob_find(const char *root, char *const *globs, size_t n_globs, GError **error)
{
    GError *trouble = NULL;
    g_autoptr(GPtrArray) paths = farm_glob_find_readable(root, globs, n_globs, &trouble);
    if (!trouble)
        return g_steal_pointer(&paths);
    g_propagate_error(error, trouble);
    return NULL;
}

bool farm_glob_matches_name(const char *pattern, const char *name)
{
    return g_str_equal(pattern, name) || wildcard_matches(pattern, name, 0);
}

char *farm_glob_escape(const char *text)
{
    GString *glob = g_string_new(NULL);
    for (const char *at = text; *at; at++) {
        if (strchr("\\*?[]{},", *at))
            g_string_append_c(glob, '\\');
        g_string_append_c(glob, *at);
    }
    return g_string_free(glob, FALSE);
}
