#include "times.h"

#include "names.h"
#include "pubhouse/values/number.h"

#include <stdio.h>

#define TIME_WORDS                                                                                 \
    "time timestamp ts at date datetime epoch created updated modified deleted expires iat exp"
#define DURATION_WORDS "duration elapsed latency response cpu total wait spent count id"
#define DATE_DIGITS 8
#define MAX_PRECISION 9
#define UNSEEN_PRECISION 6 /* for a time of which the sample has no value */
/* The seconds that an epoch is taken to lie between: the years 2000 and 2100. */
#define FIRST_EPOCH 946684800
#define LAST_EPOCH 4102444800

typedef struct {
    size_t precision; /* digits after the second */
    size_t plausible_count;
    ph_epoch_unit unit; /* of the epochs, by their size */
    bool has_time_of_day;
    bool has_old_date;
    bool needs_name; /* some value could as well be a plain number */
    bool is_doubtful;
} survey;

static size_t digits_of(ph_epoch_unit unit)
{
    return 3 * (size_t)(unit - PH_EPOCH_S);
}

static void add_epoch(survey *all, const ph_number *epoch, ph_epoch_unit set_unit)
{
    all->has_time_of_day = all->needs_name = true;
    if (!ph_number_length(epoch)) /* "never" */
        return;
    int64_t thousands = PH_MAX(ph_number_order(epoch) - 9, 0) / 3;
    ph_epoch_unit unit = PH_EPOCH_S + (unsigned)PH_MIN(thousands, 3);
    uint64_t seconds;
    ph_rest rest;
    bool is_plausible = !epoch->negative &&
                        ph_number_scale_64(epoch, -(int)digits_of(unit), &seconds, &rest) &&
                        seconds >= FIRST_EPOCH && seconds < LAST_EPOCH;
    all->plausible_count += is_plausible;
    all->is_doubtful |=
        !is_plausible || (all->unit && all->unit != unit) || (set_unit && set_unit != unit);
    all->unit = unit;
    size_t places = (size_t)PH_MAX(-epoch->exponent, 0);
    all->precision = PH_MAX(all->precision, digits_of(set_unit ? set_unit : unit) + places);
}

static void add_text(survey *all, ph_str text)
{
    size_t digits = 0;
    size_t places = 0;
    bool has_colon = false;
    bool in_fraction = false;
    for (size_t i = 0; i < text.size; i++) {
        char letter = text.data[i];
        has_colon |= letter == ':';
        if (!ph_is_digit(letter)) {
            in_fraction = (letter == '.' || letter == ',') && (has_colon || digits > DATE_DIGITS);
            continue;
        }
        digits++;
        places += in_fraction;
    }
    all->plausible_count++;
    all->precision = PH_MAX(all->precision, places);
    all->has_time_of_day |= has_colon || digits > DATE_DIGITS;
    all->has_old_date |= text.size < 2 || memcmp(text.data, "20", 2) != 0;
    all->needs_name |= text.size < sizeof "2026-01-15" - 1 || digits == text.size;
}

static survey survey_of(const ph_place *place, const ph_values *values)
{
    ph_epoch_unit set_unit =
        place->keys.has_epoch_unit ? place->keys.epoch_unit : place->mapping->epoch_unit;
    survey all = {.precision = values->count ? 0 : UNSEEN_PRECISION};
    for (size_t i = 0; i < values->count; i++) {
        ph_json_value value = ph_values_peek(values, place->json, i);
        if (value.kind >= PH_JSON_ARRAY)
            continue;
        ph_str text = ph_json_text(place->json, value);
        bool is_calendar = value.kind == PH_JSON_STRING &&
                           (place->keys.time_format || text.size == sizeof "YYYYMMDD" - 1 ||
                            (text.size == sizeof "YYYYMMDDhhmmss" - 1 && text.data[0] == '2'));
        ph_number epoch;
        if (!is_calendar && ph_number_parse(text, &epoch))
            add_epoch(&all, &epoch, set_unit);
        else
            add_text(&all, text);
    }
    return all;
}

static bool is_name_of_time(ph_str name, ph_epoch_unit unit)
{
    static const char *const unit_words[] = {
        [PH_EPOCH_AUTO] = "",
        [PH_EPOCH_S] = "s sec secs seconds unix utc",
        [PH_EPOCH_MS] = "ms msec millis milliseconds unix utc",
        [PH_EPOCH_US] = "us usec micros microseconds unix utc",
        [PH_EPOCH_NS] = "ns nano nanos nanoseconds unix utc",
    };
    return !ph_name_has(name, DURATION_WORDS) &&
           (ph_name_ends_with(name, TIME_WORDS " day dob") ||
            (ph_name_has(name, TIME_WORDS) && ph_name_ends_with(name, unit_words[unit])));
}

ph_scalar_choice ph_choose_time(const ph_place *place, const ph_values *values)
{
    bool is_known = ph_has_time_keys(&place->keys);
    survey all = survey_of(place, values);
    if (!is_known && (all.is_doubtful || !all.plausible_count || all.precision > MAX_PRECISION ||
                      (all.needs_name && !is_name_of_time(place->name, all.unit))))
        return (ph_scalar_choice){0};

    ph_scalar_choice widest = {.role = PH_ROLE_INSTANT};
    snprintf(widest.name, sizeof widest.name, "DateTime64(%zu)",
             PH_MIN((all.precision + 2) / 3 * 3, MAX_PRECISION));
    const char *const days[] = {"Date", "Date32", NULL};
    const char *const instants[] = {"DateTime", widest.name, NULL};
    bool is_day = !all.has_time_of_day && values->count;
    ph_scalar_choice choice = ph_first_fit(
        place, values, is_day ? days + all.has_old_date : instants + (all.precision > 0));
    if (!*choice.name)
        return is_known ? widest : choice;
    choice.role = is_day ? PH_ROLE_DAY : PH_ROLE_INSTANT;
    if (all.unit && !is_known)
        choice.note = "a time since 1970, by its name and size";
    return choice;
}
