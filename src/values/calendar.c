#include "pubhouse/values/calendar.h"

const char *ph_time_status_in_words(ph_time_status status)
{
    static const char *const words[] = {
        [PH_TIME_OK] = "",
        [PH_TIME_NOT_A_DATE] = "it is not a date of the form YYYY-MM-DD, such as 2026-01-05",
        [PH_TIME_NO_SUCH_DAY] = "the calendar has no such day",
        [PH_TIME_UNKNOWN_ORDER] = ("it is not a date of the form YYYY-MM-DD, and either the day or "
                                   "the month may come first"),
        [PH_TIME_SHORT_YEAR] = "it has no year of four digits",
        [PH_TIME_WRONG_WEEKDAY] = "the date is not on that weekday",
        [PH_TIME_NOT_A_CLOCK] = "the date is not followed by a time such as T12:34:56",
        [PH_TIME_OUTSIDE_DAY] = "the time is outside 00:00:00 to 23:59:59",
        [PH_TIME_WRONG_HALF_DAY] = "the hour contradicts AM or PM",
        [PH_TIME_NOT_AN_OFFSET] =
            "only Z, UTC, GMT or an offset such as +09:00 may follow the time",
        [PH_TIME_NO_MATCH] = "it does not match the column's timeFormat",
        [PH_TIME_ZONE_WITHOUT_OFFSET] = "%Z takes only UTC or GMT, unless there is an offset too",
        [PH_TIME_NOT_A_DURATION] = "it is not a duration such as 0.012s, 1h2m3s or PT1.5S",
        [PH_TIME_TOO_LONG] = "it is a duration of more than 10,000 years",
        [PH_TIME_NO_FIXED_LENGTH] = "years and months have no fixed length in seconds",
    };
    return words[status];
}

/* A short cut for the usual "26-01-15" and "12:34:56": all eight bytes at once. */
static bool take_three_pairs(ph_cursor *text, char separator, int pairs[static 3])
{
    uint64_t word;
    if (ph_cursor_left(text) < sizeof word)
        return false;
    memcpy(&word, text->at, sizeof word);
    /* A digit becomes 0 to 9 and a separator 0. Any more than that sets the top bit of its byte. */
    word ^= 0x3030003030003030 | (uint64_t)separator * 0x0000010000010000;
    if ((word | (word + 0x76767f76767f7676)) & 0x8080808080808080)
        return false;
    word = word * 10 + (word >> 8);
    pairs[0] = (uint8_t)word;
    pairs[1] = (uint8_t)(word >> 24);
    pairs[2] = (uint8_t)(word >> 48);
    text->at += sizeof word;
    return true;
}

/* ---- Dates, as days since 1970 ---- */

static bool is_leap(int year)
{
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

static int new_years_day(int year)
{
    /* Counted from the year -399, where a cycle of leap years starts, to stay above zero. */
    const int days_to_1970 = 865259;
    unsigned past = (unsigned)year + 399;
    return (int)(past * 365 + past / 4 - past / 100 + past / 400) - days_to_1970;
}

/* The first week is the one with the 4th of January. */
static int first_monday(int year)
{
    const int a_monday = 4;
    int fourth = new_years_day(year) + 3;
    return fourth - ((fourth - a_monday) % 7 + 7) % 7;
}

ph_time_status ph_calendar_date(int year, int month, int day, int *days)
{
    static const short days_before[2][13] = {
        {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365},
        {0, 31, 60, 91, 121, 152, 182, 213, 244, 274, 305, 335, 366},
    };
    const short *before = days_before[is_leap(year)];
    if (month < 1 || month > 12 || day < 1 || day > before[month] - before[month - 1])
        return PH_TIME_NO_SUCH_DAY;
    *days = new_years_day(year) + before[month - 1] + day - 1;
    return PH_TIME_OK;
}

ph_time_status ph_ordinal_date(int year, int day, int *days)
{
    *days = new_years_day(year) + day - 1;
    return day >= 1 && day <= 365 + is_leap(year) ? PH_TIME_OK : PH_TIME_NO_SUCH_DAY;
}

ph_time_status ph_week_date(int year, int week, int day, int *days)
{
    *days = first_monday(year) + (week - 1) * 7 + day - 1;
    return week >= 1 && day >= 1 && day <= 7 && *days < first_monday(year + 1)
               ? PH_TIME_OK
               : PH_TIME_NO_SUCH_DAY;
}

static ph_time_status read_week_date(ph_cursor *text, int year, bool is_extended, int *days)
{
    int week;
    int day;
    if (!ph_take_digits(text, 2, &week) || ph_take(text, '-') != is_extended ||
        !ph_take_digits(text, 1, &day))
        return PH_TIME_NOT_A_DATE;
    return ph_week_date(year, week, day, days);
}

ph_time_status ph_read_iso_date(ph_cursor *text, int *days)
{
    int year;
    int month;
    int day;
    int pairs[3];
    ph_cursor usual = *text;
    if (ph_take_digits(&usual, 2, &year) && take_three_pairs(&usual, '-', pairs)) {
        *text = usual;
        return ph_calendar_date(year * 100 + pairs[0], pairs[1], pairs[2], days);
    }
    if (!ph_take_digits(text, 4, &year))
        return PH_TIME_NOT_A_DATE;
    bool has_dashes = ph_take(text, '-');
    bool has_slashes = !has_dashes && ph_take(text, '/');
    if (!ph_take_digits(text, 2, &month))
        return !has_slashes && ph_take_letter(text, 'W')
                   ? read_week_date(text, year, has_dashes, days)
                   : PH_TIME_NOT_A_DATE;

    bool is_parted = (has_dashes && ph_take(text, '-')) || (has_slashes && ph_take(text, '/'));
    if (is_parted == (has_dashes || has_slashes) && ph_take_digits(text, 2, &day))
        return ph_calendar_date(year, month, day, days);
    /* What looked like a month starts the three digits of a day of the year. */
    if (!is_parted && !has_slashes && ph_take_digits(text, 1, &day))
        return ph_ordinal_date(year, month * 10 + day, days);
    return PH_TIME_NOT_A_DATE;
}

/* ---- Times ---- */

/* Some programs write 24:00 for the start of a day, and others for its end. A leap second could
 * only be stored as another time. */
ph_time_status ph_add_clock(ph_moment *moment, int hour, int minute, int second)
{
    if (hour > 23 || minute > 59 || second > 59)
        return PH_TIME_OUTSIDE_DAY;
    moment->seconds += hour * 3600 + minute * 60 + second;
    return PH_TIME_OK;
}

static ph_time_status add_time_of_day(ph_cursor *text, ph_moment *moment)
{
    int pairs[3];
    if (take_three_pairs(text, ':', pairs))
        return ph_read_fraction(text, &moment->nanoseconds)
                   ? ph_add_clock(moment, pairs[0], pairs[1], pairs[2])
                   : PH_TIME_NOT_A_CLOCK;
    int hour;
    int minute;
    int second = 0;
    if (!ph_take_digits(text, 2, &hour))
        return PH_TIME_NOT_A_CLOCK;
    bool is_extended = ph_take(text, ':');
    if (!ph_take_digits(text, 2, &minute))
        return PH_TIME_NOT_A_CLOCK;
    bool has_seconds = is_extended ? ph_take(text, ':') : ph_at_digit(text);
    if (has_seconds &&
        !(ph_take_digits(text, 2, &second) && ph_read_fraction(text, &moment->nanoseconds)))
        return PH_TIME_NOT_A_CLOCK;
    return ph_add_clock(moment, hour, minute, second);
}

static bool read_offset(ph_cursor *text, int *offset)
{
    *offset = 0;
    ph_take(text, ' ');
    if (ph_take_letter(text, 'Z'))
        return true;
    bool negative = ph_take(text, '-');
    if (!negative && !ph_take(text, '+'))
        return ph_take_text(text, "UTC");

    int hours;
    int minutes = 0;
    if (!ph_take_digits(text, 2, &hours))
        return false;
    if ((ph_take(text, ':') || ph_at_digit(text)) && !ph_take_digits(text, 2, &minutes))
        return false;
    *offset = (negative ? -60 : 60) * (hours * 60 + minutes);
    if (*offset == 0 && ph_take(text, ' ')) /* Go prints "+0000 UTC" */
        return ph_take_text(text, "UTC");
    return hours <= 23 && minutes <= 59;
}

__attribute__((flatten)) ph_time_status ph_parse_iso_moment(ph_str whole_text, ph_moment *moment)
{
    ph_cursor text = ph_cursor_of(whole_text);
    int days;
    ph_time_status status = ph_read_iso_date(&text, &days);
    if (ph_at_digit(&text)) /* what looked like a date starts a longer number */
        return PH_TIME_NOT_A_DATE;
    if (status != PH_TIME_OK)
        return status;
    *moment = (ph_moment){.seconds = (int64_t)days * PH_SECONDS_PER_DAY};
    if (ph_at_end(&text))
        return PH_TIME_OK;

    if (!ph_take_letter(&text, 'T') && !ph_take(&text, ' '))
        return PH_TIME_NOT_A_CLOCK;
    status = add_time_of_day(&text, moment);
    if (status != PH_TIME_OK || ph_at_end(&text))
        return status;

    int offset;
    if (!read_offset(&text, &offset) || !ph_at_end(&text))
        return PH_TIME_NOT_AN_OFFSET;
    moment->seconds -= offset;
    moment->has_offset = true;
    return PH_TIME_OK;
}

/* ---- Lengths of time ---- */

bool ph_read_duration(ph_str whole_text, ph_duration *duration)
{
    ph_cursor text = ph_cursor_of(whole_text);
    int hours;
    int minutes;
    int seconds;
    duration->negative = ph_take(&text, '-');
    if (!ph_take_up_to(&text, 3, &hours))
        return false;
    if (!ph_take(&text, ':') || !ph_take_digits(&text, 2, &minutes) || minutes > 59 ||
        !ph_take(&text, ':') || !ph_take_digits(&text, 2, &seconds) || seconds > 59)
        return false;
    duration->seconds = (uint32_t)(hours * 3600 + minutes * 60 + seconds);
    return ph_read_fraction(&text, &duration->nanoseconds) && ph_at_end(&text);
}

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
    return text->at != start && ph_number_parse(ph_str_between(start, text->at), amount);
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
                  (ph_uint256){.limbs = {(uint64_t)total, (uint64_t)(total >> 64)}},
                  PLACES + PH_NANOSECOND_DIGITS);
    return PH_TIME_OK;
}
