#include "tests/fuzz/notation.h"

#include <zstd.h>

enum {
    MAX_DEPTH = 16,
    MAX_REPETITION = 70 * 1000,
};

const ProtobufCMessageDescriptor *const fuzz_record_types[] = {
    &farm__plan_entry__descriptor, &farm__tree_entry__descriptor,     &farm__unit__descriptor,
    &farm__case__descriptor,       &farm__coverage_entry__descriptor, NULL};

typedef struct {
    ProtobufCMessage *message;
    bool is_record;   /* of the blob below it */
    GString *content; /* of a blob */
} Frame;

typedef struct {
    Frame frames[MAX_DEPTH], *top;
    const GArray *tasks;
    Farm__Blob *last_blob;
} Builder;

Farm__Blob *fuzz_blob(const GString *content)
{
    static ZSTD_CCtx *packer;
    if (!packer) {
        packer = ZSTD_createCCtx();
        ZSTD_CCtx_setParameter(packer, ZSTD_c_checksumFlag, 1);
    }
    Farm__Blob *blob = farm_message_new(&farm__blob__descriptor);
    blob->digest =
        g_compute_checksum_for_data(G_CHECKSUM_SHA256, (guchar *)content->str, content->len);
    blob->size = content->len;
    size_t room = ZSTD_compressBound(content->len);
    blob->packed.data = g_malloc(room);
    blob->packed.len = ZSTD_compress2(packer, blob->packed.data, room, content->str, content->len);
    return blob;
}

GString *fuzz_value(const char *value)
{
    GString *bytes = g_string_new(NULL);
    if (g_ascii_isalnum(*value) && value[1] == '*' && g_ascii_isdigit(value[2])) {
        g_string_set_size(bytes, MIN(g_ascii_strtoull(value + 2, NULL, 10), MAX_REPETITION));
        memset(bytes->str, *value, bytes->len);
        return bytes;
    }
    for (const char *at = value; *at; at++) {
        char byte = *at;
        if (byte == '%' && g_ascii_isxdigit(at[1]) && g_ascii_isxdigit(at[2])) {
            byte = (char)(g_ascii_xdigit_value(at[1]) * 16 + g_ascii_xdigit_value(at[2]));
            at += 2;
        }
        g_string_append_c(bytes, byte);
    }
    return bytes;
}

static void set_bytes(ProtobufCBinaryData *place, const void *data, size_t size)
{
    g_free(place->data);
    *place = (ProtobufCBinaryData){size, g_memdup2(data, size)};
}

static GString *content_of(Frame *frame)
{
    if (!frame->content)
        frame->content = g_string_new(NULL);
    return frame->content;
}

/* After each addition, so that later words can spoil the blob. */
static void fill_blob(Builder *builder)
{
    Farm__Blob *blob = (Farm__Blob *)builder->top->message;
    farm_message_free(builder->last_blob);
    const Farm__Blob *made = builder->last_blob = fuzz_blob(builder->top->content);
    bool fits =
        made->packed.len <= FARM_IN_PLACE_PACKED_BYTES && made->size <= FARM_IN_PLACE_PLAIN_BYTES;
    farm_message_set_text(&blob->digest, made->digest);
    blob->size = made->size;
    set_bytes(&blob->packed, made->packed.data, fits ? made->packed.len : 0);
}

static size_t width_of(ProtobufCType type)
{
    switch (type) {
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
        return sizeof(uint64_t);
    default:
        return sizeof(uint32_t);
    }
}

/* Where the field's next value goes, or NULL if its oneof is taken. */
static void *place_of(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    void *place = G_STRUCT_MEMBER_P(message, field->offset);
    void *quantifier = G_STRUCT_MEMBER_P(message, field->quantifier_offset);
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) {
        uint32_t *chosen = quantifier;
        if (*chosen && *chosen != field->id)
            return NULL;
        *chosen = field->id;
    }
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return place;
    size_t *count = quantifier, width = width_of(field->type);
    char **items = place;
    *items = g_realloc_n(*items, *count + 1, width);
    return memset(*items + (*count)++ * width, 0, width);
}

static uint64_t number_of(const Builder *builder, const ProtobufCFieldDescriptor *field,
                          const char *value)
{
    const ProtobufCEnumValue *named =
        field->type == PROTOBUF_C_TYPE_ENUM
            ? protobuf_c_enum_descriptor_get_value_by_name(field->descriptor, value)
            : NULL;
    if (named)
        return named->value;
    uint64_t number = g_ascii_strtoull(value + (*value == '#'), NULL, 10);
    const GArray *tasks = builder->tasks;
    return *value == '#' && tasks && tasks->len
               ? g_array_index(tasks, uint64_t, number % tasks->len)
               : number;
}

static void set_field(Builder *builder, const ProtobufCFieldDescriptor *field, const char *value)
{
    void *place = place_of(builder->top->message, field);
    if (!place)
        return;
    g_autoptr(GString) bytes = fuzz_value(value);
    const Farm__Blob *blob = g_str_equal(value, "@") ? builder->last_blob : NULL;
    const char *text = blob ? blob->digest : bytes->str;
    if (field->type == PROTOBUF_C_TYPE_STRING && field->label == PROTOBUF_C_LABEL_REPEATED)
        *(char **)place = g_strdup(text);
    else if (field->type == PROTOBUF_C_TYPE_STRING)
        farm_message_set_text(place, text);
    else if (field->type == PROTOBUF_C_TYPE_BYTES && blob)
        set_bytes(place, blob->packed.data, blob->packed.len);
    else if (field->type == PROTOBUF_C_TYPE_BYTES)
        set_bytes(place, bytes->str, bytes->len);
    else if (width_of(field->type) == sizeof(uint64_t))
        *(uint64_t *)place = number_of(builder, field, value);
    else
        *(uint32_t *)place = (uint32_t)number_of(builder, field, value);
}

static const ProtobufCMessageDescriptor *record_type(const ProtobufCMessageDescriptor *within,
                                                     const char *name)
{
    for (size_t i = 0; within == &farm__blob__descriptor && fuzz_record_types[i]; i++)
        if (g_str_equal(fuzz_record_types[i]->short_name, name))
            return fuzz_record_types[i];
    return NULL;
}

static void open_frame(Builder *builder, const char *name)
{
    ProtobufCMessage *message = builder->top->message;
    const ProtobufCMessageDescriptor *record = record_type(message->descriptor, name);
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(message->descriptor, name);
    void **place =
        field && field->type == PROTOBUF_C_TYPE_MESSAGE ? place_of(message, field) : NULL;
    if (place && !*place)
        *place = farm_message_new(field->descriptor);
    if (place)
        *++builder->top = (Frame){.message = *place};
    else if (record)
        *++builder->top = (Frame){farm_message_new(record), .is_record = true};
}

static void close_frame(Builder *builder)
{
    Frame closed = *builder->top--;
    if (closed.content)
        g_string_free(closed.content, TRUE);
    if (!closed.is_record)
        return;
    fuzz_append_record(closed.message, content_of(builder->top), NULL);
    farm_message_free(closed.message);
    fill_blob(builder);
}

static void take_word(Builder *builder, const char *word)
{
    g_autofree char *name = g_strndup(word, strcspn(word, "={"));
    const char *sign = word + strlen(name);
    const ProtobufCMessageDescriptor *type = builder->top->message->descriptor;
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(type, name);
    if (*word == '}' && builder->top > builder->frames) {
        close_frame(builder);
    } else if (*sign == '{' && builder->top < &builder->frames[MAX_DEPTH - 1]) {
        open_frame(builder, name);
    } else if (*sign == '=' && field && field->type != PROTOBUF_C_TYPE_MESSAGE) {
        set_field(builder, field, sign + 1);
    } else if (*sign == '=' && type == &farm__blob__descriptor && g_str_equal(name, "text")) {
        g_autoptr(GString) bytes = fuzz_value(sign + 1);
        fuzz_append_text(bytes->str, bytes->len, content_of(builder->top));
        fill_blob(builder);
    }
}

static void *build(const ProtobufCMessageDescriptor *type, char *const *words, size_t n_words,
                   const GArray *tasks, const ProtobufCMessageDescriptor **open_type)
{
    Builder builder = {{{.message = farm_message_new(type)}}, builder.frames, .tasks = tasks};
    for (size_t i = 0; i < n_words; i++)
        take_word(&builder, words[i]);
    *open_type = builder.top->message->descriptor;
    while (builder.top > builder.frames)
        close_frame(&builder);
    farm_message_free(builder.last_blob);
    return builder.top->message;
}

const ProtobufCMessageDescriptor *fuzz_type_after(const ProtobufCMessageDescriptor *type,
                                                  char *const *words, size_t n_words)
{
    farm_message_free(build(type, words, n_words, NULL, &type));
    return type;
}

void *fuzz_message(const ProtobufCMessageDescriptor *type, const char *line, const GArray *tasks)
{
    g_auto(GStrv) words = g_strsplit(line, " ", -1);
    void *built = build(type, words, g_strv_length(words), tasks, &type);
    void *decoded = farm_message_copy(built);
    farm_message_free(built);
    return decoded;
}

GString *fuzz_records(const ProtobufCMessageDescriptor *type, const char *lines)
{
    GString *records = g_string_new(NULL);
    g_auto(GStrv) each = g_strsplit(lines, "\n", -1);
    for (char **line = each; *line; line++) {
        if (**line == '!') {
            g_autoptr(GString) bytes = fuzz_value(*line + 1);
            fuzz_append_text(bytes->str, bytes->len, records);
        } else if (**line) {
            void *record = fuzz_message(type, *line, NULL);
            fuzz_append_record(record, records, NULL);
            farm_message_free(record);
        }
    }
    return records;
}
