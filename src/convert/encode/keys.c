#include "keys.h"

#include "fixed_width.h"
#include "pubhouse/values/base64.h"
#include "pubhouse/values/calendar.h"
#include "pubhouse/values/duration.h"
#include "typed.h"

#define MAX_EXCERPT 48

static const char not_base64[] = "it is not base64";

bool ph_text_counts_as_missing(const ph_encoder *self, ph_str text)
{
    if (text.size == 0)
        return self->empty_is_missing;
    return self->as == PH_AS_JSON && ph_str_equal(ph_trimmed(text), PH_STR("null"));
}

static ph_buf *emptied(ph_buf *buf)
{
    buf->size = 0;
    return buf;
}

/* ---- Numbers. Each returns NULL, or why the value does not fit ---- */

/* Writes what is in `writer->decoded`. */
static const char *put_number(ph_writer *writer, const ph_encoder *self)
{
    static const ph_scalar_rules in_seconds;
    ph_scalar number = {PH_SCALAR_NUMBER, ph_buf_str(&writer->decoded), &in_seconds};
    return self->scalar(self->type, &number, ph_add_scalar(writer, self->type));
}

static const char *put_duration(ph_writer *writer, const ph_encoder *self, ph_str text)
{
    ph_buf *seconds = emptied(&writer->decoded);
    ph_duration clock;
    const char *reason = ph_duration_to_seconds(text, seconds);
    if (reason && ph_number_parse(text, &(ph_number){0}))
        ph_buf_add_str(seconds, text);
    else if (reason && ph_read_duration(text, &clock))
        ph_buf_printf(seconds, "%s%u.%09u", clock.negative ? "-" : "", clock.seconds,
                      clock.nanoseconds);
    else if (reason)
        return reason;
    return put_number(writer, self);
}

/* `value` is base64, or the bytes themselves if a schema says so. */
static const char *put_decimal(ph_writer *writer, const ph_encoder *self, ph_str value,
                               bool is_bytes, int32_t scale)
{
    ph_buf *number = emptied(&writer->decoded);
    if (!is_bytes && !ph_base64_decode(value, number))
        return not_base64;
    ph_str bytes = is_bytes ? value : ph_buf_str(number);
    if (!ph_add_big_endian_decimal(bytes, scale, emptied(number)))
        return "it is not a decimal of 1 to 32 bytes";
    return put_number(writer, self);
}

static const char *put_unscaled(ph_writer *writer, const ph_encoder *self, ph_str value,
                                bool is_bytes)
{
    if (self->scale < 0)
        return "a float has no scale of its own, so the column needs the key scale";
    return put_decimal(writer, self, value, is_bytes, self->scale);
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
        !ph_json_int64(json, members[0], &wide) || wide != (int32_t)wide)
        return false;
    *scale = (int32_t)wide;
    *value = members[1];
    return value->kind == PH_JSON_STRING || (value->kind == PH_JSON_TYPED && is_bytes(*value));
}

bool ph_is_scaled_decimal(ph_json *json, ph_json_value object)
{
    return read_scaled_decimal(json, object, &(ph_json_value){0}, &(int32_t){0});
}

static const char *put_scaled_decimal(ph_writer *writer, const ph_encoder *self,
                                      ph_json_value object)
{
    ph_json_value value;
    int32_t scale;
    if (!read_scaled_decimal(writer->json, object, &value, &scale))
        return "it is not an object of a whole scale and a base64 value";
    return put_decimal(writer, self, ph_json_text(writer->json, value), is_bytes(value), scale);
}

/* ---- Bytes ---- */

static bool write_base64(ph_writer *writer, const ph_encoder *self, ph_str text)
{
    if (!ph_base64_decode(text, emptied(&writer->decoded)))
        return ph_refuse_text(writer, self->type, text, not_base64);
    ph_str bytes = ph_buf_str(&writer->decoded);
    if (!self->scalar) {
        bool is_written = ph_write_text_plainly(writer, self, bytes);
        writer->fault.text = text;
        return is_written;
    }
    const char *reason = ph_encode_bytes(self->type, bytes, ph_add_scalar(writer, self->type));
    return !reason || ph_refuse_text(writer, self->type, text, reason);
}

/* ---- JSON inside a string ---- */

static void add_excerpt(ph_buf *out, ph_str text)
{
    ph_str shown = ph_str_cut(text, MAX_EXCERPT);
    ph_buf_add_printable(out, shown);
    ph_buf_add(out, "...", shown.size < text.size ? 3 : 0);
}

/* Makes a fault in the JSON a fault of the text that holds it, and says where in that it is. */
static bool refuse_inside(ph_writer *writer, const ph_encoder *self, const char *root, ph_str text)
{
    ph_json *json = &writer->embedded;
    ph_fault *fault = &writer->fault;
    ph_buf *inside = emptied(&writer->fault_inside);
    if (fault->kind == PH_FAULT_SIZE)
        return false;
    bool is_shown = ph_fault_is_shown(writer, self);
    if (fault->kind == PH_FAULT_MISSING)
        fault->reason = "a field is missing";
    if (is_shown && fault->kind == PH_FAULT_MISSING) {
        ph_json_add_path(json, root, fault->field->parent->value.start, inside);
        ph_json_add_path_name(fault->field->name, inside);
    } else if (is_shown && fault->at != root) {
        ph_json_add_path(json, root, fault->at, inside);
        ph_buf_add_str(inside, PH_STR(" is "));
        add_excerpt(inside, (ph_str){fault->at, ph_json_whole(json, fault->at).size});
    }
    *fault = (ph_fault){PH_FAULT_TEXT,       fault->type,
                        fault->reason,       .text = text,
                        .cure = fault->cure, .inside = inside->size ? ph_buf_text(inside) : NULL};
    return false;
}

static bool write_embedded(ph_writer *writer, const ph_encoder *self, ph_str text)
{
    ph_json *json = &writer->embedded;
    const char *start = ph_json_load(json, text);
    ph_json_value value;
    const char *end = ph_json_read(json, ph_json_skip_space(json, start), 0, &value);
    if (end && (end = ph_json_skip_space(json, end)) != start + text.size)
        end = ph_json_fail(json, end, PH_JSON_TRAILING_TEXT);
    if (!end) {
        ph_refuse_text(writer, self->type, text, "it does not hold valid JSON");
        if (ph_fault_is_shown(writer, self)) {
            ph_buf_printf(emptied(&writer->fault_inside), "byte %zu: %s",
                          (size_t)(json->error_at - start), json->error);
            writer->fault.inside = ph_buf_text(&writer->fault_inside);
        }
        return false;
    }

    if (self->empty_is_missing && value.kind == PH_JSON_STRING && value.size == strlen("\"\""))
        return ph_write_blank_text(writer, self, text);
    ph_json *outer = writer->json;
    writer->json = json;
    end = self->write_plainly(writer, self, value);
    writer->json = outer;
    return end || refuse_inside(writer, self, value.start, text);
}

/* ---- Any string ---- */

bool ph_write_text_by_keys(ph_writer *writer, const ph_encoder *self, ph_str text)
{
    const char *reason;
    if (ph_text_counts_as_missing(self, text))
        return ph_write_blank_text(writer, self, text);
    switch (self->as) {
    case PH_AS_JSON:
        return write_embedded(writer, self, text);
    case PH_AS_BASE64:
        return write_base64(writer, self, text);
    case PH_AS_BASE64_DECIMAL:
        reason = put_unscaled(writer, self, text, false);
        break;
    case PH_AS_DURATION:
        reason = put_duration(writer, self, text);
        break;
    default:
        return ph_write_text_plainly(writer, self, text);
    }
    return !reason || ph_refuse_text(writer, self->type, text, reason);
}

static const char *write_string(ph_writer *writer, const ph_encoder *self, ph_json_value string)
{
    ph_str text = ph_json_text(writer->json, string);
    if (ph_write_text_by_keys(writer, self, text))
        return ph_json_end(string);
    if (text.size == 0 && !self->empty_is_missing && !ph_keeps_strings(self->type))
        writer->fault.cure = PH_CURE_EMPTY_STRING;
    if (writer->fault.kind == PH_FAULT_TEXT) {
        writer->fault.kind = PH_FAULT_VALUE;
        writer->fault.at = string.start;
    }
    return NULL;
}

const char *ph_write_by_keys(ph_writer *writer, const ph_encoder *self, ph_json_value value)
{
    if (ph_counts_as_missing(writer->json, self, value))
        return ph_write_null(writer, self, value);
    if (self->as && value.kind == PH_JSON_STRING)
        return write_string(writer, self, value);
    if (self->as != PH_AS_BASE64_DECIMAL || (value.kind != PH_JSON_OBJECT && !is_bytes(value)))
        return self->write_plainly(writer, self, value);

    const char *reason = is_bytes(value)
                             ? put_unscaled(writer, self, ph_typed_at(value.start).payload, true)
                             : put_scaled_decimal(writer, self, value);
    return reason ? ph_refuse(writer, self->type, value.start, reason)
                  : ph_json_end(ph_json_whole(writer->json, value.start));
}
