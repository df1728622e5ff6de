#include "pubhouse/values/written_time.h"

#include "time_parts.h"

/* ---- Times ---- */

/* A comma before a space is no decimal comma. */
static bool read_fraction(ph_cursor *text, struct time_parts *parts)
{
    return ph_take_text(&(ph_cursor){.at = text->at, .end = text->end}, ", ") ||
           ph_read_fraction(text, &parts->nanoseconds);
}

static bool take_clock_digits(ph_cursor *text, struct time_parts *parts)
{
    if (!ph_take_up_to(text, 2, &parts->hour))
        return false;
    if (ph_take(text, ':')) {
        if (!ph_take_up_to(text, 2, &parts->minute))
            return false;
        return !ph_take(text, ':') ||
               (ph_take_up_to(text, 2, &parts->second) && read_fraction(text, parts));
    }
    if (!ph_take_digits(text, 2, &parts->minute))
        return true; /* an hour alone: "T12", or "1 PM" */
    return !ph_take_digits(text, 2, &parts->second) || read_fraction(text, parts);
}

/* AM, but not AMT or America/Lima. */
static bool at_half_day(ph_cursor text)
{
    return time_take_half_day(&text, &(struct time_parts){0}) && !ph_at_letter(&text);
}

static bool read_clock(ph_cursor *text, struct time_parts *parts)
{
    if (!take_clock_digits(text, parts) || ph_at_digit(text))
        return false;
    ph_cursor ahead = *text;
    ph_take_spaces(&ahead);
    if (at_half_day(ahead) && time_take_half_day(&ahead, parts))
        *text = ahead;
    return true;
}

static bool take_enclosed(ph_cursor *text, char opening, char closing)
{
    if (ph_at_end(text) || *text->at != opening)
        return false;
    const char *last = memchr(text->at, closing, ph_cursor_left(text));
    text->at = last ? last + 1 : text->at;
    return last != NULL;
}

/* Takes Z, GMT, +01:00 or GMT+1, if there is one. Returns whether it has digits. */
static bool skip_offset(ph_cursor *text, struct time_parts *parts)
{
    ph_cursor ahead = *text;
    ph_take_spaces(&ahead);
    time_take_utc(&ahead, parts);
    bool is_numeric = time_take_offset(&ahead, parts);
    if (parts->has_offset)
        *text = ahead;
    return is_numeric;
}

/* The same, and the name that may follow it. The name says nothing more: "+01:00[Europe/Paris]",
 * "+0100 CET", "GMT+0100 (Central European Time)". A name alone is not taken: zones share
 * abbreviations such as CST, and their offsets have changed. */
static void skip_zone(ph_cursor *text, struct time_parts *parts)
{
    bool is_numeric = skip_offset(text, parts);
    ph_cursor ahead = *text;
    bool has_space = ph_take_spaces(&ahead);
    if (!parts->has_offset || at_half_day(ahead))
        return;
    if (take_enclosed(&ahead, '[', ']') || take_enclosed(&ahead, '(', ')') ||
        (is_numeric && has_space && time_take_zone_name(&ahead)))
        *text = ahead;
}

/* Go adds the reading of its monotonic clock: " m=+0.001". */
static void skip_monotonic_clock(ph_cursor *text)
{
    if (ph_take_text(text, " m=+") || ph_take_text(text, " m=-"))
        while (ph_at_digit(text) || (!ph_at_end(text) && *text->at == '.'))
            text->at++;
}

/* ---- Dates ---- */

/* What may stand between the parts of a date that has a month's name. */
static void skip_gap(ph_cursor *text)
{
    if (ph_take(text, '-') || ph_take(text, '/'))
        return;
    ph_take(text, '.');
    ph_take(text, ',');
    ph_take_spaces(text);
}

static bool take_day(ph_cursor *text, int *day)
{
    if (!ph_take_up_to(text, 2, day) || ph_at_digit(text))
        return false;
    (void)(ph_take_text(text, "st") || ph_take_text(text, "nd") || ph_take_text(text, "rd") ||
           ph_take_text(text, "th"));
    return true;
}

/* 2026-1-5, 2026.01.05, 2026:01:05, 2026-Jan-05, or what ISO 8601 has. */
static ph_time_status read_year_first(ph_cursor *text, int *days)
{
    ph_cursor rest = *text;
    int year;
    int month;
    int day;
    if (!ph_take_digits(&rest, 4, &year) || ph_at_end(&rest))
        return PH_TIME_NOT_A_DATE;
    char separator = *rest.at;
    bool has_month;
    if (separator && strchr("-/.: ", separator) && ph_take(&rest, separator) &&
        ph_at_digit(&rest)) {
        has_month = ph_take_up_to(&rest, 2, &month) && ph_take(&rest, separator);
    } else {
        ph_take_spaces(&rest);
        has_month = time_take_month(&rest, &month);
        skip_gap(&rest);
    }
    if (!has_month || !take_day(&rest, &day)) {
        ph_time_status status = ph_read_iso_date(text, days);
        return ph_at_digit(text) ? PH_TIME_NOT_A_DATE : status;
    }
    *text = rest;
    return ph_calendar_date(year, month, day, days);
}

/* "15 Jan", "15th of January" or "Jan 15", and the gap after it. */
static bool read_month_and_day(ph_cursor *text, int *month, int *day)
{
    bool is_month_first = time_take_month(text, month);
    if (!is_month_first && !take_day(text, day))
        return false;
    skip_gap(text);
    ph_take_text(text, "of ");
    bool is_read = is_month_first ? take_day(text, day) : time_take_month(text, month);
    skip_gap(text);
    return is_read;
}

static bool take_year(ph_cursor *text, int *year)
{
    return ph_take_digits(text, 4, year) && !ph_at_digit(text);
}

static ph_time_status read_named_date(ph_cursor *text, int *days)
{
    int year;
    int month;
    int day;
    ph_cursor start = *text;
    if (read_month_and_day(text, &month, &day))
        return take_year(text, &year) ? ph_calendar_date(year, month, day, days)
                                      : PH_TIME_SHORT_YEAR;
    if (!take_day(&start, &day))
        return PH_TIME_NOT_A_DATE;
    skip_gap(&start);
    return take_day(&start, &month) ? PH_TIME_UNKNOWN_ORDER : PH_TIME_NOT_A_DATE;
}

/* ---- The whole ---- */

static bool take_time_separator(ph_cursor *text)
{
    if (ph_take_letter(text, 'T') || ph_take(text, ':') || ph_take(text, '_'))
        return true;
    /* In "2026-01-15-05:00" the rest may be an offset, but an offset has no six digits. */
    ph_cursor ahead = *text;
    if (ph_take(&ahead, '-') && ph_take_digits(&ahead, 6, &(int){0}))
        return ph_take(text, '-');
    ph_take(text, ',');
    bool has_space = ph_take_spaces(text);
    (void)(ph_take_text(text, "at ") || ph_take_text(text, "- "));
    return has_space;
}

/* Reads all that follows a date. */
static ph_time_status read_rest(ph_cursor *text, int days, struct time_parts *parts,
                                ph_moment *moment)
{
    ph_cursor ahead = *text;
    ph_take_spaces(&ahead);
    struct time_parts whole_day = *parts;
    time_take_utc(&ahead, &whole_day);
    if (ph_at_end(&ahead)) {
        ph_time_status status = time_parts_join(days, &whole_day, moment);
        moment->is_whole_day = true;
        return status;
    }
    if (!take_time_separator(text) || !read_clock(text, parts))
        return PH_TIME_NOT_A_CLOCK;
    skip_zone(text, parts);
    skip_monotonic_clock(text);
    return ph_at_end(text) ? time_parts_join(days, parts, moment) : PH_TIME_NOT_AN_OFFSET;
}

static bool at_clock(ph_cursor text)
{
    return ph_take_up_to(&text, 2, &(int){0}) && ph_take(&text, ':');
}

static bool has_time_before_year(ph_cursor text)
{
    return read_month_and_day(&text, &(int){0}, &(int){0}) && at_clock(text);
}

/* "Jan 15 12:34:56 +0000 2026". */
static ph_time_status read_year_last(ph_cursor *text, struct time_parts *parts, ph_moment *moment)
{
    int year;
    int month;
    int day;
    if (!read_month_and_day(text, &month, &day) || !read_clock(text, parts))
        return PH_TIME_NOT_A_CLOCK;
    skip_zone(text, parts);
    ph_take_spaces(text);
    if (!take_year(text, &year))
        return ph_at_letter(text) ? PH_TIME_NOT_AN_OFFSET : PH_TIME_SHORT_YEAR;
    if (!parts->has_offset)
        skip_zone(text, parts);
    if (!ph_at_end(text))
        return PH_TIME_NOT_AN_OFFSET;
    int days;
    ph_time_status status = ph_calendar_date(year, month, day, &days);
    return status != PH_TIME_OK ? status : time_parts_join(days, parts, moment);
}

/* YYYYMMDDhhmmss, and perhaps a fraction and an offset. */
static ph_time_status read_fourteen_digits(ph_cursor *text, struct time_parts *parts,
                                           ph_moment *moment)
{
    int days;
    if (ph_read_iso_date(text, &days) != PH_TIME_OK || !read_clock(text, parts))
        return PH_TIME_NOT_A_DATE;
    skip_zone(text, parts);
    return ph_at_end(text) ? time_parts_join(days, parts, moment) : PH_TIME_NOT_AN_OFFSET;
}

static size_t digits_at(ph_cursor text)
{
    size_t count = 0;
    for (; ph_at_digit(&text); text.at++)
        count++;
    return count;
}

/* "12:34 PM, Jan 15, 2026". Only a zone may follow the date. */
static ph_time_status read_time_first(ph_cursor *text, struct time_parts *parts, ph_moment *moment)
{
    if (!read_clock(text, parts))
        return PH_TIME_NOT_A_DATE;
    skip_offset(text, parts);
    skip_gap(text);
    if (time_take_weekday(text, parts))
        skip_gap(text);
    int days;
    ph_time_status status =
        digits_at(*text) >= 4 ? read_year_first(text, &days) : read_named_date(text, &days);
    if (status != PH_TIME_OK)
        return status;
    if (!parts->has_offset)
        skip_zone(text, parts);
    return ph_at_end(text) ? time_parts_join(days, parts, moment) : PH_TIME_NOT_AN_OFFSET;
}

ph_time_status ph_parse_written_moment(ph_str whole_text, ph_moment *moment)
{
    ph_cursor text = ph_cursor_of(ph_str_trim(whole_text));
    struct time_parts parts = {0};
    if (time_take_weekday(&text, &parts))
        skip_gap(&text);

    size_t digits = digits_at(text);
    if (digits == sizeof "YYYYMMDDhhmmss" - 1)
        return read_fourteen_digits(&text, &parts, moment);
    if (digits < 4 && at_clock(text))
        return read_time_first(&text, &parts, moment);
    if (digits < 4 && has_time_before_year(text))
        return read_year_last(&text, &parts, moment);
    int days;
    ph_time_status status = (digits < 4 ? read_named_date : read_year_first)(&text, &days);
    return status != PH_TIME_OK ? status : read_rest(&text, days, &parts, moment);
}

bool ph_read_written_clock(ph_str whole_text, ph_duration *time)
{
    if (ph_read_duration(ph_str_trim(whole_text), time))
        return true;
    /* Without AM or PM, "12:30" may be minutes and seconds. */
    ph_cursor text = ph_cursor_of(ph_str_trim(whole_text));
    struct time_parts parts = {0};
    ph_moment moment;
    if (!read_clock(&text, &parts) || !ph_at_end(&text) || parts.half_day == HALF_DAY_NONE ||
        time_parts_join(0, &parts, &moment) != PH_TIME_OK)
        return false;
    *time = (ph_duration){.seconds = (uint32_t)moment.seconds, .nanoseconds = moment.nanoseconds};
    return true;
}
