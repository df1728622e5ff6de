/* The files of tzdata, judged by libc. */
#include "pubhouse/values/calendar.h"
#include "pubhouse/values/zone.h"
#include "suites.h"
#include "values/tzif.h"

#include <glob.h>
#include <stdlib.h>
#include <time.h>

#define FOLDER "/usr/share/zoneinfo/"

static ph_buf contents_of(const char *path)
{
    ph_buf bytes = {0};
    ph_error error;
    require(ph_read_file(path, PH_MIB, &bytes, &error), "%s", error.text);
    return bytes;
}

static int64_t offset_at(time_t instant)
{
    struct tm local;
    return localtime_r(&instant, &local)->tm_gmtoff;
}

static void check_against_libc(const char *path)
{
    ph_buf bytes = contents_of(path);
    struct tzif zone = {0};
    require(tzif_read(ph_buf_str(&bytes), &zone), "%s is refused", path);
    setenv("TZ", path, true);
    tzset();
    int64_t offset = zone.first_offset;
    for (const struct offset_change *each = zone.changes; each && each < zone.changes + zone.count;
         each++) {
        require(offset_at(each->at - 1) == offset && offset_at(each->at) == each->offset,
                "%s differs at %lld", path, (long long)each->at);
        offset = each->offset;
    }
    require(offset_at(TZIF_END - 1) == offset, "%s differs at the end", path);
    free(zone.changes);
    ph_buf_done(&bytes);
}

START_TEST(every_zone_changes_its_offset_when_libc_says)
{
    glob_t found;
    ck_assert_int_eq(glob(FOLDER "[A-Z]*/[A-Z]*", GLOB_MARK, NULL, &found), 0);
    ck_assert_uint_gt(found.gl_pathc, 300);
    for (char **path = found.gl_pathv; *path; path++)
        if (strchr(*path, '\0')[-1] != '/')
            check_against_libc(*path);
    globfree(&found);
}

START_TEST(a_cut_or_damaged_file_is_read_safely)
{
    ph_buf bytes = contents_of(FOLDER "Australia/Lord_Howe");
    for (size_t size = 0; size < bytes.size; size++) {
        struct tzif zone = {0};
        char *cut = memcpy(ph_alloc(size + 1), bytes.data, size);
        require(!tzif_read((ph_str){cut, size}, &zone), "%zu bytes are taken", size);
        free(zone.changes);
        free(cut);
    }
    struct tzif zone = {0};
    *(char *)memrchr(bytes.data, 'M', bytes.size) = 'X';
    ck_assert(!tzif_read(ph_buf_str(&bytes), &zone));
    free(zone.changes);
    ph_buf_done(&bytes);
}

START_TEST(the_yearly_rule_holds_in_any_year)
{
    ph_error error;
    const ph_zone *zone = ph_zone_find("Europe/Berlin", &error);
    int64_t january = timegm(&(struct tm){.tm_year = 9999 - 1900, .tm_mday = 15});
    int64_t july = january + 180 * PH_SECONDS_PER_DAY;
    ck_assert_int_eq(ph_zone_to_utc(zone, january), january - 3600);
    ck_assert_int_eq(ph_zone_to_utc(zone, july), july - 7200);
}

/* Another thread may be reading it, to resolve a name. */
START_TEST(reading_a_zone_leaves_the_environment_alone)
{
    unsetenv("TZ");
    ph_type_free(parse_type("DateTime('America/Halifax')"));
    ck_assert_ptr_null(getenv("TZ"));
}

TCase *zone_tests(void)
{
    TCase *tests = tcase_create("zones");
    tcase_set_timeout(tests, 60);
    tcase_add_test(tests, every_zone_changes_its_offset_when_libc_says);
    tcase_add_test(tests, a_cut_or_damaged_file_is_read_safely);
    tcase_add_test(tests, the_yearly_rule_holds_in_any_year);
    tcase_add_test(tests, reading_a_zone_leaves_the_environment_alone);
    return tests;
}
