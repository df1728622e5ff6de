/* Text made from checked JSON: strings without their escapes, values without their white space,
 * and paths. */
#pragma once

#include "pubhouse/json/scanner.h"

/* The rarer part of ph_json_text(). */
ph_str ph_json_normalize(ph_json *json, ph_json_value value);

/* The text that a String column gets: a string's own, a typed value's as typed.h has it, and of any
 * other whole value, its compact JSON. It is valid until the next call, and PH_JSON_PADDING bytes
 * after it may be read. */
PH_INLINE ph_str ph_json_text(ph_json *json, ph_json_value value)
{
    if (PH_UNLIKELY(value.needs_normalizing))
        return ph_json_normalize(json, value);
    size_t quote = value.kind == PH_JSON_STRING;
    return (ph_str){value.start + quote, value.size - 2 * quote};
}

/* The same, without padding. A text of more than `size` bytes may be cut anywhere after those. */
ph_str ph_json_text_start(ph_json *json, ph_json_value value, size_t size);

/* Adds a string's own text. */
void ph_json_add_string_text(ph_json_value string, ph_buf *out);
/* The first byte of that which is not white space, or 0. */
char ph_json_first_in_string(ph_json_value string);

/* Whether the strings at these quotes have the same text. It reads no further than they agree. */
bool ph_json_same_string(const char *left, const char *right);
/* Finds the members of an object that have these names; the others' `values` are missing. False if
 * it also has a member of another name. */
PH_MUST_CHECK bool ph_json_pick(ph_json *json, ph_json_value object, const char *const *names,
                                size_t count, ph_json_value *values);

/* Adds a whole value as JSON text, without white space outside strings. */
void ph_json_render(ph_json *json, ph_json_value value, ph_buf *out);
/* The same, but it stops soon after `out` has passed `limit` bytes, and then returns false. */
bool ph_json_render_within(ph_json *json, ph_json_value value, size_t limit, ph_buf *out);
/* Turns each escaped half of a surrogate pair in a checked string into \ufffd. */
void ph_json_replace_half_surrogates(char *string, size_t size);

/* Adds the path from the value at `root` to the value or name at `target`: $.items[3].price */
void ph_json_add_path(ph_json *json, const char *root, const char *target, ph_buf *path);
void ph_json_add_path_name(ph_str name, ph_buf *path);
