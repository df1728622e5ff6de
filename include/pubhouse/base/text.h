/* Bytes as text: finding, comparing, trimming, UTF-8 and escaping. "In any case" is of ASCII. */
#pragma once

#include "pubhouse/base/bytes.h"

static inline bool ph_is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

static inline size_t ph_count_leading_digits(ph_str text)
{
    size_t count = 0;
    while (count < text.size && ph_is_digit(text.data[count]))
        count++;
    return count;
}

/* The value of a hexadecimal digit in any case, or -1. */
static inline int ph_hex_value(char letter)
{
    if (ph_is_digit(letter))
        return letter - '0';
    return (letter | 0x20) >= 'a' && (letter | 0x20) <= 'f' ? (letter | 0x20) - 'a' + 10 : -1;
}

/* The small digit for the lowest four bits. */
static inline char ph_hex_digit(unsigned bits)
{
    return "0123456789abcdef"[bits & 0xf];
}

/* ---- Comparing and finding ---- */

static inline bool ph_str_is(ph_str text, const char *wanted)
{
    return ph_str_equal(text, ph_str_of(wanted));
}

static inline bool ph_str_is_any_case(ph_str text, const char *wanted)
{
    return text.size == strlen(wanted) &&
           (text.size == 0 || strncasecmp(text.data, wanted, text.size) == 0);
}

static inline bool ph_str_starts_with(ph_str text, ph_str prefix)
{
    return text.size >= prefix.size && ph_str_equal((ph_str){text.data, prefix.size}, prefix);
}

static inline bool ph_str_ends_with(ph_str text, ph_str suffix)
{
    return text.size >= suffix.size &&
           ph_str_equal(ph_str_after(text, text.size - suffix.size), suffix);
}

/* Moves past `prefix`, if the text starts with it. */
static inline bool ph_str_take_prefix(ph_str *text, ph_str prefix)
{
    if (!ph_str_starts_with(*text, prefix))
        return false;
    *text = ph_str_after(*text, prefix.size);
    return true;
}

/* An order for qsort and bsearch: by size, and then by bytes. */
static inline int ph_str_compare(ph_str a, ph_str b)
{
    if (a.size != b.size)
        return a.size < b.size ? -1 : 1;
    return a.size ? memcmp(a.data, b.data, a.size) : 0;
}

/* Where `phrase` first stands in `text`, or NULL. */
const char *ph_str_find(ph_str text, const char *phrase);
bool ph_str_is_one_of(ph_str text, const char *const *choices, size_t count);
/* In the pattern, * stands for any characters and ? for one. After a backslash, each is itself. */
bool ph_str_matches(ph_str text, const char *pattern);

/* For terminated texts. */

static inline bool ph_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool ph_starts_with_any_case(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

/* What follows `prefix`, or NULL if the text does not start with it. */
static inline const char *ph_after_prefix(const char *text, const char *prefix)
{
    return ph_starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

/* Either may be NULL, which equals only NULL. */
static inline bool ph_texts_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

/* An environment variable; NULL if it is unset or empty. */
const char *ph_getenv(const char *name);

/* ---- Trimming ---- */

/* Without the white space and control characters around it. */
static inline ph_str ph_str_trim(ph_str text)
{
    while (text.size > 0 && (uint8_t)text.data[0] <= ' ')
        text = ph_str_after(text, 1);
    while (text.size > 0 && (uint8_t)text.data[text.size - 1] <= ' ')
        text.size--;
    return text;
}

#define PH_BYTE_ORDER_MARK PH_STR("\xef\xbb\xbf")

static inline ph_str ph_str_without_bom(ph_str text)
{
    ph_str_take_prefix(&text, PH_BYTE_ORDER_MARK);
    return text;
}

/* By its byte order mark. */
static inline bool ph_is_utf16(ph_str text)
{
    return ph_str_starts_with(text, PH_STR("\xff\xfe")) ||
           ph_str_starts_with(text, PH_STR("\xfe\xff"));
}

/* Moves past the first line, which may be empty or lack its end, and returns it without the LF or
 * CR LF. */
ph_str ph_str_take_line(ph_str *text);

/* ---- UTF-8 ---- */

bool ph_is_utf8(ph_str text);

/* Up to 16 bytes at an offset, folded into a word. */
PH_INLINE uint64_t ph_fold_piece(const char *from, size_t at, size_t size, char *copy)
{
    uint64_t words[2] = {0};
    memcpy(words, from + at, size);
    if (copy)
        memcpy(copy + at, words, size);
    return words[0] | words[1];
}

/* It also fills `copy`, unless that is NULL. Pieces overlap, so short text takes no loop. */
PH_INLINE bool ph_is_ascii(ph_str text, char *copy)
{
    const char *from = text.data;
    size_t size = text.size;
    uint64_t bits = 0;
    if (size >= 16) {
        for (size_t at = 0; at < size - 16; at += 16)
            bits |= ph_fold_piece(from, at, 16, copy);
        bits |= ph_fold_piece(from, size - 16, 16, copy);
    } else if (size >= 4) {
        size_t step = size / 8 * 4;
        bits = ph_fold_piece(from, 0, 4, copy) | ph_fold_piece(from, step, 4, copy) |
               ph_fold_piece(from, size - 4 - step, 4, copy) |
               ph_fold_piece(from, size - 4, 4, copy);
    } else if (size > 0) {
        bits = ph_fold_piece(from, 0, 1, copy) | ph_fold_piece(from, size / 2, 1, copy) |
               ph_fold_piece(from, size - 1, 1, copy);
    }
    return (bits & 0x8080808080808080U) == 0;
}

bool ph_has_controls(ph_str text); /* of ASCII or Latin-1 */
/* The length of the well-formed UTF-8 character that starts `text`; 0 if there is none. */
size_t ph_utf8_width(ph_str text);
/* At most `limit` bytes of `text`, not ending inside a UTF-8 character. */
ph_str ph_str_cut(ph_str text, size_t limit);
/* Puts as much as fits in an array of `size` bytes, terminated, and frees the buffer. */
void ph_buf_move_to_array(ph_buf *buf, char *array, size_t size);

/* ---- Writing ---- */

/* For a list that has a buffer to itself: adds `separator`, unless the list is empty. */
void ph_buf_separate(ph_buf *list, const char *separator);
/* Adds the pattern for ph_str_matches() that only `text` matches. */
void ph_buf_add_as_pattern(ph_buf *pattern, const char *text);
/* Adds `text` as one line of valid UTF-8: controls and stray bytes become \n, \x00 and so on. */
void ph_buf_add_printable(ph_buf *buf, ph_str text);
/* The same in at most `limit` bytes, and an ellipsis if it is cut. */
void ph_buf_add_excerpt(ph_buf *buf, ph_str text, size_t limit);
/* Adds `text` as a JSON string, quotes included. Stray bytes become U+FFFD. */
void ph_buf_add_json_string(ph_buf *buf, ph_str text);
/* Adds `text` as a YAML scalar, which is in quotes unless it is a plain name or pointer. */
void ph_buf_add_yaml_string(ph_buf *buf, ph_str text);
