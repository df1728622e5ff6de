#include "pubhouse/sql/lexer.h"

#include "pubhouse/base/cursor.h"
#include "pubhouse/sql/quoting.h"

#include <ctype.h>
#include <stdlib.h>

#define EXCERPT_SIZE 24

ph_sql_text ph_sql_text_of(ph_str sql, ph_error *error)
{
    ph_cursor whole = ph_cursor_of(sql);
    return (ph_sql_text){.at = whole.at, .end = whole.end, .error = error};
}

static ph_str rest_of(const ph_sql_text *text)
{
    return ph_str_between(text->at, text->end);
}

/* ---- Tokens ---- */

static bool is_word_letter(char letter)
{
    return isalnum((uint8_t)letter) || letter == '_' || letter == '$' || (uint8_t)letter >= 0x80;
}

/* The end of the white space or the comment that comes next; NULL if neither does. */
static const char *end_of_blank(const ph_sql_text *text)
{
    ph_str rest = rest_of(text);
    if (ph_str_take_prefix(&rest, PH_STR("--"))) {
        const char *line_end = ph_str_find(rest, "\n");
        return line_end ? line_end : text->end;
    }
    if (ph_str_take_prefix(&rest, PH_STR("/*"))) {
        const char *closing = ph_str_find(rest, "*/");
        return closing ? closing + strlen("*/") : NULL;
    }
    return rest.size > 0 && isspace((uint8_t)*text->at) ? text->at + 1 : NULL;
}

char ph_sql_peek(ph_sql_text *text)
{
    for (const char *end = end_of_blank(text); end; end = end_of_blank(text))
        text->at = end;
    if (text->at == text->end)
        return PH_SQL_END;
    return *text->at;
}

/* Moves past the closing quote. False if there is none. */
static bool pass_quoted(ph_sql_text *text)
{
    char quote = *text->at++;
    while (text->at < text->end) {
        char byte = *text->at++;
        if (text->at < text->end && (byte == '\\' || (byte == quote && *text->at == quote)))
            text->at++;
        else if (byte == quote)
            return true;
    }
    return false;
}

/* Moves past the token that starts with `first`, and returns its kind. */
static char pass_token(ph_sql_text *text, char first)
{
    if (first == '\'')
        return pass_quoted(text) ? PH_SQL_STRING : PH_SQL_OPEN_QUOTE;
    if (first == '`' || first == '"')
        return pass_quoted(text) ? PH_SQL_QUOTED_NAME : PH_SQL_OPEN_QUOTE;
    if (is_word_letter(first)) {
        while (text->at < text->end && is_word_letter(*text->at))
            text->at++;
        return PH_SQL_WORD;
    }
    if (first != PH_SQL_END)
        text->at++;
    return first;
}

char ph_sql_next(ph_sql_text *text)
{
    char first = ph_sql_peek(text);
    const char *start = text->at;
    text->token.kind = pass_token(text, first);
    text->token.spelling = ph_str_between(start, text->at);
    return text->token.kind;
}

int ph_sql_depth_change(ph_sql_token token)
{
    if (token.kind == '(' || token.kind == '[' || token.kind == '{')
        return 1;
    return token.kind == ')' || token.kind == ']' || token.kind == '}' ? -1 : 0;
}

char *ph_sql_add_contents(ph_buf *out, ph_sql_token token)
{
    if (token.kind == PH_SQL_QUOTED_NAME || token.kind == PH_SQL_STRING)
        ph_sql_add_unquoted(out, token.spelling);
    else
        ph_buf_add_str(out, token.spelling);
    return ph_buf_text(out);
}

/* ---- By a grammar ---- */

bool ph_sql_take(ph_sql_text *text, char symbol)
{
    return ph_sql_peek(text) == symbol && ph_sql_next(text);
}

ph_str ph_sql_take_word(ph_sql_text *text)
{
    if (!is_word_letter(ph_sql_peek(text)))
        return PH_STR("");
    ph_sql_next(text);
    return text->token.spelling;
}

bool ph_sql_take_words(ph_sql_text *text, const char *words)
{
    ph_sql_text ahead = *text;
    while (*words) {
        size_t size = strcspn(words, " ");
        ph_str word = ph_sql_take_word(&ahead);
        if (word.size != size || strncasecmp(word.data, words, size) != 0)
            return false;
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
    if (ph_sql_peek(text) == PH_SQL_END)
        return ph_fail(text->error, "expected %s at the end", what);
    ph_buf excerpt = {0};
    ph_buf_add_printable(&excerpt, ph_str_cut(rest_of(text), EXCERPT_SIZE));
    ph_fail(text->error, "expected %s at \"%s\"", what, ph_buf_text(&excerpt));
    ph_buf_done(&excerpt);
    return false;
}

bool ph_sql_expect(ph_sql_text *text, char symbol)
{
    return ph_sql_take(text, symbol) || ph_sql_expected(text, (char[]){'"', symbol, '"', '\0'});
}

/* Digits, with a sign directly before them or none. */
static bool take_integer(ph_sql_text *text, long *value)
{
    bool is_negative = ph_sql_take(text, '-');
    if (!is_negative)
        ph_sql_take(text, '+');
    const char *digits = text->at;
    for (*value = 0; text->at < text->end && ph_is_digit(*text->at); text->at++) {
        if (*value > INT32_MAX) /* no parameter is so large */
            return false;
        *value = *value * 10 + (*text->at - '0');
    }
    if (is_negative)
        *value = -*value;
    return text->at > digits;
}

bool ph_sql_read_integer(ph_sql_text *text, const char *what, long least, long most, long *value)
{
    ph_sql_text ahead = *text;
    if (take_integer(&ahead, value) && *value >= least && *value <= most) {
        *text = ahead;
        return true;
    }
    char *wanted = ph_format("%s from %ld to %ld", what, least, most);
    ph_sql_expected(text, wanted);
    free(wanted);
    return false;
}

/* As ph_sql_next(), but a quote that is left open is a failure. */
static bool read_token(ph_sql_text *text)
{
    ph_sql_text start = *text;
    return ph_sql_next(text) != PH_SQL_OPEN_QUOTE ||
           ph_sql_expected(&start, "a closing quote for the one");
}

bool ph_sql_read_string(ph_sql_text *text, ph_buf *out)
{
    if (ph_sql_peek(text) != '\'')
        return ph_sql_expected(text, "a string in single quotes");
    if (!read_token(text))
        return false;
    ph_sql_add_unquoted(out, text->token.spelling);
    return true;
}

char *ph_sql_read_name(ph_sql_text *text)
{
    ph_sql_text start = *text;
    ph_buf name = {0};
    if (ph_sql_at_name(text)) {
        if (!read_token(text))
            return NULL;
        ph_sql_add_contents(&name, text->token);
    }
    if (name.size > 0 && !memchr(name.data, '\0', name.size))
        return name.data;
    ph_buf_done(&name);
    ph_sql_expected(&start, "a name");
    return NULL;
}

bool ph_sql_skip(ph_sql_text *text)
{
    long depth = 0;
    do {
        ph_sql_text start = *text;
        if (!read_token(text))
            return false;
        if (text->token.kind == PH_SQL_END)
            return ph_sql_expected(text, depth > 0 ? "a closing bracket" : "more");
        depth += ph_sql_depth_change(text->token);
        if (depth < 0) {
            *text = start;
            return ph_sql_expected(text, "no closing bracket");
        }
    } while (depth > 0);
    return true;
}
