#include "shard/matrix.h"

#include "base/text.h"
#include "proto/messages.h"
#include "shard/keys.h"

typedef struct {
    const FarmAxis *axis;
    bool allowed[]; /* for each of its values */
} Condition;

struct FarmCellFilter {
    GPtrArray *conditions;
};

/* ---- Axes ---- */

static void axis_free(FarmAxis *axis)
{
    g_ptr_array_unref(axis->spellings);
    g_hash_table_unref(axis->indexes);
    g_free(axis);
}

static void add_spelling(FarmAxis *axis, const char *spelling, size_t index)
{
    g_ptr_array_add(axis->spellings, (char *)spelling);
    g_hash_table_insert(axis->indexes, (char *)spelling, GSIZE_TO_POINTER(index));
}

static size_t index_of(const FarmAxis *axis, const char *spelling)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(axis->indexes, spelling));
}

static size_t index_in(const FarmAxis *axis, size_t cell)
{
    return cell / axis->stride % axis->n_values;
}

bool farm_axis_knows(const FarmAxis *axis, const char *spelling)
{
    return g_hash_table_contains(axis->indexes, spelling);
}

bool farm_axis_is_alias(const FarmAxis *axis, const char *alias, const char *value)
{
    return index_of(axis, alias) == index_of(axis, value);
}

const char *farm_axis_value(const FarmAxis *axis, size_t cell)
{
    return axis->spellings->pdata[index_in(axis, cell)];
}

const FarmAxis *farm_matrix_axis(const FarmMatrix *matrix, const char *name)
{
    for (size_t i = 0; i < matrix->axes->len; i++) {
        const FarmAxis *axis = matrix->axes->pdata[i];
        if (g_str_equal(axis->name, name))
            return axis;
    }
    return NULL;
}

static const FarmAxis *axis_of_entry(const FarmMatrix *matrix, const FarmYaml *entry,
                                     const char *other_key, GError **error)
{
    const FarmAxis *axis = farm_matrix_axis(matrix, entry->key);
    if (axis)
        return axis;

    g_autofree const char **names = g_new0(const char *, matrix->axes->len + 2);
    for (size_t i = 0; i < matrix->axes->len; i++)
        names[i] = ((const FarmAxis *)matrix->axes->pdata[i])->name;
    names[matrix->axes->len] = other_key;
    g_autofree char *suggestion = farm_text_suggestion(entry->key, names);
    farm_yaml_fail(entry, error, "the job has no axis '%s'%s", entry->key, suggestion);
    return NULL;
}

static bool check_value(const FarmAxis *axis, const FarmYaml *value, GError **error)
{
    if (farm_axis_knows(axis, value->text))
        return true;
    g_autofree char *suggestion =
        farm_text_suggestion(value->text, (const char *const *)axis->spellings->pdata);
    return farm_yaml_fail(value, error, "axis '%s' has no value '%s'%s", axis->name, value->text,
                          suggestion);
}

static GPtrArray *read_values(const FarmYaml *entry, GError **error)
{
    g_autoptr(GPtrArray) values = farm_yaml_texts(entry, error);
    if (values && values->len == 0) {
        farm_yaml_fail(entry, error, "axis '%s' needs at least one value", entry->key);
        return NULL;
    }
    return g_steal_pointer(&values);
}

/* ---- Filters ---- */

FarmCellFilter *farm_cell_filter_new(void)
{
    FarmCellFilter *filter = g_new0(FarmCellFilter, 1);
    filter->conditions = g_ptr_array_new_with_free_func(g_free);
    return filter;
}

void farm_cell_filter_free(FarmCellFilter *filter)
{
    if (!filter)
        return;
    g_ptr_array_unref(filter->conditions);
    g_free(filter);
}

static Condition *condition_on(FarmCellFilter *filter, const FarmAxis *axis)
{
    for (size_t i = 0; i < filter->conditions->len; i++) {
        Condition *condition = filter->conditions->pdata[i];
        if (condition->axis == axis)
            return condition;
    }
    Condition *condition = g_malloc0(sizeof(Condition) + axis->n_values * sizeof(bool));
    condition->axis = axis;
    g_ptr_array_add(filter->conditions, condition);
    return condition;
}

void farm_cell_filter_allow(FarmCellFilter *filter, const FarmAxis *axis, const char *spelling)
{
    Condition *condition = condition_on(filter, axis);
    if (farm_axis_knows(axis, spelling))
        condition->allowed[index_of(axis, spelling)] = true;
}

bool farm_cell_filter_matches(const FarmCellFilter *filter, size_t cell)
{
    for (size_t i = 0; i < filter->conditions->len; i++) {
        const Condition *condition = filter->conditions->pdata[i];
        if (!condition->allowed[index_in(condition->axis, cell)])
            return false;
    }
    return true;
}

static bool read_condition(FarmCellFilter *filter, const FarmAxis *axis, const FarmYaml *entry,
                           GError **error)
{
    g_autoptr(GPtrArray) values = read_values(entry, error);
    if (!values)
        return false;
    for (size_t i = 0; i < values->len; i++) {
        const FarmYaml *value = values->pdata[i];
        if (!check_value(axis, value, error))
            return false;
        farm_cell_filter_allow(filter, axis, value->text);
    }
    return true;
}

FarmCellFilter *farm_cell_filter_read(const FarmMatrix *matrix, const FarmYaml *map,
                                      const char *other_key, GError **error)
{
    if (!farm_yaml_expect(map, FARM_YAML_MAP, error))
        return NULL;
    if (map->n_items == 0) {
        farm_yaml_fail(map, error, "'%s' needs a condition, such as {AXIS: VALUE}", map->key);
        return NULL;
    }
    g_autoptr(FarmCellFilter) filter = farm_cell_filter_new();
    for (size_t i = 0; i < map->n_items; i++) {
        const FarmYaml *entry = map->items[i];
        if (g_strcmp0(entry->key, other_key) == 0)
            continue;
        const FarmAxis *axis = axis_of_entry(matrix, entry, other_key, error);
        if (!axis || !read_condition(filter, axis, entry, error))
            return NULL;
    }
    return g_steal_pointer(&filter);
}

FarmCellFilter *farm_cell_filter_of_preset(const FarmMatrix *matrix, const FarmYaml *map)
{
    FarmCellFilter *filter = farm_cell_filter_new();
    for (size_t i = 0; i < map->n_items; i++) {
        const FarmAxis *axis = farm_matrix_axis(matrix, map->items[i]->key);
        g_autoptr(GPtrArray) values = axis ? farm_yaml_texts(map->items[i], NULL) : NULL;
        for (size_t j = 0; values && j < values->len; j++)
            farm_cell_filter_allow(filter, axis, ((const FarmYaml *)values->pdata[j])->text);
    }
    return filter;
}

/* ---- The matrix ---- */

/* The map may be NULL. */
static const FarmYaml *find_in(const FarmYaml *map, const char *key)
{
    return map ? farm_yaml_find(map, key) : NULL;
}

/* A job may list a value under the name that its preset has as an alias. */
static bool read_axis(FarmMatrix *matrix, const FarmYaml *entry, const FarmYaml *preset,
                      GError **error)
{
    if (!farm_variable_check_name(entry->key, error))
        return farm_yaml_blame(entry, error);
    if (g_str_equal(entry->key, "unit"))
        return farm_yaml_fail(entry, error,
                              "an axis cannot be called 'unit', which picks units in 'when'");
    g_autoptr(GPtrArray) values = read_values(entry, error);
    if (!values)
        return false;
    if (values->len > FARM_MAX_CELLS / matrix->n_cells)
        return farm_yaml_fail(entry, error, "axis '%s' takes the matrix past the limit of %d cells",
                              entry->key, FARM_MAX_CELLS);
    matrix->n_cells *= values->len;

    FarmAxis *axis = g_new0(FarmAxis, 1);
    axis->name = entry->key;
    axis->spellings = g_ptr_array_new_null_terminated(values->len, NULL, TRUE);
    axis->indexes = g_hash_table_new(g_str_hash, g_str_equal);
    g_ptr_array_add(matrix->axes, axis);
    for (size_t i = 0; i < values->len; i++) {
        const FarmYaml *value = values->pdata[i];
        const FarmYaml *alias =
            find_in(find_in(find_in(preset, "aliases"), axis->name), value->text);
        const char *text = alias ? alias->text : value->text;
        if (farm_axis_knows(axis, text))
            return farm_yaml_fail(value, error, "axis '%s' has the value '%s' twice", axis->name,
                                  text);
        add_spelling(axis, text, axis->n_values++);
    }
    return true;
}

static bool read_axes(FarmMatrix *matrix, const FarmYaml *map, const FarmYaml *preset,
                      GError **error)
{
    const FarmYaml *given = find_in(preset, "matrix");
    if (map && !farm_yaml_expect(map, FARM_YAML_MAP, error))
        return false;
    for (size_t i = 0; given && i < given->n_items; i++) {
        const FarmYaml *own = find_in(map, given->items[i]->key);
        if (!read_axis(matrix, own ? own : given->items[i], preset, error))
            return false;
    }
    for (size_t i = 0; map && i < map->n_items; i++)
        if (!find_in(given, map->items[i]->key) && !read_axis(matrix, map->items[i], NULL, error))
            return false;

    size_t stride = matrix->n_cells;
    for (size_t i = 0; i < matrix->axes->len; i++) {
        FarmAxis *axis = matrix->axes->pdata[i];
        stride /= axis->n_values;
        axis->stride = stride;
    }
    return true;
}

static bool read_axis_aliases(FarmAxis *axis, const FarmYaml *map, GError **error)
{
    if (!farm_yaml_expect(map, FARM_YAML_MAP, error))
        return false;
    for (size_t i = 0; i < map->n_items; i++) {
        const FarmYaml *alias = map->items[i];
        if (farm_axis_knows(axis, alias->key))
            return farm_yaml_fail(alias, error,
                                  "'%s' is already a value of axis '%s'; write ALIAS: VALUE",
                                  alias->key, axis->name);
        if (!farm_yaml_expect(alias, FARM_YAML_TEXT, error) || !check_value(axis, alias, error))
            return false;
        add_spelling(axis, alias->key, index_of(axis, alias->text));
    }
    return true;
}

static void add_preset_aliases(FarmMatrix *matrix, const FarmYaml *map)
{
    for (size_t i = 0; i < matrix->axes->len; i++) {
        FarmAxis *axis = matrix->axes->pdata[i];
        const FarmYaml *aliases = find_in(map, axis->name);
        for (size_t j = 0; aliases && j < aliases->n_items; j++) {
            const FarmYaml *alias = aliases->items[j];
            if (farm_axis_knows(axis, alias->text) && !farm_axis_knows(axis, alias->key))
                add_spelling(axis, alias->key, index_of(axis, alias->text));
        }
    }
}

static bool read_aliases(FarmMatrix *matrix, const FarmYaml *map, GError **error)
{
    if (!farm_yaml_expect(map, FARM_YAML_MAP, error))
        return false;
    for (size_t i = 0; i < map->n_items; i++) {
        FarmAxis *axis = (FarmAxis *)axis_of_entry(matrix, map->items[i], NULL, error);
        if (!axis || !read_axis_aliases(axis, map->items[i], error))
            return false;
    }
    return true;
}

static bool read_exclusions(FarmMatrix *matrix, const FarmYaml *list, GError **error)
{
    if (!farm_yaml_expect(list, FARM_YAML_LIST, error))
        return false;
    for (size_t i = 0; i < list->n_items; i++) {
        FarmCellFilter *filter = farm_cell_filter_read(matrix, list->items[i], NULL, error);
        if (!filter)
            return false;
        g_ptr_array_add(matrix->excluded, filter);
    }
    for (size_t cell = 0; cell < matrix->n_cells; cell++)
        if (!farm_matrix_excludes(matrix, cell))
            return true;
    return farm_yaml_fail(list, error, "'exclude' leaves the job no cell");
}

FarmMatrix *farm_matrix_read(const FarmYaml *job, const FarmYaml *preset, GError **error)
{
    g_autoptr(FarmMatrix) matrix = g_new0(FarmMatrix, 1);
    matrix->axes = g_ptr_array_new_with_free_func((GDestroyNotify)axis_free);
    matrix->excluded = g_ptr_array_new_with_free_func((GDestroyNotify)farm_cell_filter_free);
    matrix->n_cells = 1;

    const FarmYaml *axes = farm_yaml_find(job, "matrix");
    const FarmYaml *aliases = farm_yaml_find(job, "aliases");
    const FarmYaml *exclusions = farm_yaml_find(job, "exclude");
    if (!read_axes(matrix, axes, preset, error) ||
        (aliases && !read_aliases(matrix, aliases, error)))
        return NULL;
    add_preset_aliases(matrix, find_in(preset, "aliases"));
    if (exclusions && !read_exclusions(matrix, exclusions, error))
        return NULL;
    return g_steal_pointer(&matrix);
}

void farm_matrix_free(FarmMatrix *matrix)
{
    if (!matrix)
        return;
    g_ptr_array_unref(matrix->excluded);
    g_ptr_array_unref(matrix->axes);
    g_free(matrix);
}

bool farm_matrix_excludes(const FarmMatrix *matrix, size_t cell)
{
    for (size_t i = 0; i < matrix->excluded->len; i++)
        if (farm_cell_filter_matches(matrix->excluded->pdata[i], cell))
            return true;
    return false;
}
