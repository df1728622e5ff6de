/* libc knows one zone at a time, and is told which by the environment, which other threads may be
 * reading. So a zone's file is read here, into a table that conversion searches. */
#include "pubhouse/values/zone.h"

#include "pubhouse/values/calendar.h"
#include "tzif.h"

#include <stdlib.h>

#define MAX_FILE_SIZE PH_MIB

enum clock_kind {
    UTC_CLOCK,
    LOCAL_CLOCK,
};

struct period {
    int64_t until[2]; /* by each clock */
    int64_t offset;
};

struct ph_zone {
    ph_zone *next;
    char *name;
    struct period *periods; /* in order; the last never ends */
    size_t count;
};

static ph_zone *known_zones;

static void add_last_period(ph_zone *zone, int64_t offset)
{
    zone->periods[zone->count++] =
        (struct period){.until = {INT64_MAX, INT64_MAX}, .offset = offset};
}

static ph_zone *add_zone(const char *name, size_t most_periods)
{
    ph_zone *zone = PH_NEW(ph_zone);
    *zone = (ph_zone){.next = known_zones, .name = ph_strdup(name)};
    zone->periods = ph_alloc_zero(most_periods, sizeof *zone->periods);
    known_zones = zone;
    return zone;
}

static void add_periods(ph_zone *zone, const struct tzif *file)
{
    int64_t offset = file->first_offset;
    for (size_t i = 0; i < file->count; i++) {
        int64_t at = file->changes[i].at;
        int64_t next = file->changes[i].offset;
        /* The old offset also covers the local times that the change repeats or skips. */
        if (next != offset)
            zone->periods[zone->count++] =
                (struct period){.until = {at, at + PH_MAX(offset, next)}, .offset = offset};
        offset = next;
    }
    add_last_period(zone, offset);
}

/* The zones that need no tzdata: UTC, and ClickHouse's "Fixed/UTC+05:30:00". */
static bool read_fixed_offset(const char *name, int64_t *offset)
{
    *offset = 0;
    const char *sign = ph_after_prefix(name, "Fixed/UTC");
    if (!sign)
        return strcmp(name, "UTC") == 0;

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

static ph_zone *load_zone(const char *name, ph_error *error)
{
    const char *folder = getenv("TZDIR");
    if (!folder || folder[0] != '/')
        folder = "/usr/share/zoneinfo";
    char *path = ph_format("%s/%s", folder, name);
    ph_zone *zone = NULL;
    ph_buf bytes = {0};
    struct tzif file = {0};
    if (is_zone_name(name) && ph_read_file(path, MAX_FILE_SIZE, &bytes, error) &&
        tzif_read(ph_buf_str(&bytes), &file)) {
        zone = add_zone(name, file.count + 1);
        add_periods(zone, &file);
    } else {
        ph_fail(error,
                "the time zone '%s' is not in %s; check its spelling, and that tzdata "
                "(for an old name, tzdata-legacy) is installed",
                name, folder);
    }
    free(file.changes);
    ph_buf_done(&bytes);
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
    ph_zone *zone = add_zone(name, 1);
    add_last_period(zone, offset);
    return zone;
}

static int64_t offset_at(const ph_zone *zone, enum clock_kind clock, int64_t time)
{
    const int64_t end = TZIF_END - PH_SECONDS_PER_DAY;
    int64_t within_table = time < end ? time : end - PH_400_YEARS + (time - end) % PH_400_YEARS;
    size_t low = 0;
    size_t high = zone->count - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (within_table < zone->periods[middle].until[clock])
            high = middle;
        else
            low = middle + 1;
    }
    return zone->periods[low].offset;
}

int64_t ph_zone_to_utc(const ph_zone *zone, int64_t local)
{
    int64_t utc;
    bool moves = zone && !__builtin_sub_overflow(local, offset_at(zone, LOCAL_CLOCK, local), &utc);
    return moves ? utc : local;
}

int64_t ph_zone_to_local(const ph_zone *zone, int64_t utc)
{
    int64_t local;
    bool moves = zone && !__builtin_add_overflow(utc, offset_at(zone, UTC_CLOCK, utc), &local);
    return moves ? local : utc;
}
