#include "tests/fuzz/mutation.h"

#include "tests/fuzz/notation.h"

static const char *const numbers[] = {"0",
                                      "1",
                                      "1",
                                      "2",
                                      "3",
                                      "7",
                                      "100",
                                      "1000",
                                      "65536",
                                      "2147483647",
                                      "#0",
                                      "#1",
                                      "#2",
                                      "#3",
                                      "#4",
                                      "#5",
                                      "4294967295",
                                      "3000000000000",
                                      "9223372036854775807",
                                      "9223372036854775808",
                                      "-1"};
static const char *const texts[] = {
    "",       "a",       "b",     "a/b",     "..",   "../a",
    "/a",     "*",       "$a",    "farm:a",  "%FF",  "%0A",
    "%1B[m",  "%C3%A9",  "@",     "0*64",    "a*40", "c*40",
    "x*5000", "x*70000", "1",     "exit",    "tap",  "arch",
    "os",     "x86_64",  "linux", "windows", "kvm",  "00000000-0000-4000-8000-000000000001"};

static guint below(GRand *random, size_t count)
{
    return g_rand_int(random) % count;
}

#define ANY_OF(random, array) (array)[below(random, G_N_ELEMENTS(array))]

static const char *any_value(const ProtobufCFieldDescriptor *field, GRand *random)
{
    if (field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_BYTES)
        return ANY_OF(random, texts);
    if (field->type == PROTOBUF_C_TYPE_BOOL)
        return below(random, 4) ? "1" : "0";
    if (field->type != PROTOBUF_C_TYPE_ENUM || below(random, 4) == 0)
        return ANY_OF(random, numbers);
    const ProtobufCEnumDescriptor *names = field->descriptor;
    return names->values[below(random, names->n_values)].name;
}

static void add_any_field(GString *text, const ProtobufCMessageDescriptor *type, GRand *random)
{
    if (type->n_fields == 0)
        return;
    const ProtobufCFieldDescriptor *field = &type->fields[below(random, type->n_fields)];
    const char *name = field->name;
    const ProtobufCMessageDescriptor *inner =
        field->type == PROTOBUF_C_TYPE_MESSAGE ? field->descriptor : NULL;
    if (type == &farm__blob__descriptor && below(random, 4)) {
        inner = fuzz_record_types[below(random, g_strv_length((char **)fuzz_record_types))];
        name = inner->short_name;
    }
    if (!inner) {
        g_string_append_printf(text, " %s=%s", name, any_value(field, random));
        return;
    }
    g_string_append_printf(text, " %s{", name);
    for (guint n_fields = below(random, 4); n_fields > 0; n_fields--)
        add_any_field(text, inner, random);
    g_string_append(text, " }");
}

/* Gives a word another value, removes it, or adds a field after it. */
static char *change_line(const ProtobufCMessageDescriptor *type, const char *line, GRand *random)
{
    g_auto(GStrv) words = g_strsplit(*line ? line : " ", " ", -1);
    guint place = below(random, g_strv_length(words)), choice = below(random, 6);
    type = fuzz_type_after(type, words, place + 1);
    g_autofree char *name = g_strndup(words[place], strcspn(words[place], "="));
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(type, name);

    GString *word = g_string_new_len(NULL, 0);
    if (field && choice < 3) {
        g_string_printf(word, "%s=%s", name, any_value(field, random));
    } else if (!field || choice > 3) {
        g_string_assign(word, words[place]);
        add_any_field(word, type, random);
    }
    g_free(words[place]);
    words[place] = g_string_free(word, FALSE);
    return g_strjoinv(" ", words);
}

char *fuzz_mutate(const ProtobufCMessageDescriptor *type, const char *lines, size_t size,
                  unsigned seed)
{
    g_autofree char *text = g_strndup(lines, size);
    if (!text || !*text)
        return NULL;
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_auto(GStrv) each = g_strsplit(text, "\n", -1);
    guint n_lines = g_strv_length(each), choice = below(random, 10);
    char **line = &each[below(random, n_lines)];
    const char *other = each[below(random, n_lines)];

    g_autofree char *old = *line;
    if (choice == 0)
        *line = g_strdup("");
    else if (choice <= 2)
        *line = g_strconcat(other, "\n", old, NULL);
    else
        *line = change_line(type, old, random);
    return g_strjoinv("\n", each);
}
