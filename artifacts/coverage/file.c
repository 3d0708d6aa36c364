/* Every way of combining two values here is commutative and associative. */
#include "artifacts/coverage/file.h"

#include <stdlib.h>
#include <string.h>

#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

static uint64_t add_hits(uint64_t sum, uint64_t hits)
{
    return MIN(sum + MIN(hits, INT64_MAX), INT64_MAX);
}

/* 0 stands for unknown. */
static uint32_t least_known(uint32_t one, uint32_t other)
{
    return one && other ? MIN(one, other) : one + other;
}

/* ---- Lines ---- */

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* Quickest if the line is at `guess`. Returns n_lines if there is no such line. */
static size_t find_line(const Farm__CoveredFile *file, uint32_t line, size_t guess)
{
    if (guess < file->n_lines && file->lines[guess] == line)
        return guess;
    const uint32_t *found =
        file->n_lines ? bsearch(&line, file->lines, file->n_lines, sizeof line, compare_numbers)
                      : NULL;
    return found ? (size_t)(found - file->lines) : file->n_lines;
}

const uint64_t *farm_covered_file_hits(const Farm__CoveredFile *file, uint32_t line)
{
    size_t at = find_line(file, line, 0);
    return at < file->n_lines ? &file->hits[at] : NULL;
}

static GArray *lines_that_are_new(const Farm__CoveredFile *whole, const Farm__CoveredFile *part)
{
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (size_t i = 0, at = 0; i < part->n_lines; i++, at++)
        if ((at = find_line(whole, part->lines[i], at)) == whole->n_lines)
            g_array_append_val(lines, part->lines[i]);
    return lines;
}

static void make_room(Farm__CoveredFile *whole, const Farm__CoveredFile *part)
{
    g_autoptr(GArray) lines = lines_that_are_new(whole, part);
    if (lines->len == 0 && (whole->n_checksums || !part->n_checksums))
        return;
    g_array_append_vals(lines, whole->lines, whole->n_lines);
    g_array_sort(lines, compare_numbers);

    Farm__CoveredFile old = *whole;
    whole->lines = g_new(uint32_t, lines->len);
    whole->hits = g_new0(uint64_t, lines->len);
    whole->checksums = old.n_checksums || part->n_checksums ? g_new0(uint32_t, lines->len) : NULL;
    size_t n_lines = 0;
    for (size_t i = 0, from = 0; i < lines->len; i++) {
        uint32_t line = g_array_index(lines, uint32_t, i);
        if (n_lines > 0 && whole->lines[n_lines - 1] == line)
            continue;
        if (from < old.n_lines && old.lines[from] == line) {
            if (old.n_checksums)
                whole->checksums[n_lines] = old.checksums[from];
            whole->hits[n_lines] = old.hits[from++];
        }
        whole->lines[n_lines++] = line;
    }
    whole->n_lines = whole->n_hits = n_lines;
    whole->n_checksums = whole->checksums ? n_lines : 0;
    g_free(old.lines);
    g_free(old.hits);
    g_free(old.checksums);
}

static void add_checksum(Farm__CoveredFile *whole, size_t at, uint32_t checksum)
{
    if (checksum && whole->checksums[at] && checksum != whole->checksums[at])
        whole->first_changed_line = least_known(whole->first_changed_line, whole->lines[at]);
    whole->checksums[at] = least_known(whole->checksums[at], checksum);
}

static bool lines_rise(const Farm__CoveredFile *file)
{
    for (size_t i = 1; i < file->n_lines; i++)
        if (file->lines[i - 1] >= file->lines[i])
            return false;
    return true;
}

static void add_lines(Farm__CoveredFile *whole, const Farm__CoveredFile *part)
{
    /* The usual start of a file, which needs no sorting. */
    if (whole->n_lines == 0 && lines_rise(part)) {
        whole->lines = g_memdup2(part->lines, part->n_lines * sizeof *part->lines);
        whole->hits = g_new0(uint64_t, part->n_lines);
        whole->n_lines = whole->n_hits = part->n_lines;
    }
    make_room(whole, part);
    for (size_t i = 0, at = 0; i < part->n_lines; i++, at++) {
        at = find_line(whole, part->lines[i], at);
        whole->hits[at] = add_hits(whole->hits[at], part->hits[i]);
        if (part->n_checksums)
            add_checksum(whole, at, part->checksums[i]);
    }
    whole->first_changed_line = least_known(whole->first_changed_line, part->first_changed_line);
}

/* ---- Lists of messages ---- */

typedef struct {
    const ProtobufCMessageDescriptor *type;
    int (*compare)(const void *left, const void *right); /* takes pointers to the pointers */
    void (*add)(void *whole, const void *part);          /* `whole` may be blank */
} ItemKind;

static void *find_item(void *const *items, size_t n_items, const void *item, size_t guess,
                       const ItemKind *kind)
{
    if (guess < n_items && kind->compare(&items[guess], &item) == 0)
        return items[guess];
    void *const *found =
        n_items ? bsearch(&item, items, n_items, sizeof item, kind->compare) : NULL;
    return found ? *found : NULL;
}

static void fold_equal_items(void **items, size_t *n_items, const ItemKind *kind)
{
    qsort(items, *n_items, sizeof *items, kind->compare);
    size_t n_kept = 1;
    for (size_t i = 1; i < *n_items; i++) {
        if (kind->compare(&items[n_kept - 1], &items[i]) != 0) {
            items[n_kept++] = items[i];
            continue;
        }
        kind->add(items[n_kept - 1], items[i]);
        farm_message_free(items[i]);
    }
    *n_items = n_kept;
}

/* Returns the list, which may have moved. */
static void *add_items(void **items, size_t *n_items, void *const *parts, size_t n_parts,
                       const ItemKind *kind)
{
    size_t n_sorted = *n_items;
    for (size_t i = 0; i < n_parts; i++) {
        void *item = find_item(items, n_sorted, parts[i], i, kind);
        if (!item && *n_items == n_sorted)
            items = g_renew(void *, items, n_sorted + n_parts - i);
        if (!item)
            item = items[(*n_items)++] = farm_message_new(kind->type);
        kind->add(item, parts[i]);
    }
    if (*n_items > n_sorted)
        fold_equal_items(items, n_items, kind);
    return items;
}

static void fill_text(char **field, const char *text)
{
    if (!**field && *text)
        farm_message_set_text(field, text);
}

static int compare_functions(const void *left, const void *right)
{
    return strcmp((*(Farm__CoveredFunction *const *)left)->name,
                  (*(Farm__CoveredFunction *const *)right)->name);
}

static void add_function(void *item, const void *more)
{
    Farm__CoveredFunction *whole = item;
    const Farm__CoveredFunction *part = more;
    fill_text(&whole->name, part->name);
    whole->line = least_known(whole->line, part->line);
    whole->end_line = MAX(whole->end_line, part->end_line);
    whole->hits = add_hits(whole->hits, part->hits);
}

/* Puts 9 before 10. */
static int compare_labels(const char *left, const char *right)
{
    size_t left_size = strlen(left), right_size = strlen(right);
    return left_size != right_size ? COMPARE(left_size, right_size) : strcmp(left, right);
}

static int compare_branches(const void *a, const void *b)
{
    const Farm__CoveredBranch *left = *(Farm__CoveredBranch *const *)a;
    const Farm__CoveredBranch *right = *(Farm__CoveredBranch *const *)b;
    if (left->line != right->line)
        return COMPARE(left->line, right->line);
    int by_block = compare_labels(left->block, right->block);
    return by_block ? by_block : compare_labels(left->name, right->name);
}

static void add_branch(void *item, const void *more)
{
    Farm__CoveredBranch *whole = item;
    const Farm__CoveredBranch *part = more;
    whole->line = part->line;
    fill_text(&whole->block, part->block);
    fill_text(&whole->name, part->name);
    whole->hits = add_hits(whole->hits, part->hits);
    whole->is_reached |= part->is_reached || part->hits > 0;
}

static int compare_tallies(const void *left, const void *right)
{
    return COMPARE((*(Farm__BranchTally *const *)left)->line,
                   (*(Farm__BranchTally *const *)right)->line);
}

static bool has_missed(const Farm__BranchTally *tally, const char *name)
{
    for (size_t i = 0; i < tally->n_missed; i++)
        if (g_str_equal(tally->missed[i], name))
            return true;
    return false;
}

static int compare_missed(const void *left, const void *right)
{
    return compare_labels(*(char *const *)left, *(char *const *)right);
}

static void intersect_missed(Farm__BranchTally *whole, const Farm__BranchTally *part)
{
    for (size_t i = 0; !whole->names_missed && i < part->n_missed; i++)
        if (!has_missed(whole, part->missed[i]))
            FARM_MESSAGE_APPEND(whole, missed, g_strdup(part->missed[i]));
    whole->names_missed = true;

    size_t n_kept = 0;
    for (size_t i = 0; i < whole->n_missed; i++) {
        if (has_missed(part, whole->missed[i]))
            whole->missed[n_kept++] = whole->missed[i];
        else
            g_free(whole->missed[i]);
    }
    whole->n_missed = n_kept;
    if (n_kept > 0)
        qsort(whole->missed, n_kept, sizeof *whole->missed, compare_missed);
}

static void add_tally(void *item, const void *more)
{
    Farm__BranchTally *whole = item;
    const Farm__BranchTally *part = more;
    whole->line = part->line;
    whole->total = MAX(whole->total, part->total);
    whole->taken = MAX(whole->taken, MIN(part->taken, part->total));
    whole->n_vague = MIN(whole->n_vague + MIN(part->n_vague, 2), 2);
    if (part->names_missed)
        intersect_missed(whole, part);
}

static int compare_versions(const void *a, const void *b)
{
    const Farm__SourceVersion *left = *(Farm__SourceVersion *const *)a;
    const Farm__SourceVersion *right = *(Farm__SourceVersion *const *)b;
    int by_kind = strcmp(left->kind, right->kind);
    return by_kind ? by_kind : strcmp(left->value, right->value);
}

static void add_version(void *item, const void *more)
{
    Farm__SourceVersion *whole = item;
    const Farm__SourceVersion *part = more;
    fill_text(&whole->kind, part->kind);
    fill_text(&whole->value, part->value);
    if (*part->origin && (!*whole->origin || strcmp(part->origin, whole->origin) < 0))
        farm_message_set_text(&whole->origin, part->origin);
}

void farm_covered_file_add(Farm__CoveredFile *whole, const Farm__CoveredFile *part)
{
#define ADD(field, type, add)                                                                      \
    whole->field =                                                                                 \
        add_items((void **)whole->field, &whole->n_##field, (void *const *)part->field,            \
                  part->n_##field, &(ItemKind){&farm__##type##__descriptor, compare_##field, add})
    add_lines(whole, part);
    ADD(functions, covered_function, add_function);
    ADD(branches, covered_branch, add_branch);
    ADD(tallies, branch_tally, add_tally);
    ADD(versions, source_version, add_version);
#undef ADD
}
