/* The tokens of ClickHouse's SQL.
 *
 * Every function first skips white space and comments. One named "take" moves on only if its token
 * is there. Those that must be checked describe a failure in `error`. To look ahead, read from a
 * copy of the text. */
#pragma once

#include "pubhouse/base.h"

/* Kinds of token. Any other token is one byte, which is its kind. */
enum {
    PH_SQL_END = '\0',
    PH_SQL_WORD = 'w', /* or a whole number */
    PH_SQL_QUOTED_NAME = '`',
    PH_SQL_STRING = '\'',
    PH_SQL_OPEN_QUOTE = 'q', /* a quote that is never closed, with all that follows it */
};

typedef struct {
    char kind;
    ph_str spelling;
} ph_sql_token;

typedef struct {
    const char *at;
    const char *end;
    ph_sql_token token; /* what ph_sql_next() has read last */
    ph_error *error;
    unsigned depth; /* of the types being read */
    bool is_typed;  /* by a person, so an unknown type is a slip, and not a newer server's */
} ph_sql_text;

/* `error` may be NULL if no function that must be checked is used. */
ph_sql_text ph_sql_text_of(ph_str sql, ph_error *error);

/* ---- Token by token, for finding something in what the server prints ---- */

/* Reads the next token, and returns its kind. */
char ph_sql_next(ph_sql_text *text);

/* In this letter case, since the server prints keywords in capitals. */
static inline bool ph_sql_is_word(ph_sql_token token, const char *word)
{
    return token.kind == PH_SQL_WORD && ph_str_is(token.spelling, word);
}

static inline bool ph_sql_is_name(ph_sql_token token)
{
    return token.kind == PH_SQL_WORD || token.kind == PH_SQL_QUOTED_NAME;
}

/* 1 for an opening bracket of any shape, -1 for a closing one, and else 0. */
int ph_sql_depth_change(ph_sql_token token);
/* Adds the token without its quotes and escapes, and returns all of `out`, terminated. */
char *ph_sql_add_contents(ph_buf *out, ph_sql_token token);

/* ---- By a grammar ---- */

/* The next character; zero at the end. */
char ph_sql_peek(ph_sql_text *text);
bool ph_sql_take(ph_sql_text *text, char symbol);
/* Takes whole words in any letter case: "NOT NULL". */
bool ph_sql_take_words(ph_sql_text *text, const char *words);
/* Takes a word that is not quoted. Empty if there is none. */
ph_str ph_sql_take_word(ph_sql_text *text);
/* Whether a name, quoted or not, comes next. */
bool ph_sql_at_name(ph_sql_text *text);
/* Takes a comma, and says whether an item follows, since a comma may also end a list. */
bool ph_sql_list_goes_on(ph_sql_text *text);

/* Fails with "expected WHAT at ...". */
bool ph_sql_expected(ph_sql_text *text, const char *what);
PH_MUST_CHECK bool ph_sql_expect(ph_sql_text *text, char symbol);
PH_MUST_CHECK bool ph_sql_read_integer(ph_sql_text *text, const char *what, long least, long most,
                                       long *value);
/* Adds the contents of a 'string' to `out`. */
PH_MUST_CHECK bool ph_sql_read_string(ph_sql_text *text, ph_buf *out);
/* A word, or a name in backquotes or double quotes. The caller frees it. NULL on failure. */
char *ph_sql_read_name(ph_sql_text *text);
/* Skips a word, a symbol, something quoted, or brackets with all that they hold. */
PH_MUST_CHECK bool ph_sql_skip(ph_sql_text *text);
