#include "type_parameters.h"

#include "pubhouse/sql/quoting.h"
#include "pubhouse/values/calendar.h"

#include <stdlib.h>

#define MAX_FIXED_STRING 0xFFFFFF
#define DEFAULT_PRECISION 10
#define DEFAULT_TIME_SCALE 3

bool type_rename(ph_type *type, char *name)
{
    free(type->name);
    type->name = name;
    return true;
}

bool type_read_ignored(ph_sql_text *text, ph_type *type)
{
    (void)type;
    return ph_sql_peek(text) != '(' || ph_sql_skip(text);
}

bool type_read_verbatim(ph_sql_text *text, ph_type *type)
{
    if (ph_sql_peek(text) != '(')
        return true;
    const char *start = text->at;
    return ph_sql_skip(text) &&
           type_rename(type, ph_format("%s%.*s", type->name, (int)(text->at - start), start));
}

bool type_read_opaque(ph_sql_text *text, ph_type *type)
{
    type->unfillable = ph_format("%s cannot be filled from JSON", type->name);
    return type_read_verbatim(text, type);
}

bool type_read_fixed_string(ph_sql_text *text, ph_type *type)
{
    long size;
    if (!ph_sql_expect(text, '(') ||
        !ph_sql_read_integer(text, "a size", 1, MAX_FIXED_STRING, &size))
        return false;
    type->size = (size_t)size;
    return ph_sql_expect(text, ')') && type_rename(type, ph_format("FixedString(%ld)", size));
}

/* ---- Decimal ---- */

static long decimal_digits(size_t size)
{
    static const long digits[] = {9, 18, 38, PH_MAX_DECIMAL_DIGITS};
    return digits[__builtin_ctzl(size / sizeof(int32_t))];
}

static bool read_precision_and_scale(ph_sql_text *text, long *precision, long *scale)
{
    if (!ph_sql_take(text, '('))
        return true;
    if (!ph_sql_read_integer(text, "a precision", 1, PH_MAX_DECIMAL_DIGITS, precision))
        return false;
    if (ph_sql_take(text, ',') && !ph_sql_read_integer(text, "a scale", 0, *precision, scale))
        return false;
    return ph_sql_expect(text, ')');
}

bool type_read_decimal(ph_sql_text *text, ph_type *type)
{
    long precision = DEFAULT_PRECISION;
    long scale = 0;
    if (type->size == 0) {
        if (!read_precision_and_scale(text, &precision, &scale))
            return false;
        type->size = sizeof(int32_t);
        while (decimal_digits(type->size) < precision)
            type->size *= 2;
    } else {
        precision = decimal_digits(type->size);
        if (!ph_sql_expect(text, '(') ||
            !ph_sql_read_integer(text, "a scale", 0, precision, &scale) ||
            !ph_sql_expect(text, ')'))
            return false;
    }
    type->precision = (unsigned)precision;
    type->scale = (unsigned)scale;
    return type_rename(type, ph_format("Decimal(%ld, %ld)", precision, scale));
}

/* ---- DateTime and Time ---- */

/* A scale makes DateTime(3) a DateTime64(3), and Time(3) a Time64(3). */
static bool read_time_scale(ph_sql_text *text, ph_type *type)
{
    long scale;
    if (!ph_sql_read_integer(text, "a precision", 0, PH_NANOSECOND_DIGITS, &scale))
        return false;
    type->scale = (unsigned)scale;
    if (scale > 0)
        type->size = sizeof(int64_t);
    return true;
}

static bool read_time_parameters(ph_sql_text *text, ph_type *type, ph_buf *zone)
{
    type->scale = type->size == sizeof(int64_t) ? DEFAULT_TIME_SCALE : 0;
    if (!ph_sql_take(text, '(') || ph_sql_take(text, ')'))
        return true;
    bool has_scale = !zone || ph_sql_peek(text) != '\'';
    if (has_scale && !read_time_scale(text, type))
        return false;
    bool has_zone = zone && (!has_scale || ph_sql_take(text, ','));
    return (!has_zone || ph_sql_read_string(text, zone)) && ph_sql_expect(text, ')');
}

static char *time_type_name(const char *family, const ph_type *type, const char *zone)
{
    if (type->size == sizeof(int32_t))
        return zone ? ph_format("%s('%s')", family, zone) : ph_strdup(family);
    return zone ? ph_format("%s64(%u, '%s')", family, type->scale, zone)
                : ph_format("%s64(%u)", family, type->scale);
}

bool type_read_datetime(ph_sql_text *text, ph_type *type)
{
    ph_buf zone_name = {0};
    bool is_read = read_time_parameters(text, type, &zone_name);
    if (is_read && zone_name.size > 0) {
        type->zone = ph_zone_find(ph_buf_text(&zone_name), text->error);
        is_read = type->zone != NULL;
    }
    type_rename(type, time_type_name("DateTime", type, type->zone ? zone_name.data : NULL));
    ph_buf_done(&zone_name);
    return is_read;
}

bool type_read_time(ph_sql_text *text, ph_type *type)
{
    return read_time_parameters(text, type, NULL) &&
           type_rename(type, time_type_name("Time", type, NULL));
}

/* ---- Enum ---- */

/* A member without a value follows the one before it; the first is 1. */
static bool read_member(ph_sql_text *text, ph_type *type)
{
    long most = type->size == 1 ? INT8_MAX : INT16_MAX;
    long value = type->member_count > 0 ? type->members[type->member_count - 1].value + 1 : 1;
    ph_buf name = {0};
    bool is_read = ph_sql_read_string(text, &name);
    if (is_read && (ph_sql_take(text, '=') || value > most))
        is_read = ph_sql_read_integer(text, "a value", -most - 1, most, &value);

    ph_enum_member member = {.name = ph_buf_str(&name), .value = (int16_t)value};
    PH_APPEND(type->members, type->member_count, member);
    return is_read;
}

/* False if two members are equal. */
static bool sort_members(ph_enum_member *members, size_t count,
                         int (*compare)(const void *, const void *))
{
    qsort(members, count, sizeof *members, compare);
    for (size_t i = 1; i < count; i++)
        if (compare(&members[i - 1], &members[i]) == 0)
            return false;
    return true;
}

static char *enum_name(const ph_type *type)
{
    ph_buf name = {0};
    ph_buf_printf(&name, "Enum%zu(", 8 * type->size);
    for (size_t i = 0; i < type->member_count; i++) {
        ph_sql_add_quoted(&name, '\'', type->members[i].name);
        ph_buf_printf(&name, " = %d%s", type->members[i].value,
                      i + 1 < type->member_count ? ", " : ")");
    }
    return ph_buf_text(&name);
}

bool type_read_enum(ph_sql_text *text, ph_type *type)
{
    if (!ph_sql_expect(text, '('))
        return false;
    do {
        if (!read_member(text, type))
            return false;
    } while (ph_sql_list_goes_on(text));
    if (!ph_sql_expect(text, ')'))
        return false;

    size_t count = type->member_count;
    type->members_by_name = ph_alloc_zero(count, sizeof *type->members);
    memcpy(type->members_by_name, type->members, count * sizeof *type->members);
    if (!sort_members(type->members, count, ph_enum_compare_values))
        return ph_fail(text->error, "two members of the Enum have the same value");
    if (!sort_members(type->members_by_name, count, ph_enum_compare_names))
        return ph_fail(text->error, "two members of the Enum have the same name");

    if (type->size == 0) {
        bool fits_a_byte =
            type->members[0].value >= INT8_MIN && type->members[count - 1].value <= INT8_MAX;
        type->size = fits_a_byte ? 1 : 2;
    }
    return type_rename(type, enum_name(type));
}
