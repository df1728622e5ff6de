/* A validating JSON scanner that builds no tree.
 *
 * It works on a text that is followed by zeros. A zero is wrong anywhere in JSON, so no
 * loop checks for the end, and loads may run past it. A bitmap of the bytes that matter inside a
 * string leads from the opening quote to the closing one in a step or two.
 *
 * A function that reads something takes its position and returns the position after it, or NULL
 * once it has recorded a syntax error. */
#pragma once

#include "pubhouse/json/special_bytes.h"
#include "pubhouse/json/typed.h"

#define PH_JSON_MAX_DEPTH 512
#define PH_JSON_TOO_DEEP "it is nested more than 512 levels deep"
#define PH_JSON_PADDING (2 * PH_BLOCK_SIZE) /* bytes after the text that may be read */

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words are read in the order of text");

typedef enum {
    PH_JSON_MISSING, /* of a field that its object lacks */
    PH_JSON_NULL,
    PH_JSON_FALSE,
    PH_JSON_TRUE,
    PH_JSON_INTEGER, /* a number with neither fraction nor exponent */
    PH_JSON_REAL,    /* any other number, or NaN, Infinity or -Infinity, which Python writes */
    PH_JSON_STRING,  /* in quotes, or typed text */
    PH_JSON_TYPED,   /* any other typed value */
    PH_JSON_ARRAY,
    PH_JSON_OBJECT,
} ph_json_kind;

typedef enum {
    PH_SYNTAX_NO_VALUE,
    PH_SYNTAX_NO_DIGIT,
    PH_SYNTAX_NO_NAME,
    PH_SYNTAX_NO_COLON,
    PH_SYNTAX_NO_COMMA_OR_BRACKET,
    PH_SYNTAX_NO_COMMA_OR_BRACE,
    PH_SYNTAX_NEEDLESS_ZERO,
    PH_SYNTAX_INVALID_ESCAPE,
    PH_SYNTAX_INVALID_UTF8,
    PH_SYNTAX_CONTROL_CHARACTER,
    PH_SYNTAX_TOO_DEEP,
    PH_SYNTAX_TRAILING_TEXT,
    PH_SYNTAX_EARLY_END,
} ph_syntax_error;

/* A value's text, quotes and brackets included. */
typedef struct {
    const char *start;
    uint32_t size; /* 0 for an array or object that has only been peeked at */
    uint8_t kind;
    /* It is a string with escapes, a typed value, or an array or object with white space or typed
     * values. */
    bool needs_normalizing;
} ph_json_value;

/* A value of a built document that is a branch of a union. */
typedef struct {
    uint32_t offset;  /* of the value in the text */
    uint32_t name_at; /* of the branch's name in `branch_names` */
} ph_json_branch;

/* The members of the objects that one reader has noted for the next; see fields.h. */
typedef struct {
    ph_buf entries;
    size_t current;   /* the offset in `entries` of the object that was last recalled */
    const char *last; /* the start of the last object that is noted; or NULL */
} ph_json_notes;

/* Signs that a message was not written by the schema that has read it. */
typedef struct {
    bool has_unknown_fields; /* at any depth, so its empty arrays may only be absent ones */
    bool has_hex_for_base64; /* text that was decoded as base64, and looks hexadecimal */
} ph_json_doubts;

/* All zero is ready for ph_json_load(). */
typedef struct {
    ph_buf text;
    ph_buf special; /* a bit for each byte of `text`; see special_bytes.h */
    ph_buf scratch; /* what ph_json_text() returns, where it is not in `text` */
    ph_special_finder *find_special;
    uint64_t serial;       /* differs for each text that any ph_json has held */
    bool has_typed_values; /* the text comes from builder.h, and not from a message */
    bool saw_non_compact;  /* white space or a typed value, since the innermost container began */
    bool saw_not_finite;   /* a bare NaN or Infinity, since the text was loaded */
    ph_json_doubts doubts; /* of the decoder that built it */
    ph_str remembered;     /* the part of `text` that `ends` is about */
    ph_buf ends;           /* see ph_json_remember_ends() */
    ph_buf branches;       /* of ph_json_branch, by offset */
    const char *branch_names; /* borrowed from the schema; each is terminated */
    ph_json_notes notes;
    ph_syntax_error syntax_error;
    const char *error_at;
    struct ph_document *outermost; /* that it is, or whose string it comes from; or NULL */
} ph_json;

/* Copies `text`, which must be shorter than 4 GiB, and returns the start of the copy. */
const char *ph_json_load(ph_json *json, ph_str text);
/* Prepares to read what is already in `json->text`. */
void ph_json_index(ph_json *json, bool has_typed_values);
/* The same for a text that PH_JSON_PADDING zeros follow already. It is not written to. */
void ph_json_index_padded(ph_json *json, bool has_typed_values);
void ph_json_done(ph_json *json);

/* Records a syntax error and returns NULL. It is inline so that the compiler knows that. */
__attribute__((cold)) static inline const char *ph_json_reject(ph_json *json, const char *at,
                                                               ph_syntax_error error)
{
    json->syntax_error = at < json->text.data + json->text.size ? error : PH_SYNTAX_EARLY_END;
    json->error_at = at;
    return NULL;
}

const char *ph_syntax_error_in_words(ph_syntax_error error);
/* The words for the last error, or a plainer cause if it is one of the commonest slips. */
const char *ph_json_plain_cause(const ph_json *json);

/* The rarer parts of the functions below. */
const char *ph_json_finish_string(ph_json *json, const char *at, bool *escaped);
const char *ph_json_skip_container(ph_json *json, const char *at, unsigned depth);
__attribute__((cold)) const char *ph_json_skip_not_finite(ph_json *json, const char *at);

PH_INLINE uint64_t ph_load_word(const char *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

PH_INLINE bool ph_json_is_space(char byte)
{
    return (uint8_t)byte <= ' ' && (byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t');
}

PH_INLINE const char *ph_json_skip_space(ph_json *json, const char *at)
{
    for (; PH_UNLIKELY(ph_json_is_space(*at)); at++)
        json->saw_non_compact = true;
    return at;
}

/* Only white space may follow the outermost value, which ends at `at`. Takes NULL. */
PH_INLINE const char *ph_json_expect_end(ph_json *json, const char *at)
{
    if (PH_UNLIKELY(!at))
        return NULL;
    at = ph_json_skip_space(json, at);
    bool is_end = at == json->text.data + json->text.size;
    return PH_LIKELY(is_end) ? at : ph_json_reject(json, at, PH_SYNTAX_TRAILING_TEXT);
}

PH_INLINE const char *ph_json_next_special(const ph_json *json, const char *at)
{
    for (;; at += 56) { /* at least so many bits are left after the shift */
        size_t offset = (size_t)(at - json->text.data);
        uint64_t special = ph_load_word(json->special.data + offset / 8) >> offset % 8;
        if (PH_LIKELY(special))
            return at + (unsigned)__builtin_ctzll(special);
    }
}

/* `at` is the opening quote. Sets `escaped` only if there are escapes. */
PH_INLINE const char *ph_json_skip_string(ph_json *json, const char *at, bool *escaped)
{
    at = ph_json_next_special(json, at + 1);
    if (PH_LIKELY(*at == '"'))
        return at + 1;
    bool copy = *escaped; /* so that the caller's value can stay in registers */
    at = ph_json_finish_string(json, at, &copy);
    *escaped = copy;
    return at;
}

/* At least one digit. */
PH_INLINE const char *ph_json_skip_digits(ph_json *json, const char *at)
{
    if (PH_UNLIKELY(*at < '0' || *at > '9'))
        return ph_json_reject(json, at, PH_SYNTAX_NO_DIGIT);
    for (;; at += 8) {
        /* A digit becomes 0 to 9, and any more than that sets the top bit of its byte. */
        uint64_t values = ph_load_word(at) ^ 0x3030303030303030;
        uint64_t others = (values | (values + 0x7676767676767676)) & 0x8080808080808080;
        if (others)
            return at + (unsigned)__builtin_ctzll(others) / 8;
    }
}

PH_INLINE const char *ph_json_skip_number(ph_json *json, const char *at, uint8_t *kind)
{
    *kind = PH_JSON_INTEGER;
    const char *digits = at;
    if (PH_LIKELY(*at != '-')) /* a branch, so that the digits need not wait for the test */
        at = ph_json_skip_digits(json, digits);
    else if (PH_UNLIKELY(at[1] == 'I'))
        return *kind = PH_JSON_REAL, ph_json_skip_not_finite(json, at);
    else
        at = ph_json_skip_digits(json, ++digits);
    if (PH_UNLIKELY(at && (*digits == '0') & (at - digits > 1)))
        return ph_json_reject(json, digits, PH_SYNTAX_NEEDLESS_ZERO);
    if (at && *at == '.') {
        *kind = PH_JSON_REAL;
        at = ph_json_skip_digits(json, at + 1);
    }
    if (PH_UNLIKELY(at && (*at == 'e' || *at == 'E'))) {
        *kind = PH_JSON_REAL;
        at = ph_json_skip_digits(json, at + 1 + (at[1] == '+' || at[1] == '-'));
    }
    return at;
}

/* Reads and checks the value at `at`, which is inside `depth` arrays and objects. */
PH_INLINE const char *ph_json_read(ph_json *json, const char *at, unsigned depth,
                                   ph_json_value *value)
{
    const char *end;
    value->needs_normalizing = false;
    if (*at == '"') {
        value->kind = PH_JSON_STRING;
        end = ph_json_skip_string(json, at, &value->needs_normalizing);
    } else if ((*at >= '0' && *at <= '9') || *at == '-') {
        end = ph_json_skip_number(json, at, &value->kind);
    } else if (*at == '[' || *at == '{') {
        bool saw_non_compact = json->saw_non_compact;
        json->saw_non_compact = false;
        value->kind = *at == '[' ? PH_JSON_ARRAY : PH_JSON_OBJECT;
        end = ph_json_skip_container(json, at, depth + 1);
        value->needs_normalizing = json->saw_non_compact;
        json->saw_non_compact |= saw_non_compact;
    } else if (json->has_typed_values && ph_is_typed(at)) {
        ph_typed typed = ph_typed_at(at);
        value->kind = typed.tag == PH_TYPED_TEXT ? PH_JSON_STRING : PH_JSON_TYPED;
        value->needs_normalizing = json->saw_non_compact = true;
        end = typed.payload.data + typed.payload.size;
    } else if (memcmp(at, "null", 4) == 0) {
        value->kind = PH_JSON_NULL;
        end = at + 4;
    } else if (memcmp(at, "true", 4) == 0) {
        value->kind = PH_JSON_TRUE;
        end = at + 4;
    } else if (memcmp(at, "false", 5) == 0) {
        value->kind = PH_JSON_FALSE;
        end = at + 5;
    } else {
        end = ph_json_skip_not_finite(json, at);
        value->kind = end ? PH_JSON_REAL : PH_JSON_MISSING;
    }
    value->start = at;
    value->size = end ? (uint32_t)(end - at) : 0;
    return end;
}

/* Reads a member's name and the colon after it. */
PH_INLINE const char *ph_json_read_name(ph_json *json, const char *at, ph_json_value *name)
{
    *name = (ph_json_value){.start = at, .kind = PH_JSON_STRING};
    if (PH_UNLIKELY(*at != '"'))
        return ph_json_reject(json, at, PH_SYNTAX_NO_NAME);
    at = ph_json_skip_string(json, at, &name->needs_normalizing);
    if (PH_UNLIKELY(!at))
        return NULL;
    name->size = (uint32_t)(at - name->start);
    if (PH_UNLIKELY(*at != ':') && *(at = ph_json_skip_space(json, at)) != ':')
        return ph_json_reject(json, at, PH_SYNTAX_NO_COLON);
    return ph_json_skip_space(json, at + 1);
}

/* ---- For text that has been checked, where nothing can fail ----
 *
 *     for (at = ph_json_first(json, array); *at != ']'; at = ph_json_next(json, at))
 *         at = take(ph_json_peek(json, at));
 */

PH_INLINE const char *ph_json_first(ph_json *json, ph_json_value container)
{
    return ph_json_skip_space(json, container.start + 1);
}

/* From the end of an element or member to the next one, or to the closing bracket. */
PH_INLINE const char *ph_json_next(ph_json *json, const char *at)
{
    at = ph_json_skip_space(json, at);
    return ph_json_skip_space(json, at + (*at == ','));
}

/* Does not look into an array or object, so that going down through nested ones stays linear. */
PH_INLINE ph_json_value ph_json_peek(ph_json *json, const char *at)
{
    ph_json_value value = {.start = at, .kind = *at == '[' ? PH_JSON_ARRAY : PH_JSON_OBJECT};
    if (*at != '[' && *at != '{')
        ph_json_read(json, at, 0, &value);
    return value;
}

/* The value at `at`, with its size. */
ph_json_value ph_json_whole(ph_json *json, const char *at);
/* The name of the member at `*at`, which moves on to the member's value. */
ph_json_value ph_json_name(ph_json *json, const char **at);
/* From the start of an element or a member's value to the next one, or to the closing bracket. */
const char *ph_json_pass(ph_json *json, const char *at);
size_t ph_json_length(ph_json *json, ph_json_value container);
/* From now on, passing an array or object inside `container` again takes little time, however
 * large it is. That costs an eighth of the container's size in memory. If that size is given, it
 * may be any part of the text, checked or not. */
void ph_json_remember_ends(ph_json *json, ph_json_value container);
/* The full name of the union's branch that the value at `at` is, or NULL. */
const char *ph_json_branch_at(const ph_json *json, const char *at);

PH_INLINE const char *ph_json_end(ph_json_value value)
{
    return value.start + value.size;
}

/* Tells a value from all others, of any text, so that what is made of it can be kept. */
typedef struct {
    uint64_t serial;
    const char *start;
} ph_json_identity;

static inline ph_json_identity ph_json_identify(const ph_json *json, const char *start)
{
    return (ph_json_identity){.serial = json->serial, .start = start};
}

static inline bool ph_json_is_same(ph_json_identity a, ph_json_identity b)
{
    return a.serial == b.serial && a.start == b.start;
}

/* False for a number that JSON has no spelling for: NaN or an infinity, bare or typed. */
bool ph_json_is_finite(ph_json_value value);
