/* libc knows one zone at a time, and is slow to switch. So a zone is asked once for its offsets
 * over all the years that a column can hold, and conversion looks them up in a table. */
#include "zone.h"

#include "calendar.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* No zone has changed its offset twice within this time. */
#define PROBE_STEP ((int64_t)2 * PH_SECONDS_PER_DAY)

typedef struct {
    int64_t until; /* on the local clock */
    int64_t offset;
} period;

struct ph_zone {
    ph_zone *next;
    char *name;
    period *periods; /* in order; the last never ends */
    size_t count;
};

static ph_zone *known_zones;

static void add_period(ph_zone *zone, int64_t until, int64_t offset)
{
    zone->periods = ph_resize(zone->periods, zone->count + 1, sizeof *zone->periods);
    zone->periods[zone->count++] = (period){until, offset};
}

static ph_zone *add_zone(const char *name)
{
    ph_zone *zone = PH_NEW(ph_zone);
    *zone = (ph_zone){.next = known_zones, .name = ph_strdup(name)};
    known_zones = zone;
    return zone;
}

static int64_t offset_at(time_t instant)
{
    struct tm local = {0};
    localtime_r(&instant, &local);
    return local.tm_gmtoff;
}

/* The first second after `before`, up to `after`, that has another offset. */
static int64_t find_change(int64_t before, int64_t after)
{
    int64_t offset = offset_at(before);
    while (after - before > 1) {
        int64_t middle = before + (after - before) / 2;
        if (offset_at(middle) == offset)
            before = middle;
        else
            after = middle;
    }
    return after;
}

/* Nothing else in the program uses local time, so TZ is not put back. */
static void add_periods(ph_zone *zone, const char *path)
{
    if (setenv("TZ", path, true) != 0)
        abort(); /* out of memory */
    tzset();

    int64_t offset = offset_at(PH_YEAR_1900 - PROBE_STEP);
    for (int64_t probe = PH_YEAR_1900; probe < PH_YEAR_2300 + PROBE_STEP; probe += PROBE_STEP) {
        int64_t next = offset_at(probe);
        /* The old offset also covers the local times that the change repeats or skips. */
        if (next != offset)
            add_period(zone, find_change(probe - PROBE_STEP, probe) + PH_MAX(offset, next), offset);
        offset = next;
    }
    add_period(zone, INT64_MAX, offset);
}

/* The zones that need no tzdata: UTC, and ClickHouse's "Fixed/UTC+05:30:00". */
static bool read_fixed_offset(const char *name, int64_t *offset)
{
    static const char prefix[] = "Fixed/UTC";
    *offset = 0;
    if (strncmp(name, prefix, strlen(prefix)) != 0)
        return strcmp(name, "UTC") == 0;

    const char *sign = name + strlen(prefix);
    ph_duration duration;
    if ((*sign != '+' && *sign != '-') || !ph_read_duration(ph_str_of(sign + 1), &duration))
        return false;
    *offset = *sign == '-' ? -(int64_t)duration.seconds : duration.seconds;
    return !duration.negative && duration.seconds <= PH_SECONDS_PER_DAY;
}

/* Every zone's name starts with a capital. That keeps out paths, the host's own "localtime", and
 * the "right/" zones, which count leap seconds. */
static bool is_zone_name(const char *name)
{
    return name[0] >= 'A' && name[0] <= 'Z' && !strchr(name, '.') && !strstr(name, "//");
}

/* libc would silently take UTC for a file that is missing or holds something else. */
static bool is_zone_file(const char *path)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    char magic[4];
    bool is_zone = fread(magic, sizeof magic, 1, file) == 1 && memcmp(magic, "TZif", 4) == 0;
    fclose(file);
    return is_zone;
}

static ph_zone *load_zone(const char *name, ph_error *error)
{
    const char *folder = getenv("TZDIR");
    if (!folder || folder[0] != '/')
        folder = "/usr/share/zoneinfo";
    char *path = ph_format("%s/%s", folder, name);
    ph_zone *zone = NULL;
    if (is_zone_name(name) && is_zone_file(path)) {
        zone = add_zone(name);
        add_periods(zone, path);
    } else {
        ph_fail(error,
                "the time zone '%s' is not in %s; check its spelling, and that tzdata "
                "(for an old name, tzdata-legacy) is installed",
                name, folder);
    }
    free(path);
    return zone;
}

const ph_zone *ph_zone_find(const char *name, ph_error *error)
{
    for (const ph_zone *zone = known_zones; zone; zone = zone->next)
        if (strcmp(zone->name, name) == 0)
            return zone;

    int64_t offset;
    if (!read_fixed_offset(name, &offset))
        return load_zone(name, error);
    ph_zone *zone = add_zone(name);
    add_period(zone, INT64_MAX, offset);
    return zone;
}

int64_t ph_zone_to_utc(const ph_zone *zone, int64_t local)
{
    size_t low = 0;
    size_t high = zone->count - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (local < zone->periods[middle].until)
            high = middle;
        else
            low = middle + 1;
    }
    return local - zone->periods[low].offset;
}
