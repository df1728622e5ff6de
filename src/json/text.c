#include "pubhouse/json/text.h"

#include <ctype.h>

#define REPLACEMENT_CHARACTER 0xfffd
#define MAX_PATH_NAME 64

/* ---- Escapes ---- */

/* Four digits that the scanner has checked, so that no test is needed. */
static uint32_t read_hex(const char *at)
{
    uint32_t unit = 0;
    for (size_t i = 0; i < 4; i++)
        unit = unit << 4 | (uint32_t)((at[i] & 0xf) + (at[i] > '9' ? 9 : 0));
    return unit;
}

/* Reads one \uXXXX, or the two of a surrogate pair. */
static const char *read_code_point(const char *at, uint32_t *point)
{
    *point = read_hex(at + 2);
    if ((*point & 0xf800) != 0xd800)
        return at + 6;
    uint32_t low = at[6] == '\\' && at[7] == 'u' ? read_hex(at + 8) : 0;
    if (*point >= 0xdc00 || (low & 0xfc00) != 0xdc00) {
        *point = REPLACEMENT_CHARACTER;
        return at + 6;
    }
    *point = 0x10000 + ((*point & 0x3ff) << 10 | (low & 0x3ff));
    return at + 12;
}

static char *write_utf8(char *out, uint32_t point)
{
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    unsigned more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    *out++ = (char)(leads[more] | point >> 6 * more);
    while (more--)
        *out++ = (char)(0x80 | (point >> 6 * more & 0x3f));
    return out;
}

/* Writes what the escape at `*at` stands for, and moves `*at` past it. */
static inline char *write_escape(const char **at, char *out)
{
    static const char meanings[128] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                       ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    uint8_t letter = (uint8_t)(*at)[1];
    if (letter == 'u') {
        uint32_t point;
        *at = read_code_point(*at, &point);
        return write_utf8(out, point);
    }
    *at += 2;
    *out = meanings[letter];
    return out + 1;
}

static char *unescape(ph_json_value string, char *out)
{
    const char *at = string.start + 1;
    const char *end = ph_json_end(string) - 1;
    for (const char *escape; (escape = memchr(at, '\\', (size_t)(end - at)));) {
        out = mempcpy(out, at, (size_t)(escape - at));
        at = escape;
        out = write_escape(&at, out);
    }
    return mempcpy(out, at, (size_t)(end - at));
}

void ph_json_add_string_text(ph_json_value string, ph_buf *out)
{
    if (ph_is_typed(string.start)) {
        ph_buf_add_str(out, ph_typed_at(string.start).payload);
        return;
    }
    char *start = ph_buf_reserve(out, string.size);
    out->size += (size_t)(unescape(string, start) - start);
}

void ph_json_replace_half_surrogates(char *string, size_t size)
{
    const char *end = string + size;
    for (char *at = string; (at = memchr(at, '\\', (size_t)(end - at)));) {
        uint32_t point = 0;
        size_t length = at[1] == 'u' ? (size_t)(read_code_point(at, &point) - at) : 2;
        if (point == REPLACEMENT_CHARACTER)
            memcpy(at + 2, (char[]){'f', 'f', 'f', 'd'}, 4);
        at += length;
    }
}

/* The bytes of the character at `*at` as one number, however it is spelled. Moves `*at` past it. */
static uint32_t take_character(const char **at)
{
    uint32_t bytes = 0;
    char *out = (char *)&bytes;
    if (**at == '\\') {
        write_escape(at, out);
        return bytes;
    }
    do
        *out++ = *(*at)++;
    while ((**at & 0xc0) == 0x80);
    return bytes;
}

char ph_json_first_in_string(ph_json_value string)
{
    bool is_typed = ph_is_typed(string.start);
    ph_str text = is_typed ? ph_typed_at(string.start).payload
                           : ph_str_between(string.start + 1, ph_json_end(string) - 1);
    for (const char *at = text.data; at < text.data + text.size;) {
        char first = (char)(is_typed ? (uint8_t)*at++ : take_character(&at));
        if (!ph_json_is_space(first))
            return first;
    }
    return '\0';
}

bool ph_json_same_string(const char *left, const char *right)
{
    for (left++, right++; *left != '"' && *right != '"';)
        if (take_character(&left) != take_character(&right))
            return false;
    return *left == *right;
}

/* ---- Whole values ---- */

#define PIECE (48 * PH_KIB) /* a multiple of three, so that its base64 has no padding */

/* Copies a piece before the next typed value or `end`, less white space, and returns where it
 * stopped. */
static const char *add_compact(ph_json *json, const char *at, const char *end, ph_buf *buf)
{
    char *out = ph_buf_reserve(buf, (size_t)(end - at));
    const char *stop = at + PH_MIN((size_t)(end - at), PIECE);
    while (at < stop && !ph_is_typed(at)) {
        if (*at == '"') {
            ph_json_value string = ph_json_peek(json, at);
            out = mempcpy(out, at, string.size);
            at += string.size;
        } else {
            *out = *at;
            out += *at++ > ' ';
        }
    }
    buf->size = (size_t)(out - buf->data);
    return at;
}

/* Escapes can make a text six times as long, so it is added in pieces, whose quotes are joined. */
static void add_long_string(ph_typed typed, size_t limit, ph_buf *out)
{
    ph_buf_add_byte(out, '"');
    for (ph_str rest = typed.payload; rest.size && out->size <= limit;) {
        typed.payload = typed.tag == PH_TYPED_TEXT ? ph_str_cut(rest, PIECE)
                                                   : (ph_str){rest.data, PH_MIN(rest.size, PIECE)};
        rest = ph_str_after(rest, typed.payload.size);
        size_t start = out->size;
        ph_typed_add_json(typed, out);
        out->size -= 2;
        memmove(out->data + start, out->data + start + 1, out->size - start);
    }
    ph_buf_add_byte(out, '"');
}

bool ph_json_render_within(ph_json *json, ph_json_value value, size_t limit, ph_buf *out)
{
    const char *end = ph_json_end(value);
    for (const char *at = value.start; at < end && out->size <= limit;) {
        if (!ph_is_typed(at)) {
            at = add_compact(json, at, end, out);
            continue;
        }
        ph_typed typed = ph_typed_at(at);
        at = typed.payload.data + typed.payload.size;
        if (typed.payload.size > PIECE &&
            (typed.tag == PH_TYPED_TEXT || typed.tag == PH_TYPED_BYTES))
            add_long_string(typed, limit, out);
        else
            ph_typed_add_json(typed, out);
    }
    return out->size <= limit;
}

void ph_json_render(ph_json *json, ph_json_value value, ph_buf *out)
{
    ph_json_render_within(json, value, SIZE_MAX, out);
}

ph_str ph_json_text_start(ph_json *json, ph_json_value value, size_t size)
{
    if (value.kind < PH_JSON_ARRAY || !value.needs_normalizing)
        return ph_json_text(json, value);
    json->scratch.size = 0;
    ph_json_render_within(json, value, size, &json->scratch);
    return ph_buf_str(&json->scratch);
}

ph_str ph_json_normalize(ph_json *json, ph_json_value value)
{
    if (value.kind == PH_JSON_STRING && ph_is_typed(value.start))
        return ph_typed_at(value.start).payload;
    ph_buf *text = &json->scratch;
    text->size = 0;
    char *start = ph_buf_reserve(text, value.size + PH_JSON_PADDING);
    if (value.kind == PH_JSON_STRING)
        return ph_str_between(start, unescape(value, start));

    if (value.kind == PH_JSON_TYPED)
        ph_typed_add_text(ph_typed_at(value.start), text);
    else
        ph_json_render(json, value, text);
    ph_buf_reserve(text, PH_JSON_PADDING);
    return ph_buf_str(text);
}

bool ph_json_pick(ph_json *json, ph_json_value object, const char *const *names, size_t count,
                  ph_json_value *values)
{
    memset(values, 0, count * sizeof *values);
    bool has_no_other = true;
    for (const char *at = ph_json_first(json, object); *at != '}';) {
        ph_str name = ph_json_text(json, ph_json_name(json, &at));
        size_t i = 0;
        while (i < count && !ph_str_is(name, names[i]))
            i++;
        ph_json_value value = ph_json_whole(json, at);
        if (i < count)
            values[i] = value;
        has_no_other &= i < count;
        at = ph_json_next(json, ph_json_end(value));
    }
    return has_no_other;
}

/* ---- Paths ----
 * Worked out afterwards from a position, so that converting does not have to keep track. */

void ph_json_add_path_name(ph_str name, ph_buf *path)
{
    ph_str shown = ph_str_cut(name, MAX_PATH_NAME);
    bool is_word = name.size > 0 && name.size == shown.size;
    for (size_t i = 0; is_word && i < name.size; i++)
        is_word = isalnum((uint8_t)name.data[i]) || name.data[i] == '_';
    if (is_word) {
        ph_buf_add_byte(path, '.');
        ph_buf_add_str(path, name);
    } else {
        ph_buf_add_byte(path, '[');
        ph_buf_add_json_string(path, shown);
        ph_buf_add_str(path, shown.size < name.size ? PH_STR("...]") : PH_STR("]"));
    }
}

/* Where the walk is within one array or object. */
struct step {
    const char *name; /* NULL in an array */
    size_t index;
};

/* Fills `steps` from [1] on and returns the last one's index. */
static size_t walk(ph_json *json, const char *at, const char *target, struct step *steps)
{
    size_t depth = 0;
    while (at < target) {
        if (*at == '"' || ph_is_typed(at)) {
            at = ph_json_end(ph_json_whole(json, at));
            continue;
        }
        const char *next = ph_json_skip_space(json, at + 1);
        if (*at == '[' || *at == '{') {
            steps[++depth] = (struct step){.name = *at == '{' ? next : NULL};
        } else if (*at == ']' || *at == '}') {
            depth -= depth > 0;
        } else if (*at == ',') {
            steps[depth].name = steps[depth].name ? next : NULL;
            steps[depth].index++;
        }
        at = next;
    }
    return depth;
}

void ph_json_add_path(ph_json *json, const char *root, const char *target, ph_buf *path)
{
    struct step steps[PH_JSON_MAX_DEPTH + 1] = {0};
    size_t depth = walk(json, root, target, steps);
    ph_buf_add_byte(path, '$');
    for (const struct step *each = steps + 1; each <= steps + depth; each++) {
        if (each->name)
            ph_json_add_path_name(ph_json_text(json, ph_json_whole(json, each->name)), path);
        else
            ph_buf_printf(path, "[%zu]", each->index);
    }
}
