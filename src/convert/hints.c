#include "hints.h"

#include "encode/keys.h"
#include "encode/what_fits.h"
#include "pubhouse/base/base64.h"
#include "pubhouse/values/calendar.h"
#include "pubhouse/values/written_time.h"

#define MAX_TRIED_TEXT 128

/* ---- Times ---- */

/* Whether the value is a time that people mean: from 1900 to 2100, or a Time within a day. */
static bool is_likely(const ph_type *type, const struct scalar *value)
{
    ph_type whole_seconds = {.kind = type->kind == PH_TYPE_TIME ? PH_TYPE_TIME : PH_TYPE_DATETIME,
                             .size = 8};
    char bytes[MAX_SCALAR_SIZE];
    int64_t seconds;
    if (!what_fits(&whole_seconds)
             .scalar(&whole_seconds, value, &(struct scalar_out){.bytes = bytes}))
        return false;
    memcpy(&seconds, bytes, sizeof seconds);
    return type->kind == PH_TYPE_TIME
               ? seconds >= -PH_SECONDS_PER_DAY && seconds <= PH_SECONDS_PER_DAY
               : seconds >= PH_YEAR_1900 && seconds < PH_YEAR_2101;
}

static bool find_unit(const struct encoder *self, struct scalar number, struct hint *hint)
{
    /* 20260115 is no epoch, and no unit would make it the date. */
    ph_moment date;
    if (self->type->kind != PH_TYPE_TIME && (number.text.size == 8 || number.text.size == 14) &&
        ph_parse_written_moment(number.text, &date) == PH_TIME_OK && date.seconds >= PH_YEAR_1900 &&
        date.seconds < PH_YEAR_2101)
        return false;

    for (ph_epoch_unit unit = PH_EPOCH_S; unit <= PH_EPOCH_NS; unit++) {
        number.rules = &(struct scalar_rules){.is_own_unit = true, .epoch_unit = unit};
        if (is_likely(self->type, &number)) {
            *hint = (struct hint){.key = PH_KEY_EPOCH_UNIT, .settings.epoch_unit = unit};
            return encoder_takes(self, number);
        }
    }
    return false;
}

/* If the day or the month may be the first, the pattern is only an example; the reason says so. */
static bool find_format(const struct encoder *self, struct scalar text, struct hint *hint)
{
    static const char *const dates[] = {
        "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y",  "%m-%d-%Y",     "%d/%m/%y", "%m/%d/%y",
        "%d.%m.%y", "%d %b %y", "%d-%b-%y", "%b %d, %y", "%a, %d %b %y", "%Y-%m",    "%b %Y"};
    static const char *const times[] = {
        "",          " %H:%M",       " %H:%M:%S",  " %H:%M:%S.%f", " %H:%M:%S %z",
        " %I:%M %p", " %I:%M:%S %p", ", %H:%M:%S", ", %I:%M:%S %p"};
    char *pattern = hint->time_format;
    *hint = (struct hint){.key = PH_KEY_TIME_FORMAT,
                          .settings.time_formats = hint->time_formats,
                          .time_formats = {pattern},
                          .time_format = "%H:%M"};
    text.rules = &(struct scalar_rules){.time_format = pattern};
    if (self->type->kind == PH_TYPE_TIME)
        return encoder_takes(self, text);
    for (size_t i = 0; i < PH_COUNT(dates) * PH_COUNT(times); i++) {
        stpcpy(stpcpy(pattern, dates[i / PH_COUNT(times)]), times[i % PH_COUNT(times)]);
        if (encoder_takes(self, text))
            return true;
    }
    return false;
}

static bool find_time_key(const struct encoder *self, struct scalar value, struct hint *hint)
{
    if (!ph_type_is(self->type, TIME_KINDS))
        return false;
    if (ph_number_parse(value.text, &(ph_number){0}))
        return find_unit(self, value, hint);
    return scalar_is_string(&value) && find_format(self, value, hint);
}

/* ---- `as` ---- */

static bool propose_reading(struct hint *hint, ph_read_as as)
{
    *hint = (struct hint){.key = PH_KEY_AS, .settings.as = as};
    return true;
}

static bool number_fits(const struct encoder *self, const ph_buf *text)
{
    static const struct scalar_rules no_keys;
    return encoder_takes(self, scalar_of_number(ph_buf_str(text), &no_keys));
}

/* "none" and "NULL" are valid base64 too. */
static bool looks_like_base64(ph_str text)
{
    size_t small = 0;
    size_t capital = 0;
    for (size_t i = 1; i < text.size; i++) {
        small += text.data[i] >= 'a' && text.data[i] <= 'z';
        capital += text.data[i] >= 'A' && text.data[i] <= 'Z';
    }
    return text.size % 4 == 0 && PH_MAX(small, capital) + 1 < text.size &&
           !ph_number_parse(text, &(ph_number){0});
}

static bool find_reading(struct writer *writer, const struct encoder *self, ph_str text,
                         struct hint *hint)
{
    const ph_type *type = self->type;
    ph_buf *decoded = &writer->decoded;
    decoded->size = 0;
    if (keys_can_read_as(type, PH_AS_DURATION) && ph_parse_duration(text, decoded) == PH_TIME_OK)
        return number_fits(self, decoded) && propose_reading(hint, PH_AS_DURATION);
    if (!looks_like_base64(text) || !ph_base64_decode(text, decoded))
        return false;

    ph_str bytes = ph_buf_str(decoded);
    decoded->size = 0;
    if (type->kind == PH_TYPE_DECIMAL)
        return ph_add_big_endian_decimal(bytes, (int32_t)type->scale, decoded) &&
               number_fits(self, decoded) && propose_reading(hint, PH_AS_BASE64_DECIMAL);
    bool takes_bytes = ph_type_is(type, PH_KIND(FIXED_STRING) | PH_ADDRESS_KINDS);
    return takes_bytes && bytes.size == type->size && propose_reading(hint, PH_AS_BASE64);
}

static bool looks_like_json_for(const ph_type *type, ph_str text)
{
    text = ph_str_trim(text);
    if (text.size < 2)
        return false;
    char first = text.data[0];
    char last = text.data[text.size - 1];
    return (first == '[' && last == ']' && ph_type_is(type, PH_KIND(ARRAY) | PH_KIND(TUPLE))) ||
           (first == '{' && last == '}' &&
            ph_type_is(type, PH_KIND(MAP) | PH_KIND(TUPLE) | PH_KIND(JSON)));
}

/* ---- Any value ---- */

static bool find_for_scalar(struct writer *writer, const struct encoder *self, struct scalar value,
                            struct hint *hint)
{
    const ph_type *type = self->type;
    bool is_string = scalar_is_string(&value);
    if (is_string && value.text.size == 0) {
        *hint = (struct hint){.key = PH_KEY_EMPTY_STRING,
                              .settings.empty_string = PH_EMPTY_STRING_MISSING};
        return !self->empty_is_missing;
    }
    if (is_string && self->possible_readings == READINGS_ALL &&
        looks_like_json_for(type, value.text))
        return propose_reading(hint, PH_AS_JSON);
    if (value.text.size > MAX_TRIED_TEXT || (is_string && self->rules.time_format))
        return false;

    if (find_time_key(self, value, hint))
        return true;
    if (is_string && self->possible_readings != READINGS_NONE &&
        find_reading(writer, self, value.text, hint))
        return true;
    for (size_t i = 0; type->kind == PH_TYPE_VARIANT && i < type->child_count; i++)
        if (find_for_scalar(writer, &self->children[i], value, hint))
            return true;
    return false;
}

static bool is_plain_number(ph_json_value value)
{
    uint8_t tag = (uint8_t)*value.start;
    return value.kind == PH_JSON_INTEGER || value.kind == PH_JSON_REAL ||
           (tag >= PH_TYPED_UNSIGNED && tag <= PH_TYPED_FLOAT64);
}

bool hint_find(struct writer *writer, struct hint *hint)
{
    const struct fault *fault = &writer->fault;
    const struct encoder *self = fault->encoder;
    if (!self)
        return false;
    bool is_inside = fault->inner == INNER_VALUE;
    if (fault->kind == FAULT_TEXT && !is_inside)
        return find_for_scalar(writer, self, scalar_of_string(fault->text, &self->rules), hint);

    ph_json *json = is_inside ? &writer->embedded : writer->json;
    ph_json_value value = ph_json_peek(json, is_inside ? fault->inner_at : fault->at);
    if (value.kind == PH_JSON_STRING)
        return find_for_scalar(writer, self,
                               scalar_of_string(ph_json_text(json, value), &self->rules), hint);
    if (is_plain_number(value))
        return find_for_scalar(writer, self,
                               scalar_of_number(ph_json_text(json, value), &self->rules), hint);
    return value.kind == PH_JSON_OBJECT && self->possible_readings != READINGS_NONE &&
           keys_can_read_as(self->type, PH_AS_BASE64_DECIMAL) &&
           keys_is_scaled_decimal(json, value) && propose_reading(hint, PH_AS_BASE64_DECIMAL);
}
