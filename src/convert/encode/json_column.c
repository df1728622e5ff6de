#include "json_column.h"

#include "addresses.h"
#include "containers.h"
#include "numbers.h"
#include "storable.h"
#include "times.h"

#include <arpa/inet.h>
#include <endian.h>
#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>

/* ---- RowBinary back to JSON, in spellings that the server's typed paths read exactly ---- */

/* The server takes text for epoch seconds under every date_time_input_format if it has so many. */
#define FIRST_EPOCH_TEXT ((int64_t)1000000000)
#define END_OF_EPOCH_TEXT ((int64_t)10000000000)

struct printer {
    ph_str bytes;
    size_t at;
    ph_buf *out;
    bool is_utf8;
};

static const char *take(struct printer *self, size_t size)
{
    self->at += size;
    return self->bytes.data + self->at - size;
}

static size_t take_count(struct printer *self)
{
    uint64_t count;
    return ph_read_varint(self->bytes, &self->at, &count) ? count : 0;
}

static void add_as_typed(ph_buf *out, ph_typed_tag tag, const void *payload, size_t size)
{
    ph_typed_add_json((ph_typed){.tag = tag, .payload = {payload, size}}, out);
}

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
        add_as_typed(out, PH_TYPED_FLOAT64, &real, sizeof real);
    else
        ph_buf_printf(out, "\"%s\"", isnan(real) ? "nan" : real < 0 ? "-inf" : "inf");
}

static ph_typed_time time_of(const ph_type *type, int64_t ticks)
{
    int64_t per_second = (int64_t)ph_powers_of_ten[type->scale];
    int64_t rest = ticks % per_second;
    return (ph_typed_time){
        .seconds = ticks / per_second - (rest < 0),
        .nanoseconds =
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
    ph_typed_time local = {.seconds = ph_zone_to_local(zone, time.seconds),
                           .nanoseconds = time.nanoseconds};
    if (time.seconds >= FIRST_EPOCH_TEXT && time.seconds < END_OF_EPOCH_TEXT)
        ph_buf_printf(out, "\"%" PRId64 ".%09" PRIu32 "\"", time.seconds, time.nanoseconds);
    else if (ph_zone_to_utc(zone, local.seconds) == time.seconds)
        add_as_typed(out, PH_TYPED_LOCAL_TIMESTAMP, &local, sizeof local);
    else
        add_as_typed(out, PH_TYPED_TIMESTAMP, &time, sizeof time);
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

static void print_string(struct printer *self, ph_str text)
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

static void print_scalar(struct printer *self, const struct encoder *encoder)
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
        add_as_typed(self->out, PH_TYPED_DATE, &time, sizeof time);
        break;
    case PH_TYPE_DATETIME:
        add_datetime(self->out, encoder, bytes);
        break;
    case PH_TYPE_TIME:
        time = time_of(type, integer_of(bytes, type->size, true));
        add_as_typed(self->out, PH_TYPED_TIME, &time, sizeof time);
        break;
    case PH_TYPE_UUID:
        address_put_uuid(bytes, &(struct scalar_out){.bytes = uuid}); /* which is its own inverse */
        add_as_typed(self->out, PH_TYPED_UUID, uuid, PH_UUID_SIZE);
        break;
    case PH_TYPE_IPV4:
    case PH_TYPE_IPV6:
        add_address(self->out, type, bytes);
        break;
    default:
        assert(ph_type_is(type, PH_INTEGER_KINDS | PH_KIND(DECIMAL)));
        add_exact_number(self->out, type, bytes);
    }
}

static void print(struct printer *self, const struct encoder *encoder);

/* A Tuple is printed by position. The server allows only String for the names of a Map. */
static void print_parts(struct printer *self, const struct encoder *encoder)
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

static void print_or_null(struct printer *self, const struct encoder *encoder)
{
    uint8_t index = (uint8_t)*take(self, 1);
    if (index < encoder->type->child_count)
        print(self, &encoder->children[index]);
    else
        ph_buf_add_str(self->out, PH_STR("null"));
}

static void print(struct printer *self, const struct encoder *encoder)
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

/* ---- Finding a typed path ---- */

/* The typed paths that begin with the names that lead to some value. They are sorted, so they are
 * neighbours. */
struct path_range {
    const struct encoder *first;
    size_t count;
    size_t matched; /* bytes of each path */
};

/* The index of the first path that goes on with something after `text`, or with `or_equal`, not
 * before it. */
static size_t search(struct path_range paths, ph_str text, bool or_equal)
{
    size_t low = 0;
    for (size_t high = paths.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const char *rest = paths.first[middle].type->field + paths.matched;
        size_t size = strnlen(rest, text.size);
        int order = memcmp(rest, text.data, size);
        if (order < 0 || (order == 0 && (size < text.size || !or_equal)))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct path_range narrowed(struct path_range paths, ph_str text)
{
    if (!paths.count)
        return paths;
    size_t first = search(paths, text, true);
    return (struct path_range){
        .first = paths.first + first,
        .count = search(paths, text, false) - first,
        .matched = paths.matched + text.size,
    };
}

/* The encoder of the path that ends here, or NULL. */
static const struct encoder *exact_path(struct path_range paths)
{
    return paths.count && !paths.first->type->field[paths.matched] ? paths.first : NULL;
}

/* ---- Paths that may round ----
 *
 * A path holds only so many types in an INSERT. If it is full and has had a fraction, the server
 * makes floats of its later integers; an old server does so even if it is not full. Those paths are
 * kept in a Bloom filter: a mistake can only refuse a wide integer. */

#define EXACT_INTEGERS_VERSION 2603
#define USUAL_DYNAMIC_TYPES 32
#define SCALAR_TYPES 4 /* beside an integer's own */
#define ARRAY_TYPES 8  /* for each level of arrays */
#define FILTER_BITS 16 /* of a hash, for each bit that it sets */

struct path_filter {
    bool has_paths;
    uint8_t bits[(1 << FILTER_BITS) / 8];
};

void json_column_init_rounding(struct encoder *self, unsigned server_version, bool is_typed_dynamic)
{
    bool is_old = server_version && server_version < EXACT_INTEGERS_VERSION;
    unsigned types = self->type->dynamic_types ? self->type->dynamic_types : USUAL_DYNAMIC_TYPES;
    self->types_in_path = is_old || is_typed_dynamic ? 0 : types;
    self->rounding_paths = PH_NEW(struct path_filter);
}

/* Whether values with up to `levels` of arrays can fill a path that is inside `depth` arrays. Each
 * of those halves its room. */
static bool can_fill_path(const struct encoder *self, unsigned depth, unsigned levels)
{
    return SCALAR_TYPES + ARRAY_TYPES * levels >= self->types_in_path >> PH_MIN(depth, CHAR_BIT);
}

/* Elsewhere a path is kept when it gets arrays that are deep enough, which is far rarer. */
static bool watches_fractions(const struct encoder *self, unsigned depth)
{
    return can_fill_path(self, depth, 1);
}

/* Whether the filter had the path. */
static bool find_path(struct path_filter *filter, uint64_t path, bool adds)
{
    uint64_t hash = ph_hash((ph_str){(const char *)&path, sizeof path}, 0);
    bool is_found = true;
    for (unsigned shift = 0; shift < 64; shift += FILTER_BITS) {
        size_t bit = hash >> shift & ((1 << FILTER_BITS) - 1);
        is_found &= filter->bits[bit / 8] >> bit % 8 & 1;
        filter->bits[bit / 8] |= (uint8_t)(adds << bit % 8);
    }
    filter->has_paths |= adds;
    return is_found;
}

/* ---- Writing ---- */

/* Where a value is. */
struct position {
    const struct encoder *encoder;
    struct path_range typed;
    uint64_t path;             /* its hash */
    unsigned depth;            /* the arrays around its member */
    unsigned levels;           /* the arrays between that and it */
    struct array_shape *array; /* of an element; NULL for a member */
};

static const char *add_value(struct writer *writer, const char *at, const struct position *where);

static void note_element(const struct position *where, ph_json_kind kind,
                         const struct array_shape *inner)
{
    if (where->array)
        storable_add_element(where->array, kind, inner);
}

static void add_string(ph_buf *out, ph_json_value string)
{
    ph_buf_add(out, string.start, string.size);
    if (string.needs_normalizing)
        ph_json_replace_half_surrogates(out->data + out->size - string.size, string.size);
}

static bool is_integer(ph_str number)
{
    return !memchr(number.data, '.', number.size) && !memchr(number.data, 'e', number.size);
}

/* The server reads a number as a 64-bit integer or float. A decimal that needs more is quoted. */
static bool survives_as_number(ph_typed decimal)
{
    if (!is_integer(decimal.payload))
        return number_decimal_fits_float(decimal, sizeof(double));
    return number_size_of_decimal(decimal).before_point < PH_UINT64_DIGITS;
}

/* Returns what it has added. */
static ph_json_value add_typed_value(ph_buf *out, ph_typed typed)
{
    size_t start = out->size;
    if (typed.tag == PH_TYPED_DECIMAL && !survives_as_number(typed))
        typed.tag = PH_TYPED_TEXT;
    ph_typed_add_json(typed, out);
    ph_str text = {out->data + start, out->size - start};
    ph_json_value added = {.start = text.data, .size = (uint32_t)text.size, .kind = PH_JSON_STRING};
    if (*text.data != '"')
        added.kind = is_integer(text) ? PH_JSON_INTEGER : PH_JSON_REAL;
    return added;
}

/* False if the server would change the number. */
static bool check_number(ph_json_value number, const struct position *where, const char **reason)
{
    const struct encoder *encoder = where->encoder;
    if (!storable_check_number(number, where->array != NULL, reason))
        return false;
    if (where->array)
        return true;
    bool is_float = number.kind == PH_JSON_REAL || storable_is_beyond_64_bits(number);
    if (is_float && watches_fractions(encoder, where->depth)) {
        find_path(encoder->rounding_paths, where->path, true);
    } else if (storable_is_wide_integer(number) &&
               find_path(encoder->rounding_paths, where->path, false)) {
        *reason = "the server may round an integer past 2^53 at a path that has had fractions or "
                  "deep arrays, unless that has a type of number";
        return false;
    }
    return true;
}

static const char *add_scalar(struct writer *writer, ph_json_value value,
                              const struct position *where)
{
    const ph_type *type = where->encoder->type;
    if (!ph_json_is_finite(value))
        return writer_refuse_change(writer, type, value.start,
                                    "JSON cannot hold NaN or an infinity");
    ph_json_value added = value;
    if (ph_is_typed(value.start))
        added = add_typed_value(&writer->out, ph_typed_at(value.start));
    else
        add_string(&writer->out, value);
    bool is_number = added.kind == PH_JSON_INTEGER || added.kind == PH_JSON_REAL;
    const char *reason;
    if (is_number && !check_number(added, where, &reason))
        return writer_refuse_change(writer, type, value.start, reason);
    if (storable_is_beyond_64_bits(added)) {
        ph_buf_add_str(&writer->out, PH_STR(".0"));
        added.kind = PH_JSON_REAL;
    }
    note_element(where, added.kind, NULL);
    return ph_json_end(value);
}

static const char *add_typed_path(struct writer *writer, const struct encoder *path,
                                  ph_json_value value)
{
    ph_buf *out = &writer->out;
    size_t start = out->size;
    enum padding padding = writer->padding;
    writer->padding = PADDING_WRITTEN; /* the bytes are about to be read */
    const char *end = path->write(writer, path, value);
    writer->padding = padding;
    if (!end)
        return NULL;

    writer->decoded.size = 0;
    struct printer json = {
        .bytes = ph_str_after(ph_buf_str(out), start), .out = &writer->decoded, .is_utf8 = true};
    print(&json, path);
    if (!json.is_utf8)
        return writer_refuse(writer, path->type, value.start,
                             "JSON cannot hold bytes that are not UTF-8");
    out->size = start;
    ph_buf_add_str(out, ph_buf_str(&writer->decoded));
    return end;
}

/* Adds nothing for a typed path without a value, to which the server gives its default, nor for a
 * path that the server would skip. */
static const char *add_member(struct writer *writer, const char *at, const struct position *object)
{
    ph_json *json = writer->json;
    size_t start = writer->out.size;
    ph_json_value name = ph_json_name(json, &at);
    add_string(&writer->out, name);
    ph_buf_add_byte(&writer->out, ':');
    struct position member = {
        .encoder = object->encoder,
        .path = storable_extend_path(object->path, ph_json_text(json, name)),
        .depth = object->depth + object->levels,
    };
    if (!object->typed.count)
        return add_value(writer, at, &member);

    struct path_range paths = narrowed(object->typed, ph_json_text(json, name));
    const struct encoder *path = exact_path(paths);
    member.typed = narrowed(paths, PH_STR("."));
    if (!path || (*at == '{' && member.typed.count))
        return add_value(writer, at, &member);
    ph_json_value value = ph_json_peek(json, at);
    if (path->type->kind != PH_TYPE_OPAQUE && !encoder_value_is_missing(json, path, value))
        return add_typed_path(writer, path, value);
    writer->out.size = start;
    return ph_json_end(ph_json_whole(json, at));
}

static const char *add_value(struct writer *writer, const char *at, const struct position *where)
{
    ph_json *json = writer->json;
    ph_buf *out = &writer->out;
    ph_json_value value = ph_json_peek(json, at);
    if (value.kind == PH_JSON_STRING && ph_is_typed(at)) { /* its escapes may not fit in the row */
        ph_json_render_within(json, value, writer->limit, &writer->out);
        note_element(where, value.kind, NULL);
        return writer_has_room(writer, 0) ? ph_json_end(value) : NULL;
    }
    if (value.kind < PH_JSON_ARRAY)
        return add_scalar(writer, value, where);

    if (value.kind == PH_JSON_ARRAY && !watches_fractions(where->encoder, where->depth) &&
        can_fill_path(where->encoder, where->depth, where->levels + 1))
        find_path(where->encoder->rounding_paths, where->path, true);
    struct array_shape shape = {0};
    struct position element = {
        .encoder = where->encoder,
        .path = where->path,
        .depth = where->depth,
        .levels = where->levels + 1,
        .array = &shape,
    };
    ph_buf_add_byte(out, (uint8_t)*at);
    size_t empty = out->size;
    for (at = ph_json_first(json, value); *at != ']' && *at != '}'; at = ph_json_next(json, at)) {
        size_t start = out->size;
        at = value.kind == PH_JSON_OBJECT ? add_member(writer, at, where)
                                          : add_value(writer, at, &element);
        if (!at || !writer_has_room(writer, 0))
            return NULL;
        if (out->size > start)
            ph_buf_add_byte(out, ',');
    }
    if (out->size > empty)
        out->size--; /* the last comma */
    ph_buf_add_byte(out, (uint8_t)*at);
    note_element(where, value.kind, &shape);
    const char *reason;
    if (!storable_check_array(&shape, &reason))
        return writer_refuse_change(writer, where->encoder->type, value.start, reason);
    return at + 1;
}

const char *json_column_write_any(struct writer *writer, const struct encoder *self,
                                  ph_json_value value)
{
    size_t offset = writer->out.size;
    ph_buf_add_byte(&writer->out, 0);
    struct position root = {.encoder = self,
                            .typed = {.first = self->children, .count = self->type->path_count}};
    const char *end = add_value(writer, value.start, &root);
    if (end)
        writer_put_count(writer, offset, writer->out.size - offset - 1);
    return end;
}

/* ---- A short cut for text that is sent as it stands ---- */

static bool may_have_surrogates(ph_json_value value)
{
    const char *end = ph_json_end(value);
    for (const char *at = value.start; (at = memchr(at, '\\', (size_t)(end - at))); at += 2)
        if (at[1] == 'u' && (at[2] == 'd' || at[2] == 'D'))
            return true;
    return false;
}

static bool is_element(const char *value)
{
    while (ph_json_is_space(*--value))
        continue;
    return *value != ':';
}

/* Whether check_number() would do anything with it. */
static bool is_doubtful_number(const struct encoder *self, ph_json_value number, bool is_roomy)
{
    return (number.kind == PH_JSON_REAL && !is_roomy) ||
           (self->rounding_paths->has_paths && storable_is_wide_integer(number)) ||
           storable_is_beyond_64_bits(number) ||
           !storable_check_number(number, is_element(number.start), &(const char *){NULL});
}

static bool has_doubtful_value(ph_json *json, const struct encoder *self, ph_json_value object)
{
    const char *end = ph_json_end(object);
    unsigned depth = 0;
    for (const char *at = object.start; at < end; at++) {
        if (*at == '"') {
            at = ph_json_skip_string(json, at, &(bool){false}) - 1;
        } else if ((*at == 'n' || *at == '[') && is_element(at)) { /* null, or an array */
            return true;
        } else if (ph_is_digit(*at) || *at == '-') {
            bool is_roomy = !watches_fractions(self, depth);
            const char *start = at;
            while (ph_is_digit(at[1]) || (at[1] == '.' && is_roomy))
                at++;
            if (at - start < DBL_DIG && at[1] != '.' && at[1] != 'e' && at[1] != 'E')
                continue;
            ph_json_value number = ph_json_peek(json, start);
            if (is_doubtful_number(self, number, is_roomy))
                return true;
            at = ph_json_end(number) - 1;
        } else if (*at == '[') {
            depth++;
        } else if (*at == ']') {
            depth--;
        }
    }
    return false;
}

const char *json_column_write(struct writer *writer, const struct encoder *self,
                              ph_json_value value)
{
    ph_json *json = writer->json;
    if (value.kind != PH_JSON_OBJECT)
        return encoder_refuse(writer, self, value, "it is not an object");
    if (self->type->path_count || json->has_typed_values || json->saw_not_finite)
        return json_column_write_any(writer, self, value);
    if (!value.size)
        value = ph_json_whole(json, value.start);
    if (may_have_surrogates(value) || has_doubtful_value(json, self, value))
        return json_column_write_any(writer, self, value);
    return container_write_string(writer, self, value);
}
