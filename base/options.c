#include "base/options.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>

static void fail_unknown_option(const FarmUsage *usage, const GOptionEntry *entries,
                                const GError *cause, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const GOptionEntry *entry = entries; entry && entry->long_name; entry++)
        if (!(entry->flags & G_OPTION_FLAG_HIDDEN))
            g_ptr_array_add(names, (char *)entry->long_name);
    g_ptr_array_add(names, NULL);

    const char *dashes = strstr(cause->message, " --");
    g_autofree char *typed = dashes ? g_strndup(dashes + 3, strcspn(dashes + 3, "=")) : NULL;
    const char *nearest = typed && cause->code == G_OPTION_ERROR_UNKNOWN_OPTION
                              ? farm_text_nearest(typed, (const char **)names->pdata)
                              : NULL;
    if (nearest)
        farm_fail(error, FARM_ERROR_INPUT, "%s; did you mean --%s?", cause->message, nearest);
    else
        farm_fail(error, FARM_ERROR_INPUT, "%s; see `%s --help`", cause->message, usage->name);
}

static const GOptionEntry *find_entry(const GOptionEntry *entries, const char *word)
{
    for (const GOptionEntry *entry = entries; entry && entry->long_name && *word == '-'; entry++)
        if (word[1] == '-' ? g_str_equal(word + 2, entry->long_name)
                           : word[1] && word[1] == entry->short_name)
            return entry;
    return NULL;
}

/* GLib reads -j4 as the two options -j and -4. */
static GStrv detach_values(const GOptionEntry *entries, char **args)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (; *args && !g_str_equal(*args, "--"); args++) {
        const GOptionEntry *entry = find_entry(entries, *args);
        bool takes_value = entry && entry->arg != G_OPTION_ARG_NONE;
        if (takes_value && (*args)[1] != '-' && (*args)[2]) {
            g_strv_builder_add_many(words, (char[]){'-', entry->short_name, '\0'}, *args + 2, NULL);
            continue;
        }
        g_strv_builder_add(words, *args);
        if (takes_value && args[1])
            g_strv_builder_add(words, *++args);
    }
    g_strv_builder_addv(words, (const char **)args);
    return g_strv_builder_end(words);
}

GStrv farm_options_parse(const FarmUsage *usage, const GOptionEntry *entries, char **args,
                         GError **error)
{
    g_auto(GStrv) operands = NULL;
    const GOptionEntry rest[] = {
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &operands, NULL, usage->operands},
        G_OPTION_ENTRY_NULL};
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_set_prgname(usage->name);
    g_option_context_set_summary(context, usage->summary);
    g_option_context_set_description(context, usage->details);
    g_option_context_add_main_entries(context, rest, NULL);
    if (entries)
        g_option_context_add_main_entries(context, entries, NULL);

    g_auto(GStrv) copy = detach_values(entries, args);
    g_autoptr(GError) cause = NULL;
    if (!g_option_context_parse_strv(context, &copy, &cause)) {
        fail_unknown_option(usage, entries, cause, error);
        return NULL;
    }

    size_t count = operands ? g_strv_length(operands) : 0;
    if (count < usage->min_operands)
        farm_fail(error, FARM_ERROR_INPUT, "usage: %s %s; see `%s --help`", usage->name,
                  usage->operands, usage->name);
    else if (count > usage->max_operands)
        farm_fail(error, FARM_ERROR_INPUT, "unexpected argument '%s'; see `%s --help`",
                  operands[usage->max_operands], usage->name);
    else
        return operands ? g_steal_pointer(&operands) : g_new0(char *, 1);
    return NULL;
}

bool farm_option_number(const char *option, const char *text, uint32_t min, uint32_t max,
                        uint32_t *value, GError **error)
{
    guint64 number = *value;
    if (text && !g_ascii_string_to_unsigned(text, 10, min, max, &number, NULL))
        return farm_fail(error, FARM_ERROR_INPUT, "%s takes a number from %u to %u, not '%s'",
                         option, min, max, text);
    *value = number;
    return true;
}

bool farm_option_duration(const char *option, const char *text, uint64_t min_ms, uint64_t *ms,
                          GError **error)
{
    if (text && !farm_duration_parse(text, ms, error)) {
        g_prefix_error(error, "%s: ", option);
        return false;
    }
    g_autofree char *least = farm_duration_text(min_ms);
    return *ms >= min_ms ||
           farm_fail(error, FARM_ERROR_INPUT, "%s must be at least %s", option, least);
}

int farm_report_error(const char *program, const GError *error)
{
    g_auto(GStrv) lines = g_strsplit(error->message, "\n", -1);
    fputs(program, stderr);
    for (char **line = lines; *line; line++) {
        g_autofree char *text = farm_text_printable(*line);
        fprintf(stderr, "%s%s\n", line == lines && *program ? ": " : "", text);
    }
    return FARM_EXIT_ERROR;
}
