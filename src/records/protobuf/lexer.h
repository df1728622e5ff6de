/* The tokens of .proto text. */
#pragma once

#include "model.h"

typedef enum {
    PH_PB_TOKEN_END,
    PH_PB_TOKEN_WORD,
    PH_PB_TOKEN_NUMBER, /* without its sign, and not checked yet */
    PH_PB_TOKEN_STRING, /* the text is what lies between the quotes */
    PH_PB_TOKEN_MARK,   /* one byte of punctuation */
    PH_PB_TOKEN_ERROR,  /* the text says what is wrong; no other token follows */
} ph_pb_token_kind;

/* The current token, and what is left after it. A copy can look ahead. */
typedef struct {
    ph_pb_token_kind kind;
    ph_str text;
    ph_pb_position position;
    ph_str rest;
    ph_pb_position rest_position;
} ph_pb_lexer;

ph_pb_lexer ph_pb_first_token(ph_str text);
void ph_pb_next_token(ph_pb_lexer *lexer);

/* Whether `text` is one word or, if `dotted`, words and dots. */
bool ph_pb_is_name(ph_str text, bool dotted);
/* Adds the bytes that a string's text stands for. False if an escape is not valid. */
PH_MUST_CHECK bool ph_pb_unescape(ph_str text, ph_buf *out);
/* Reads a decimal, hexadecimal or octal integer without a sign. */
PH_MUST_CHECK bool ph_pb_parse_unsigned(ph_str text, uint64_t *value);
