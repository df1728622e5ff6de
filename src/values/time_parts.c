#include "time_parts.h"

#define SHORT_NAME 3

/* Takes a name, or three or more of its first letters, as in "Sept" and "Thurs". */
static bool take_name(ph_cursor *text, const char *const *names, int *number)
{
    size_t left = ph_cursor_left(text);
    if (left < SHORT_NAME || !ph_at_letter(text))
        return false;
    for (int i = 0; names[i]; i++) {
        size_t size = 0;
        while (size < left && names[i][size] == (text->at[size] | 0x20))
            size++;
        if (size >= SHORT_NAME) {
            text->at += size;
            *number = i + 1;
            return true;
        }
    }
    return false;
}

bool time_take_month(ph_cursor *text, int *month)
{
    static const char *const names[] = {"january",  "february", "march",  "april",     "may",
                                        "june",     "july",     "august", "september", "october",
                                        "november", "december", NULL};
    return take_name(text, names, month);
}

bool time_take_weekday(ph_cursor *text, struct time_parts *parts)
{
    static const char *const names[] = {"monday", "tuesday",  "wednesday", "thursday",
                                        "friday", "saturday", "sunday",    NULL};
    return take_name(text, names, &parts->weekday);
}

bool time_take_half_day(ph_cursor *text, struct time_parts *parts)
{
    if (ph_take_text(text, "AM") || ph_take_text(text, "a.m."))
        parts->half_day = HALF_DAY_AM;
    else if (ph_take_text(text, "PM") || ph_take_text(text, "p.m."))
        parts->half_day = HALF_DAY_PM;
    else
        return false;
    return true;
}

bool time_take_utc(ph_cursor *text, struct time_parts *parts)
{
    bool is_utc = ph_take_letter(text, 'Z') || ph_take_text(text, "UTC") ||
                  ph_take_text(text, "GMT") || ph_take_text(text, "UT");
    parts->has_offset |= is_utc;
    return is_utc;
}

bool time_take_offset(ph_cursor *text, struct time_parts *parts)
{
    ph_cursor rest = *text;
    bool negative = ph_take(&rest, '-');
    if (!negative && !ph_take(&rest, '+'))
        return false;
    const char *digits = rest.at;
    int hours;
    int minutes = 0;
    int seconds = 0;
    if (!ph_take_up_to(&rest, 4, &hours))
        return false;
    if (rest.at - digits > 2) {
        /* "+130" is 1:30 or 13:0, so three digits need their minutes to be a zone's. */
        minutes = hours % 100;
        hours /= 100;
        if (rest.at - digits == 3 && (hours < 2 || minutes % 15 != 0))
            return false;
    } else if (ph_take(&rest, ':') &&
               (!ph_take_digits(&rest, 2, &minutes) ||
                (ph_take(&rest, ':') && !ph_take_digits(&rest, 2, &seconds)))) {
        return false;
    }
    if (hours > 23 || minutes > 59 || seconds > 59)
        return false;
    parts->offset = (negative ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds);
    parts->has_offset = true;
    *text = rest;
    return true;
}

bool time_take_zone_name(ph_cursor *text)
{
    if (!ph_at_letter(text))
        return time_take_offset(text, &(struct time_parts){0});
    while (ph_at_letter(text) || ph_at_digit(text) ||
           (!ph_at_end(text) && *text->at && strchr("/_+-", *text->at)))
        text->at++;
    return true;
}

ph_time_status time_parts_join(int days, const struct time_parts *parts, ph_moment *moment)
{
    const int a_monday = 4;
    if (parts->weekday && (days - a_monday - (parts->weekday - 1)) % 7 != 0)
        return PH_TIME_WRONG_WEEKDAY;

    int hour = parts->hour;
    if (parts->half_day == HALF_DAY_AM ? hour > 12 : parts->half_day == HALF_DAY_PM && hour == 0)
        return PH_TIME_WRONG_HALF_DAY;
    if (parts->half_day != HALF_DAY_NONE && hour <= 12)
        hour = hour % 12 + (parts->half_day == HALF_DAY_PM ? 12 : 0);

    *moment = (ph_moment){
        .seconds = (int64_t)days * PH_SECONDS_PER_DAY - parts->offset,
        .nanoseconds = parts->nanoseconds,
        .has_offset = parts->has_offset,
    };
    return ph_add_clock(moment, hour, parts->minute, parts->second);
}
