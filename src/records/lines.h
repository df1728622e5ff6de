/* The lines of plain text, for payloadFormat: raw. They end in LF or CRLF. */
#pragma once

#include "pubhouse/base.h"

/* `text` without a byte order mark at its start. */
static inline ph_str ph_without_bom(ph_str text)
{
    const ph_str bom = PH_STR("\xef\xbb\xbf");
    if (text.size < bom.size || memcmp(text.data, bom.data, bom.size) != 0)
        return text;
    return (ph_str){text.data + bom.size, text.size - bom.size};
}

/* Takes the next line that is not empty off the front of `text`. Empty if there is none. */
static inline ph_str ph_take_line(ph_str *text)
{
    ph_str line = {0};
    while (line.size == 0 && text->size > 0) {
        const char *newline = memchr(text->data, '\n', text->size);
        line = (ph_str){text->data, newline ? (size_t)(newline - text->data) : text->size};
        size_t taken = line.size + (newline != NULL);
        *text = (ph_str){text->data + taken, text->size - taken};
        line.size -= line.size > 0 && line.data[line.size - 1] == '\r';
    }
    return line;
}
