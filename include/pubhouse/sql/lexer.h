/* The tokens of ClickHouse's SQL that types and column lists are made of.
 *
 * Every function first skips white space and comments. One named "take" moves on only if its token
 * is there. Those that must be checked describe a failure in `error`. */
#pragma once

#include "pubhouse/base.h"
#include "pubhouse/sql/quoting.h"

typedef struct {
    const char *at; /* terminated */
    ph_error *error;
    unsigned depth; /* of the types being read */
    bool is_typed;  /* by a person, so an unknown type is a slip, and not a newer server's */
} ph_sql_text;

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
