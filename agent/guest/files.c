/* Finds files in a guest and copies them out. The guest only narrows the search, and the host
 * matches the globs, so that they mean exactly what they do on a host. */
#include "agent/guest/system.h"

#include "artifacts/entry.h"
#include "base/glob.h"

#include <string.h>

enum {
    NAME_BYTES_AT_ONCE = 96 * 1024, /* well within any limit on a command line */
};

FarmGuestFile *farm_guest_file_new(const char *path, const char *identity, const char *stamp,
                                   bool is_folder)
{
    FarmGuestFile file = {g_strdup(path), g_strdup(identity), g_strdup(stamp), is_folder};
    return g_memdup2(&file, sizeof file);
}

static void file_free(void *data)
{
    FarmGuestFile *file = data;
    if (!file)
        return;
    g_free(file->path);
    g_free(file->identity);
    g_free(file->stamp);
    g_free(file);
}

static bool is_absolute(const FarmGuest *guest, const char *path)
{
    return guest->system->separator == '/' ? *path == '/'
                                           : g_ascii_isalpha(*path) && path[1] == ':';
}

/* With no `.` or `..` part, and with a slash in front, even before a drive. */
static char *rooted_glob(const FarmGuest *guest, const char *folder, const char *glob)
{
    g_autofree char *start = is_absolute(guest, glob) ? g_strdup("") : farm_glob_escape(folder);
    g_autofree char *whole = g_build_path("/", "/", start, glob, NULL);
    return g_canonicalize_filename(whole, "/");
}

/* The end of the set or the braces that open here. Going too far only widens the pattern. */
static const char *skip_group(const char *glob)
{
    const char *last = strrchr(glob, *glob == '{' ? '}' : ']');
    return last ? last : glob;
}

static FarmGuestSearch widen(const FarmGuest *guest, const char *rooted)
{
    const char *glob = guest->system->separator == '/' ? rooted : rooted + 1;
    GString *pattern = g_string_new(NULL);
    gssize starts_length = -1, part = 0; /* where the current part's slash is */
    for (const char *next = glob; *next; next++) {
        bool is_escaped = *next == '\\' && next[1];
        next += is_escaped;
        const char *last = !is_escaped && strchr("{[", *next) ? skip_group(next) : next;
        bool is_deep = !is_escaped && g_str_has_prefix(next, "**");
        if (starts_length < 0 &&
            (is_deep || (*next == '{' && last > next) || memchr(next, '/', last - next)))
            starts_length = MAX(part, 1);
        if (is_deep)
            last += next[2] == '/' ? 2 : 1;
        if (*next == '/')
            part = (gssize)pattern->len;
        g_string_append_c(pattern, last > next || strchr("*?[\\", *next) ? '*' : *next);
        next = last;
    }
    char *starts = g_strndup(pattern->str, starts_length < 0 ? pattern->len : (gsize)starts_length);
    return (FarmGuestSearch){starts, g_string_free(g_string_append_c(pattern, '*'), FALSE)};
}

static void search_clear(void *search)
{
    g_free(((FarmGuestSearch *)search)->starts);
    g_free(((FarmGuestSearch *)search)->pattern);
}

static bool is_wanted(const GPtrArray *rooted_globs, const FarmGuestFile *file,
                      FarmGuestFinding finding)
{
    /* The guest is not trusted, and this path is made into one of the host's. */
    const char *path = file->path + (*file->path == '/');
    g_autofree char *tidy = farm_entry_tidy_path(path, NULL);
    if (g_strcmp0(tidy, path) != 0 || !strchr(file->path, '/'))
        return false;
    for (guint i = 0; i < rooted_globs->len; i++) {
        const char *glob = (const char *)rooted_globs->pdata[i] + 1;
        if (finding == FARM_GUEST_MATCHES ? farm_glob_matches(glob, path)
                                          : !file->is_folder && farm_glob_covers(glob, path))
            return true;
    }
    return false;
}

static int compare_files(const void *a, const void *b)
{
    return strcmp((*(FarmGuestFile *const *)a)->path, (*(FarmGuestFile *const *)b)->path);
}

GPtrArray *farm_guest_find(FarmGuest *guest, const char *folder, GStrv globs,
                           FarmGuestFinding finding, GError **error)
{
    bool follow = finding == FARM_GUEST_FOLLOWING_LINKS;
    g_autoptr(GPtrArray) rooted = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) searches = g_array_new(FALSE, FALSE, sizeof(FarmGuestSearch));
    g_array_set_clear_func(searches, search_clear);
    for (char **glob = globs; *glob; glob++) {
        g_ptr_array_add(rooted, rooted_glob(guest, folder, *glob));
        FarmGuestSearch search = widen(guest, rooted->pdata[rooted->len - 1]);
        g_array_append_val(searches, search);
    }
    g_autoptr(GPtrArray) listed = g_ptr_array_new_with_free_func(file_free);
    if (!guest->system->list(guest, (FarmGuestSearch *)searches->data, searches->len, follow,
                             listed, error)) {
        g_prefix_error(error, "cannot look for files in the guest: ");
        return NULL;
    }

    g_ptr_array_sort(listed, compare_files);
    GPtrArray *files = g_ptr_array_new_with_free_func(file_free);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < listed->len; i++) {
        FarmGuestFile *file = listed->pdata[i];
        const char *key = follow ? file->identity : file->path;
        if (is_wanted(rooted, file, finding) && !g_hash_table_contains(seen, key)) {
            g_hash_table_add(seen, (char *)key);
            g_ptr_array_add(files, g_steal_pointer(&listed->pdata[i]));
        }
    }
    return files;
}

static guint end_of_portion(const GPtrArray *names, guint first)
{
    guint end = first;
    for (size_t bytes = 0; end < names->len && bytes < NAME_BYTES_AT_ONCE; end++)
        bytes += strlen(names->pdata[end]) + sizeof(char *);
    return end;
}

bool farm_guest_fetch(FarmGuest *guest, const char *folder, const GPtrArray *names, bool follow,
                      const char *host_folder, GError **error)
{
    g_autoptr(GError) failure = NULL;
    for (guint first = 0, end = 0; first < names->len && !guest->loss; first = end) {
        end = end_of_portion(names, first);
        guest->system->pack(guest, folder, (char **)names->pdata + first, end - first, follow,
                            farm_first_error(&failure));
        farm_archive_extract(guest->link->transfer_path, host_folder, !follow,
                             farm_first_error(&failure));
    }
    if (!failure && guest->loss)
        failure = g_error_copy(guest->loss);
    if (!failure)
        return true;
    g_propagate_prefixed_error(error, g_steal_pointer(&failure), "cannot copy from the guest: ");
    return false;
}

bool farm_guest_remove(FarmGuest *guest, const GPtrArray *paths, GError **error)
{
    for (guint first = 0, end = 0; first < paths->len; first = end) {
        end = end_of_portion(paths, first);
        if (!guest->system->remove(guest, (char **)paths->pdata + first, end - first, error))
            return false;
    }
    return true;
}
