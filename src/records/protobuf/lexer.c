#include "lexer.h"

static bool is_word_byte(char byte)
{
    return ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z') || byte == '_' || ph_is_digit(byte);
}

static void advance(struct proto_lexer *lexer, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        char byte = lexer->rest.data[i];
        if (byte == '\n') {
            lexer->rest_position.line++;
            lexer->rest_position.column = 1;
        } else if ((byte & 0xC0) != 0x80) {
            lexer->rest_position.column++;
        }
    }
    lexer->rest = ph_str_after(lexer->rest, size);
}

/* The size of the white space or comment that starts `text`; 0 for a comment without an end. */
static size_t blank_size(ph_str text)
{
    size_t size = 0;
    if (ph_str_starts_with(text, PH_STR("//"))) {
        while (size < text.size && text.data[size] != '\n' && text.data[size] != '\r')
            size++;
    } else if (ph_str_starts_with(text, PH_STR("/*"))) {
        const char *end = memmem(text.data + 2, text.size - 2, "*/", 2);
        size = end ? (size_t)(end + 2 - text.data) : 0;
    } else if (text.size) {
        size = *text.data == ' ' || (*text.data >= '\t' && *text.data <= '\r');
    }
    return size;
}

static size_t word_size(ph_str text)
{
    size_t size = 0;
    while (size < text.size && is_word_byte(text.data[size]))
        size++;
    return size;
}

static size_t number_size(ph_str text)
{
    size_t size = 1;
    for (; size < text.size; size++) {
        char byte = text.data[size];
        bool is_exponent_sign = (byte == '-' || byte == '+') && (text.data[size - 1] | 0x20) == 'e';
        if (!is_word_byte(byte) && byte != '.' && !is_exponent_sign)
            break;
    }
    return size;
}

/* With both quotes; 0 if it does not end on its line. */
static size_t string_size(ph_str text)
{
    for (size_t at = 1; at < text.size && text.data[at] != '\n'; at++) {
        if (text.data[at] == text.data[0])
            return at + 1;
        at += text.data[at] == '\\';
    }
    return 0;
}

static void take(struct proto_lexer *lexer, enum proto_token_kind kind, size_t size)
{
    size_t quote = kind == PROTO_TOKEN_STRING;
    lexer->kind = kind;
    lexer->text = (ph_str){lexer->rest.data + quote, size - 2 * quote};
    advance(lexer, size);
}

static void refuse(struct proto_lexer *lexer, const char *problem)
{
    lexer->kind = PROTO_TOKEN_ERROR;
    lexer->text = ph_str_of(problem);
}

void proto_next_token(struct proto_lexer *lexer)
{
    for (size_t size; (size = blank_size(lexer->rest)) > 0;)
        advance(lexer, size);
    lexer->position = lexer->rest_position;
    ph_str rest = lexer->rest;
    if (rest.size == 0) {
        take(lexer, PROTO_TOKEN_END, 0);
        return;
    }

    char first = *rest.data;
    bool is_quote = first == '"' || first == '\'';
    if (ph_is_digit(first) || (first == '.' && rest.size > 1 && ph_is_digit(rest.data[1])))
        take(lexer, PROTO_TOKEN_NUMBER, number_size(rest));
    else if (is_word_byte(first))
        take(lexer, PROTO_TOKEN_WORD, word_size(rest));
    else if (is_quote && string_size(rest))
        take(lexer, PROTO_TOKEN_STRING, string_size(rest));
    else if (is_quote)
        refuse(lexer, "the string has no closing quote");
    else if (ph_str_starts_with(rest, PH_STR("/*")))
        refuse(lexer, "the comment has no end");
    else if (first > ' ' && first <= '~')
        take(lexer, PROTO_TOKEN_MARK, 1);
    else
        refuse(lexer, "only printable ASCII is allowed outside strings and comments");
}

struct proto_lexer proto_first_token(ph_str text, const char *path)
{
    struct proto_lexer lexer = {
        .rest = text.size ? ph_str_without_bom(text) : PH_STR(""),
        .rest_position = {.path = path, .line = 1, .column = 1},
    };
    proto_next_token(&lexer);
    return lexer;
}

ph_str proto_take_part(ph_str *name, char separator)
{
    const char *end = memchr(name->data, separator, name->size);
    ph_str part = end ? ph_str_between(name->data, end) : *name;
    *name = ph_str_after(*name, part.size + (end != NULL));
    return part;
}

bool proto_is_name(ph_str text, bool dotted)
{
    for (size_t i = 0; i < text.size; i++)
        if (!is_word_byte(text.data[i]) && !(dotted && text.data[i] == '.'))
            return false;
    return text.size > 0;
}

/* Takes up to `most` digits off `text`, stopping before an overflow. Returns how many. */
static size_t take_digits(ph_str *text, unsigned base, size_t most, uint64_t *value)
{
    size_t count = 0;
    for (*value = 0; count < PH_MIN(most, text->size); count++) {
        unsigned digit = (unsigned)ph_hex_value(text->data[count]);
        if (digit >= base || *value > (UINT64_MAX - digit) / base)
            break;
        *value = *value * base + digit;
    }
    *text = ph_str_after(*text, count);
    return count;
}

bool proto_parse_unsigned(ph_str text, uint64_t *value)
{
    unsigned base = ph_str_starts_with(text, PH_STR("0")) ? 8 : 10;
    if (ph_str_take_prefix(&text, PH_STR("0x")) || ph_str_take_prefix(&text, PH_STR("0X")))
        base = 16;
    return take_digits(&text, base, SIZE_MAX, value) > 0 && text.size == 0;
}

static void add_utf8(ph_buf *out, uint64_t code)
{
    static const uint8_t leads[] = {0, 0xC0, 0xE0, 0xF0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    ph_buf_add_byte(out, (uint8_t)(leads[more] | code >> 6 * more));
    while (more--)
        ph_buf_add_byte(out, (uint8_t)(0x80 | (code >> 6 * more & 0x3F)));
}

static bool take_code_point(ph_str *text, size_t digits, ph_buf *out)
{
    uint64_t code;
    if (take_digits(text, 16, digits, &code) != digits || code > 0x10FFFF)
        return false;
    if (code >> 10 == 0xD800 >> 10 && ph_str_starts_with(*text, PH_STR("\\u"))) {
        ph_str rest = ph_str_after(*text, 2);
        uint64_t low;
        if (take_digits(&rest, 16, 4, &low) == 4 && low >> 10 == 0xDC00 >> 10) {
            code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
            *text = rest;
        }
    }
    add_utf8(out, code);
    return true;
}

/* `text` starts after the backslash, and is not empty. */
static bool take_escape(ph_str *text, ph_buf *out)
{
    static const char letters[] = "abfnrtv\\'\"?";
    static const char meanings[] = "\a\b\f\n\r\t\v\\'\"?";
    uint64_t byte;
    if (!take_digits(text, 8, 3, &byte)) {
        char letter = *text->data;
        const char *found = memchr(letters, letter, sizeof letters - 1);
        *text = ph_str_after(*text, 1);
        if (letter == 'u' || letter == 'U')
            return take_code_point(text, letter == 'u' ? 4 : 8, out);
        if (found)
            byte = (uint8_t)meanings[found - letters];
        else if ((letter | 0x20) != 'x' || !take_digits(text, 16, 2, &byte))
            return false;
    }
    ph_buf_add_byte(out, (uint8_t)byte);
    return true;
}

bool proto_unescape(ph_str text, ph_buf *out)
{
    while (text.size) {
        char byte = *text.data;
        text = ph_str_after(text, 1);
        if (byte != '\\')
            ph_buf_add_byte(out, (uint8_t)byte);
        else if (text.size == 0 || !take_escape(&text, out))
            return false;
    }
    return true;
}
