#include "names.h"

#include <ctype.h>
#include <strings.h>

#define MAX_NAME_SIZE 100

/* ---- The words of a name ---- */

static bool starts_word(ph_str name, size_t at)
{
    return isupper((uint8_t)name.data[at]) &&
           (islower((uint8_t)name.data[at - 1]) ||
            (at + 1 < name.size && islower((uint8_t)name.data[at + 1])));
}

/* Empty at the end. */
static ph_str take_word(ph_str name, size_t *at)
{
    while (*at < name.size && !isalpha((uint8_t)name.data[*at]))
        ++*at;
    size_t start = *at;
    while (*at < name.size && isalpha((uint8_t)name.data[*at]) &&
           (*at == start || !starts_word(name, *at)))
        ++*at;
    return *at > start ? (ph_str){name.data + start, *at - start} : PH_STR("");
}

static size_t rank_of(ph_str word, const char *words)
{
    for (size_t rank = 1; *words; rank++) {
        size_t size = strcspn(words, " ");
        if (size == word.size && strncasecmp(words, word.data, size) == 0)
            return rank;
        words += size + (words[size] == ' ');
    }
    return 0;
}

bool name_has_word(ph_str name, const char *words)
{
    for (size_t at = 0; at < name.size;)
        if (rank_of(take_word(name, &at), words))
            return true;
    return false;
}

size_t name_rank(ph_str name, const char *words)
{
    ph_str last = PH_STR("");
    for (size_t at = 0; at < name.size;) {
        ph_str word = take_word(name, &at);
        if (word.size)
            last = word;
    }
    return rank_of(last, words);
}

bool name_ends_with_word(ph_str name, const char *words)
{
    return name_rank(name, words) != 0;
}

/* ---- The spelling of a name ---- */

bool name_is_identifier(ph_str name)
{
    size_t digits = 0;
    for (size_t i = 0; i < name.size; i++) {
        digits += ph_is_digit(name.data[i]);
        if (name.data[i] == '/' || name.data[i] == '.' || name.data[i] == ':')
            return false;
    }
    return name.size && !ph_is_digit(*name.data) && digits < 4;
}

static bool is_plain_text(ph_str name)
{
    return name.size && name.size <= MAX_NAME_SIZE && ph_is_utf8(name) && !ph_has_controls(name);
}

static bool is_numbered(ph_str name, ph_str stem)
{
    return ph_str_take_prefix(&name, stem) && name.size && ph_is_digit(*name.data);
}

/* A column of such a name would take the place of what the server's queries, or ours, read. */
static bool is_reserved(ph_str name)
{
    static const char *const virtual_columns[] = {
        "_row_exists", "_block_number",  "_block_offset",
        "_part",       "_partition_id",  "_partition_value",
        "_distance",   "_sample_factor", "_parent_part_offset",
    };
    return ph_str_is_one_of(name, virtual_columns, PH_COUNT(virtual_columns)) ||
           ph_str_starts_with(name, PH_STR("_part_")) || is_numbered(name, PH_STR("__table")) ||
           ph_str_starts_with(name, PH_STR("pubhouse_"));
}

bool name_suits_column(ph_str name)
{
    return is_plain_text(name) && !is_reserved(name);
}

/* A dot, `null` or `size0` would give it the name of another subcolumn. */
bool name_suits_element(ph_str name)
{
    return is_plain_text(name) && !memchr(name.data, '.', name.size) &&
           !is_numbered(name, PH_STR("size")) && !ph_is_digit(*name.data) &&
           !ph_str_is_any_case(name, "null");
}

bool name_is_usual_part(ph_str name)
{
    return ph_str_is(name, "null") || ph_str_is(name, "size") || is_numbered(name, PH_STR("size"));
}
