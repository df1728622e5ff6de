/* The tokens of .proto text. */
#pragma once

#include "pubhouse/base.h"

struct proto_position {
    const char *path; /* of an imported file; else NULL */
    unsigned line;    /* from 1; 0 where the schema is not text */
    unsigned column;
};

enum proto_token_kind {
    PROTO_TOKEN_END,
    PROTO_TOKEN_WORD,
    PROTO_TOKEN_NUMBER, /* without its sign, and not checked yet */
    PROTO_TOKEN_STRING, /* the text is what lies between the quotes */
    PROTO_TOKEN_MARK,   /* one byte of punctuation */
    PROTO_TOKEN_ERROR,  /* the text says what is wrong; no other token follows */
};

/* The current token, and what is left after it. A copy can look ahead. */
struct proto_lexer {
    enum proto_token_kind kind;
    ph_str text;
    struct proto_position position;
    ph_str rest;
    struct proto_position rest_position;
};

struct proto_lexer proto_first_token(ph_str text, const char *path);
void proto_next_token(struct proto_lexer *lexer);

/* Takes what comes before the first `separator`, or all, and that separator off a name or path. */
ph_str proto_take_part(ph_str *name, char separator);
/* Whether `text` is one word or, if `dotted`, words and dots. */
bool proto_is_name(ph_str text, bool dotted);
/* Adds the bytes that a string's text stands for. False if an escape is not valid. */
PH_MUST_CHECK bool proto_unescape(ph_str text, ph_buf *out);
/* Reads a decimal, hexadecimal or octal integer without a sign. */
PH_MUST_CHECK bool proto_parse_unsigned(ph_str text, uint64_t *value);
