#include "times.h"

#include "numbers.h"
#include "pubhouse/values/time_format.h"
#include "pubhouse/values/written_time.h"

#define TIME_LIMIT ((uint64_t)1000 * 3600) /* in seconds; the first that a Time cannot be */

/* The first servers with the years 0000 to 9999, and the one that is assumed without a server. */
#define WIDE_DATETIME64_VERSION (LAST_VERSION_WITH_FEW_YEARS + 1)
#define WIDE_DATE32_VERSION 2608
#define ASSUMED_VERSION 2607

static const int unit_digits[] = {[PH_EPOCH_MS] = 3, [PH_EPOCH_US] = 6, [PH_EPOCH_NS] = 9};

/* ---- Ranges ---- */

static bool has_all_years(const ph_type *type, const struct scalar_rules *rules)
{
    unsigned version = rules->server_version ? rules->server_version : ASSUMED_VERSION;
    return version >= (type->kind == PH_TYPE_DATE ? WIDE_DATE32_VERSION : WIDE_DATETIME64_VERSION);
}

static const char *out_of_range(const ph_type *type, const struct scalar_rules *rules)
{
    if (type->kind == PH_TYPE_DATE && type->size == sizeof(uint16_t))
        return "it is outside 1970-01-01 to 2149-06-06";
    if (type->kind == PH_TYPE_DATETIME && type->size == sizeof(uint32_t))
        return "it is outside 1970-01-01 00:00:00 to 2106-02-07 06:28:15 UTC";
    if (!has_all_years(type, rules))
        return type->scale == PH_NANOSECOND_DIGITS
                   ? "it is outside 1900-01-01 to 2262-04-11 23:47:16 UTC"
                   : "it is outside the years 1900 to 2299";
    if (type->scale == PH_NANOSECOND_DIGITS)
        return "it is outside 1677-09-21 00:12:44 to 2262-04-11 23:47:16 UTC";
    if (type->scale == PH_NANOSECOND_DIGITS - 1)
        return "it is outside 0000-01-01 to 4892-10-07";
    return "it is outside the years 0000 to 9999, in the zone that the server shows it in";
}

static bool is_in_range(const ph_type *type, const struct scalar_rules *rules, int64_t seconds)
{
    if (seconds >= PH_YEAR_1900 && seconds < PH_YEAR_2300)
        return true;
    if (type->kind == PH_TYPE_DATETIME)
        seconds = ph_zone_to_local(times_printing_zone(type, rules), seconds);
    return has_all_years(type, rules) && seconds >= PH_YEAR_0 && seconds < PH_YEAR_10000;
}

static int64_t ticks_per_second(const ph_type *type)
{
    return (int64_t)ph_powers_of_ten[type->scale];
}

static int64_t ticks_in(const ph_type *type, uint32_t nanoseconds)
{
    if (nanoseconds == 0)
        return 0;
    return nanoseconds / (uint32_t)ph_powers_of_ten[PH_NANOSECOND_DIGITS - type->scale];
}

static bool cuts_fraction(const ph_type *type, const struct scalar_rules *rules,
                          uint32_t nanoseconds)
{
    return rules->keeps_digits && type->scale < PH_NANOSECOND_DIGITS &&
           nanoseconds % ph_powers_of_ten[PH_NANOSECOND_DIGITS - type->scale] != 0;
}

static bool ticks_are_within(const ph_type *type, int64_t ticks, int64_t from, int64_t until)
{
    return ticks >= from * ticks_per_second(type) &&
           ticks < (ph_int128)until * ticks_per_second(type);
}

static int64_t rounded_down(int64_t dividend, int64_t divisor)
{
    return dividend / divisor - (dividend % divisor < 0);
}

/* ---- Moments ---- */

static bool put_days(const ph_type *type, const struct scalar_rules *rules, int64_t days,
                     struct scalar_out *out)
{
    bool fits = type->size == sizeof(uint16_t)
                    ? days >= 0 && days <= UINT16_MAX
                    : days == (int32_t)days && is_in_range(type, rules, days * PH_SECONDS_PER_DAY);
    return fits ? scalar_put(days, out) : scalar_refuse(out, out_of_range(type, rules));
}

static bool put_ticks(const ph_type *type, const struct scalar_rules *rules, int64_t ticks,
                      struct scalar_out *out)
{
    bool fits = type->size == sizeof(uint32_t)
                    ? ticks >= 0 && ticks <= UINT32_MAX
                    : ticks_are_within(type, ticks, PH_YEAR_1900, PH_YEAR_2300) ||
                          is_in_range(type, rules, rounded_down(ticks, ticks_per_second(type)));
    return fits ? scalar_put(ticks, out) : scalar_refuse(out, out_of_range(type, rules));
}

bool times_put_moment(const ph_type *type, const struct scalar_rules *rules, ph_moment moment,
                      struct scalar_out *out)
{
    if (cuts_fraction(type, rules, moment.nanoseconds))
        return scalar_refuse(out, LOSES_DIGITS_REASON);
    if (type->kind == PH_TYPE_DATE) {
        if (rules->zone && moment.has_offset && !moment.is_whole_day)
            moment.seconds = ph_zone_to_local(rules->zone, moment.seconds);
        if (rules->keeps_digits && moment.seconds % PH_SECONDS_PER_DAY && !moment.is_whole_day)
            return scalar_refuse(out, "it would lose its time of day");
        return put_days(type, rules, rounded_down(moment.seconds, PH_SECONDS_PER_DAY), out);
    }
    if (!moment.has_offset && (type->zone || rules->zone))
        moment.seconds = ph_zone_to_utc(type->zone ? type->zone : rules->zone, moment.seconds);
    ph_int128 ticks =
        (ph_int128)moment.seconds * ticks_per_second(type) + ticks_in(type, moment.nanoseconds);
    return ticks == (int64_t)ticks ? put_ticks(type, rules, (int64_t)ticks, out)
                                   : scalar_refuse(out, out_of_range(type, rules));
}

__attribute__((noinline)) static bool
encode_unusual_text(const ph_type *type, const struct scalar *value, struct scalar_out *out)
{
    ph_moment moment;
    ph_time_status status = ph_parse_written_moment(value->text, &moment);
    if (status != PH_TIME_OK)
        return scalar_refuse(out, ph_time_status_in_words(status));
    return times_put_moment(type, value->rules, moment, out);
}

/* Flattened, because most tables have such a column. */
__attribute__((flatten)) static bool encode_text(const ph_type *type, const struct scalar *value,
                                                 struct scalar_out *out)
{
    ph_moment moment;
    if (ph_parse_iso_moment(value->text, &moment) != PH_TIME_OK)
        return encode_unusual_text(type, value, out);
    return times_put_moment(type, value->rules, moment, out);
}

/* ---- Epochs ---- */

static ph_epoch_unit unit_by_size(const ph_number *epoch)
{
    int64_t order = ph_number_order(epoch);
    if (order <= 11)
        return PH_EPOCH_S;
    if (order <= 14)
        return PH_EPOCH_MS;
    return order <= 17 ? PH_EPOCH_US : PH_EPOCH_NS;
}

/* Rounds towards the past, as dropping digits from the same instant's text does. */
static bool epoch_to_ticks(const ph_type *type, const ph_number *epoch, ph_epoch_unit unit,
                           int64_t *ticks, ph_rest *rest)
{
    uint64_t magnitude;
    if (!ph_number_scale_64(epoch, (int)type->scale - unit_digits[unit], &magnitude, rest) ||
        magnitude > INT64_MAX)
        return false;
    *ticks = epoch->negative ? -(int64_t)magnitude - (*rest != PH_REST_NONE) : (int64_t)magnitude;
    return true;
}

static bool encode_epoch(const ph_type *type, const struct scalar_rules *rules,
                         const ph_number *epoch, struct scalar_out *out)
{
    int64_t ticks = 0;
    ph_rest rest = PH_REST_NONE;
    if (rules->epoch_unit != PH_EPOCH_AUTO) {
        if (!epoch_to_ticks(type, epoch, rules->epoch_unit, &ticks, &rest))
            return scalar_refuse(out, out_of_range(type, rules));
    } else if (ph_number_length(epoch) > 0 &&
               !(epoch_to_ticks(type, epoch, unit_by_size(epoch), &ticks, &rest) &&
                 ticks_are_within(type, ticks, PH_YEAR_1990, PH_YEAR_2101))) {
        return scalar_refuse(out, "as an epoch it is outside the years 1990 to 2100");
    }
    if (rules->keeps_digits && rest != PH_REST_NONE)
        return scalar_refuse(out, LOSES_DIGITS_REASON);
    if (type->kind == PH_TYPE_DATE)
        return times_put_moment(type, rules, (ph_moment){.seconds = ticks, .has_offset = true},
                                out);
    return put_ticks(type, rules, ticks, out);
}

static bool is_digits(ph_str text, size_t count)
{
    return text.size == count && ph_count_leading_digits(text) == count;
}

/* A string that is a number and also YYYYMMDDhhmmss is an epoch only where that is from 1900 to
 * 2299. */
static bool encode_quoted_epoch(const ph_type *type, const struct scalar *value,
                                const ph_number *epoch, struct scalar_out *out)
{
    struct scalar_rules few_years = *value->rules;
    few_years.server_version = LAST_VERSION_WITH_FEW_YEARS;
    few_years.keeps_digits = false;
    if (encode_epoch(type, &few_years, epoch, out))
        return !value->rules->keeps_digits || encode_epoch(type, value->rules, epoch, out);
    ph_moment moment;
    if (is_digits(epoch->whole, sizeof "YYYYMMDDhhmmss" - 1) &&
        ph_parse_written_moment(value->text, &moment) == PH_TIME_OK)
        return times_put_moment(type, value->rules, moment, out);
    return encode_epoch(type, value->rules, epoch, out);
}

/* Spares the usual timestamp an attempt at reading it as a number. */
static bool is_extended_date(ph_str text)
{
    return text.size > 7 && text.data[4] == '-' && text.data[7] == '-';
}

bool times_encode_datetime(const ph_type *type, const struct scalar *value, struct scalar_out *out)
{
    ph_number epoch;
    if (!scalar_is_string(value))
        return scalar_number(value, &epoch)
                   ? encode_epoch(type, value->rules, &epoch, out)
                   : scalar_refuse(out, "it is neither a timestamp nor an epoch number");
    if (is_extended_date(value->text))
        return encode_text(type, value, out);
    ph_str text = ph_str_trim(value->text);
    if (is_digits(text, sizeof "YYYYMMDD" - 1) || !ph_number_parse(text, &epoch))
        return encode_text(type, value, out);
    return encode_quoted_epoch(type, value, &epoch, out);
}

/* ---- Date ---- */

bool times_encode_date(const ph_type *type, const struct scalar *value, struct scalar_out *out)
{
    if (value->rules->is_own_unit)
        return times_encode_datetime(type, value, out);
    if (scalar_is_string(value))
        return encode_text(type, value, out);
    int64_t days;
    if (!number_read_int64(value, &days))
        return scalar_refuse(out, "it is neither a date nor a whole number of days since 1970");
    return put_days(type, value->rules, days, out) ||
           scalar_refuse(
               out, "a number counts days since 1970, and this one is outside the type's range");
}

bool times_put_plain_count(const ph_type *type, const struct scalar_rules *rules, uint64_t count,
                           struct scalar_out *out)
{
    if (type->kind == PH_TYPE_DATE)
        return !rules->is_own_unit && count <= INT32_MAX &&
               put_days(type, rules, (int64_t)count, out);
    bool is_seconds = rules->epoch_unit == PH_EPOCH_AUTO || rules->epoch_unit == PH_EPOCH_S;
    return type->kind == PH_TYPE_DATETIME && is_seconds && count >= PH_YEAR_1990 &&
           count < PH_YEAR_2101 &&
           put_ticks(type, rules, (int64_t)count * ticks_per_second(type), out);
}

/* ---- Time ---- */

static const char time_out_of_range[] = "it is outside -999:59:59 to 999:59:59";

bool times_put_time(const ph_type *type, const struct scalar_rules *rules, ph_duration time,
                    struct scalar_out *out)
{
    if (cuts_fraction(type, rules, time.nanoseconds))
        return scalar_refuse(out, LOSES_DIGITS_REASON);
    if (time.seconds >= TIME_LIMIT)
        return scalar_refuse(out, time_out_of_range);
    int64_t ticks = time.seconds * ticks_per_second(type) + ticks_in(type, time.nanoseconds);
    return scalar_put(time.negative ? -ticks : ticks, out);
}

static bool encode_time_number(const ph_type *type, const struct scalar_rules *rules,
                               const ph_number *number, struct scalar_out *out)
{
    int shift = (int)type->scale - (rules->is_own_unit ? unit_digits[rules->epoch_unit] : 0);
    uint64_t ticks;
    ph_rest rest;
    if (!ph_number_scale_64(number, shift, &ticks, &rest) ||
        ticks >= TIME_LIMIT * ph_powers_of_ten[type->scale])
        return scalar_refuse(out, time_out_of_range);
    if (rules->keeps_digits && rest != PH_REST_NONE)
        return scalar_refuse(out, LOSES_DIGITS_REASON);
    return scalar_put(number->negative ? -(int64_t)ticks : (int64_t)ticks, out);
}

bool times_encode_time(const ph_type *type, const struct scalar *value, struct scalar_out *out)
{
    ph_number number;
    if (scalar_number(value, &number))
        return encode_time_number(type, value->rules, &number, out);
    ph_duration time;
    if (!scalar_is_string(value) || !ph_read_written_clock(value->text, &time))
        return scalar_refuse(
            out, "it is neither a time from -999:59:59 to 999:59:59 nor a number of seconds");
    return times_put_time(type, value->rules, time, out);
}

/* ---- timeFormat ---- */

static bool encode_usual(const ph_type *type, const struct scalar *value, struct scalar_out *out)
{
    if (type->kind == PH_TYPE_TIME)
        return times_encode_time(type, value, out);
    return (type->kind == PH_TYPE_DATE ? times_encode_date : times_encode_datetime)(type, value,
                                                                                    out);
}

/* Whether or not the type has the range and the digits for it. */
static bool has_usual_form(const ph_type *type, struct scalar value)
{
    ph_type widest = {.kind = type->kind,
                      .size = type->kind == PH_TYPE_DATE ? sizeof(int32_t) : sizeof(int64_t)};
    struct scalar_rules lenient = *value.rules;
    lenient.server_version = WIDE_DATE32_VERSION;
    lenient.keeps_digits = false;
    value.rules = &lenient;
    char bytes[MAX_SCALAR_SIZE];
    return encode_usual(&widest, &value, &(struct scalar_out){.bytes = bytes});
}

/* The first of the column's formats that matches a string. */
struct match {
    bool is_usual;
    ph_time_status status; /* of the patterns before that one, or all: the most telling */
    ph_moment moment;      /* if that is PH_TIME_OK */
};

static struct match first_match(const ph_type *type, const struct scalar *value)
{
    struct match match = {.status = PH_TIME_NO_MATCH};
    for (char *const *each = value->rules->time_formats;
         *each && !match.is_usual && match.status != PH_TIME_OK; each++) {
        if (ph_is_usual_forms(*each)) {
            match.is_usual = has_usual_form(type, *value);
            continue;
        }
        ph_time_status status = ph_time_format_parse(*each, value->text, &match.moment);
        if (status == PH_TIME_OK || match.status == PH_TIME_NO_MATCH)
            match.status = status;
    }
    return match;
}

bool times_is_read_as_usual(const ph_type *type, const struct scalar *value)
{
    return !value->rules->time_formats || first_match(type, value).is_usual;
}

static ph_duration time_of_day(ph_moment moment)
{
    int64_t midnight = rounded_down(moment.seconds, PH_SECONDS_PER_DAY) * PH_SECONDS_PER_DAY;
    return (ph_duration){.seconds = (uint32_t)(moment.seconds - midnight),
                         .nanoseconds = moment.nanoseconds};
}

bool times_encode_any(const ph_type *type, const struct scalar *value, struct scalar_out *out)
{
    const struct scalar_rules *rules = value->rules;
    char *const *formats = rules->time_formats;
    if (!formats || !scalar_is_string(value) || (!formats[1] && ph_is_usual_forms(*formats)))
        return encode_usual(type, value, out);
    struct match match = first_match(type, value);
    if (match.is_usual)
        return encode_usual(type, value, out);
    if (match.status == PH_TIME_NO_MATCH && formats[1])
        return scalar_refuse(out, "it matches no item of the column's timeFormat");
    if (match.status != PH_TIME_OK)
        return scalar_refuse(out, ph_time_status_in_words(match.status));
    return type->kind == PH_TYPE_TIME ? times_put_time(type, rules, time_of_day(match.moment), out)
                                      : times_put_moment(type, rules, match.moment, out);
}
