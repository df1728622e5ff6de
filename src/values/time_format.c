#include "pubhouse/values/time_format.h"

#include "time_parts.h"

#define UNSET (-1)
#define FIRST_SHORT_YEAR 69 /* as POSIX has it, 69 is 1969 and 68 is 2068 */

/* The pattern that a directive is short for, or NULL. */
static const char *expansion_of(char directive)
{
    static const char *const expansions[128] = {
        ['c'] = "%a %b %d %H:%M:%S %Y",
        ['D'] = "%m/%d/%y",
        ['F'] = "%Y-%m-%d",
        ['h'] = "%b",
        ['k'] = "%H",
        ['l'] = "%I",
        ['n'] = " ",
        ['P'] = "%p",
        ['r'] = "%I:%M:%S %p",
        ['R'] = "%H:%M",
        ['t'] = " ",
        ['T'] = "%H:%M:%S",
        ['x'] = "%m/%d/%y",
        ['X'] = "%H:%M:%S",
    };
    return (uint8_t)directive < PH_COUNT(expansions) ? expansions[(uint8_t)directive] : NULL;
}

/* From a % to its letter. The flags between them only matter for printing. */
static const char *letter_after(const char *percent)
{
    return percent + 1 + strspn(percent + 1, "-_0^:EO");
}

/* ---- Checking ---- */

static bool note_directives(const char *pattern, bool has[static 128], ph_error *error)
{
    for (const char *at = pattern; (at = strchr(at, '%')); at++) {
        const char *percent = at;
        at = letter_after(percent);
        if (expansion_of(*at))
            note_directives(expansion_of(*at), has, error);
        else if (*at && strchr("aAbBCdefGHIjmMpsSuUVwWyYzZ%", *at))
            has[(uint8_t)*at] = true;
        else
            return ph_fail(error, "has the unknown directive %.*s",
                           (int)(at - percent + ((uint8_t)*at < 0x80)), percent);
    }
    return true;
}

static bool has_any(const bool has[static 128], const char *directives)
{
    while (*directives && !has[(uint8_t)*directives])
        directives++;
    return *directives;
}

bool ph_time_format_check(const char *pattern, bool needs_date, ph_error *error)
{
    bool has[128] = {0};
    if (!note_directives(pattern, has, error))
        return false;
    if (has['I'] && !has['p'])
        return ph_fail(error, "has %%I without %%p, so the half of the day is unknown");
    if (has['G'] != has['V'])
        return ph_fail(error, "has only one of %%G and %%V");
    if (!needs_date)
        return (has_any(has, "HIMS") && !has_any(has, "zZs")) ||
               ph_fail(error, "is for a Time, so it needs %%H, %%I, %%M or %%S, and no zone");
    if (!has_any(has, "YyGs"))
        return ph_fail(error, "has no year, such as %%Y");
    return !has_any(has, "de") || has_any(has, "mbBj") ||
           ph_fail(error, "has a day but no month; %%m is the month, and %%M the minute");
}

/* ---- Reading ---- */

struct reading {
    ph_cursor text;
    struct time_parts parts;
    int year, century, short_year, month, day, day_of_year, week;
    char week_kind; /* U, V or W, if there is a week */
    bool has_zone_name;
    bool is_epoch;
    int64_t epoch;
};

static bool take_number(struct reading *self, int most_digits, int *value)
{
    ph_take_spaces(&self->text);
    return ph_take_up_to(&self->text, most_digits, value);
}

static bool take_weekday_number(struct reading *self, int sunday)
{
    int *weekday = &self->parts.weekday;
    if (!take_number(self, 1, weekday))
        return false;
    bool is_valid = *weekday == sunday || (*weekday >= 1 && *weekday <= 6);
    *weekday = *weekday == sunday ? 7 : *weekday;
    return is_valid;
}

static bool take_epoch(struct reading *self)
{
    const int most_digits = 18;
    self->is_epoch = true;
    self->epoch = 0;
    int count = 0;
    for (; count < most_digits && ph_at_digit(&self->text); count++)
        self->epoch = self->epoch * 10 + (*self->text.at++ - '0');
    return count > 0;
}

/* A name other than UTC's says nothing by itself, so it needs an offset beside it. */
static bool take_zone(struct reading *self)
{
    ph_cursor ahead = self->text;
    struct time_parts parts = self->parts;
    if (time_take_utc(&ahead, &parts) && !ph_at_letter(&ahead)) {
        self->text = ahead;
        self->parts = parts;
        return true;
    }
    if (!self->parts.has_offset && time_take_offset(&self->text, &self->parts))
        return true;
    self->has_zone_name = true;
    return time_take_zone_name(&self->text);
}

static bool take_directive(struct reading *self, char directive)
{
    ph_cursor *text = &self->text;
    struct time_parts *parts = &self->parts;
    switch (directive) {
    case 'Y':
    case 'G':
        return ph_take_digits(text, 4, &self->year);
    case 'C':
        return ph_take_digits(text, 2, &self->century);
    case 'y':
        return ph_take_digits(text, 2, &self->short_year);
    case 'm':
        return take_number(self, 2, &self->month);
    case 'b':
    case 'B':
        return time_take_month(text, &self->month);
    case 'd':
    case 'e':
        return take_number(self, 2, &self->day);
    case 'j':
        return take_number(self, 3, &self->day_of_year);
    case 'U':
    case 'V':
    case 'W':
        self->week_kind = directive;
        return take_number(self, 2, &self->week);
    case 'a':
    case 'A':
        return time_take_weekday(text, parts);
    case 'u':
        return take_weekday_number(self, 7);
    case 'w':
        return take_weekday_number(self, 0);
    case 'H':
        return take_number(self, 2, &parts->hour);
    case 'I':
        return take_number(self, 2, &parts->hour) && parts->hour <= 12;
    case 'p':
        return time_take_half_day(text, parts);
    case 'M':
        return take_number(self, 2, &parts->minute);
    case 'S':
        return take_number(self, 2, &parts->second);
    case 'f':
        return ph_take_nanoseconds(text, &parts->nanoseconds);
    case 's':
        return take_epoch(self);
    case 'z':
        return time_take_offset(text, parts) || time_take_utc(text, parts);
    case 'Z':
        return take_zone(self);
    default:
        return ph_take(text, directive);
    }
}

static bool match(struct reading *self, const char *pattern)
{
    for (const char *at = pattern; *at; at++) {
        if (*at == ' ') {
            ph_take_spaces(&self->text);
        } else if (*at != '%') {
            if (!ph_take(&self->text, *at))
                return false;
        } else {
            at = letter_after(at);
            const char *expansion = expansion_of(*at);
            if (!(expansion ? match(self, expansion) : take_directive(self, *at)))
                return false;
        }
    }
    return true;
}

static int year_of(const struct reading *self)
{
    if (self->short_year == UNSET)
        return self->year;
    if (self->century != UNSET)
        return self->century * 100 + self->short_year;
    return self->short_year + (self->short_year < FIRST_SHORT_YEAR ? 2000 : 1900);
}

/* The first week of %U starts on the year's first Sunday, and that of %W on its first Monday. */
static ph_time_status day_in_week(const struct reading *self, int year, int *days)
{
    int first_weekday = self->week_kind == 'U' ? 7 : 1;
    int weekday = self->parts.weekday ? self->parts.weekday : first_weekday;
    if (self->week_kind == 'V')
        return ph_week_date(year, self->week, weekday, days);
    const int thursday = 4; /* which 1970 began with */
    int new_year;
    ph_ordinal_date(year, 1, &new_year);
    int before_first_week = ((first_weekday - thursday - new_year) % 7 + 7) % 7;
    int in_week = (weekday - first_weekday + 7) % 7;
    return ph_ordinal_date(year, before_first_week + (self->week - 1) * 7 + in_week + 1, days);
}

static ph_time_status day_of(const struct reading *self, int *days)
{
    int year = year_of(self);
    if (self->day_of_year != UNSET)
        return ph_ordinal_date(year, self->day_of_year, days);
    if (self->week_kind == 'V' || (self->week_kind && self->day == UNSET))
        return day_in_week(self, year, days);
    return ph_calendar_date(year, self->month, self->day == UNSET ? 1 : self->day, days);
}

ph_time_status ph_time_format_parse(const char *pattern, ph_str text, ph_moment *moment)
{
    struct reading self = {.text = ph_cursor_of(text),
                           .year = 1970,
                           .century = UNSET,
                           .short_year = UNSET,
                           .month = 1,
                           .day = UNSET,
                           .day_of_year = UNSET};
    if (!match(&self, pattern) || !ph_at_end(&self.text))
        return PH_TIME_NO_MATCH;
    if (self.is_epoch) {
        *moment = (ph_moment){
            .seconds = self.epoch, .nanoseconds = self.parts.nanoseconds, .has_offset = true};
        return PH_TIME_OK;
    }
    if (self.has_zone_name && !self.parts.has_offset)
        return PH_TIME_ZONE_WITHOUT_OFFSET;
    int days;
    ph_time_status status = day_of(&self, &days);
    return status != PH_TIME_OK ? status : time_parts_join(days, &self.parts, moment);
}
