#include "storable.h"

#include "numbers.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* The server makes a type of each level, and limits the depth of types. */
#define MAX_DEPTH 32
#define MAX_FLOAT_DIGITS 767 /* of a Float64 that is written out exactly */

/* ---- Numbers ---- */

static char digit_at(const ph_number *number, size_t index)
{
    if (index < number->whole.size)
        return number->whole.data[index];
    return number->fraction.data[index - number->whole.size];
}

/* Whether `real` has the number's first `count` digits. */
static bool prints_alike(double real, const ph_number *number, size_t count)
{
    char text[MAX_FLOAT_DIGITS + sizeof ".e+308"];
    if (count > MAX_FLOAT_DIGITS)
        return false;
    snprintf(text, sizeof text, "%.*e", (int)count - 1, real);
    for (size_t i = 0; i < count; i++)
        if (text[i ? i + 1 : 0] != digit_at(number, i))
            return false;
    return true;
}

/* How far `real` is from `digits` times 10^-`places`, in units of the last digit. */
static double distance(double real, uint64_t digits, int places)
{
    if (places >= 0 && places <= PH_UINT64_DIGITS) {
        double rounded = (double)digits;
        double rest = (double)(int64_t)(digits - (uint64_t)rounded);
        return fabs(fma(real, (double)ph_powers_of_ten[places], -rounded) - rest);
    }
    char text[32];
    snprintf(text, sizeof text, "%.19e", real);
    ph_number exact;
    uint64_t hundredths;
    if (!ph_number_parse(ph_str_of(text), &exact) ||
        !ph_number_scale_64(&exact, places + 2, &hundredths, &(ph_rest){0}))
        return INFINITY;
    return fabs((double)(int64_t)(hundredths - digits * 100)) / 100;
}

/* The same as prints_alike(), for the 17 digits that tell all floats apart. The fast printers of
 * other programs miss the nearest last digit by a little, and at a power of two all may. */
static bool rounds_alike(double real, const ph_number *number, size_t count)
{
    uint64_t digits = 0;
    if (count == ph_number_length(number))
        digits = number->digits;
    else
        for (size_t i = 0; i < count; i++)
            digits = digits * 10 + (uint64_t)(digit_at(number, i) - '0');
    double error = distance(real, digits, (int)((int64_t)count - ph_number_order(number)));
    return error < 0.55 || (error < 1 && frexp(real, &(int){0}) == 0.5);
}

static size_t significant_digits(const ph_number *number)
{
    size_t count = ph_number_length(number);
    while (count && digit_at(number, count - 1) == '0')
        count--;
    return count;
}

bool storable_has_digits(double real, ph_str text)
{
    ph_number number;
    if (!ph_number_parse(text, &number))
        return false;
    size_t count = significant_digits(&number);
    return !count || prints_alike(fabs(real), &number, count);
}

bool storable_float_keeps(ph_str text)
{
    ph_number number;
    if (!ph_number_parse(text, &number))
        return false;
    size_t count = significant_digits(&number);
    if (!count || (count <= DBL_DIG && llabs(ph_number_order(&number)) < -DBL_MIN_10_EXP))
        return true;

    double real;
    if (!number_quick_float64(&number, &real))
        real = number_nearest_float64(text);
    real = fabs(real);
    if (real == 0 || isinf(real))
        return false;
    return (count <= DBL_DECIMAL_DIG ? rounds_alike : prints_alike)(real, &number, count);
}

/* Whether an integer's magnitude is above `limit`. JSON allows it no leading zeros. */
static bool exceeds(ph_json_value integer, ph_str limit)
{
    size_t sign = *integer.start == '-';
    size_t size = integer.size - sign;
    return size == limit.size ? memcmp(integer.start + sign, limit.data, size) > 0
                              : size > limit.size;
}

/* Whether it has the digits of the shortest text that is read as its Float64. That is how
 * JavaScript and Go print a large float, and the server too. */
static bool is_printed_float(ph_str integer)
{
    int count = (int)integer.size - (*integer.data == '-');
    for (const char *last = integer.data + integer.size - 1; *last == '0'; last--)
        count--;
    if (count > DBL_DECIMAL_DIG || !storable_float_keeps(integer))
        return false;
    if (count <= DBL_DIG)
        return true;
    char shorter[32];
    double real = number_nearest_float64(integer);
    snprintf(shorter, sizeof shorter, "%.*e", count - 2, real);
    return strtod(shorter, NULL) != real;
}

bool storable_is_wide_integer(ph_json_value number)
{
    return number.kind == PH_JSON_INTEGER && exceeds(number, PH_STR("9007199254740992")) &&
           !is_printed_float((ph_str){number.start, number.size});
}

bool storable_is_beyond_64_bits(ph_json_value number)
{
    return number.kind == PH_JSON_INTEGER &&
           exceeds(number, *number.start == '-' ? PH_STR("9223372036854775808")
                                                : PH_STR("18446744073709551615"));
}

static bool refuse(const char **reason, const char *phrase)
{
    *reason = phrase;
    return false;
}

bool storable_check_number(ph_json_value number, bool is_element, const char **reason)
{
    if (number.kind == PH_JSON_REAL && !storable_float_keeps((ph_str){number.start, number.size}))
        return refuse(reason,
                      "outside a typed path it would become a Float64, which cannot hold it");
    if (storable_is_beyond_64_bits(number) && storable_is_wide_integer(number))
        return refuse(reason, "an integer beyond 64 bits needs a typed path");
    if (is_element && storable_is_wide_integer(number))
        return refuse(
            reason,
            "the server may round an integer past 2^53 in an array, unless that has a typed path");
    return true;
}

/* ---- Arrays ----
 *
 * The server gives all that is at one depth of an array a common type if it can, and an Array
 * cannot be null. Where it finds none it takes Dynamic, which can. */

#define ARRAY_OF 16 /* a type is a ph_json_kind, plus this for each array around it */

void storable_add_element(struct array_shape *shape, ph_json_kind element,
                          const struct array_shape *inner)
{
    if (element == PH_JSON_NULL) {
        shape->nulls |= 1;
        return;
    }
    unsigned type = element == PH_JSON_FALSE ? PH_JSON_TRUE : element;
    if (element == PH_JSON_ARRAY) {
        bool has_null = inner->nulls & 1;
        type = ARRAY_OF + (has_null ? PH_JSON_NULL : inner->type);
        shape->has_mixed_array |=
            inner->has_mixed_array || inner->has_several_types || (has_null && inner->type);
        shape->nulls |= inner->nulls << 1;
        shape->arrays |= inner->arrays << 1 | 1;
        shape->others |= inner->others << 1;
    } else {
        shape->others |= 1;
    }
    shape->has_several_types |= shape->type && shape->type != type;
    shape->type = type;
}

bool storable_check_array(const struct array_shape *shape, const char **reason)
{
    uint64_t depths = shape->nulls & shape->arrays & ~shape->others;
    bool is_dynamic = (shape->arrays & shape->others & 1) ||
                      (depths & 1 && shape->has_several_types && !shape->has_mixed_array);
    return !depths || is_dynamic ||
           refuse(reason,
                  "the JSON type allows no null among arrays, unless they have a typed path");
}

/* ---- Objects ---- */

struct walk {
    ph_json *json;
    ph_buf paths;       /* a hash of each member's */
    const char *reason; /* the first that has been found, or NULL */
};

/* FNV-1a. */
uint64_t storable_extend_path(uint64_t hash, ph_str name)
{
    const uint64_t prime = 0x100000001b3;
    hash = (hash ^ '.') * prime;
    for (size_t i = 0; i < name.size; i++)
        hash = (hash ^ (uint8_t)name.data[i]) * prime;
    return hash;
}

/* `array` is NULL for a member. Returns the position after the value. */
static const char *visit(struct walk *self, const char *at, uint64_t path, unsigned depth,
                         struct array_shape *array)
{
    ph_json *json = self->json;
    ph_json_value value = ph_json_peek(json, at);
    if (!self->reason && (value.kind == PH_JSON_INTEGER || value.kind == PH_JSON_REAL))
        storable_check_number(value, array != NULL, &self->reason);
    if (array && value.kind != PH_JSON_ARRAY)
        storable_add_element(array, value.kind, NULL);
    if (value.kind < PH_JSON_ARRAY)
        return ph_json_end(value);
    if (depth == MAX_DEPTH) {
        self->reason = "it is nested too deeply for the JSON type";
        return ph_json_end(ph_json_whole(json, at));
    }

    struct array_shape shape = {0};
    for (at = ph_json_first(json, value); *at != ']' && *at != '}'; at = ph_json_next(json, at)) {
        if (value.kind == PH_JSON_OBJECT) {
            uint64_t inner =
                storable_extend_path(path, ph_json_text(json, ph_json_name(json, &at)));
            ph_buf_add(&self->paths, &inner, sizeof inner);
            at = visit(self, at, inner, depth + 1, NULL);
        } else { /* each element has paths of its own */
            at = visit(self, at, (uintptr_t)at, depth + 1, &shape);
        }
    }
    if (array && value.kind == PH_JSON_ARRAY)
        storable_add_element(array, value.kind, &shape);
    if (!self->reason)
        storable_check_array(&shape, &self->reason);
    return at + 1;
}

static bool has_repeats(ph_buf *hashes)
{
    const size_t size = sizeof(uint64_t);
    if (hashes->size)
        qsort(hashes->data, hashes->size / size, size, ph_compare_hashes);
    for (size_t at = size; at < hashes->size; at += size)
        if (ph_compare_hashes(hashes->data + at - size, hashes->data + at) == 0)
            return true;
    return false;
}

bool storable_check_object(ph_json *json, ph_json_value object, const char **reason)
{
    struct walk self = {.json = json};
    visit(&self, object.start, 0, 0, NULL);
    if (!self.reason && has_repeats(&self.paths))
        self.reason = "it has a path twice";
    ph_buf_done(&self.paths);
    return !self.reason || refuse(reason, self.reason);
}
