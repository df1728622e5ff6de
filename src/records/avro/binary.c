#include "binary.h"

#include "output.h"

struct reader {
    struct avro_input input;
    struct decoding out;
    uint64_t empty_values; /* so far */
};

static bool read_record(struct reader *self, const struct avro_type *type);
static bool read_blocks(struct reader *self, const struct avro_type *type);

/* ---- Scalars ---- */

PH_INLINE bool read_boolean(struct reader *self)
{
    ph_str byte;
    if (!avro_take_fixed(&self->input, 1, &byte))
        return false;
    uint8_t value = (uint8_t)byte.data[0];
    if (PH_UNLIKELY(value > 1))
        return ph_fail(self->out.error, "a boolean is %u, and not 0 or 1", value) ||
               ph_summarize(self->out.error, "a boolean is not 0 or 1");
    ph_build_bool(&self->out.builder, value);
    return true;
}

PH_INLINE bool take_copy(struct reader *self, void *value, size_t size)
{
    ph_str bytes;
    if (!avro_take_fixed(&self->input, size, &bytes))
        return false;
    memcpy(value, bytes.data, size);
    return true;
}

PH_INLINE bool read_float(struct reader *self)
{
    float value;
    if (!take_copy(self, &value, sizeof value))
        return false;
    ph_build_float32(&self->out.builder, value);
    return true;
}

PH_INLINE bool read_double(struct reader *self)
{
    double value;
    if (!take_copy(self, &value, sizeof value))
        return false;
    ph_build_float64(&self->out.builder, value);
    return true;
}

#define NOT_UTF8 "a string is not UTF-8"

static bool take_key(struct reader *self, ph_str *key)
{
    return avro_take_bytes(&self->input, key) &&
           (ph_is_utf8(*key) || avro_refuse(self->out.error, NOT_UTF8));
}

PH_INLINE bool read_string(struct reader *self)
{
    ph_str text;
    return avro_take_bytes(&self->input, &text) &&
           (ph_build_if_text(&self->out.builder, text) || avro_refuse(self->out.error, NOT_UTF8));
}

/* The branch of a union or the symbol of an enum, by its number. NULL on failure. */
PH_INLINE const struct avro_member *take_member(struct reader *self, const struct avro_type *type)
{
    int64_t index;
    if (!avro_take_long(&self->input, &index))
        return NULL;
    if (PH_LIKELY((uint64_t)index < type->member_count))
        return &type->members[index];
    const char *kind = type->kind == AVRO_ENUM ? "enum" : "union";
    ph_fail(self->out.error, "the %s has no index %jd among its %zu %s", kind, (intmax_t)index,
            type->member_count, type->kind == AVRO_ENUM ? "symbols" : "branches");
    ph_summarize(self->out.error, "the %s has no such index", kind);
    return NULL;
}

PH_INLINE bool read_enum(struct reader *self, const struct avro_type *type)
{
    const struct avro_member *symbol = take_member(self, type);
    if (symbol)
        ph_build_enum(&self->out.builder, symbol->name, (int32_t)(symbol - type->members));
    return symbol != NULL;
}

/* ---- Any value ---- */

/* Inlined into its callers, so that a scalar costs no call. */
PH_INLINE bool read_value(struct reader *self, const struct avro_type *type)
{
    if (type->kind == AVRO_UNION) {
        const struct avro_member *branch = take_member(self, type);
        if (!branch)
            return false;
        type = branch->type;
        avro_build_branch(&self->out, type);
    }
    int64_t integer;
    ph_str bytes;
    switch (type->kind) {
    case AVRO_NULL:
        ph_build_null(&self->out.builder);
        return true;
    case AVRO_BOOLEAN:
        return read_boolean(self);
    case AVRO_INT:
    case AVRO_LONG:
        return avro_take_long(&self->input, &integer) &&
               avro_build_integer(&self->out, type, integer);
    case AVRO_FLOAT:
        return read_float(self);
    case AVRO_DOUBLE:
        return read_double(self);
    case AVRO_BYTES:
        return avro_take_bytes(&self->input, &bytes) && avro_build_bytes(&self->out, type, bytes);
    case AVRO_STRING:
        return read_string(self);
    case AVRO_FIXED:
        return avro_take_fixed(&self->input, type->size, &bytes) &&
               avro_build_bytes(&self->out, type, bytes);
    case AVRO_ENUM:
        return read_enum(self, type);
    case AVRO_RECORD:
        return read_record(self, type);
    default:
        return read_blocks(self, type);
    }
}

/* ---- Records, arrays and maps ---- */

/* Keeps the time that a record takes in proportion to its bytes. */
static bool count_empty_values(struct reader *self, uint64_t count)
{
    self->empty_values += count;
    return self->empty_values <= AVRO_MAX_EMPTY_VALUES ||
           ph_fail(self->out.error, "more than %d values take no bytes", AVRO_MAX_EMPTY_VALUES);
}

static bool read_record(struct reader *self, const struct avro_type *type)
{
    ph_build_begin_object(&self->out.builder);
    if (!avro_check_builder(&self->out) ||
        (type->is_empty && !count_empty_values(self, type->member_count)))
        return false;
    const struct avro_member *end = type->members + type->member_count;
    for (const struct avro_member *field = type->members; field < end; field++) {
        ph_build_name(&self->out.builder, field->key);
        if (!read_value(self, field->type) || !avro_check_builder(&self->out))
            return avro_fail_in_member(&self->out, field->name);
    }
    ph_build_end_object(&self->out.builder);
    return true;
}

/* An array's item, or a map's entry. */
PH_INLINE bool read_item(struct reader *self, const struct avro_type *type, size_t index)
{
    ph_str key = {0};
    if (type->kind == AVRO_MAP) {
        if (!take_key(self, &key))
            return false;
        ph_build_key(&self->out.builder, key);
    }
    if (read_value(self, type->item) && avro_check_builder(&self->out))
        return true;
    return type->kind == AVRO_MAP ? avro_fail_in_entry(&self->out, key)
                                  : decoding_fail_in_item(&self->out, index);
}

static bool check_count(struct reader *self, const struct avro_type *type, uint64_t count)
{
    if (type->kind == AVRO_ARRAY && type->item->is_empty)
        return count_empty_values(self, count);
    return count <= ph_cursor_left(&self->input.rest) ||
           ph_fail(self->out.error, AVRO_TRUNCATED " for a count of %ju", (uintmax_t)count) ||
           ph_summarize(self->out.error, AVRO_TRUNCATED " for the count of items");
}

static bool read_blocks(struct reader *self, const struct avro_type *type)
{
    bool is_map = type->kind == AVRO_MAP;
    ph_builder *builder = &self->out.builder;
    if (!(is_map ? ph_build_begin_object(builder) : ph_build_begin_array(builder)))
        return avro_check_builder(&self->out);
    for (size_t index = 0;;) {
        struct avro_block block;
        if (!avro_take_block(&self->input, &block))
            return false;
        if (block.count == 0)
            break;
        if (!check_count(self, type, block.count))
            return false;
        for (size_t end = index + block.count; index < end; index++)
            if (!read_item(self, type, index))
                return false;
        if (block.end && block.end != self->input.rest.at)
            return ph_fail(self->out.error, "a block's size is not that of its items");
    }
    if (is_map)
        ph_build_end_object(builder);
    else
        ph_build_end_array(builder);
    return true;
}

bool avro_read_binary(const struct avro_types *types, ph_str *input, size_t limit, ph_document *out,
                      ph_error *error)
{
    struct reader self = {.input = {.rest = ph_cursor_of(*input), .error = error}};
    avro_start(&self.out, types, out, limit, error);
    if (!avro_finish(&self.out, read_value(&self, types->root)))
        return false;
    *input = (ph_str){self.input.rest.at, ph_cursor_left(&self.input.rest)};
    return true;
}
