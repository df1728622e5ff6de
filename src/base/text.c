#include "pubhouse/base/text.h"

#include <ctype.h>
#include <stdlib.h>

const char *ph_str_find(ph_str text, const char *phrase)
{
    return text.size ? memmem(text.data, text.size, phrase, strlen(phrase)) : NULL;
}

bool ph_str_is_one_of(ph_str text, const char *const *choices, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ph_str_is(text, choices[i]))
            return true;
    return false;
}

const char *ph_getenv(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

ph_str ph_str_take_line(ph_str *text)
{
    const char *newline = text->size ? memchr(text->data, '\n', text->size) : NULL;
    ph_str line = newline ? ph_str_between(text->data, newline) : *text;
    *text = ph_str_after(*text, newline ? line.size + 1 : line.size);
    if (ph_str_ends_with(line, PH_STR("\r")))
        line.size--;
    return line;
}

static bool is_continuation(char byte)
{
    return ((uint8_t)byte & 0xc0) == 0x80;
}

size_t ph_utf8_width(ph_str text)
{
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text.size == 0)
        return 0;
    uint8_t lead = (uint8_t)text.data[0];
    if (lead < 0x80)
        return 1;
    size_t width = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    if (lead < 0xc0 || lead > 0xf4 || width > text.size)
        return 0;
    uint32_t point = lead & (0x7fU >> width);
    for (size_t i = 1; i < width; i++) {
        if (!is_continuation(text.data[i]))
            return 0;
        point = point << 6 | ((uint8_t)text.data[i] & 0x3fU);
    }
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return point < lowest[width] || point > 0x10ffff || surrogate ? 0 : width;
}

bool ph_is_utf8(ph_str text)
{
    if (ph_is_ascii(text, NULL))
        return true;
    for (size_t at = 0, width; at < text.size; at += width) {
        width = ph_utf8_width((ph_str){text.data + at, text.size - at});
        if (width == 0)
            return false;
    }
    return true;
}

ph_str ph_str_cut(ph_str text, size_t limit)
{
    if (text.size <= limit)
        return text;
    size_t size = limit;
    while (size > 0 && limit - size < 3 && is_continuation(text.data[size]))
        size--;
    return (ph_str){text.data, size};
}

void ph_buf_move_to_array(ph_buf *buf, char *array, size_t size)
{
    ph_str text = ph_str_cut((ph_str){ph_buf_text(buf), buf->size}, size - 1);
    *(char *)mempcpy(array, text.data, text.size) = '\0';
    ph_buf_done(buf);
}

void ph_buf_separate(ph_buf *list, const char *separator)
{
    if (list->size > 0)
        ph_buf_add_text(list, separator);
}

/* C0 and C1 controls, and the two Unicode line breaks: the code point, or -1 for anything else. */
static int control_at(const char *at, size_t width)
{
    const uint8_t *bytes = (const uint8_t *)at;
    if (width == 1 && (bytes[0] < 0x20 || bytes[0] == 0x7f))
        return bytes[0];
    if (width == 2 && bytes[0] == 0xc2 && bytes[1] < 0xa0)
        return bytes[1];
    if (width == 3 && bytes[0] == 0xe2 && bytes[1] == 0x80 && (bytes[2] & 0xfe) == 0xa8)
        return 0x2028 + (bytes[2] & 1);
    return -1;
}

static void add_escaped(ph_buf *buf, ph_str text, bool json)
{
    for (size_t at = 0; at < text.size;) {
        const char *next = text.data + at;
        size_t width = ph_utf8_width((ph_str){next, text.size - at});
        int control = control_at(next, width);
        if (width == 0 && json)
            ph_buf_add_str(buf, PH_STR("\\ufffd"));
        else if (control == '\n' || control == '\r' || control == '\t')
            ph_buf_printf(buf, "\\%c", control == '\n' ? 'n' : control == '\r' ? 'r' : 't');
        else if (control >= 0 && (json || width > 1))
            ph_buf_printf(buf, "\\u%04x", (unsigned)control);
        else if (control >= 0 || width == 0)
            ph_buf_printf(buf, "\\x%02x", (uint8_t)*next);
        else if (json && (*next == '"' || *next == '\\'))
            ph_buf_add(buf, (char[]){'\\', *next}, 2);
        else
            ph_buf_add(buf, next, width);
        at += width ? width : 1;
    }
}

void ph_buf_add_printable(ph_buf *buf, ph_str text)
{
    add_escaped(buf, text, false);
}

void ph_buf_add_json_string(ph_buf *buf, ph_str text)
{
    ph_buf_add_byte(buf, '"');
    add_escaped(buf, text, true);
    ph_buf_add_byte(buf, '"');
}

void ph_buf_add_excerpt(ph_buf *buf, ph_str text, size_t limit)
{
    size_t start = buf->size;
    ph_str taken = ph_str_cut(text, limit);
    ph_buf_add_printable(buf, taken);
    ph_str added = {ph_buf_text(buf) + start, buf->size - start};
    if (taken.size < text.size || added.size > limit) {
        buf->size = start + ph_str_cut(added, limit).size;
        ph_buf_add_str(buf, PH_STR("..."));
    }
}

static bool is_plain_yaml(ph_str text)
{
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        if (!isalnum(byte) && byte != '_' && byte != '/' && (byte != '.' || i == 0))
            return false;
    }
    return text.size > 0 && !ph_str_is_any_case(text, "null");
}

void ph_buf_add_yaml_string(ph_buf *buf, ph_str text)
{
    if (is_plain_yaml(text))
        ph_buf_add_str(buf, text);
    else
        ph_buf_add_json_string(buf, text);
}

bool ph_has_controls(ph_str text)
{
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        bool follows_lead = i > 0 && (uint8_t)text.data[i - 1] == 0xc2;
        if (byte < ' ' || byte == 0x7f || (follows_lead && byte < 0xa0))
            return true;
    }
    return false;
}

/* ---- Patterns ---- */

static ph_str after_character(ph_str text)
{
    size_t width = ph_utf8_width(text);
    return ph_str_after(text, PH_MAX(width, 1));
}

/* Only the last star ever needs to take more, so this does not recurse. */
bool ph_str_matches(ph_str text, const char *pattern)
{
    const char *after_star = NULL;
    ph_str left_by_star = {0};
    while (text.size) {
        const char *literal = pattern + (pattern[0] == '\\' && pattern[1]);
        if (*pattern == '*') {
            after_star = ++pattern;
            left_by_star = text;
        } else if (*pattern == '?') {
            pattern++;
            text = after_character(text);
        } else if (*literal && *literal == *text.data) {
            pattern = literal + 1;
            text = ph_str_after(text, 1);
        } else if (after_star) {
            pattern = after_star;
            text = left_by_star = after_character(left_by_star);
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

void ph_buf_add_as_pattern(ph_buf *pattern, const char *text)
{
    for (; *text; text++) {
        if (strchr("*?\\", *text))
            ph_buf_add_byte(pattern, '\\');
        ph_buf_add(pattern, text, 1);
    }
}
