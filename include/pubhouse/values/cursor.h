/* The letters, spaces and digits that dates and times are made of, taken from a cursor. */
#pragma once

#include "pubhouse/base/cursor.h"
#include "pubhouse/values/number.h"

#define PH_NANOSECOND_DIGITS 9

static inline bool ph_at_digit(const ph_cursor *text)
{
    return !ph_at_end(text) && ph_is_digit(*text->at);
}

static inline bool ph_at_letter(const ph_cursor *text)
{
    return !ph_at_end(text) && (*text->at | 0x20) >= 'a' && (*text->at | 0x20) <= 'z';
}

/* These two take either letter case. */
static inline bool ph_take_letter(ph_cursor *text, char capital)
{
    return ph_take(text, capital) || ph_take(text, (char)(capital - 'A' + 'a'));
}

static inline bool ph_take_text(ph_cursor *text, const char *wanted)
{
    size_t size = strlen(wanted);
    if (ph_cursor_left(text) < size || (*text->at | 0x20) != (*wanted | 0x20) ||
        strncasecmp(text->at, wanted, size) != 0)
        return false;
    text->at += size;
    return true;
}

/* One or more, including the two no-break spaces that Java and browsers put before PM. */
static inline bool ph_take_spaces(ph_cursor *text)
{
    const char *start = text->at;
    while (ph_take(text, ' ') || ph_take(text, '\t') || ph_take_text(text, "\u202f") ||
           ph_take_text(text, "\u00a0"))
        continue;
    return text->at != start;
}

/* Exactly `count` digits. */
static inline bool ph_take_digits(ph_cursor *text, int count, int *value)
{
    if (text->end - text->at < count)
        return false;
    int sum = 0;
    for (int i = 0; i < count; i++) {
        if (!ph_is_digit(text->at[i]))
            return false;
        sum = sum * 10 + (text->at[i] - '0');
    }
    text->at += count;
    *value = sum;
    return true;
}

/* One to `most` digits. */
static inline bool ph_take_up_to(ph_cursor *text, int most, int *value)
{
    while (most > 0 && !ph_take_digits(text, most, value))
        most--;
    return most > 0;
}

/* The digits after a point. Those beyond the nanosecond are dropped. */
static inline bool ph_take_nanoseconds(ph_cursor *text, uint32_t *nanoseconds)
{
    uint64_t sum = 0;
    int count = 0;
    for (; ph_at_digit(text); text->at++) {
        if (count < PH_NANOSECOND_DIGITS) {
            sum = sum * 10 + (uint64_t)(*text->at - '0');
            count++;
        }
    }
    *nanoseconds = (uint32_t)(sum * ph_powers_of_ten[PH_NANOSECOND_DIGITS - count]);
    return count > 0;
}

/* Reads a point or comma and its digits, if there is one. False if the digits are missing. */
static inline bool ph_read_fraction(ph_cursor *text, uint32_t *nanoseconds)
{
    *nanoseconds = 0;
    return (!ph_take(text, '.') && !ph_take(text, ',')) || ph_take_nanoseconds(text, nanoseconds);
}
