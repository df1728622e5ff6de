#include "pubhouse/json/scanner.h"

const char *ph_json_load(ph_json *json, ph_str text)
{
    json->text.size = 0;
    ph_buf_reserve(&json->text, text.size + PH_JSON_PADDING);
    ph_buf_add_str(&json->text, text);
    ph_json_index(json, false);
    return json->text.data;
}

void ph_json_index(ph_json *json, bool has_typed_values)
{
    memset(ph_buf_reserve(&json->text, PH_JSON_PADDING), 0, PH_BLOCK_SIZE);
    ph_json_index_padded(json, has_typed_values);
}

void ph_json_index_padded(ph_json *json, bool has_typed_values)
{
    if (!json->find_special)
        json->find_special = ph_special_finders()[0];
    static uint64_t last_serial;
    json->serial = ++last_serial;
    json->has_typed_values = has_typed_values;
    json->saw_not_finite = false;
    json->remembered = (ph_str){0};
    json->notes.entries.size = json->notes.current = 0;
    json->notes.last = NULL;
    if (!has_typed_values) {
        json->branches.size = 0;
        json->doubts = (ph_json_doubts){0};
    }

    /* The last block holds a zero, which is special. The word after it is only ever loaded. */
    size_t block_count = json->text.size / PH_BLOCK_SIZE + 1;
    uint64_t *special = (void *)ph_buf_reserve(&json->special, (block_count + 1) * sizeof *special);
    json->find_special(json->text.data, block_count, special);
    special[block_count] = UINT64_MAX;
}

void ph_json_done(ph_json *json)
{
    ph_buf_done(&json->text);
    ph_buf_done(&json->special);
    ph_buf_done(&json->scratch);
    ph_buf_done(&json->ends);
    ph_buf_done(&json->branches);
    ph_buf_done(&json->notes.entries);
    json->notes = (ph_json_notes){0};
    json->remembered = (ph_str){0};
    json->has_typed_values = false;
}

/* ---- Errors ---- */

const char *ph_syntax_error_in_words(ph_syntax_error error)
{
    static const char *const words[] = {
        [PH_SYNTAX_NO_VALUE] = "expected a value",
        [PH_SYNTAX_NO_DIGIT] = "expected a digit",
        [PH_SYNTAX_NO_NAME] = "expected a name in double quotes",
        [PH_SYNTAX_NO_COLON] = "expected ':' after the name",
        [PH_SYNTAX_NO_COMMA_OR_BRACKET] = "expected ',' or ']'",
        [PH_SYNTAX_NO_COMMA_OR_BRACE] = "expected ',' or '}'",
        [PH_SYNTAX_NEEDLESS_ZERO] = "a number begins with a needless zero",
        [PH_SYNTAX_INVALID_ESCAPE] = "a string has an invalid escape",
        [PH_SYNTAX_INVALID_UTF8] = "a string is not valid UTF-8",
        [PH_SYNTAX_CONTROL_CHARACTER] = "a string has a control character that is not escaped",
        [PH_SYNTAX_TOO_DEEP] = PH_JSON_TOO_DEEP,
        [PH_SYNTAX_TRAILING_TEXT] = "more text follows the value",
        [PH_SYNTAX_EARLY_END] = "it ends too early",
    };
    return words[error];
}

static bool has_comma_before_closing(const ph_json *json)
{
    const char *at = json->error_at;
    if (json->syntax_error != PH_SYNTAX_NO_VALUE && json->syntax_error != PH_SYNTAX_NO_NAME)
        return false;
    ph_str before = ph_str_trim(ph_str_between(json->text.data, at));
    return (*at == '}' || *at == ']') && ph_str_ends_with(before, PH_STR(","));
}

const char *ph_json_plain_cause(const ph_json *json)
{
    return has_comma_before_closing(json) ? "a comma comes before the closing bracket"
                                          : ph_syntax_error_in_words(json->syntax_error);
}

/* ---- Numbers ---- */

const char *ph_json_skip_not_finite(ph_json *json, const char *at)
{
    static const char *const words[] = {"NaN", "Infinity", "-Infinity"};
    for (size_t i = 0; i < PH_COUNT(words); i++) {
        if (ph_starts_with(at, words[i])) {
            json->saw_not_finite = true;
            return at + strlen(words[i]);
        }
    }
    return *at == '-' ? ph_json_reject(json, at + 1, PH_SYNTAX_NO_DIGIT)
                      : ph_json_reject(json, at, PH_SYNTAX_NO_VALUE);
}

bool ph_json_is_finite(ph_json_value value)
{
    if (value.kind == PH_JSON_TYPED)
        return ph_typed_is_finite(ph_typed_at(value.start));
    return value.kind != PH_JSON_REAL || ph_json_end(value)[-1] <= '9';
}

/* ---- Strings ---- */

enum {
    HEX = 1,
    ESCAPE = 2, /* it may follow a backslash, and is the whole escape */
};

static const uint8_t classes[256] = {
    ['0'] = HEX,    ['1'] = HEX,          ['2'] = HEX,    ['3'] = HEX,     ['4'] = HEX,
    ['5'] = HEX,    ['6'] = HEX,          ['7'] = HEX,    ['8'] = HEX,     ['9'] = HEX,
    ['A'] = HEX,    ['B'] = HEX,          ['C'] = HEX,    ['D'] = HEX,     ['E'] = HEX,
    ['F'] = HEX,    ['a'] = HEX,          ['c'] = HEX,    ['d'] = HEX,     ['e'] = HEX,
    ['"'] = ESCAPE, ['b'] = HEX | ESCAPE, ['/'] = ESCAPE, ['\\'] = ESCAPE, ['f'] = HEX | ESCAPE,
    ['n'] = ESCAPE, ['r'] = ESCAPE,       ['t'] = ESCAPE,
};

static const char *skip_escape(ph_json *json, const char *at)
{
    const uint8_t *bytes = (const uint8_t *)at;
    if (classes[bytes[1]] & ESCAPE)
        return at + 2;
    if (bytes[1] == 'u' &&
        classes[bytes[2]] & classes[bytes[3]] & classes[bytes[4]] & classes[bytes[5]] & HEX)
        return at + 6;
    return ph_json_reject(json, at, PH_SYNTAX_INVALID_ESCAPE);
}

/* The width of the well-formed character of several bytes at `at`, or 0. */
static size_t multibyte_width(const char *at)
{
    uint32_t bytes = __builtin_bswap32((uint32_t)ph_load_word(at));
    if ((bytes & 0xe0c00000) == 0xc0800000)
        return bytes >= 0xc2000000 ? 2 : 0;
    if ((bytes & 0xf0c0c000) == 0xe0808000) {
        bool is_surrogate = (bytes & 0xffe00000) == 0xeda00000;
        return bytes >= 0xe0a00000 && !is_surrogate ? 3 : 0;
    }
    return (bytes & 0xf8c0c0c0) == 0xf0808080 && bytes >= 0xf0900000 && bytes < 0xf4900000 ? 4 : 0;
}

static const char *skip_multibyte_run(ph_json *json, const char *at)
{
    while ((uint8_t)*at > 0x7f) {
        size_t width = multibyte_width(at);
        if (PH_UNLIKELY(width == 0))
            return ph_json_reject(json, at, PH_SYNTAX_INVALID_UTF8);
        at += width;
    }
    return at;
}

const char *ph_json_finish_string(ph_json *json, const char *at, bool *escaped)
{
    for (; *at != '"'; at = ph_json_next_special(json, at)) {
        if (*at == '\\') {
            *escaped = true;
            at = skip_escape(json, at);
        } else if ((uint8_t)*at > 0x7f) {
            at = skip_multibyte_run(json, at);
        } else {
            return ph_json_reject(json, at, PH_SYNTAX_CONTROL_CHARACTER);
        }
        if (PH_UNLIKELY(!at))
            return NULL;
    }
    return at + 1;
}

/* ---- Arrays and objects ---- */

static const char *skip_array(ph_json *json, const char *at, unsigned depth)
{
    at = ph_json_skip_space(json, at + 1);
    if (*at == ']')
        return at + 1;
    for (;; at = ph_json_skip_space(json, at + 1)) {
        ph_json_value element;
        at = ph_json_read(json, at, depth, &element);
        if (PH_UNLIKELY(!at))
            return NULL;
        if (*at != ',' && *(at = ph_json_skip_space(json, at)) != ',')
            return *at == ']' ? at + 1 : ph_json_reject(json, at, PH_SYNTAX_NO_COMMA_OR_BRACKET);
    }
}

static const char *skip_object(ph_json *json, const char *at, unsigned depth)
{
    at = ph_json_skip_space(json, at + 1);
    if (*at == '}')
        return at + 1;
    for (;; at = ph_json_skip_space(json, at + 1)) {
        ph_json_value part;
        at = ph_json_read_name(json, at, &part);
        at = PH_LIKELY(at) ? ph_json_read(json, at, depth, &part) : NULL;
        if (PH_UNLIKELY(!at))
            return NULL;
        if (*at != ',' && *(at = ph_json_skip_space(json, at)) != ',')
            return *at == '}' ? at + 1 : ph_json_reject(json, at, PH_SYNTAX_NO_COMMA_OR_BRACE);
    }
}

/* For each block of the remembered text: the outermost container that starts in it and ends after
 * it. Only the few inside that one that start in the same block are read again. */
struct known_end {
    uint32_t start;
    uint32_t end; /* 0 if there is none yet */
};

static bool is_remembered(const ph_json *json, const char *at)
{
    return (uintptr_t)at - (uintptr_t)json->remembered.data < json->remembered.size;
}

__attribute__((noinline)) static const char *skip_remembered(ph_json *json, const char *at,
                                                             unsigned depth)
{
    const char *base = json->remembered.data;
    uint32_t start = (uint32_t)(at - base);
    struct known_end *known = (struct known_end *)(void *)json->ends.data + start / PH_BLOCK_SIZE;
    if (known->end && known->start == start) {
        json->saw_non_compact = true; /* it may be */
        return base + known->end;
    }
    const char *end = *at == '[' ? skip_array(json, at, depth) : skip_object(json, at, depth);
    if (end && (size_t)(end - base) > known->end &&
        (size_t)(end - 1 - base) / PH_BLOCK_SIZE > start / PH_BLOCK_SIZE)
        *known = (struct known_end){.start = start, .end = (uint32_t)(end - base)};
    return end;
}

void ph_json_remember_ends(ph_json *json, ph_json_value container)
{
    if (is_remembered(json, container.start))
        return;
    if (!container.size)
        container = ph_json_whole(json, container.start);
    size_t size = (container.size / PH_BLOCK_SIZE + 1) * sizeof(struct known_end);
    memset(ph_buf_reserve(&json->ends, size), 0, size);
    json->remembered = (ph_str){container.start, container.size};
}

const char *ph_json_skip_container(ph_json *json, const char *at, unsigned depth)
{
    if (PH_UNLIKELY(depth > PH_JSON_MAX_DEPTH))
        return ph_json_reject(json, at, PH_SYNTAX_TOO_DEEP);
    if (PH_UNLIKELY(is_remembered(json, at)))
        return skip_remembered(json, at, depth);
    return *at == '[' ? skip_array(json, at, depth) : skip_object(json, at, depth);
}

/* ---- Checked text ---- */

ph_json_value ph_json_whole(ph_json *json, const char *at)
{
    ph_json_value value;
    ph_json_read(json, at, 0, &value);
    return value;
}

ph_json_value ph_json_name(ph_json *json, const char **at)
{
    ph_json_value name;
    *at = ph_json_read_name(json, *at, &name);
    assert(*at);
    return name;
}

const char *ph_json_pass(ph_json *json, const char *at)
{
    return ph_json_next(json, ph_json_end(ph_json_whole(json, at)));
}

size_t ph_json_length(ph_json *json, ph_json_value container)
{
    size_t length = 0;
    for (const char *at = ph_json_first(json, container); *at != ']' && *at != '}'; length++) {
        if (container.kind == PH_JSON_OBJECT)
            ph_json_name(json, &at);
        at = ph_json_pass(json, at);
    }
    return length;
}

const char *ph_json_branch_at(const ph_json *json, const char *at)
{
    const ph_json_branch *branches = (const void *)json->branches.data;
    size_t offset = (size_t)(at - json->text.data);
    for (size_t low = 0, high = json->branches.size / sizeof *branches; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (branches[middle].offset == offset)
            return json->branch_names + branches[middle].name_at;
        if (branches[middle].offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}
