/* A file lists past changes of offset, and ends with the rule for later years, in the form of the
 * TZ variable: "CET-1CEST,M3.5.0,M10.5.0/3". */
#include "tzif.h"

#include "pubhouse/values/calendar.h"

#include <time.h>

#define HOUR 3600
#define HEADER_SIZE 44
#define TYPE_SIZE 6 /* an offset, and two bytes that do not matter here */
#define END_YEAR 2600

static void add_change(struct tzif *zone, int64_t at, int64_t offset)
{
    int64_t latest = zone->count ? zone->changes[zone->count - 1].at : INT64_MIN;
    at = PH_MAX(at, INT64_MIN / 2); /* so that an offset can be added */
    if (at == latest) {
        zone->changes[zone->count - 1].offset = offset;
    } else if (at > latest && at < TZIF_END) {
        struct offset_change change = {.at = at, .offset = offset};
        PH_APPEND(zone->changes, zone->count, change);
    }
}

/* ---- The yearly rule ---- */

/* When in a year a change comes. */
struct yearly_date {
    enum {
        WEEKDAY_OF_MONTH, /* Mm.w.d, where week 5 is the last and day 0 is Sunday */
        DAY_FROM_1,       /* Jn, which never counts the 29th of February */
        DAY_FROM_0,       /* n, which does */
    } form;
    int month;
    int week;
    int day;
    int time; /* on the clock before the change */
};

static bool take_number(ph_cursor *rule, int *number)
{
    return ph_take_up_to(rule, 3, number);
}

/* [+-]h[:mm[:ss]] */
static bool take_time(ph_cursor *rule, int *seconds)
{
    int sign = !ph_take(rule, '+') && ph_take(rule, '-') ? -1 : 1;
    *seconds = 0;
    for (int unit = HOUR, count; unit && (unit == HOUR || ph_take(rule, ':')); unit /= 60) {
        if (!take_number(rule, &count))
            return false;
        *seconds += sign * count * unit;
    }
    return true;
}

/* "CET" or "<+03>" */
static void skip_abbreviation(ph_cursor *rule)
{
    const char *ends = ph_take(rule, '<') ? ">" : "+-,0123456789";
    while (!ph_at_end(rule) && !strchr(ends, *rule->at))
        rule->at++;
    ph_take(rule, '>');
}

/* With the comma before it. */
static bool take_date(ph_cursor *rule, struct yearly_date *date)
{
    if (!ph_take(rule, ','))
        return false;
    *date = (struct yearly_date){.form = DAY_FROM_0, .time = 2 * HOUR};
    if (ph_take(rule, 'J')) {
        date->form = DAY_FROM_1;
    } else if (ph_take(rule, 'M')) {
        date->form = WEEKDAY_OF_MONTH;
        if (!take_number(rule, &date->month) || !ph_take(rule, '.') ||
            !take_number(rule, &date->week) || !ph_take(rule, '.'))
            return false;
    }
    return take_number(rule, &date->day) && (!ph_take(rule, '/') || take_time(rule, &date->time));
}

/* A month or day past the end runs on into the next year or month. */
static int64_t midnight(int year, int month, int day)
{
    return timegm(&(struct tm){.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day});
}

static int64_t midnight_in(int year, const struct yearly_date *date)
{
    const int days_before_march = 59;
    if (date->form == DAY_FROM_0)
        return midnight(year, 1, date->day + 1);
    if (date->form == DAY_FROM_1)
        return date->day <= days_before_march ? midnight(year, 1, date->day)
                                              : midnight(year, 3, date->day - days_before_march);
    struct tm first = {.tm_year = year - 1900, .tm_mon = date->month - 1, .tm_mday = 1};
    int64_t start = timegm(&first);
    int64_t days = (date->day - first.tm_wday + 7) % 7 + 7 * (date->week - 1);
    if (start + days * PH_SECONDS_PER_DAY >= midnight(year, date->month + 1, 1))
        days -= 7;
    return start + days * PH_SECONDS_PER_DAY;
}

/* Adds the changes that come after those which the file lists. A rule's offsets are west of UTC. */
static bool apply_rule(struct tzif *zone, ph_cursor rule)
{
    int winter;
    if (ph_at_end(&rule))
        return true;
    skip_abbreviation(&rule);
    if (!take_time(&rule, &winter))
        return false;
    if (ph_at_end(&rule))
        return true;

    int summer = winter - HOUR;
    struct yearly_date start;
    struct yearly_date end;
    skip_abbreviation(&rule);
    bool has_offset = !ph_at_end(&rule) && *rule.at != ',';
    if ((has_offset && !take_time(&rule, &summer)) || !take_date(&rule, &start) ||
        !take_date(&rule, &end) || !ph_at_end(&rule))
        return false;
    for (int year = 1970; year < END_YEAR; year++) {
        int64_t starts = midnight_in(year, &start) + start.time + winter;
        int64_t ends = midnight_in(year, &end) + end.time + summer;
        add_change(zone, PH_MIN(starts, ends), starts < ends ? -summer : -winter);
        add_change(zone, PH_MAX(starts, ends), starts < ends ? -winter : -summer);
    }
    return true;
}

/* ---- The file ---- */

/* A header and its data. A file has two: with times of four bytes, and then of eight. */
struct block {
    size_t change_count;
    size_t type_count;
    const char *times;
    const char *type_indexes;
    const char *types;
};

static uint64_t big_endian(const char *at, size_t size)
{
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | (uint8_t)at[i];
    return number;
}

static bool take_block(ph_str *file, size_t time_size, struct block *taken)
{
    enum {
        UT_FLAGS,
        STANDARD_FLAGS,
        LEAP_SECONDS,
        CHANGES,
        TYPES,
        LETTERS,
        COUNTS
    };
    if (file->size < HEADER_SIZE || memcmp(file->data, "TZif", 4) != 0)
        return false;
    uint64_t counts[COUNTS];
    for (size_t i = 0; i < COUNTS; i++)
        counts[i] = big_endian(file->data + HEADER_SIZE - 4 * (COUNTS - i), 4);
    uint64_t size = HEADER_SIZE + counts[CHANGES] * (time_size + 1) + counts[TYPES] * TYPE_SIZE +
                    counts[LETTERS] + counts[LEAP_SECONDS] * (time_size + 4) +
                    counts[STANDARD_FLAGS] + counts[UT_FLAGS];
    if (size > file->size || counts[TYPES] == 0)
        return false;

    *taken = (struct block){.change_count = counts[CHANGES],
                            .type_count = counts[TYPES],
                            .times = file->data + HEADER_SIZE};
    taken->type_indexes = taken->times + taken->change_count * time_size;
    taken->types = taken->type_indexes + taken->change_count;
    *file = ph_str_after(*file, size);
    return true;
}

static int64_t offset_of(const struct block *data, size_t type)
{
    return (int32_t)big_endian(data->types + type * TYPE_SIZE, 4);
}

bool tzif_read(ph_str file, struct tzif *zone)
{
    struct block data;
    if (!take_block(&file, 4, &data) || !take_block(&file, 8, &data))
        return false;
    zone->first_offset = offset_of(&data, 0);
    for (size_t i = 0; i < data.change_count; i++) {
        size_t type = (uint8_t)data.type_indexes[i];
        if (type >= data.type_count)
            return false;
        add_change(zone, (int64_t)big_endian(data.times + 8 * i, 8), offset_of(&data, type));
    }

    if (file.size < 2 || file.data[0] != '\n' || file.data[file.size - 1] != '\n')
        return false;
    return apply_rule(zone, ph_cursor_of((ph_str){file.data + 1, file.size - 2}));
}
