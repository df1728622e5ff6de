#include "dynamic.h"

#include "json_column.h"
#include "leaves.h"
#include "numbers.h"
#include "storable.h"

#define CODE_NULL PH_STR("\x00")
#define CODE_UINT64 PH_STR("\x04")
#define CODE_INT64 PH_STR("\x0a")
#define CODE_FLOAT32 PH_STR("\x0d")
#define CODE_FLOAT64 PH_STR("\x0e")
#define CODE_BOOL PH_STR("\x2d")
#define CODE_STRING PH_STR("\x15")
#define CODE_ARRAY_OF_DYNAMIC PH_STR("\x1e\x2b\x20")
#define CODE_JSON PH_STR("\x30\x00\x80\x08\x20\x00\x00\x00")

/* A long array's count moves all that is inside it. So that the bytes of deeply nested arrays are
 * not moved hundreds of times, their counts are padded to a fixed size instead. */
#define MAX_MOVING_DEPTH 8
#define PADDED_COUNT PH_STR("\x80\x80\x80\x00")

static void write_coded(struct writer *writer, ph_str code, const void *value, size_t size)
{
    ph_buf_add_str(&writer->out, code);
    ph_buf_add(&writer->out, value, size);
}

/* In the first of these types that holds it. False if none does. */
static bool write_integer(struct writer *writer, ph_str text)
{
    static const struct {
        char code;
        ph_type type;
    } integers[] = {
        {0x0a, {.kind = PH_TYPE_INT, .size = 8}},  {0x04, {.kind = PH_TYPE_UINT, .size = 8}},
        {0x0b, {.kind = PH_TYPE_INT, .size = 16}}, {0x05, {.kind = PH_TYPE_UINT, .size = 16}},
        {0x0c, {.kind = PH_TYPE_INT, .size = 32}}, {0x06, {.kind = PH_TYPE_UINT, .size = 32}},
    };
    struct scalar number = {.kind = SCALAR_NUMBER, .text = text};
    char bytes[MAX_SCALAR_SIZE];
    for (size_t i = 0; i < PH_COUNT(integers); i++) {
        if (number_encode_integer(&integers[i].type, &number,
                                  &(struct scalar_out){.bytes = bytes})) {
            write_coded(writer, (ph_str){&integers[i].code, 1}, bytes, integers[i].type.size);
            return true;
        }
    }
    return false;
}

/* In the first of Decimal64, Decimal128 and Decimal256 that holds it at its own scale, which keeps
 * a column's types few. False if none does. */
static bool write_decimal(struct writer *writer, ph_str text)
{
    static const struct {
        char code;
        char precision;
        size_t size;
    } widths[] = {{0x1a, 18, 8}, {0x1b, 38, 16}, {0x1c, 76, 32}};
    ph_number number;
    if (!ph_number_parse(text, &number))
        return false;
    int64_t scale = PH_MAX(-number.exponent, 0);
    for (size_t i = 0; i < PH_COUNT(widths); i++) {
        ph_type type = {.kind = PH_TYPE_DECIMAL,
                        .size = widths[i].size,
                        .precision = (unsigned)widths[i].precision,
                        .scale = (unsigned)scale};
        char bytes[MAX_SCALAR_SIZE];
        if (scale <= widths[i].precision &&
            number_put_decimal(&type, &number, &(struct scalar_out){.bytes = bytes})) {
            char code[] = {widths[i].code, widths[i].precision, (char)scale};
            write_coded(writer, (ph_str){code, sizeof code}, bytes, type.size);
            return true;
        }
    }
    return false;
}

static const char *write_number(struct writer *writer, const struct encoder *self,
                                ph_json_value value)
{
    ph_str text = ph_json_text(writer->json, value);
    if (value.kind == PH_JSON_INTEGER && write_integer(writer, text))
        return ph_json_end(value);
    if (storable_float_keeps(text) || !ph_json_is_finite(value))
        write_coded(writer, CODE_FLOAT64, &(double){number_nearest_float64(text)}, sizeof(double));
    else if (!write_decimal(writer, text))
        return writer_refuse_change(writer, self->type, value.start,
                                    "no type of number can hold it");
    return ph_json_end(value);
}

/* A number stays a number. Any other typed value is its text, as it would be in JSON. */
static const char *write_typed(struct writer *writer, const struct encoder *self,
                               ph_json_value value)
{
    ph_typed typed = ph_typed_at(value.start);
    switch (typed.tag) {
    case PH_TYPED_UNSIGNED:
    case PH_TYPED_NEGATIVE: {
        uint64_t bits = ph_typed_integer(typed);
        bool is_signed = typed.tag == PH_TYPED_NEGATIVE || bits <= INT64_MAX;
        write_coded(writer, is_signed ? CODE_INT64 : CODE_UINT64, &bits, sizeof bits);
        break;
    }
    case PH_TYPED_FLOAT32:
        write_coded(writer, CODE_FLOAT32, &(float){(float)ph_typed_real(typed)}, sizeof(float));
        break;
    case PH_TYPED_FLOAT64:
        write_coded(writer, CODE_FLOAT64, typed.payload.data, sizeof(double));
        break;
    case PH_TYPED_DURATION:
        return write_number(writer, self, value);
    default:
        if (typed.tag == PH_TYPED_DECIMAL && write_decimal(writer, typed.payload))
            break;
        ph_buf_add_str(&writer->out, CODE_STRING);
        return leaf_write_string(writer, self, value);
    }
    return ph_json_end(value);
}

static const char *write_dynamic(struct writer *writer, const struct encoder *self,
                                 ph_json_value value, unsigned depth);

static const char *write_array(struct writer *writer, const struct encoder *self,
                               ph_json_value array, unsigned depth)
{
    bool is_padded = depth >= MAX_MOVING_DEPTH;
    ph_buf_add_str(&writer->out, CODE_ARRAY_OF_DYNAMIC);
    size_t offset = writer->out.size;
    size_t count = 0;
    ph_buf_add_str(&writer->out, is_padded ? PADDED_COUNT : PH_STR("\x00"));

    const char *at = ph_json_first(writer->json, array);
    for (; *at != ']'; at = ph_json_next(writer->json, at), count++) {
        at = write_dynamic(writer, self, ph_json_peek(writer->json, at), depth + 1);
        if (!at || !writer_has_room(writer, 0))
            return NULL;
    }
    if (!is_padded)
        writer_put_count(writer, offset, count);
    for (uint8_t *byte = (uint8_t *)writer->out.data + offset; is_padded && count; count >>= 7)
        *byte++ |= count & 0x7f;
    return at + 1;
}

static const char *write_dynamic(struct writer *writer, const struct encoder *self,
                                 ph_json_value value, unsigned depth)
{
    switch (value.kind) {
    case PH_JSON_ARRAY:
        return write_array(writer, self, value, depth);
    case PH_JSON_OBJECT:
        ph_buf_add_str(&writer->out, CODE_JSON);
        return json_column_write(writer, self, value);
    case PH_JSON_STRING:
        ph_buf_add_str(&writer->out, CODE_STRING);
        return leaf_write_string(writer, self, value);
    case PH_JSON_TYPED:
        return write_typed(writer, self, value);
    case PH_JSON_INTEGER:
    case PH_JSON_REAL:
        return write_number(writer, self, value);
    case PH_JSON_FALSE:
    case PH_JSON_TRUE:
        ph_buf_add_str(&writer->out, CODE_BOOL);
        ph_buf_add_byte(&writer->out, value.kind == PH_JSON_TRUE);
        break;
    default:
        ph_buf_add_str(&writer->out, CODE_NULL);
    }
    return ph_json_end(value);
}

const char *dynamic_write(struct writer *writer, const struct encoder *self, ph_json_value value)
{
    return write_dynamic(writer, self, value, 0);
}

bool dynamic_write_text(struct writer *writer, const struct encoder *self, ph_str text)
{
    ph_buf_add_str(&writer->out, CODE_STRING);
    return leaf_write_string_text(writer, self, text);
}
