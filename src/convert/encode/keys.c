#include "keys.h"

#include "addresses.h"
#include "exact.h"
#include "numbers.h"
#include "pubhouse/base/base64.h"
#include "pubhouse/json/unwrap.h"
#include "pubhouse/values/calendar.h"
#include "pubhouse/values/time_format.h"

/* Whether the type is or holds a Date, or a DateTime that names no zone. */
static bool lacks_zone(const ph_type *type)
{
    for (size_t i = 0; i < type_part_count(type); i++)
        if (lacks_zone(type_part(type, i)))
            return true;
    return ph_type_is(type, PH_MOMENT_KINDS) && !type->zone;
}

bool keys_type_keeps_strings(const ph_type *type)
{
    bool is_wrapper = ph_type_is(type, PH_KIND(NULLABLE) | PH_KIND(VARIANT));
    for (size_t i = 0; is_wrapper && i < type->child_count; i++)
        if (keys_type_keeps_strings(type->children[i]))
            return true;
    return ph_type_is(type, PH_KIND(STRING) | PH_KIND(FIXED_STRING) | PH_KIND(DYNAMIC));
}

/* ---- Keys ---- */

static const struct {
    unsigned kinds;
    const char *needs;
} readings[] = {
    [PH_AS_IS] = {.kinds = ~0U},
    [PH_AS_JSON] = {.kinds = ~0U},
    [PH_AS_BASE64] = {PH_KIND(STRING) | PH_KIND(FIXED_STRING) | PH_ADDRESS_KINDS,
                      "a String, FixedString, UUID or IP address"},
    [PH_AS_BASE64_DECIMAL] = {PH_NUMBER_KINDS, "a Decimal or another number"},
    [PH_AS_DURATION] = {PH_NUMBER_KINDS | PH_KIND(TIME), "a Time, or a number of seconds"},
    [PH_AS_HEX] = {PH_KIND(STRING) | PH_KIND(FIXED_STRING), "a String or FixedString"},
    [PH_AS_UNWRAP] = {.kinds = ~0U},
};

bool keys_can_read_as(const ph_type *type, ph_read_as as)
{
    if (as == PH_AS_DURATION && type->interval == PH_INTERVAL_OF_OTHER_UNIT)
        return false;
    return ph_type_is(type, readings[as].kinds);
}

static const ph_type *element_of(const ph_type *type)
{
    while (ph_type_is(type, ELEMENT_HOLDERS))
        type = type->children[type->child_count - 1];
    return type;
}

static bool refuse_key(const char *key, const ph_type *type, const char *needs, ph_error *error)
{
    return ph_fail(error, "%s cannot apply to %s: it needs %s", key, type->name, needs);
}

static bool check_time_formats(char *const *formats, bool needs_date, ph_error *error)
{
    ph_error why;
    for (char *const *each = formats; *each; each++)
        if (!ph_is_usual_forms(*each) && !ph_time_format_check(*each, needs_date, &why))
            return ph_fail(error, "the timeFormat \"%.64s\" %s", *each, why.text);
    return true;
}

static bool check_time_keys(const ph_type *type, const ph_column_settings *column, ph_error *error)
{
    static const char *const any_time = "a Date, DateTime or Time";
    if (column->has_epoch_unit && !type_holds(type, TIME_KINDS))
        return refuse_key("epochUnit", type, any_time, error);
    if (column->time_zone && !lacks_zone(type))
        return refuse_key("timeZone", type, "a Date, or a DateTime whose type names no zone",
                          error);
    if (!column->time_formats)
        return true;
    if (!type_holds(type, TIME_KINDS))
        return refuse_key("timeFormat", type, any_time, error);
    if (column->as != PH_AS_IS && !ph_as_finds_value(column->as))
        return ph_fail(error, "timeFormat and as: %s cannot both read the text",
                       ph_read_as_words[column->as]);
    return check_time_formats(column->time_formats, type_holds(type, PH_MOMENT_KINDS), error);
}

bool keys_check(const ph_type *type, const ph_column_settings *column, ph_error *error)
{
    if (!keys_can_read_as(element_of(type), column->as))
        return ph_fail(error, "as: %s cannot apply to %s: it needs %s",
                       ph_read_as_words[column->as], type->name, readings[column->as].needs);
    if (column->has_scale && column->as != PH_AS_BASE64_DECIMAL)
        return ph_fail(error, "scale applies only with as: base64Decimal");
    if (column->has_empty_string && column->empty_string == PH_EMPTY_STRING_MISSING &&
        keys_type_keeps_strings(type))
        return refuse_key("emptyString", type, "a type that does not store strings", error);
    return check_time_keys(type, column, error);
}

/* ---- Rules ---- */

static bool find_zone(const ph_type *type, const char *name, const char *server,
                      const ph_zone **zone, ph_error *error)
{
    if (name && strcmp(name, PH_SERVER_ZONE) == 0) {
        if (!lacks_zone(type))
            return true;
        if (!server)
            return ph_fail(error, "timeZone: server needs a server; without one, name the zone");
        name = server;
    }
    if (!name || strcmp(name, "UTC") == 0)
        return true;
    *zone = ph_zone_find(name, error);
    return *zone != NULL;
}

bool keys_resolve_rules(const ph_type *type, const struct encoder_options *options,
                        struct scalar_rules *rules, ph_error *error)
{
    const ph_column_settings *column = options->column;
    *rules = (struct scalar_rules){
        .epoch_unit = column->has_epoch_unit ? column->epoch_unit : options->mapping->epoch_unit,
        .is_own_unit = column->has_epoch_unit,
        .time_formats = column->time_formats,
        .server_version = options->server_version,
        .keeps_digits = options->keeps_digits,
    };
    /* If tzdata lacks the server's zone, UTC stands in for it. */
    if (options->server_time_zone && lacks_zone(type))
        rules->server_zone = ph_zone_find(options->server_time_zone, &(ph_error){0});
    const char *zone = column->time_zone ? column->time_zone : options->mapping->time_zone;
    return find_zone(type, zone, options->server_time_zone, &rules->zone, error);
}

/* Makes a fault of a text one of the value that the text comes from. Returns NULL. */
static const char *blame_value(struct fault *fault, ph_json_value value)
{
    if (fault->kind == FAULT_TEXT) {
        fault->kind = FAULT_VALUE;
        fault->at = value.start;
    }
    return NULL;
}

/* ---- Numbers inside a string ---- */

static const char not_base64[] = "it is not base64";

static ph_buf *emptied(ph_buf *buf)
{
    buf->size = 0;
    return buf;
}

/* Encodes what is in `writer->decoded`. */
static bool put_number(struct writer *writer, const struct encoder *self, struct scalar_out *out)
{
    struct scalar_rules in_seconds = {.keeps_digits = self->rules.keeps_digits};
    struct scalar number = scalar_of_number(ph_buf_str(&writer->decoded), &in_seconds);
    return self->scalar(self->type, &number, out);
}

static bool add_clock(ph_buf *seconds, ph_str text)
{
    ph_duration clock;
    if (!ph_read_duration(text, &clock))
        return false;
    ph_buf_printf(seconds, "%s%u.%09u", clock.negative ? "-" : "", clock.seconds,
                  clock.nanoseconds);
    return true;
}

static bool put_duration(struct writer *writer, const struct encoder *self, ph_str text,
                         struct scalar_out *out)
{
    ph_buf *seconds = emptied(&writer->decoded);
    ph_time_status status = ph_parse_duration(text, seconds);
    if (status != PH_TIME_OK && ph_number_parse(text, &(ph_number){0})) {
        ph_buf_add_str(seconds, text);
        return put_number(writer, self, out);
    }
    if (status != PH_TIME_OK && !add_clock(seconds, text))
        return scalar_refuse(out, ph_time_status_in_words(status));
    if (self->rules.keeps_digits && exact_is_finer_than_nanoseconds(text))
        return scalar_refuse(out, LOSES_DIGITS_REASON);
    return put_number(writer, self, out);
}

/* `digits` is a big-endian integer: in base64, or the bytes themselves if a schema says so. */
static bool put_decimal(struct writer *writer, const struct encoder *self, ph_str digits,
                        bool is_bytes, int32_t scale, struct scalar_out *out)
{
    ph_buf *number = emptied(&writer->decoded);
    if (!is_bytes && !ph_base64_decode(digits, number))
        return scalar_refuse(out, not_base64);
    ph_str bytes = is_bytes ? digits : ph_buf_str(number);
    if (!ph_add_big_endian_decimal(bytes, scale, emptied(number)))
        return scalar_refuse(out, "it is not a decimal of 1 to 32 bytes");
    return put_number(writer, self, out);
}

static bool put_unscaled(struct writer *writer, const struct encoder *self, ph_str digits,
                         bool is_bytes, struct scalar_out *out)
{
    if (self->scale < 0)
        return scalar_refuse(out,
                             "a float has no scale of its own, so the column needs the key scale");
    return put_decimal(writer, self, digits, is_bytes, self->scale, out);
}

static bool is_bytes(ph_json_value value)
{
    return (uint8_t)*value.start == PH_TYPED_BYTES;
}

static bool read_scaled_decimal(ph_json *json, ph_json_value object, ph_json_value *value,
                                int32_t *scale)
{
    static const char *const names[] = {"scale", "value"};
    ph_json_value members[PH_COUNT(names)];
    int64_t wide;
    if (!ph_json_pick(json, object, names, PH_COUNT(names), members) ||
        !number_json_int64(json, members[0], &wide) || wide != (int32_t)wide)
        return false;
    *scale = (int32_t)wide;
    *value = members[1];
    return value->kind == PH_JSON_STRING || (value->kind == PH_JSON_TYPED && is_bytes(*value));
}

bool keys_is_scaled_decimal(ph_json *json, ph_json_value object)
{
    return read_scaled_decimal(json, object, &(ph_json_value){0}, &(int32_t){0});
}

static bool put_scaled_decimal(struct writer *writer, const struct encoder *self,
                               ph_json_value object, struct scalar_out *out)
{
    ph_json_value value;
    int32_t scale;
    if (!read_scaled_decimal(writer->json, object, &value, &scale))
        return scalar_refuse(out, "it is not an object of a whole scale and a base64 value");
    return put_decimal(writer, self, ph_json_text(writer->json, value), is_bytes(value), scale,
                       out);
}

static bool write_number(struct writer *writer, const struct encoder *self, ph_str text)
{
    struct scalar_out out = writer_add_scalar(writer, self->type);
    bool fits = self->as == PH_AS_DURATION ? put_duration(writer, self, text, &out)
                                           : put_unscaled(writer, self, text, false, &out);
    return fits || writer_refuse_text(writer, self->type, text, out.reason);
}

/* ---- Bytes inside a string ---- */

static bool write_base64(struct writer *writer, const struct encoder *self, ph_str text)
{
    if (!ph_base64_decode(text, emptied(&writer->decoded)))
        return writer_refuse_text(writer, self->type, text, not_base64);
    ph_str bytes = ph_buf_str(&writer->decoded);
    if (self->scalar) {
        struct scalar_out out = writer_add_scalar(writer, self->type);
        return address_encode_bytes(self->type, bytes, &out) ||
               writer_refuse_text(writer, self->type, text, out.reason);
    }
    if (self->write_text_plainly(writer, self, bytes))
        return true;
    if (writer->fault.kind != FAULT_SIZE)
        writer_refuse_text(writer, self->type, text, writer->fault.reason);
    return false;
}

/* ---- Bytes as digits ---- */

bool keys_write_hex(struct writer *writer, const struct encoder *self, ph_str bytes)
{
    const ph_type *type = self->type;
    size_t size = 2 * bytes.size;
    if (type->kind == PH_TYPE_FIXED_STRING && size > type->size)
        return writer_refuse_text(writer, type, bytes, "it has more digits than the type holds");
    if (!writer_has_room(writer, size))
        return false;
    if (type->kind == PH_TYPE_STRING)
        ph_buf_add_varint(&writer->out, size);
    char *digit = ph_buf_reserve(&writer->out, size);
    for (size_t i = 0; i < bytes.size; i++) {
        *digit++ = ph_hex_digit((uint8_t)bytes.data[i] >> 4);
        *digit++ = ph_hex_digit((uint8_t)bytes.data[i] & 0xf);
    }
    writer->out.size += size;
    return type->kind == PH_TYPE_STRING || writer_add_padding(writer, type->size - size);
}

/* ---- JSON inside a string ---- */

/* Makes a fault in the JSON a fault of the text that holds it. */
static bool refuse_inside(struct fault *fault, ph_str text)
{
    if (fault->kind == FAULT_SIZE)
        return false;
    if (fault->kind == FAULT_MISSING) {
        fault->inner = INNER_MISSING;
        fault->reason = "a field is missing";
    } else {
        fault->inner = INNER_VALUE;
        fault->inner_at = fault->at;
    }
    fault->kind = FAULT_TEXT;
    fault->text = text;
    return false;
}

static bool write_embedded(struct writer *writer, const struct encoder *self, ph_str text)
{
    ph_json *json = &writer->embedded;
    const char *start = ph_json_load(json, text);
    ph_json_value value;
    const char *end = ph_json_read(json, ph_json_skip_space(json, start), 0, &value);
    if (!ph_json_expect_end(json, end)) {
        writer_refuse_text(writer, self->type, text, "it does not hold valid JSON");
        writer->fault.inner = INNER_SYNTAX;
        return false;
    }

    if (self->empty_is_missing && value.kind == PH_JSON_STRING && value.size == strlen("\"\""))
        return encoder_write_blank_text(writer, self, text);
    ph_json *outer = writer->json;
    writer->json = json;
    end = self->write_plainly(writer, self, value);
    writer->json = outer;
    return end || refuse_inside(&writer->fault, text);
}

/* ---- A value inside wrappers ---- */

static bool is_empty_list(ph_json *json, ph_json_value value)
{
    return value.kind == PH_JSON_ARRAY && *ph_json_first(json, value) == ']';
}

/* An Array or a Map leaves its elements to their own encoder, and so needs nothing to be made. */
ph_json_value keys_unwrap(const struct encoder *self, ph_json **json, ph_json_value value,
                          ph_json *scratch)
{
    const ph_type *type = self->type;
    ph_json_value bare = ph_json_without_wrappers(*json, value);
    if (type->kind == PH_TYPE_MAP) /* else its one member is no wrapper, but one of its pairs */
        return is_empty_list(*json, bare) || ph_json_is_entry_list(*json, bare) ? bare : value;
    if (PH_LIKELY(bare.kind != PH_JSON_ARRAY) || type->kind == PH_TYPE_NULLABLE ||
        (type->kind == PH_TYPE_ARRAY && !ph_json_is_entry_list(*json, bare)))
        return bare;

    scratch->text.size = 0;
    if (is_empty_list(*json, bare) && (type->kind == PH_TYPE_JSON || self->fields))
        ph_buf_add_text(&scratch->text, "{}");
    else if (!ph_json_add_unwrapped(*json, bare, PH_MAX_MESSAGE_SIZE, &scratch->text))
        return (ph_json_value){.kind = PH_JSON_MISSING};
    ph_json_index(scratch, (*json)->has_typed_values);
    scratch->saw_not_finite = (*json)->saw_not_finite;
    *json = scratch;
    return ph_json_whole(scratch, scratch->text.data);
}

static const char *write_unwrapped(struct writer *writer, const struct encoder *self,
                                   ph_json_value value)
{
    ph_json *outer = writer->json;
    if (!value.size)
        value = ph_json_whole(outer, value.start);
    ph_json_value bare = keys_unwrap(self, &writer->json, value, &writer->embedded);
    if (bare.kind == PH_JSON_MISSING)
        return writer_refuse(writer, self->type, value.start, "it is over 16 MiB once unwrapped");
    bool is_missing = bare.kind == PH_JSON_NULL ||
                      (bare.kind == PH_JSON_STRING && encoder_value_is_blank(outer, self, bare));
    bool is_written = (is_missing ? encoder_write_null : self->write_plainly)(writer, self, bare);
    if (!is_written && writer->json != outer) {
        refuse_inside(&writer->fault, (ph_str){0});
        blame_value(&writer->fault, value);
    }
    writer->json = outer;
    return is_written ? ph_json_end(value) : NULL;
}

/* ---- Any value ---- */

bool keys_write_text(struct writer *writer, const struct encoder *self, ph_str text)
{
    if (encoder_text_is_missing(self, text))
        return encoder_write_blank_text(writer, self, text);
    switch (self->as) {
    case PH_AS_JSON:
        return write_embedded(writer, self, text);
    case PH_AS_BASE64:
        return write_base64(writer, self, text);
    case PH_AS_BASE64_DECIMAL:
    case PH_AS_DURATION:
        return write_number(writer, self, text);
    case PH_AS_IS:
    case PH_AS_HEX:
    case PH_AS_UNWRAP:
        break;
    }
    return self->write_text_plainly(writer, self, text);
}

static const char *write_string(struct writer *writer, const struct encoder *self,
                                ph_json_value string)
{
    ph_str text = ph_json_text(writer->json, string);
    if (keys_write_text(writer, self, text))
        return ph_json_end(string);
    if (text.size == 0 && !keys_type_keeps_strings(self->type))
        writer->fault.encoder = self; /* emptyString might help */
    return blame_value(&writer->fault, string);
}

static const char *write_bytes_in_hex(struct writer *writer, const struct encoder *self,
                                      ph_json_value value)
{
    if (writer->json->doubts.has_hex_for_base64)
        return encoder_refuse(writer, self, value,
                              "the message has hexadecimal digits where Protobuf's JSON has "
                              "base64; read it with payloadFormat: json");
    return keys_write_hex(writer, self, ph_typed_at(value.start).payload)
               ? ph_json_end(value)
               : blame_value(&writer->fault, value);
}

const char *keys_write(struct writer *writer, const struct encoder *self, ph_json_value value)
{
    if (self->as == PH_AS_UNWRAP)
        return write_unwrapped(writer, self, value);
    if (encoder_value_is_missing(writer->json, self, value))
        return encoder_write_null(writer, self, value);
    if (self->as && value.kind == PH_JSON_STRING)
        return write_string(writer, self, value);
    if (self->as == PH_AS_HEX && is_bytes(value))
        return write_bytes_in_hex(writer, self, value);
    if (self->as != PH_AS_BASE64_DECIMAL || (value.kind != PH_JSON_OBJECT && !is_bytes(value)))
        return self->write_plainly(writer, self, value);

    struct scalar_out out = writer_add_scalar(writer, self->type);
    bool fits = is_bytes(value)
                    ? put_unscaled(writer, self, ph_typed_at(value.start).payload, true, &out)
                    : put_scaled_decimal(writer, self, value, &out);
    return fits ? ph_json_end(ph_json_whole(writer->json, value.start))
                : writer_refuse(writer, self->type, value.start, out.reason);
}
