/* Each choose_*() returns whether it has a type for the values, and then sets `type`. That is never
 * Nullable, which scalars_guess() adds. */
#include "scalars.h"

#include "pubhouse/convert.h"
#include "pubhouse/values/number.h"

#include <stdlib.h>

#define MAX_FIXED_STRING 256 /* the server calls a longer one suspicious */
#define NANOSECOND_DIGITS 9
#define MICROSECOND_DIGITS 6 /* whose DateTime64 reaches later years */
#define DATE_DIGITS 8
#define UUID_TEXT_SIZE 36

#define INSTANT_WORDS "time timestamp ts at datetime epoch created updated modified deleted expires"
#define TIME_WORDS INSTANT_WORDS " date iat exp"
#define AMOUNT_WORDS "duration elapsed latency response cpu total wait spent count id"
/* The seconds that an epoch is taken to lie between: the years 2000 and 2100. */
#define FIRST_EPOCH 946684800
#define LAST_EPOCH 4102444800

#define CATEGORY_WORDS                                                                             \
    KEY_WORDS " status state level severity method action country currency region zone "           \
              "locale language env environment platform os browser protocol version unit"
/* Their values repeat in a short sample, and still have no end. */
#define OPEN_WORDS                                                                                 \
    "id uuid key token hash session trace email url uri path query message msg text body "         \
    "payload description comment note title"
#define MAX_CATEGORIES 10000 /* where LowCardinality stops paying */
#define MAX_CATEGORY_SIZE 256
#define MIN_REPEATS 10

/* ---- Types, and whether values fit them ---- */

static struct proposal sized(ph_type_kind kind, size_t size)
{
    return (struct proposal){.kind = kind, .size = size};
}

static struct proposal scaled(ph_type_kind kind, unsigned scale)
{
    return (struct proposal){.kind = kind, .scale = scale};
}

static struct proposal decimal(unsigned precision, unsigned scale, enum type_note note)
{
    return (struct proposal){
        .kind = PH_TYPE_DECIMAL, .precision = precision, .scale = scale, .note = note};
}

static struct proposal string(enum type_note note)
{
    return (struct proposal){.kind = PH_TYPE_STRING, .note = note};
}

static bool has_time_keys(const struct place *place)
{
    return place->keys.time_formats || place->keys.time_zone || place->keys.has_epoch_unit;
}

ph_column_settings place_keys_of(const ph_column_settings *settings)
{
    ph_column_settings keys = settings ? *settings : (ph_column_settings){0};
    keys.source_count = 0;
    keys.value = NULL;
    keys.on_error = PH_ON_ERROR_DEAD_LETTER;
    keys.as = ph_as_finds_value(keys.as) ? PH_AS_IS : keys.as;
    return keys;
}

bool place_keys_decide_type(const struct place *place)
{
    return place->keys.as != PH_AS_IS || has_time_keys(place);
}

bool place_fits(const struct place *place, const struct values *values, const struct proposal *type)
{
    ph_mapping mapping = *place->mapping;
    mapping.missing_field = PH_MISSING_STRICT;
    char *sql = proposal_sql(type);
    struct trial *trial = trial_new(sql, &place->keys, &mapping, place->server_version, true);
    free(sql);

    bool fits = trial != NULL;
    for (size_t i = 0; fits && i < values->count; i++) {
        ph_json_value value = values_whole(values, place->json, i);
        fits = trial_takes(trial, (ph_str){value.start, value.size}, place->json->has_typed_values);
    }
    trial_free(trial);
    return fits;
}

static bool choose_if_it_fits(const struct place *place, const struct values *values,
                              struct proposal candidate, struct proposal *type)
{
    if (!place_fits(place, values, &candidate))
        return false;
    *type = candidate;
    return true;
}

/* Whether the values are so many that later ones are likely to have the same form. */
static bool are_many(const struct place *place, const struct values *values)
{
    return !place->has_few_values && !place->has_few_records && values->count >= REAL_SAMPLE;
}

typedef bool text_test_fn(ph_str text);

static bool all_are(const struct place *place, const struct values *values, text_test_fn *test)
{
    for (size_t i = 0; i < values->count; i++)
        if (!test(ph_json_text(place->json, values_peek(values, place->json, i))))
            return false;
    return values->count > 0;
}

/* ---- Numbers ---- */

struct number_survey {
    int64_t whole_digits; /* this and the next: the most that any has */
    int64_t scale;
    bool has_bare;
    bool has_real; /* one is written with a point or an exponent */
    bool has_non_finite;
    bool has_too_many_digits; /* for a Float64 */
};

/* The digits after the point, without the zeros at their end. Negative for 100. */
static int64_t scale_of(ph_number number)
{
    ph_str *digits[] = {&number.fraction, &number.whole};
    for (size_t i = 0; i < PH_COUNT(digits); i++)
        for (; digits[i]->size; digits[i]->size--, number.exponent++)
            if (digits[i]->data[digits[i]->size - 1] != '0')
                return -number.exponent;
    return 0;
}

/* "007" and "+49" are codes, which a number would change. */
static bool is_canonical(ph_str text)
{
    size_t sign = text.data[0] == '-';
    return ph_is_digit(text.data[sign]) && ph_is_digit(text.data[text.size - 1]) &&
           (text.data[sign] != '0' || text.size == sign + 1 || text.data[sign + 1] == '.');
}

/* False if it is no number. */
static bool add_number(struct number_survey *all, ph_str text, bool is_quoted)
{
    ph_number number;
    all->has_bare |= !is_quoted;
    if (!ph_number_parse(text, &number)) {
        all->has_real = all->has_non_finite = true;
        return !is_quoted;
    }
    if (is_quoted && !is_canonical(text))
        return false;
    all->has_real |= memchr(text.data, '.', text.size) || memchr(text.data, 'e', text.size) ||
                     memchr(text.data, 'E', text.size);
    all->has_too_many_digits = all->has_too_many_digits || !ph_float_keeps(text);
    if (ph_number_length(&number)) {
        all->whole_digits = PH_MAX(all->whole_digits, ph_number_order(&number));
        all->scale = PH_MAX(all->scale, scale_of(number));
    }
    return true;
}

/* A number of 19 digits is an id or a hash, whose next values may well pass an Int64. */
static bool choose_integer(const struct place *place, const struct values *values,
                           const struct number_survey *all, struct proposal *type)
{
    const struct proposal large[] = {
        sized(PH_TYPE_UINT, 8),  sized(PH_TYPE_INT, 8),  sized(PH_TYPE_INT, 16),
        sized(PH_TYPE_UINT, 16), sized(PH_TYPE_INT, 32), sized(PH_TYPE_UINT, 32),
    };
    if (all->whole_digits < PH_UINT64_DIGITS) {
        *type = sized(PH_TYPE_INT, 8);
        return true;
    }
    for (size_t i = 0; i < PH_COUNT(large); i++)
        if ((large[i].kind == PH_TYPE_INT || !place->has_few_values) &&
            choose_if_it_fits(place, values, large[i], type))
            return true;
    return false;
}

/* A Decimal's spare digits go on both sides of the point. */
static bool choose_real(const struct number_survey *all, struct proposal *type)
{
    if (!all->has_too_many_digits) {
        *type = sized(PH_TYPE_FLOAT, 8);
        return true;
    }
    int64_t needed = all->whole_digits + all->scale;
    unsigned precision = needed <= 34 ? 38 : PH_MAX_DECIMAL_DIGITS;
    if (needed > precision || all->has_non_finite)
        return false;
    int64_t spare = PH_MIN((precision - needed) / 2, 4);
    *type = decimal(precision, (unsigned)(all->scale + spare), NOTE_FLOAT_LOSES_DIGITS);
    return true;
}

/* Some may be in quotes, but not all: those are as likely codes as quantities. */
static bool choose_number(const struct place *place, const struct values *values,
                          struct proposal *type)
{
    struct number_survey all = {0};
    for (size_t i = 0; i < values->count; i++) {
        ph_json_value value = values_peek(values, place->json, i);
        if (!add_number(&all, ph_json_text(place->json, value), value.kind == PH_JSON_STRING))
            return false;
    }
    if (!all.has_bare)
        return false;
    if (!(all.has_real ? choose_real(&all, type) : choose_integer(place, values, &all, type)))
        *type = string(NOTE_TOO_MANY_DIGITS);
    return true;
}

/* ---- Times ---- */

struct time_survey {
    size_t places;      /* the most digits after the second that any has */
    ph_epoch_unit unit; /* of the epochs, by their size */
    bool has_plausible;
    bool has_doubtful; /* an epoch of another century or unit */
    bool has_time_of_day;
    bool has_old_date;
    bool needs_name; /* some value could as well be a number or a code */
};

static size_t places_of(ph_epoch_unit unit)
{
    return 3 * (size_t)(unit - PH_EPOCH_S);
}

static void add_epoch(struct time_survey *all, const ph_number *epoch, ph_epoch_unit set_unit)
{
    all->has_time_of_day = all->needs_name = true;
    if (!ph_number_length(epoch)) /* "never" */
        return;
    int64_t thousands = PH_MAX(ph_number_order(epoch) - 9, 0) / 3;
    ph_epoch_unit unit = PH_EPOCH_S + (unsigned)PH_MIN(thousands, 3);
    uint64_t seconds;
    ph_rest rest;
    bool is_plausible = !epoch->negative &&
                        ph_number_scale_64(epoch, -(int)places_of(unit), &seconds, &rest) &&
                        seconds >= FIRST_EPOCH && seconds < LAST_EPOCH;
    all->has_plausible |= is_plausible;
    all->has_doubtful |=
        !is_plausible || (all->unit && all->unit != unit) || (set_unit && set_unit != unit);
    all->unit = unit;
    size_t fraction = (size_t)PH_MAX(-epoch->exponent, 0);
    all->places = PH_MAX(all->places, places_of(set_unit ? set_unit : unit) + fraction);
}

static void add_written_time(struct time_survey *all, ph_str text)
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
    all->has_plausible = true;
    all->places = PH_MAX(all->places, places);
    all->has_time_of_day |= has_colon || digits > DATE_DIGITS;
    all->has_old_date |= !ph_str_starts_with(text, PH_STR("20"));
    all->needs_name |= text.size < strlen("2026-01-15") || digits == text.size;
}

static struct time_survey survey_times(const struct place *place, const struct values *values)
{
    ph_epoch_unit set_unit =
        place->keys.has_epoch_unit ? place->keys.epoch_unit : place->mapping->epoch_unit;
    struct time_survey all = {.has_time_of_day = values->count == 0};
    for (size_t i = 0; i < values->count; i++) {
        ph_json_value value = values_peek(values, place->json, i);
        if (value.kind >= PH_JSON_ARRAY)
            continue;
        ph_str text = ph_json_text(place->json, value);
        bool is_calendar =
            value.kind == PH_JSON_STRING &&
            (!ph_takes_usual_times(&place->keys) || text.size == strlen("YYYYMMDD") ||
             (text.size == strlen("YYYYMMDDhhmmss") && text.data[0] == '2'));
        ph_number epoch;
        if (!is_calendar && ph_number_parse(text, &epoch))
            add_epoch(&all, &epoch, set_unit);
        else
            add_written_time(&all, text);
    }
    return all;
}

bool scalars_are_epochs(const struct place *place, const struct values *values)
{
    struct time_survey all = survey_times(place, values);
    return all.unit && !all.has_doubtful;
}

/* Midnights are often written as dates. A column's pattern leaves no doubt. */
static bool are_days(const struct place *place, const struct values *values,
                     const struct time_survey *all)
{
    return !all->has_time_of_day &&
           (place->keys.time_formats ||
            (are_many(place, values) && !name_ends_with_word(place->name, INSTANT_WORDS)));
}

/* Whatever digits the values have, later ones may have all nine. */
static bool choose_surveyed_time(const struct place *place, const struct values *values,
                                 const struct time_survey *all, struct proposal *type)
{
    if (are_days(place, values, all))
        return (!all->has_old_date &&
                choose_if_it_fits(place, values, sized(PH_TYPE_DATE, 2), type)) ||
               choose_if_it_fits(place, values, sized(PH_TYPE_DATE, 4), type);
    return choose_if_it_fits(place, values, scaled(PH_TYPE_DATETIME, NANOSECOND_DIGITS), type) ||
           (all->places <= MICROSECOND_DIGITS &&
            choose_if_it_fits(place, values, scaled(PH_TYPE_DATETIME, MICROSECOND_DIGITS), type));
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
    return !name_has_word(name, AMOUNT_WORDS) &&
           (name_ends_with_word(name, TIME_WORDS " day dob") ||
            (name_has_word(name, TIME_WORDS) && name_ends_with_word(name, unit_words[unit])));
}

/* For text that can be nothing else, and for numbers whose name and size leave little doubt. */
static bool choose_time(const struct place *place, const struct values *values,
                        struct proposal *type)
{
    struct time_survey all = survey_times(place, values);
    if (!all.has_plausible || all.has_doubtful || all.places > NANOSECOND_DIGITS)
        return false;
    if ((place->has_few_values && all.needs_name) ||
        (!all.has_time_of_day && !are_many(place, values)))
        return false;
    if ((all.needs_name && !is_name_of_time(place->name, all.unit)) ||
        !choose_surveyed_time(place, values, &all, type))
        return false;
    type->note = all.unit ? NOTE_EPOCH : NOTE_NONE;
    return true;
}

/* ---- Text ---- */

/* Without its dashes, it is as likely a hash or a trace's id. */
static bool has_size_of_uuid(ph_str text)
{
    return text.size == UUID_TEXT_SIZE;
}

static bool has_no_colon(ph_str text)
{
    return !memchr(text.data, ':', text.size);
}

/* Addresses of IPv4 alone stay text: they may be versions, and the next may be of IPv6. */
static bool choose_address(const struct place *place, const struct values *values,
                           struct proposal *type)
{
    if (!are_many(place, values))
        return false;
    return (all_are(place, values, has_size_of_uuid) &&
            choose_if_it_fits(place, values, (struct proposal){.kind = PH_TYPE_UUID}, type)) ||
           (!all_are(place, values, has_no_colon) &&
            choose_if_it_fits(place, values, (struct proposal){.kind = PH_TYPE_IPV6}, type));
}

static struct tally tally_of(const struct place *place, const struct values *values)
{
    size_t bytes = 0;
    uint64_t *hashes = ph_alloc_zero(values->count, sizeof *hashes);
    for (size_t i = 0; i < values->count; i++) {
        ph_str text = ph_json_text(place->json, values_peek(values, place->json, i));
        hashes[i] = ph_hash(text, 0);
        bytes += text.size;
    }
    struct tally all = tally_hashes(hashes, values->count);
    all.bytes = bytes;
    free(hashes);
    return all;
}

static bool is_category(const struct place *place, const struct values *values)
{
    struct tally all = tally_of(place, values);
    size_t repeats = values->count - all.distinct;
    /* Chao's estimate of how many there are, those outside the sample included. */
    size_t estimate = all.distinct + all.seen_once * all.seen_once / (2 * (all.seen_twice + 1));
    if (estimate > MAX_CATEGORIES || all.bytes > values->count * MAX_CATEGORY_SIZE)
        return false;
    if (name_ends_with_word(place->name, CATEGORY_WORDS))
        return true;
    if (name_ends_with_word(place->name, OPEN_WORDS))
        return all.distinct * 20 <= values->count;
    return repeats >= MIN_REPEATS && repeats * 4 >= values->count;
}

static bool is_json(ph_str text)
{
    bool is_object = ph_str_starts_with(text, PH_STR("{")) && ph_str_ends_with(text, PH_STR("}")) &&
                     memchr(text.data, '"', text.size);
    return is_object || (text.size > 3 && ph_str_starts_with(text, PH_STR("[{\"")));
}

static bool lacks_unit(ph_str text)
{
    return text.size && ph_is_digit(text.data[text.size - 1]) && !memchr(text.data, ':', text.size);
}

static bool are_durations(const struct place *place, const struct values *values)
{
    const struct proposal seconds = sized(PH_TYPE_FLOAT, 8);
    struct place as_duration = *place;
    as_duration.keys.as = PH_AS_DURATION;
    return !all_are(place, values, lacks_unit) && place_fits(&as_duration, values, &seconds) &&
           !place_fits(place, values, &seconds);
}

/* With a note if a key would read the text, and else as a category if it seems to be one. */
static struct proposal string_for_text(const struct place *place, const struct values *values)
{
    struct proposal type = string(NOTE_NONE);
    if (place->has_few_values)
        return type;
    if (all_are(place, values, is_json))
        type.note = NOTE_JSON_TEXT;
    else if (values->count && are_durations(place, values))
        type.note = NOTE_DURATION_TEXT;
    else
        type.is_low_cardinality = are_many(place, values) && is_category(place, values);
    return type;
}

/* ---- What schemas declare ---- */

#define BIT(kind) (1U << (kind))
#define SMALL_INTEGERS (BIT(PH_SHAPE_INT32) | BIT(PH_SHAPE_UINT32))
#define INTEGERS (SMALL_INTEGERS | BIT(PH_SHAPE_INT64) | BIT(PH_SHAPE_UINT64))
#define FLOATS (BIT(PH_SHAPE_FLOAT32) | BIT(PH_SHAPE_FLOAT64))

/* All the shapes at a place, as one. All zero is none. */
struct declaration {
    unsigned kinds;
    unsigned whole_digits;
    unsigned scale;
    size_t size; /* if all have the same */
};

static void declare(struct declaration *all, const ph_shape *shape)
{
    unsigned whole_digits =
        shape->precision ? shape->precision - shape->scale : PH_MAX_DECIMAL_DIGITS + 1;
    all->size = !all->kinds || all->size == shape->size ? shape->size : 0;
    all->kinds |= BIT(shape->kind);
    all->whole_digits = PH_MAX(all->whole_digits, whole_digits);
    all->scale = PH_MAX(all->scale, shape->scale);
}

/* The widest shape that a schema can have given the value. */
static ph_shape shape_of_typed(ph_typed value)
{
    static const ph_shape_kind kinds[] = {
        [PH_TYPED_TEXT] = PH_SHAPE_TEXT,
        [PH_TYPED_BYTES] = PH_SHAPE_BYTES,
        [PH_TYPED_UNSIGNED] = PH_SHAPE_INT64,
        [PH_TYPED_NEGATIVE] = PH_SHAPE_INT64,
        [PH_TYPED_FLOAT32] = PH_SHAPE_FLOAT32,
        [PH_TYPED_FLOAT64] = PH_SHAPE_FLOAT64,
        [PH_TYPED_UUID] = PH_SHAPE_UUID,
        [PH_TYPED_ENUM] = PH_SHAPE_ENUM,
        [PH_TYPED_DATE] = PH_SHAPE_DATE,
        [PH_TYPED_TIME] = PH_SHAPE_TIME,
        [PH_TYPED_TIMESTAMP] = PH_SHAPE_TIMESTAMP,
        [PH_TYPED_LOCAL_TIMESTAMP] = PH_SHAPE_LOCAL_TIMESTAMP,
        [PH_TYPED_DURATION] = PH_SHAPE_SECONDS,
        [PH_TYPED_DECIMAL] = PH_SHAPE_DECIMAL,
    };
    bool is_large = value.tag == PH_TYPED_UNSIGNED && ph_typed_integer(value) > INT64_MAX;
    return (ph_shape){.kind = is_large ? PH_SHAPE_UINT64 : kinds[value.tag],
                      .scale = NANOSECOND_DIGITS};
}

/* Where no schema is at hand, typed values speak for theirs. */
static struct declaration declaration_of(const struct place *place, const struct values *values)
{
    struct declaration all = {0};
    if (values_are_declared(values))
        for (size_t i = 0; i < values->shape_count; i++)
            declare(&all, values->shapes[i]);
    for (size_t i = 0; !values->shape_count && i < values->count; i++) {
        const char *at = values_peek(values, place->json, i).start;
        if (!ph_is_typed(at))
            return (struct declaration){0};
        ph_shape shape = shape_of_typed(ph_typed_at(at));
        declare(&all, &shape);
    }
    return all;
}

/* The first row that has all the declared kinds gives the type. */
static const struct {
    unsigned kinds;
    struct proposal type;
} declared_types[] = {
    {BIT(PH_SHAPE_INT32), {.kind = PH_TYPE_INT, .size = 4}},
    {BIT(PH_SHAPE_UINT32), {.kind = PH_TYPE_UINT, .size = 4}},
    {SMALL_INTEGERS | BIT(PH_SHAPE_INT64), {.kind = PH_TYPE_INT, .size = 8}},
    {BIT(PH_SHAPE_UINT32) | BIT(PH_SHAPE_UINT64), {.kind = PH_TYPE_UINT, .size = 8}},
    {INTEGERS, {.kind = PH_TYPE_INT, .size = 16}},
    {BIT(PH_SHAPE_FLOAT32), {.kind = PH_TYPE_FLOAT, .size = 4}},
    {FLOATS | INTEGERS, {.kind = PH_TYPE_FLOAT, .size = 8}},
    {BIT(PH_SHAPE_UUID), {.kind = PH_TYPE_UUID}},
    /* An Enum would refuse a new symbol. */
    {BIT(PH_SHAPE_ENUM), {.kind = PH_TYPE_STRING, .is_low_cardinality = true}},
    {BIT(PH_SHAPE_DATE), {.kind = PH_TYPE_DATE, .size = 4}},
    {BIT(PH_SHAPE_SECONDS),
     {.kind = PH_TYPE_DECIMAL, .precision = 21, .scale = 9, .note = NOTE_SECONDS}},
};

static bool type_of_declaration(struct declaration all, struct proposal *type)
{
    for (size_t i = 0; i < PH_COUNT(declared_types); i++) {
        if ((all.kinds & ~declared_types[i].kinds) == 0) {
            *type = declared_types[i].type;
            return true;
        }
    }
    if (all.kinds == BIT(PH_SHAPE_DECIMAL) && all.whole_digits + all.scale <= PH_MAX_DECIMAL_DIGITS)
        *type = decimal(all.whole_digits + all.scale, all.scale, NOTE_NONE);
    else if (all.kinds == BIT(PH_SHAPE_BYTES) && all.size && all.size <= MAX_FIXED_STRING)
        *type = sized(PH_TYPE_FIXED_STRING, all.size);
    else if (all.kinds == BIT(PH_SHAPE_TIME))
        *type =
            (struct proposal){.kind = PH_TYPE_TIME, .scale = all.scale, .note = NOTE_NEEDS_TIME64};
    else if ((all.kinds & ~(BIT(PH_SHAPE_TIMESTAMP) | BIT(PH_SHAPE_LOCAL_TIMESTAMP))) == 0)
        *type = scaled(PH_TYPE_DATETIME, all.scale);
    else
        return false;
    return true;
}

static bool choose_declared(const struct place *place, const struct values *values,
                            struct declaration all, struct proposal *type)
{
    if (all.kinds == BIT(PH_SHAPE_TEXT)) {
        *type = string_for_text(place, values);
        return true;
    }
    if (!type_of_declaration(all, type)) {
        if (values_kinds(values, place->json) != VALUE_NUMBER)
            return false;
        *type = string(NOTE_TOO_MANY_DIGITS); /* whatever the sample has, later ones may */
        return true;
    }
    if (place_fits(place, values, type))
        return true;
    if (place->has_few_values && choose_time(place, values, type)) /* with fewer digits */
        return true;
    *type = string(NOTE_OUT_OF_RANGE);
    if (all.kinds == BIT(PH_SHAPE_ENUM))
        *type = (struct proposal){.kind = PH_TYPE_INT, .size = 4, .note = NOTE_UNNAMED_NUMBERS};
    return true;
}

/* ---- What a column's keys say ---- */

static struct proposal type_of_base64_decimal(const struct place *place,
                                              const struct values *values)
{
    const ph_column_settings *keys = &place->keys;
    bool has_own_scale = values_kinds(values, place->json) & ~(unsigned)VALUE_TEXT;
    struct proposal type = keys->has_scale
                               ? decimal(38, keys->scale, NOTE_NONE)
                               : decimal(38, has_own_scale ? 18 : 0, NOTE_UNKNOWN_SCALE);
    if (!place_fits(place, values, &type))
        type.precision = PH_MAX_DECIMAL_DIGITS;
    return type;
}

static struct proposal type_of_keys(const struct place *place, const struct values *values)
{
    if (place->keys.as == PH_AS_BASE64 || place->keys.as == PH_AS_HEX)
        return string(NOTE_NONE);
    if (place->keys.as == PH_AS_DURATION)
        return sized(PH_TYPE_FLOAT, 8);
    if (place->keys.as == PH_AS_BASE64_DECIMAL)
        return type_of_base64_decimal(place, values);
    struct time_survey all = survey_times(place, values);
    struct proposal type;
    if (!choose_surveyed_time(place, values, &all, &type))
        type = scaled(PH_TYPE_DATETIME, NANOSECOND_DIGITS);
    return type;
}

/* ---- Any scalars ---- */

/* False if the values are just text, or of kinds that only a String has in common. */
static bool choose_scalar(const struct place *place, const struct values *values,
                          struct proposal *type)
{
    unsigned kinds = values_kinds(values, place->json);
    if (place_keys_decide_type(place)) {
        *type = type_of_keys(place, values);
        return true;
    }
    if (!kinds || kinds & VALUE_BOOL) {
        *type = (struct proposal){.kind = PH_TYPE_BOOL};
        return kinds == VALUE_BOOL;
    }
    struct declaration declared = declaration_of(place, values);
    if (declared.kinds)
        return choose_declared(place, values, declared, type);
    if (choose_time(place, values, type))
        return true;
    return kinds == VALUE_TEXT ? choose_address(place, values, type)
                               : choose_number(place, values, type);
}

static struct values without_empty_strings(const struct values *values, ph_json *json)
{
    struct values rest = {0};
    values_merge(&rest, values);
    rest.count = 0;
    for (size_t i = 0; i < values->count; i++) {
        ph_json_value value = values_peek(values, json, i);
        if (value.kind != PH_JSON_STRING || ph_json_text(json, value).size)
            rest.offsets[rest.count++] = values->offsets[i];
    }
    return rest;
}

static struct proposal finish(const struct place *place, const struct values *values,
                              struct proposal type)
{
    type.is_nullable |= values->is_optional || place->has_few_values ||
                        (place->has_few_records && !values_are_declared(values));
    type.is_low_cardinality &= !place->has_few_values;
    return type;
}

struct proposal scalars_string(const struct place *place, const struct values *values,
                               enum type_note note)
{
    return finish(place, values, string(note));
}

struct proposal scalars_instant(const struct place *place, const struct values *values)
{
    return finish(place, values, scaled(PH_TYPE_DATETIME, NANOSECOND_DIGITS));
}

struct proposal scalars_guess(const struct place *place, const struct values *values)
{
    struct values filled = without_empty_strings(values, place->json);
    struct proposal type;
    bool is_chosen = choose_scalar(place, &filled, &type);
    bool has_empty = filled.count < values->count;
    values_done(&filled);

    if (!is_chosen) {
        unsigned kinds = values_kinds(values, place->json);
        type = kinds == VALUE_TEXT ? string_for_text(place, values)
                                   : string(kinds ? NOTE_MIXED_SCALARS : NOTE_NO_VALUE);
    } else if (has_empty && type.kind != PH_TYPE_STRING) {
        ph_empty_string empty_string =
            place->keys.has_empty_string ? place->keys.empty_string : place->mapping->empty_string;
        if (empty_string == PH_EMPTY_STRING_VALUE && !place_keys_decide_type(place))
            type = string(NOTE_EMPTY_STRINGS);
        else
            type.is_nullable = true;
    }
    return finish(place, values, type);
}
