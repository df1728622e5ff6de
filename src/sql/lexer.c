#include "pubhouse/sql/lexer.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#define EXCERPT_SIZE 24

/* Each letter that follows a backslash, and what it stands for. The server writes the first six. */
static const char escape_letters[] = "0bfnrtave";
static const char escaped_bytes[] = "\0\b\f\n\r\t\a\v\033";
#define WRITTEN_ESCAPES 6

static bool is_word_letter(char letter)
{
    return isalnum((uint8_t)letter) || letter == '_' || letter == '$' || (uint8_t)letter >= 0x80;
}

static bool is_quote(char letter)
{
    return letter == '\'' || letter == '"' || letter == '`';
}

char ph_sql_peek(ph_sql_text *text)
{
    for (;;) {
        const char *at = text->at;
        const char *comment_end = at[0] == '/' && at[1] == '*' ? strstr(at + 2, "*/") : NULL;
        if (isspace((uint8_t)*at))
            text->at++;
        else if (at[0] == '-' && at[1] == '-')
            text->at += strcspn(at, "\n");
        else if (comment_end)
            text->at = comment_end + 2;
        else
            return *at;
    }
}

bool ph_sql_take(ph_sql_text *text, char symbol)
{
    if (ph_sql_peek(text) != symbol)
        return false;
    text->at++;
    return true;
}

ph_str ph_sql_take_word(ph_sql_text *text)
{
    ph_sql_peek(text);
    const char *start = text->at;
    while (is_word_letter(*text->at))
        text->at++;
    return (ph_str){start, (size_t)(text->at - start)};
}

bool ph_sql_take_words(ph_sql_text *text, const char *words)
{
    ph_sql_text ahead = *text;
    while (*words) {
        size_t size = strcspn(words, " ");
        ph_sql_peek(&ahead);
        if (strncasecmp(ahead.at, words, size) != 0 || is_word_letter(ahead.at[size]))
            return false;
        ahead.at += size;
        words += size + (words[size] == ' ');
    }
    *text = ahead;
    return true;
}

bool ph_sql_at_name(ph_sql_text *text)
{
    char next = ph_sql_peek(text);
    return is_word_letter(next) || next == '`' || next == '"';
}

bool ph_sql_list_goes_on(ph_sql_text *text)
{
    return ph_sql_take(text, ',') && ph_sql_peek(text) != ')';
}

bool ph_sql_expected(ph_sql_text *text, const char *what)
{
    if (ph_sql_peek(text) == '\0')
        return ph_fail(text->error, "expected %s at the end", what);
    ph_buf excerpt = {0};
    ph_buf_add_printable(&excerpt, ph_str_cut(ph_str_of(text->at), EXCERPT_SIZE));
    ph_fail(text->error, "expected %s at \"%s\"", what, ph_buf_text(&excerpt));
    ph_buf_done(&excerpt);
    return false;
}

bool ph_sql_expect(ph_sql_text *text, char symbol)
{
    return ph_sql_take(text, symbol) || ph_sql_expected(text, (char[]){'"', symbol, '"', '\0'});
}

bool ph_sql_read_integer(ph_sql_text *text, const char *what, long least, long most, long *value)
{
    ph_sql_peek(text);
    char *end;
    *value = strtol(text->at, &end, 10);
    if (end > text->at && *value >= least && *value <= most) {
        text->at = end;
        return true;
    }
    char *wanted = ph_format("%s from %ld to %ld", what, least, most);
    ph_sql_expected(text, wanted);
    free(wanted);
    return false;
}

/* Adds what the text after a backslash stands for, and returns its length. */
static size_t add_escaped(ph_buf *out, const char *at)
{
    if (at[0] == 'x' && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2])) {
        ph_buf_add_byte(out, (uint8_t)strtol((char[]){at[1], at[2], '\0'}, NULL, 16));
        return 3;
    }
    const char *letter = strchr(escape_letters, *at);
    if (!letter && !strchr("\\'\"`/=", *at))
        ph_buf_add_byte(out, '\\'); /* the server keeps it before any other character */
    ph_buf_add(out, letter ? &escaped_bytes[letter - escape_letters] : at, 1);
    return 1;
}

static bool read_quoted(ph_sql_text *text, ph_buf *out)
{
    char quote = *text->at;
    for (const char *at = text->at + 1; *at; at++) {
        if (*at == quote && at[1] != quote) {
            text->at = at + 1;
            return true;
        }
        if (*at == '\\' && at[1] != '\0')
            at += add_escaped(out, at + 1);
        else
            ph_buf_add(out, *at == quote ? at++ : at, 1);
    }
    return ph_sql_expected(text, "a closing quote for the one");
}

bool ph_sql_read_string(ph_sql_text *text, ph_buf *out)
{
    if (ph_sql_peek(text) != '\'')
        return ph_sql_expected(text, "a string in single quotes");
    return read_quoted(text, out);
}

char *ph_sql_read_name(ph_sql_text *text)
{
    ph_sql_text start = *text;
    ph_buf name = {0};
    char next = ph_sql_peek(text);
    if (next != '`' && next != '"') {
        ph_buf_add_str(&name, ph_sql_take_word(text));
    } else if (!read_quoted(text, &name)) {
        ph_buf_done(&name);
        return NULL;
    }
    if (name.size > 0 && !memchr(name.data, '\0', name.size))
        return ph_buf_text(&name);
    ph_buf_done(&name);
    ph_sql_expected(&start, "a name");
    return NULL;
}

static bool skip_quoted(ph_sql_text *text)
{
    ph_buf contents = {0};
    bool is_closed = read_quoted(text, &contents);
    ph_buf_done(&contents);
    return is_closed;
}

bool ph_sql_skip(ph_sql_text *text)
{
    size_t open = 0;
    do {
        char next = ph_sql_peek(text);
        if (next == '\0')
            return ph_sql_expected(text, open > 0 ? "a closing bracket" : "more");
        if (strchr("([{", next))
            open++;
        else if (strchr(")]}", next) && open-- == 0)
            return ph_sql_expected(text, "no closing bracket");

        if (is_quote(next) && !skip_quoted(text))
            return false;
        if (!is_quote(next) && ph_sql_take_word(text).size == 0)
            text->at++;
    } while (open > 0);
    return true;
}

void ph_sql_add_quoted(ph_buf *out, char quote, ph_str contents)
{
    ph_buf_add(out, &quote, 1);
    for (size_t i = 0; i < contents.size; i++) {
        const char *byte = &contents.data[i];
        const char *escaped = memchr(escaped_bytes, *byte, WRITTEN_ESCAPES);
        if (escaped || *byte == quote || *byte == '\\')
            ph_buf_add_byte(out, '\\');
        ph_buf_add(out, escaped ? &escape_letters[escaped - escaped_bytes] : byte, 1);
    }
    ph_buf_add(out, &quote, 1);
}
