#include "datetime.h"

#include "convert/values/zone.h"
#include "integer.h"

#define TIME_LIMIT ((uint64_t)1000 * 3600) /* in seconds; the first that a Time cannot be */

static const char *out_of_range(const ph_type *type)
{
    if (type->kind == PH_TYPE_DATE && type->size == sizeof(uint16_t))
        return "it is outside 1970-01-01 to 2149-06-06";
    if (type->kind == PH_TYPE_DATETIME && type->size == sizeof(uint32_t))
        return "it is outside 1970-01-01 00:00:00 to 2106-02-07 06:28:15 UTC";
    if (type->scale == PH_NANOSECOND_DIGITS)
        return "it is outside 1900-01-01 to 2262-04-11 23:47:16 UTC";
    return "it is outside the years 1900 to 2299";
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

static bool ticks_are_within(const ph_type *type, int64_t ticks, int64_t from, int64_t until)
{
    return ticks >= from * ticks_per_second(type) &&
           ticks < (ph_int128)until * ticks_per_second(type);
}

/* ---- Date ---- */

static const char *put_days(const ph_type *type, int64_t days, char *out)
{
    bool fits = type->size == sizeof(uint16_t) ? days >= 0 && days <= UINT16_MAX
                                               : days >= PH_YEAR_1900 / PH_SECONDS_PER_DAY &&
                                                     days < PH_YEAR_2300 / PH_SECONDS_PER_DAY;
    return fits ? ph_put(days, out) : out_of_range(type);
}

static int64_t day_of(int64_t seconds)
{
    return seconds / PH_SECONDS_PER_DAY - (seconds % PH_SECONDS_PER_DAY < 0);
}

const char *ph_encode_date(const ph_type *type, const ph_scalar *value, char *out)
{
    if (ph_scalar_is_string(value)) {
        ph_moment moment;
        const char *refusal = ph_read_moment(value->text, &moment);
        return refusal ? refusal : put_days(type, day_of(moment.seconds), out);
    }
    int64_t days;
    if (!ph_scalar_int64(value, &days))
        return "it is neither a date nor a whole number of days since 1970";
    if (put_days(type, days, out) != NULL)
        return "a number counts days since 1970, and this one is outside the type's range";
    return NULL;
}

/* ---- DateTime ---- */

static const char *put_ticks(const ph_type *type, int64_t ticks, char *out)
{
    bool fits = type->size == sizeof(uint32_t)
                    ? ticks >= 0 && ticks <= UINT32_MAX
                    : ticks_are_within(type, ticks, PH_YEAR_1900, PH_YEAR_2300);
    return fits ? ph_put(ticks, out) : out_of_range(type);
}

const char *ph_put_moment(const ph_type *type, ph_moment moment, char *out)
{
    if (type->kind == PH_TYPE_DATE)
        return put_days(type, day_of(moment.seconds), out);
    if (type->zone && !moment.has_offset)
        moment.seconds = ph_zone_to_utc(type->zone, moment.seconds);
    int64_t ticks;
    if (__builtin_mul_overflow(moment.seconds, ticks_per_second(type), &ticks) ||
        __builtin_add_overflow(ticks, ticks_in(type, moment.nanoseconds), &ticks))
        return out_of_range(type);
    return put_ticks(type, ticks, out);
}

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
                           int64_t *ticks)
{
    static const int digits[] = {
        [PH_EPOCH_S] = 0, [PH_EPOCH_MS] = 3, [PH_EPOCH_US] = 6, [PH_EPOCH_NS] = 9};
    uint64_t magnitude;
    ph_rest rest;
    if (!ph_number_scale_64(epoch, (int)type->scale - digits[unit], &magnitude, &rest) ||
        magnitude > INT64_MAX)
        return false;
    *ticks = epoch->negative ? -(int64_t)magnitude - (rest != PH_REST_NONE) : (int64_t)magnitude;
    return true;
}

static const char *encode_epoch(const ph_type *type, const ph_number *epoch, ph_epoch_unit unit,
                                char *out)
{
    int64_t ticks;
    if (unit != PH_EPOCH_AUTO)
        return epoch_to_ticks(type, epoch, unit, &ticks) ? put_ticks(type, ticks, out)
                                                         : out_of_range(type);
    if (ph_number_length(epoch) == 0)
        return ph_put(0, out);
    if (!epoch_to_ticks(type, epoch, unit_by_size(epoch), &ticks) ||
        !ticks_are_within(type, ticks, PH_YEAR_1990, PH_YEAR_2101))
        return "as an epoch it is outside the years 1990 to 2100; if that is meant, set epochUnit";
    return ph_put(ticks, out);
}

static bool is_basic_date(ph_str text)
{
    size_t digits = 0;
    while (digits < text.size && ph_is_digit(text.data[digits]))
        digits++;
    return text.size == sizeof "YYYYMMDD" - 1 && digits == text.size;
}

/* Spares the usual timestamp an attempt at reading it as a number. */
static bool is_extended_date(ph_str text)
{
    return text.size > 7 && text.data[4] == '-' && text.data[7] == '-';
}

const char *ph_encode_datetime(const ph_type *type, const ph_scalar *value, char *out)
{
    if (!ph_scalar_has_text(value))
        return "it is neither a timestamp nor an epoch number";
    bool is_date =
        ph_scalar_is_string(value) && (is_extended_date(value->text) || is_basic_date(value->text));
    ph_number epoch;
    if (!is_date && ph_number_parse(value->text, &epoch))
        return encode_epoch(type, &epoch, value->epoch_unit, out);

    ph_moment moment;
    const char *refusal = ph_read_moment(value->text, &moment);
    return refusal ? refusal : ph_put_moment(type, moment, out);
}

bool ph_parse_time(const char *text, ph_ms *wall, ph_error *error)
{
    static const ph_type milliseconds = {.kind = PH_TYPE_DATETIME, .size = 8, .scale = 3};
    ph_scalar value = {PH_SCALAR_STRING, PH_EPOCH_AUTO, ph_str_of(text)};
    char bytes[PH_MAX_SCALAR_SIZE];
    if (ph_encode_datetime(&milliseconds, &value, bytes) != NULL)
        return ph_fail(error,
                       "\"%s\" is not a time from 1900 to 2299, such as"
                       " 2026-01-15, 2026-01-15T12:34:56Z or 1768480496",
                       text);
    memcpy(wall, bytes, sizeof *wall);
    return true;
}

/* ---- Time ---- */

static const char time_out_of_range[] = "it is outside -999:59:59 to 999:59:59";

const char *ph_put_time(const ph_type *type, ph_duration time, char *out)
{
    if (time.seconds >= TIME_LIMIT)
        return time_out_of_range;
    int64_t ticks = time.seconds * ticks_per_second(type) + ticks_in(type, time.nanoseconds);
    return ph_put(time.negative ? -ticks : ticks, out);
}

const char *ph_encode_time(const ph_type *type, const ph_scalar *value, char *out)
{
    ph_number seconds;
    if (ph_scalar_number(value, &seconds)) {
        uint64_t ticks;
        ph_rest rest;
        if (!ph_number_scale_64(&seconds, (int)type->scale, &ticks, &rest) ||
            ticks >= TIME_LIMIT * ph_powers_of_ten[type->scale])
            return time_out_of_range;
        return ph_put(seconds.negative ? -(int64_t)ticks : (int64_t)ticks, out);
    }
    ph_duration time;
    if (!ph_scalar_is_string(value) || !ph_read_duration(value->text, &time))
        return "it is neither a time from -999:59:59 to 999:59:59 nor a number of seconds";
    return ph_put_time(type, time, out);
}
