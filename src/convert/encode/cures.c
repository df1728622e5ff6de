#include "cures.h"

#include "keys.h"
#include "pubhouse/values/base64.h"
#include "pubhouse/values/duration.h"
#include "pubhouse/values/written_time.h"
#include "typed.h"

#include <stdio.h>

#define MAX_TRIED_TEXT 128

/* ---- Times ---- */

/* Whether the value is a time that people mean: from 1900 to 2100, or a Time within a day. */
static bool is_likely(const ph_type *type, const ph_scalar *value)
{
    ph_type whole_seconds = {.kind = type->kind == PH_TYPE_TIME ? PH_TYPE_TIME : PH_TYPE_DATETIME,
                             .size = 8};
    char bytes[PH_MAX_SCALAR_SIZE];
    int64_t seconds;
    if (ph_scalar_encoder_of(&whole_seconds)(&whole_seconds, value, bytes))
        return false;
    memcpy(&seconds, bytes, sizeof seconds);
    return type->kind == PH_TYPE_TIME
               ? seconds >= -PH_SECONDS_PER_DAY && seconds <= PH_SECONDS_PER_DAY
               : seconds >= PH_YEAR_1900 && seconds < PH_YEAR_2101;
}

static bool fits(const ph_encoder *self, const ph_scalar *value)
{
    char bytes[PH_MAX_SCALAR_SIZE];
    return self->scalar(self->type, value, bytes) == NULL;
}

static const char *unit_for(const ph_encoder *self, ph_scalar number)
{
    static const char *const cures[] = {[PH_EPOCH_S] = "epochUnit: s",
                                        [PH_EPOCH_MS] = "epochUnit: ms",
                                        [PH_EPOCH_US] = "epochUnit: us",
                                        [PH_EPOCH_NS] = "epochUnit: ns"};
    /* 20260115 is no epoch, and no unit would make it the date. */
    ph_moment date;
    if (self->type->kind != PH_TYPE_TIME && (number.text.size == 8 || number.text.size == 14) &&
        !ph_read_written_moment(number.text, &date) && date.seconds >= PH_YEAR_1900 &&
        date.seconds < PH_YEAR_2101)
        return NULL;

    ph_scalar_rules rules = {.is_own_unit = true};
    number.rules = &rules;
    for (rules.epoch_unit = PH_EPOCH_S; rules.epoch_unit <= PH_EPOCH_NS; rules.epoch_unit++)
        if (is_likely(self->type, &number))
            return fits(self, &number) ? cures[rules.epoch_unit] : NULL;
    return NULL;
}

/* If the day or the month may be the first, the pattern is only an example; the reason says so. */
static const char *format_for(ph_writer *writer, const ph_encoder *self, ph_scalar text)
{
    static const char *const dates[] = {
        "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y",  "%m-%d-%Y",     "%d/%m/%y", "%m/%d/%y",
        "%d.%m.%y", "%d %b %y", "%d-%b-%y", "%b %d, %y", "%a, %d %b %y", "%Y-%m",    "%b %Y"};
    static const char *const times[] = {
        "",          " %H:%M",       " %H:%M:%S",  " %H:%M:%S.%f", " %H:%M:%S %z",
        " %I:%M %p", " %I:%M:%S %p", ", %H:%M:%S", ", %I:%M:%S %p"};
    char pattern[32];
    text.rules = &(ph_scalar_rules){.time_format = pattern};
    if (self->type->kind == PH_TYPE_TIME) {
        strcpy(pattern, "%H:%M");
        return fits(self, &text) ? "timeFormat: \"%H:%M\"" : NULL;
    }
    for (size_t i = 0; i < PH_COUNT(dates) * PH_COUNT(times); i++) {
        stpcpy(stpcpy(pattern, dates[i / PH_COUNT(times)]), times[i % PH_COUNT(times)]);
        if (fits(self, &text)) {
            snprintf(writer->fault_cure, sizeof writer->fault_cure, "timeFormat: \"%s\"", pattern);
            return writer->fault_cure;
        }
    }
    return NULL;
}

/* ---- `as` ---- */

static bool number_fits(const ph_encoder *self, const ph_buf *number)
{
    return fits(self, &(ph_scalar){PH_SCALAR_NUMBER, ph_buf_str(number), &(ph_scalar_rules){0}});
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

static const char *reading_for(ph_writer *writer, const ph_encoder *self, ph_str text)
{
    const ph_type *type = self->type;
    ph_buf *decoded = &writer->decoded;
    decoded->size = 0;
    if (ph_can_read_as(type, PH_AS_DURATION) && !ph_duration_to_seconds(text, decoded))
        return number_fits(self, decoded) ? "as: duration" : NULL;
    if (!looks_like_base64(text) || !ph_base64_decode(text, decoded))
        return NULL;

    ph_str bytes = ph_buf_str(decoded);
    decoded->size = 0;
    if (type->kind == PH_TYPE_DECIMAL)
        return ph_add_big_endian_decimal(bytes, (int32_t)type->scale, decoded) &&
                       number_fits(self, decoded)
                   ? "as: base64Decimal"
                   : NULL;
    bool takes_bytes = ph_type_is(type, PH_KIND(FIXED_STRING) | PH_ADDRESS_KINDS);
    return takes_bytes && bytes.size == type->size ? "as: base64" : NULL;
}

static bool looks_like_json_for(const ph_type *type, ph_str text)
{
    text = ph_trimmed(text);
    if (text.size < 2)
        return false;
    char first = text.data[0];
    char last = text.data[text.size - 1];
    return (first == '[' && last == ']' && ph_type_is(type, PH_KIND(ARRAY) | PH_KIND(TUPLE))) ||
           (first == '{' && last == '}' &&
            ph_type_is(type, PH_KIND(MAP) | PH_KIND(TUPLE) | PH_KIND(JSON)));
}

/* ---- Any value ---- */

static const char *cure_for_scalar(ph_writer *writer, const ph_encoder *self, ph_scalar value)
{
    const ph_type *type = self->type;
    bool is_string = ph_scalar_is_string(&value);
    if (is_string && value.text.size == 0)
        return self->empty_is_missing ? NULL : PH_CURE_EMPTY_STRING;
    if (is_string && self->reach == PH_REACH_COLUMN && looks_like_json_for(type, value.text))
        return "as: json";
    if (value.text.size > MAX_TRIED_TEXT || (is_string && self->rules->time_format))
        return NULL;

    const char *cure = NULL;
    if (ph_type_is(type, PH_MOMENT_KINDS | PH_KIND(TIME)))
        cure = ph_number_parse(value.text, &(ph_number){0}) ? unit_for(self, value)
               : is_string                                  ? format_for(writer, self, value)
                                                            : NULL;
    if (!cure && is_string && self->reach != PH_REACH_NONE)
        cure = reading_for(writer, self, value.text);
    for (size_t i = 0; !cure && type->kind == PH_TYPE_VARIANT && i < type->child_count; i++)
        cure = cure_for_scalar(writer, &self->children[i], value);
    return cure;
}

static bool is_plain_number(ph_json_value value)
{
    uint8_t tag = (uint8_t)*value.start;
    return value.kind == PH_JSON_INTEGER || value.kind == PH_JSON_REAL ||
           (tag >= PH_TYPED_UNSIGNED && tag <= PH_TYPED_FLOAT64);
}

static const char *cure_for(ph_writer *writer, const ph_encoder *self, ph_json_value value)
{
    if (value.kind == PH_JSON_STRING || is_plain_number(value)) {
        ph_scalar_kind kind = value.kind == PH_JSON_STRING ? PH_SCALAR_STRING : PH_SCALAR_NUMBER;
        return cure_for_scalar(writer, self,
                               (ph_scalar){kind, ph_json_text(writer->json, value), self->rules});
    }
    bool is_decimal = value.kind == PH_JSON_OBJECT && self->reach != PH_REACH_NONE &&
                      ph_can_read_as(self->type, PH_AS_BASE64_DECIMAL) &&
                      ph_is_scaled_decimal(writer->json, value);
    return is_decimal ? "as: base64Decimal" : NULL;
}

const char *ph_refuse_with_cure(ph_writer *writer, const ph_encoder *self, ph_json_value value,
                                const char *reason)
{
    ph_refuse(writer, self->type, value.start, reason);
    if (ph_fault_is_shown(writer, self))
        writer->fault.cure = cure_for(writer, self, value);
    return NULL;
}

bool ph_refuse_text_with_cure(ph_writer *writer, const ph_encoder *self, ph_str text,
                              const char *reason)
{
    ph_refuse_text(writer, self->type, text, reason);
    if (ph_fault_is_shown(writer, self))
        writer->fault.cure =
            cure_for_scalar(writer, self, (ph_scalar){PH_SCALAR_STRING, text, self->rules});
    return false;
}
