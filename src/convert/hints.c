#include "hints.h"

#include "encode/keys.h"
#include "encode/times.h"
#include "encode/what_fits.h"
#include "pubhouse/base/base64.h"
#include "pubhouse/json/unwrap.h"
#include "pubhouse/values/calendar.h"
#include "pubhouse/values/written_time.h"

#include <stdlib.h>

#define MAX_TRIED_TEXT 128

/* ---- Sources ---- */

static void add_steps(ph_buf *pointer, const ph_json_field *field)
{
    if (field->parent) {
        add_steps(pointer, field->parent);
        ph_add_pointer_step(pointer, field->name);
    }
}

static void add_pointer(ph_column_settings *entry, const ph_json_field *parent, ph_str name)
{
    ph_buf pointer = {0};
    add_steps(&pointer, parent);
    ph_add_pointer_step(&pointer, name);
    ph_source source = {.kind = PH_SOURCE_POINTER, .text = ph_buf_text(&pointer)};
    PH_APPEND(entry->sources, entry->source_count, source);
}

struct hint hint_of_field(const struct column *column, const ph_json_field *parent, ph_str name)
{
    struct hint hint = {.settings = ph_column_settings_copy(&column->settings), .key = PH_KEY_FROM};
    for (size_t i = 0; i < column->source_count && column->sources[i].origin == FROM_NAME; i++)
        add_pointer(&hint.settings, column->sources[i].field->parent,
                    column->sources[i].field->name);
    add_pointer(&hint.settings, parent, name);
    return hint;
}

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

static bool fits_under(const struct encoder *self, struct scalar value, struct scalar_rules rules)
{
    char bytes[MAX_SCALAR_SIZE];
    value.rules = &rules;
    return times_encode_any(self->type, &value, &(struct scalar_out){.bytes = bytes});
}

/* Such a value is read rightly, and needs another type. */
static bool has_too_many_digits(const struct encoder *self, struct scalar value)
{
    struct scalar_rules rules = self->rules;
    rules.keeps_digits = false;
    return self->rules.keeps_digits && fits_under(self, value, rules);
}

static bool propose_unit(const struct encoder *self, struct scalar number, ph_epoch_unit unit,
                         struct hint *hint)
{
    struct scalar_rules rules = self->rules;
    rules.is_own_unit = true;
    rules.epoch_unit = unit;
    if (!fits_under(self, number, rules))
        return false;
    hint->key = PH_KEY_EPOCH_UNIT;
    hint->caveat = "after which every number is read in that unit";
    hint->settings.has_epoch_unit = true;
    hint->settings.epoch_unit = unit;
    return true;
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
        if (is_likely(self->type, &number))
            return propose_unit(self, number, unit, hint);
    }
    return false;
}

static bool fits_formats(const struct encoder *self, struct scalar text, char *const *formats)
{
    struct scalar_rules rules = self->rules;
    rules.time_formats = formats;
    return fits_under(self, text, rules);
}

/* Whether the column has the pattern with %d and %m in each other's place. */
static bool has_other_order(const ph_column_settings *entry, const char *pattern)
{
    char *swapped = ph_strdup(pattern);
    for (char *at = swapped; (at = strchr(at, '%')); at++)
        if (at[1] == 'd' || at[1] == 'm')
            at[1] = at[1] == 'd' ? 'm' : 'd';
    bool has_it = ph_has_time_format(entry, swapped);
    free(swapped);
    return has_it;
}

static bool propose_format(const struct encoder *self, struct scalar text, char *format,
                           struct hint *hint)
{
    if (!fits_formats(self, text, (char *[]){format, NULL}) ||
        ph_has_time_format(&hint->settings, format))
        return false;
    ph_column_settings entry = ph_column_settings_copy(&hint->settings);
    if (!entry.time_formats)
        ph_add_time_format(&entry, PH_USUAL_FORMS);
    ph_add_time_format(&entry, format);
    if (!fits_formats(self, text,
                      entry.time_formats)) { /* an earlier one matches, and does not fit */
        ph_column_settings_done(&entry);
        return false;
    }
    hint->key = PH_KEY_TIME_FORMAT;
    if (has_other_order(&hint->settings, format))
        hint->caveat = "but a date that fits both orders of day and month takes the first";
    ph_column_settings_done(&hint->settings);
    hint->settings = entry;
    return true;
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
    char pattern[32] = "%H:%M";
    if (self->type->kind == PH_TYPE_TIME)
        return propose_format(self, text, pattern, hint);
    for (size_t i = 0; i < PH_COUNT(dates) * PH_COUNT(times); i++) {
        stpcpy(stpcpy(pattern, dates[i / PH_COUNT(times)]), times[i % PH_COUNT(times)]);
        if (propose_format(self, text, pattern, hint))
            return true;
    }
    return false;
}

static bool find_time_key(const struct encoder *self, struct scalar value, struct hint *hint)
{
    if (!ph_type_is(self->type, TIME_KINDS) || has_too_many_digits(self, value))
        return false;
    if (scalar_is_string(&value) && self->rules.time_formats &&
        propose_format(self, value, (char[]){PH_USUAL_FORMS}, hint))
        return true;
    if (ph_number_parse(value.text, &(ph_number){0}))
        return find_unit(self, value, hint);
    return scalar_is_string(&value) && find_format(self, value, hint);
}

/* ---- `as` ---- */

static bool propose_reading(struct hint *hint, ph_read_as as)
{
    /* JSON is proposed only for types that take no other string. */
    static const char *const caveats[] = {
        [PH_AS_BASE64] = "after which every string must be base64",
        [PH_AS_BASE64_DECIMAL] = "after which every string must be base64",
        [PH_AS_DURATION] = "after which every string must be a duration or a number of seconds",
        [PH_AS_UNWRAP] = "after which an object of one member stands for that member's value",
    };
    hint->key = PH_KEY_AS;
    hint->caveat = caveats[as];
    hint->settings.as = as;
    return true;
}

static bool number_fits(const struct encoder *self, const ph_buf *text)
{
    struct scalar_rules no_keys = {.keeps_digits = self->rules.keeps_digits};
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
        hint->key = PH_KEY_EMPTY_STRING;
        hint->settings.has_empty_string = true;
        hint->settings.empty_string = PH_EMPTY_STRING_MISSING;
        return !self->empty_is_missing;
    }
    if (is_string && self->possible_readings == READINGS_ALL &&
        looks_like_json_for(type, value.text))
        return propose_reading(hint, PH_AS_JSON);
    if (value.text.size > MAX_TRIED_TEXT)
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

static bool wraps_fitting_scalar(const struct encoder *self, ph_json *json, ph_json_value object)
{
    ph_json_value bare = ph_json_without_wrappers(json, ph_json_whole(json, object.start));
    if (!self->scalar || (bare.kind != PH_JSON_STRING && !is_plain_number(bare)))
        return false;
    return encoder_takes(self, (bare.kind == PH_JSON_STRING ? scalar_of_string : scalar_of_number)(
                                   ph_json_text(json, bare), &self->rules));
}

static bool find_for_fault(struct writer *writer, struct hint *hint)
{
    const struct fault *fault = &writer->fault;
    const struct encoder *self = fault->encoder;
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
    if (value.kind != PH_JSON_OBJECT || self->possible_readings == READINGS_NONE)
        return false;
    if (keys_can_read_as(self->type, PH_AS_BASE64_DECIMAL) && keys_is_scaled_decimal(json, value))
        return propose_reading(hint, PH_AS_BASE64_DECIMAL);
    return wraps_fitting_scalar(self, json, value) && propose_reading(hint, PH_AS_UNWRAP);
}

bool hint_find(struct writer *writer, const ph_type *type, const ph_column_settings *entry,
               struct hint *hint)
{
    if (!writer->fault.encoder)
        return false;
    *hint = (struct hint){.settings = ph_column_settings_copy(entry)};
    if (find_for_fault(writer, hint) && keys_check(type, &hint->settings, &(ph_error){0}))
        return true;
    ph_column_settings_done(&hint->settings);
    return false;
}
