#include "pubhouse/values/duration.h"

#include "pubhouse/values/cursor.h"

/* The total counts 10^-27 s: 18 places of a nanosecond. That reaches Protobuf's 10,000 years. */
#define PLACES 18
#define SECOND ((uint64_t)1000000000)

struct unit {
    const char *name; /* one that starts with another comes before it */
    uint64_t nanoseconds;
};

static const struct unit plain_units[] = {
    {"ns", 1},
    {"us", 1000},
    {"\u00b5s", 1000},
    {"\u03bcs", 1000},
    {"ms", 1000000},
    {"s", SECOND},
    {"min", 60 * SECOND},
    {"m", 60 * SECOND},
    {"h", 3600 * SECOND},
    {"d", 86400 * SECOND},
    {0},
};
static const struct unit iso_date_units[] = {
    {"Y", 0}, {"M", 0}, {"W", 604800 * SECOND}, {"D", 86400 * SECOND}, {0},
};
static const struct unit iso_time_units[] = {
    {"H", 3600 * SECOND},
    {"M", 60 * SECOND},
    {"S", SECOND},
    {0},
};

struct reading {
    ph_cursor text;
    ph_uint128 sums[2]; /* of the positive and the negative parts, which Java writes: PT-1M-30S */
    bool is_iso;
};

static bool take_amount(ph_cursor *text, ph_number *amount)
{
    const char *start = text->at;
    while (ph_at_digit(text) || (!ph_at_end(text) && *text->at == '.'))
        text->at++;
    return text->at != start &&
           ph_number_parse((ph_str){start, (size_t)(text->at - start)}, amount);
}

/* Letter case counts: 1M is a month to some programs. */
static const struct unit *take_unit(ph_cursor *text, const struct unit *units)
{
    for (; units->name; units++) {
        if (ph_str_starts_with(ph_str_between(text->at, text->end), ph_str_of(units->name))) {
            text->at += strlen(units->name);
            return units;
        }
    }
    return NULL;
}

static ph_time_status add_part(struct reading *self, const struct unit *units)
{
    ph_uint128 *sum = &self->sums[self->is_iso && ph_take(&self->text, '-')];
    ph_number amount;
    if (!take_amount(&self->text, &amount))
        return PH_TIME_NOT_A_DURATION;
    ph_take_spaces(&self->text);
    const struct unit *found = take_unit(&self->text, units);
    if (!found)
        return PH_TIME_NOT_A_DURATION;
    ph_take_spaces(&self->text);
    if (!found->nanoseconds && ph_number_length(&amount))
        return PH_TIME_NO_FIXED_LENGTH;

    ph_uint256 part;
    ph_rest rest;
    bool fits = ph_number_scale(&amount, PLACES, &part, &rest) &&
                ph_uint256_multiply_add(&part, found->nanoseconds, 0) && !part.limbs[2] &&
                !part.limbs[3] &&
                !__builtin_add_overflow(*sum, (ph_uint128)part.limbs[1] << 64 | part.limbs[0], sum);
    return fits ? PH_TIME_OK : PH_TIME_TOO_LONG;
}

ph_time_status ph_parse_duration(ph_str text, ph_buf *seconds)
{
    struct reading self = {.text = ph_cursor_of(ph_str_trim(text))};
    bool negative = ph_take(&self.text, '-');
    if (!negative)
        ph_take(&self.text, '+');
    self.is_iso = ph_take(&self.text, 'P');
    const struct unit *units = self.is_iso ? iso_date_units : plain_units;
    do {
        if (units == iso_date_units && ph_take(&self.text, 'T'))
            units = iso_time_units;
        ph_time_status status = add_part(&self, units);
        if (status != PH_TIME_OK)
            return status;
    } while (!ph_at_end(&self.text));

    bool is_below = self.sums[0] < self.sums[1];
    ph_uint128 total = self.sums[is_below] - self.sums[!is_below];
    ph_add_scaled(seconds, total && negative != is_below,
                  (ph_uint256){{(uint64_t)total, (uint64_t)(total >> 64)}},
                  PLACES + PH_NANOSECOND_DIGITS);
    return PH_TIME_OK;
}
