#include "shard/formats/format.h"

#include "shard/formats/reading.h"

static const FarmFormat exit_format = {.name = "exit", .source = FARM_SOURCE_EXIT_CODE};

static const FarmFormat *const formats[] = {
    &exit_format,
    &farm_result_lines_format,
    &farm_tap_format,
    &farm_junit_format,
    &farm_cargo_format,
    &farm_go_format,
    &farm_say_hi_format,
    &farm_desk_format,
    &farm_shani_steps_format,
    &farm_shani_slot_test_format,
};

const FarmFormat *farm_format_find(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (g_str_equal(formats[i]->name, name))
            return formats[i];
    return NULL;
}

const char **farm_format_names(void)
{
    const char **names = g_new0(const char *, G_N_ELEMENTS(formats) + 1);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        names[i] = formats[i]->name;
    return names;
}
