#include "calendar.h"

#include "number.h"

#include <strings.h>

static const char not_a_date[] = "it is not a date of the form YYYY-MM-DD, such as 2026-01-05";
static const char no_such_day[] = "the calendar has no such day";
static const char not_a_time[] = "the date is not followed by a time such as T12:34:56";
static const char not_an_offset[] = "only Z, UTC or an offset such as +09:00 may follow the time";

typedef struct {
    const char *at;
    const char *end;
} cursor;

static inline bool take(cursor *text, char letter)
{
    if (text->at == text->end || *text->at != letter)
        return false;
    text->at++;
    return true;
}

static inline bool take_letter(cursor *text, char capital)
{
    return take(text, capital) || take(text, (char)(capital - 'A' + 'a'));
}

static inline bool take_digits(cursor *text, int count, int *value)
{
    if (text->end - text->at < count)
        return false;
    int sum = 0;
    for (int i = 0; i < count; i++) {
        if (!ph_is_digit(text->at[i]))
            return false;
        sum = sum * 10 + (text->at[i] - '0');
    }
    text->at += count;
    *value = sum;
    return true;
}

static inline bool at_digit(const cursor *text)
{
    return text->at < text->end && ph_is_digit(*text->at);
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

static const char *calendar_date(int year, int month, int day, int *days)
{
    static const short days_before[2][13] = {
        {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365},
        {0, 31, 60, 91, 121, 152, 182, 213, 244, 274, 305, 335, 366},
    };
    const short *before = days_before[is_leap(year)];
    if (month < 1 || month > 12 || day < 1 || day > before[month] - before[month - 1])
        return no_such_day;
    *days = new_years_day(year) + before[month - 1] + day - 1;
    return NULL;
}

static const char *ordinal_date(int year, int day, int *days)
{
    *days = new_years_day(year) + day - 1;
    return day >= 1 && day <= 365 + is_leap(year) ? NULL : no_such_day;
}

static const char *read_week_date(cursor *text, int year, bool is_extended, int *days)
{
    int week;
    int day;
    if (!take_digits(text, 2, &week) || take(text, '-') != is_extended ||
        !take_digits(text, 1, &day))
        return not_a_date;
    *days = first_monday(year) + (week - 1) * 7 + day - 1;
    return week >= 1 && day >= 1 && day <= 7 && *days < first_monday(year + 1) ? NULL : no_such_day;
}

static const char *read_date(cursor *text, int *days)
{
    int year;
    int month;
    int day;
    if (!take_digits(text, 4, &year))
        return not_a_date;
    bool has_dashes = take(text, '-');
    bool has_slashes = !has_dashes && take(text, '/');
    if (!take_digits(text, 2, &month))
        return !has_slashes && take_letter(text, 'W') ? read_week_date(text, year, has_dashes, days)
                                                      : not_a_date;

    bool is_parted = (has_dashes && take(text, '-')) || (has_slashes && take(text, '/'));
    if (is_parted == (has_dashes || has_slashes) && take_digits(text, 2, &day))
        return calendar_date(year, month, day, days);
    /* What looked like a month starts the three digits of a day of the year. */
    if (!is_parted && !has_slashes && take_digits(text, 1, &day))
        return ordinal_date(year, month * 10 + day, days);
    return not_a_date;
}

/* ---- Times ---- */

/* Reads a fraction if there is one. Digits beyond the nanosecond are dropped. */
static inline bool read_fraction(cursor *text, uint32_t *nanoseconds)
{
    *nanoseconds = 0;
    if (!take(text, '.') && !take(text, ','))
        return true;
    uint64_t sum = 0;
    int count = 0;
    for (; at_digit(text); text->at++) {
        if (count < PH_NANOSECOND_DIGITS) {
            sum = sum * 10 + (uint64_t)(*text->at - '0');
            count++;
        }
    }
    *nanoseconds = (uint32_t)(sum * ph_powers_of_ten[PH_NANOSECOND_DIGITS - count]);
    return count > 0;
}

static const char *add_time_of_day(cursor *text, ph_moment *moment)
{
    int hour;
    int minute;
    int second = 0;
    if (!take_digits(text, 2, &hour))
        return not_a_time;
    bool is_extended = take(text, ':');
    if (!take_digits(text, 2, &minute))
        return not_a_time;
    bool has_seconds = is_extended ? take(text, ':') : at_digit(text);
    if (has_seconds &&
        !(take_digits(text, 2, &second) && read_fraction(text, &moment->nanoseconds)))
        return not_a_time;
    if (hour > 23 || minute > 59 || second > 59)
        return "the time is outside 00:00:00 to 23:59:59";
    moment->seconds += hour * 3600 + minute * 60 + second;
    return NULL;
}

static bool take_utc(cursor *text)
{
    if (text->end - text->at < 3 || strncasecmp(text->at, "UTC", 3) != 0)
        return false;
    text->at += 3;
    return true;
}

static bool read_offset(cursor *text, int *offset)
{
    *offset = 0;
    take(text, ' ');
    if (take_letter(text, 'Z'))
        return true;
    bool negative = take(text, '-');
    if (!negative && !take(text, '+'))
        return take_utc(text);

    int hours;
    int minutes = 0;
    if (!take_digits(text, 2, &hours))
        return false;
    if ((take(text, ':') || at_digit(text)) && !take_digits(text, 2, &minutes))
        return false;
    *offset = (negative ? -60 : 60) * (hours * 60 + minutes);
    if (*offset == 0 && take(text, ' ')) /* Go prints "+0000 UTC" */
        return take_utc(text);
    return hours <= 23 && minutes <= 59;
}

const char *ph_read_moment(ph_str whole_text, ph_moment *moment)
{
    if (whole_text.size == 0)
        return not_a_date;
    cursor text = {whole_text.data, whole_text.data + whole_text.size};
    int days;
    const char *refusal = read_date(&text, &days);
    if (at_digit(&text)) /* what looked like a date starts a longer number */
        return not_a_date;
    if (refusal)
        return refusal;
    *moment = (ph_moment){.seconds = (int64_t)days * PH_SECONDS_PER_DAY};
    if (text.at == text.end)
        return NULL;

    if (!take_letter(&text, 'T') && !take(&text, ' '))
        return not_a_time;
    refusal = add_time_of_day(&text, moment);
    if (refusal || text.at == text.end)
        return refusal;

    int offset;
    if (!read_offset(&text, &offset) || text.at != text.end)
        return not_an_offset;
    moment->seconds -= offset;
    moment->has_offset = true;
    return NULL;
}

bool ph_read_duration(ph_str whole_text, ph_duration *duration)
{
    if (whole_text.size == 0)
        return false;
    cursor text = {whole_text.data, whole_text.data + whole_text.size};
    int hours;
    int minutes;
    int seconds;
    duration->negative = take(&text, '-');
    if (!take_digits(&text, 3, &hours) && !take_digits(&text, 2, &hours) &&
        !take_digits(&text, 1, &hours))
        return false;
    if (!take(&text, ':') || !take_digits(&text, 2, &minutes) || minutes > 59 ||
        !take(&text, ':') || !take_digits(&text, 2, &seconds) || seconds > 59)
        return false;
    duration->seconds = (uint32_t)(hours * 3600 + minutes * 60 + seconds);
    return read_fraction(&text, &duration->nanoseconds) && text.at == text.end;
}
