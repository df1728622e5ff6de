/* The rest of some bytes that are being read. A function named "take" moves on only if what it
 * wants is there. No byte at or after `end` is read. */
#pragma once

#include "pubhouse/base/bytes.h"

typedef struct {
    const char *at;
    const char *end;
} ph_cursor;

static inline ph_cursor ph_cursor_of(ph_str text)
{
    const char *start = text.data ? text.data : "";
    return (ph_cursor){.at = start, .end = start + text.size};
}

static inline size_t ph_cursor_left(const ph_cursor *text)
{
    return (size_t)(text->end - text->at);
}

static inline bool ph_at_end(const ph_cursor *text)
{
    return text->at == text->end;
}

static inline bool ph_take(ph_cursor *text, char symbol)
{
    if (ph_at_end(text) || *text->at != symbol)
        return false;
    text->at++;
    return true;
}
