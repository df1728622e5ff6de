#include "numbers.h"

#include "names.h"
#include "pubhouse/values/number.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>

#define MONEY_WORDS "price amount cost balance fee tax revenue subtotal"
#define QUANTITY_WORDS "count size bytes length quantity"
#define MAX_PRINTED_DIGITS 40 /* that a program may print of a double */

/* The digits without the zeros at their end, which go into the exponent. */
static ph_number trimmed(ph_number number)
{
    for (; number.fraction.size && number.fraction.data[number.fraction.size - 1] == '0';
         number.exponent++)
        number.fraction.size--;
    for (; !number.fraction.size && number.whole.size &&
           number.whole.data[number.whole.size - 1] == '0';
         number.exponent++)
        number.whole.size--;
    return number;
}

/* Whether the nearest double, printed to as many digits, is the number again. */
static bool is_double(ph_str text, ph_number number)
{
    int length = (int)PH_MIN(ph_number_length(&number), MAX_PRINTED_DIGITS + 1);
    if (length == 0 || (length <= DBL_DIG && llabs(ph_number_order(&number)) < DBL_MAX_10_EXP))
        return true;
    if (length > MAX_PRINTED_DIGITS)
        return false;
    char *given = ph_str_copy(text);
    char printed[MAX_PRINTED_DIGITS + 16];
    snprintf(printed, sizeof printed, "%.*e", length - 1, strtod(given, NULL));
    free(given);

    ph_number again;
    ph_uint256 digits[2];
    ph_rest rest;
    int64_t order = ph_number_order(&number);
    return ph_number_parse(ph_str_of(printed), &again) && ph_number_order(&again) == order &&
           ph_number_scale(&number, length - (int)order, &digits[0], &rest) &&
           ph_number_scale(&again, length - (int)order, &digits[1], &rest) &&
           memcmp(&digits[0], &digits[1], sizeof *digits) == 0;
}

bool ph_has_64_bits(ph_str number, bool is_integer)
{
    ph_number parsed;
    uint64_t magnitude;
    ph_rest rest;
    if (!ph_number_parse(number, &parsed))
        return false;
    if (!is_integer)
        return is_double(number, parsed);
    return ph_number_scale_64(&parsed, 0, &magnitude, &rest) &&
           (!parsed.negative || magnitude <= (uint64_t)INT64_MAX + 1);
}

/* ---- A field's numbers ---- */

typedef struct {
    int64_t whole_digits; /* this and the next: the most that any has */
    int64_t scale;
    bool has_bare;
    bool has_real; /* one is written with a point or an exponent */
    bool has_non_finite;
    bool are_doubles;
} survey;

/* "007" and "+49" are codes, which a number would change. */
static bool is_canonical(ph_str text)
{
    size_t sign = text.data[0] == '-';
    return ph_is_digit(text.data[sign]) && ph_is_digit(text.data[text.size - 1]) &&
           (text.data[sign] != '0' || text.size == sign + 1 || text.data[sign + 1] == '.');
}

static bool add_to_survey(survey *all, ph_str text, bool is_quoted)
{
    ph_number number;
    all->has_bare |= !is_quoted;
    if (!ph_number_parse(text, &number)) {
        all->has_real = all->has_non_finite = true;
        return !is_quoted;
    }
    all->has_real |= memchr(text.data, '.', text.size) || memchr(text.data, 'e', text.size) ||
                     memchr(text.data, 'E', text.size);
    all->are_doubles = all->are_doubles && is_double(text, number);
    if (ph_number_length(&number)) {
        all->whole_digits = PH_MAX(all->whole_digits, ph_number_order(&number));
        all->scale = PH_MAX(all->scale, -trimmed(number).exponent);
    }
    return !is_quoted || is_canonical(text);
}

/* A number of 19 digits is an id or a hash, whose next values may well pass an Int64. */
static ph_scalar_choice choose_integer(const ph_place *place, const ph_values *values,
                                       const survey *all)
{
    static const char *const large[] = {"UInt64", "Int64",   "Int128", "UInt128",
                                        "Int256", "UInt256", NULL};
    return all->whole_digits < PH_UINT64_DIGITS ? (ph_scalar_choice){.name = "Int64"}
                                                : ph_first_fit(place, values, large);
}

/* Spare digits go on both sides of the point. */
static ph_scalar_choice choose_decimal(const survey *all)
{
    ph_scalar_choice choice = {.note = "a Float64 would lose digits"};
    int64_t needed = all->whole_digits + all->scale;
    int precision = needed <= 34 ? 38 : 76;
    if (needed <= precision && !all->has_non_finite)
        snprintf(choice.name, sizeof choice.name, "Decimal(%d, %d)", precision,
                 (int)(all->scale + PH_MIN((precision - needed) / 2, 4)));
    return choice;
}

ph_scalar_choice ph_choose_number(const ph_place *place, const ph_values *values)
{
    survey all = {.are_doubles = true};
    for (size_t i = 0; i < values->count; i++) {
        ph_json_value value = ph_values_peek(values, place->json, i);
        if (!add_to_survey(&all, ph_json_text(place->json, value), value.kind == PH_JSON_STRING))
            return (ph_scalar_choice){0};
    }
    bool is_money = ph_name_ends_with(place->name, MONEY_WORDS);
    if (!all.has_bare && !is_money && !ph_name_ends_with(place->name, QUANTITY_WORDS))
        return (ph_scalar_choice){0};
    if (is_money && all.has_real && all.scale <= 2 && all.whole_digits <= 11 && !all.has_non_finite)
        return (ph_scalar_choice){"Decimal(18, 4)", .note = "money, by its name"};

    ph_scalar_choice choice = !all.has_real     ? choose_integer(place, values, &all)
                              : all.are_doubles ? (ph_scalar_choice){.name = "Float64"}
                                                : choose_decimal(&all);
    if (!*choice.name)
        return (ph_scalar_choice){"String", .note = "no type of number holds all their digits"};
    return choice;
}
