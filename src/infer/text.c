#include "text.h"

#include "names.h"

#include <stdlib.h>

#define CATEGORY_WORDS                                                                             \
    PH_KEY_WORDS " status state level severity method action country currency region zone "        \
                 "locale language env environment platform os browser protocol version unit"
/* Their values repeat in a short sample, and still have no end. */
#define OPEN_WORDS                                                                                 \
    "id uuid key token hash session trace email url uri path query message msg text body "         \
    "payload description comment note title"
#define MAX_CATEGORIES 10000 /* where LowCardinality stops paying */
#define MAX_CATEGORY_SIZE 256
#define MIN_REPEATS 10
#define UUID_TEXT_SIZE 36

typedef bool text_test(ph_str text);

static bool all_are(const ph_place *place, const ph_values *values, text_test *test)
{
    for (size_t i = 0; i < values->count; i++)
        if (!test(ph_json_text(place->json, ph_values_peek(values, place->json, i))))
            return false;
    return values->count > 0;
}

/* ---- Addresses ---- */

/* Without its dashes, it is as likely a hash or a trace's id. */
static bool has_size_of_uuid(ph_str text)
{
    return text.size == UUID_TEXT_SIZE;
}

static bool has_no_colon(ph_str text)
{
    return !memchr(text.data, ':', text.size);
}

ph_scalar_choice ph_choose_address(const ph_place *place, const ph_values *values)
{
    if (all_are(place, values, has_size_of_uuid) && ph_all_fit(place, values, "UUID"))
        return (ph_scalar_choice){.name = "UUID"};
    if (ph_name_has(place->name, "version ver build release firmware oid") ||
        !ph_all_fit(place, values, "IPv6"))
        return (ph_scalar_choice){0};
    if (all_are(place, values, has_no_colon))
        return (ph_scalar_choice){"IPv4", .note = "IPv6 would take both kinds of address"};
    return (ph_scalar_choice){.name = "IPv6"};
}

/* ---- Categories ---- */

typedef struct {
    size_t distinct;
    size_t seen_once;
    size_t seen_twice;
    size_t bytes;
} tally;

static int compare_hashes(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static tally tally_of(const ph_place *place, const ph_values *values)
{
    tally all = {0};
    uint64_t *hashes = ph_alloc_zero(values->count, sizeof *hashes);
    for (size_t i = 0; i < values->count; i++) {
        ph_str text = ph_json_text(place->json, ph_values_peek(values, place->json, i));
        hashes[i] = ph_hash(text, 0);
        all.bytes += text.size;
    }
    qsort(hashes, values->count, sizeof *hashes, compare_hashes);
    for (size_t start = 0, end = 0; start < values->count; start = end) {
        while (end < values->count && hashes[end] == hashes[start])
            end++;
        all.distinct++;
        all.seen_once += end - start == 1;
        all.seen_twice += end - start == 2;
    }
    free(hashes);
    return all;
}

static bool is_category(const ph_place *place, const ph_values *values)
{
    tally all = tally_of(place, values);
    size_t repeats = values->count - all.distinct;
    /* Chao's estimate of how many there are, those outside the sample included. */
    size_t estimate = all.distinct + all.seen_once * all.seen_once / (2 * (all.seen_twice + 1));
    if (estimate > MAX_CATEGORIES || all.bytes > values->count * MAX_CATEGORY_SIZE)
        return false;
    if (ph_name_ends_with(place->name, CATEGORY_WORDS))
        return true;
    if (ph_name_ends_with(place->name, OPEN_WORDS))
        return values->count && all.distinct * 20 <= values->count;
    return repeats >= MIN_REPEATS && repeats * 4 >= values->count;
}

/* ---- Text that a key would read ---- */

static bool is_json(ph_str text)
{
    return text.size >= 2 && ((text.data[0] == '{' && text.data[text.size - 1] == '}' &&
                               memchr(text.data, '"', text.size)) ||
                              (text.size > 3 && memcmp(text.data, "[{\"", 3) == 0));
}

static const char *advice_on(const ph_place *place, const ph_values *values)
{
    if (!values->count || place->keys.as != PH_AS_IS)
        return NULL;
    if (all_are(place, values, is_json))
        return "JSON in a string, which `as: json` in `columns` would read";
    ph_place as_duration = *place;
    as_duration.keys.as = PH_AS_DURATION;
    if (ph_all_fit(&as_duration, values, "Float64") && !ph_all_fit(place, values, "Float64"))
        return "durations, which `as: duration` in `columns` would make seconds";
    return NULL;
}

ph_scalar_choice ph_choose_string(const ph_place *place, const ph_values *values)
{
    const char *advice = advice_on(place, values);
    bool is_low = !advice && is_category(place, values);
    return (ph_scalar_choice){"String", is_low ? PH_ROLE_CATEGORY : PH_ROLE_NONE, advice};
}
