#include "json_print.h"

#include "addresses.h"
#include "times.h"

#include <arpa/inet.h>
#include <endian.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* The server takes text for epoch seconds under every date_time_input_format if it has so many. */
#define FIRST_EPOCH_TEXT ((int64_t)1000000000)
#define END_OF_EPOCH_TEXT ((int64_t)10000000000)

typedef struct {
    ph_str bytes;
    size_t at;
    ph_buf *out;
    bool is_utf8;
} printer;

static const char *take(printer *self, size_t size)
{
    self->at += size;
    return self->bytes.data + self->at - size;
}

static size_t take_count(printer *self)
{
    uint64_t count;
    return ph_read_varint(self->bytes, &self->at, &count) ? count : 0;
}

static void add_typed_value(ph_buf *out, ph_typed_tag tag, const void *payload, size_t size)
{
    ph_typed_add_json((ph_typed){tag, {payload, size}}, out);
}

/* ---- Scalars ---- */

static int64_t integer_of(const char *bytes, size_t size, bool is_signed)
{
    int64_t integer = is_signed && (uint8_t)bytes[size - 1] >= 0x80 ? -1 : 0;
    memcpy(&integer, bytes, size);
    return integer;
}

/* What a 64-bit integer cannot hold is quoted, or the server would read it as a float. */
static void add_exact_number(ph_buf *out, const ph_type *type, const char *bytes)
{
    ph_uint256 magnitude;
    bool negative = ph_magnitude_of(bytes, type->size, type->kind != PH_TYPE_UINT, &magnitude);
    bool is_quoted = type->kind == PH_TYPE_DECIMAL || type->size > sizeof(int64_t);
    if (is_quoted)
        ph_buf_add_byte(out, '"');
    ph_add_scaled(out, negative, magnitude, (int32_t)type->scale);
    if (is_quoted)
        ph_buf_add_byte(out, '"');
}

static void add_float(ph_buf *out, const ph_type *type, const char *bytes)
{
    double real;
    if (type->size == sizeof real) {
        memcpy(&real, bytes, sizeof real);
    } else {
        float narrow = 0;
        memcpy((char *)&narrow + sizeof narrow - type->size, bytes, type->size);
        real = narrow;
    }
    if (isfinite(real))
        add_typed_value(out, PH_TYPED_FLOAT64, &real, sizeof real);
    else
        ph_buf_printf(out, "\"%s\"", isnan(real) ? "nan" : real < 0 ? "-inf" : "inf");
}

static ph_typed_time time_of(const ph_type *type, int64_t ticks)
{
    int64_t per_second = (int64_t)ph_powers_of_ten[type->scale];
    int64_t rest = ticks % per_second;
    return (ph_typed_time){
        ticks / per_second - (rest < 0),
        (uint32_t)((rest < 0 ? rest + per_second : rest) * (PH_NANOS_PER_SECOND / per_second)),
    };
}

/* A bare number in a DateTime64 has meant ticks or seconds, depending on the server's version. An
 * offset is read only under best_effort, so it is kept for a repeated hour. */
static void add_datetime(ph_buf *out, const struct encoder *encoder, const char *bytes)
{
    const ph_type *type = encoder->type;
    if (type->size == sizeof(uint32_t)) {
        ph_buf_printf(out, "%" PRId64, integer_of(bytes, type->size, false));
        return;
    }
    ph_typed_time time = time_of(type, integer_of(bytes, type->size, true));
    const ph_zone *zone = times_printing_zone(type, &encoder->rules);
    ph_typed_time local = {ph_zone_to_local(zone, time.seconds), time.nanoseconds};
    if (time.seconds >= FIRST_EPOCH_TEXT && time.seconds < END_OF_EPOCH_TEXT)
        ph_buf_printf(out, "\"%" PRId64 ".%09" PRIu32 "\"", time.seconds, time.nanoseconds);
    else if (ph_zone_to_utc(zone, local.seconds) == time.seconds)
        add_typed_value(out, PH_TYPED_LOCAL_TIMESTAMP, &local, sizeof local);
    else
        add_typed_value(out, PH_TYPED_TIMESTAMP, &time, sizeof time);
}

static void add_address(ph_buf *out, const ph_type *type, const char *bytes)
{
    char text[INET6_ADDRSTRLEN];
    if (type->kind == PH_TYPE_IPV4)
        inet_ntop(AF_INET, &(uint32_t){htobe32((uint32_t)integer_of(bytes, type->size, false))},
                  text, sizeof text);
    else
        inet_ntop(AF_INET6, bytes, text, sizeof text);
    ph_buf_printf(out, "\"%s\"", text);
}

static void print_string(printer *self, ph_str text)
{
    self->is_utf8 &= ph_is_utf8(text);
    ph_buf_add_json_string(self->out, text);
}

static ph_str name_in_enum(const ph_type *type, const char *bytes)
{
    ph_enum_member wanted = {.value = (int16_t)integer_of(bytes, type->size, true)};
    const ph_enum_member *member =
        bsearch(&wanted, type->members, type->member_count, sizeof wanted, ph_enum_compare_values);
    return member ? member->name : (ph_str){0};
}

static void print_scalar(printer *self, const struct encoder *encoder)
{
    const ph_type *type = encoder->type;
    const char *bytes = take(self, type->size);
    ph_typed_time time = {0};
    char uuid[MAX_SCALAR_SIZE];
    switch (type->kind) {
    case PH_TYPE_FLOAT:
        add_float(self->out, type, bytes);
        break;
    case PH_TYPE_BOOL:
        ph_buf_add_str(self->out, *bytes ? PH_STR("true") : PH_STR("false"));
        break;
    case PH_TYPE_ENUM:
        print_string(self, name_in_enum(type, bytes));
        break;
    case PH_TYPE_DATE:
        time.seconds =
            integer_of(bytes, type->size, type->size == sizeof(int32_t)) * PH_SECONDS_PER_DAY;
        add_typed_value(self->out, PH_TYPED_DATE, &time, sizeof time);
        break;
    case PH_TYPE_DATETIME:
        add_datetime(self->out, encoder, bytes);
        break;
    case PH_TYPE_TIME:
        time = time_of(type, integer_of(bytes, type->size, true));
        add_typed_value(self->out, PH_TYPED_TIME, &time, sizeof time);
        break;
    case PH_TYPE_UUID:
        address_put_uuid(bytes, &(struct scalar_out){.bytes = uuid}); /* which is its own inverse */
        add_typed_value(self->out, PH_TYPED_UUID, uuid, PH_UUID_SIZE);
        break;
    case PH_TYPE_IPV4:
    case PH_TYPE_IPV6:
        add_address(self->out, type, bytes);
        break;
    default:
        add_exact_number(self->out, type, bytes);
    }
}

/* ---- Any type ---- */

static void print(printer *self, const struct encoder *encoder);

/* A Tuple is printed by position. The server allows only String for the names of a Map. */
static void print_parts(printer *self, const struct encoder *encoder)
{
    const ph_type *type = encoder->type;
    bool is_map = type->kind == PH_TYPE_MAP;
    size_t count =
        type->kind == PH_TYPE_TUPLE ? type->child_count : take_count(self) * type->child_count;
    ph_buf_add_byte(self->out, is_map ? '{' : '[');
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            ph_buf_add_byte(self->out, is_map && i % 2 ? ':' : ',');
        print(self, &encoder->children[i % type->child_count]);
    }
    ph_buf_add_byte(self->out, is_map ? '}' : ']');
}

static void print_or_null(printer *self, const struct encoder *encoder)
{
    uint8_t index = (uint8_t)*take(self, 1);
    if (index < encoder->type->child_count)
        print(self, &encoder->children[index]);
    else
        ph_buf_add_str(self->out, PH_STR("null"));
}

static void print(printer *self, const struct encoder *encoder)
{
    ph_str text = {.size = encoder->type->size};
    switch (encoder->type->kind) {
    case PH_TYPE_FIXED_STRING:
        text.data = take(self, text.size);
        while (text.size && !text.data[text.size - 1])
            text.size--;
        print_string(self, text);
        break;
    case PH_TYPE_STRING:
        text.size = take_count(self);
        print_string(self, (ph_str){take(self, text.size), text.size});
        break;
    case PH_TYPE_DYNAMIC:
    case PH_TYPE_JSON:
        text.size = take_count(self);
        ph_buf_add_str(self->out,
                       text.size ? (ph_str){take(self, text.size), text.size} : PH_STR("null"));
        break;
    case PH_TYPE_NULLABLE:
    case PH_TYPE_VARIANT:
        print_or_null(self, encoder);
        break;
    case PH_TYPE_ARRAY:
    case PH_TYPE_MAP:
    case PH_TYPE_TUPLE:
        print_parts(self, encoder);
        break;
    default:
        print_scalar(self, encoder);
    }
}

bool json_print_value(const struct encoder *encoder, ph_str value, ph_buf *out)
{
    printer self = {.bytes = value, .out = out, .is_utf8 = true};
    print(&self, encoder);
    return self.is_utf8;
}
