/* Parses a stream's StreamingPullResponses as their bytes come in. A response can be 10 MB, so it
 * is never buffered whole: only the current message is. */
#pragma once

#include "pubhouse/ports/delivery.h"

#define PH_MAX_RECEIVED_SIZE (21 * PH_MIB) /* Google's clients take 20 MiB */

typedef struct {
    size_t messages;
    bool has_properties;
    ph_properties properties;
} ph_response_summary;

/* All zero is the start of a stream. */
typedef struct {
    ph_buf bytes;
    size_t taken; /* of `bytes` */
    bool in_response;
    size_t response_left;
    ph_response_summary response; /* the current one, so far */
    ph_str message;               /* after PH_PULL_MESSAGE: the ReceivedMessage */
    size_t wanted;     /* the size of the current field, whole or not; 0 if that is not known */
    ph_buf attributes; /* of ph_attribute */
} ph_pull_parser;

typedef enum {
    PH_PULL_INCOMPLETE,
    PH_PULL_MESSAGE, /* comes again until it is taken */
    PH_PULL_RESPONSE_END,
    PH_PULL_MALFORMED,
} ph_pull_state;

void ph_pull_parser_done(ph_pull_parser *parser); /* leaves the start of a stream */
void ph_pull_parser_add(ph_pull_parser *parser, ph_str bytes);
/* Gives the buffer room for just `capacity` bytes, or for those it holds if they are more. */
void ph_pull_parser_resize(ph_pull_parser *parser, size_t capacity);
/* Hands over the buffer, with the message that was just taken. The bytes that wait are kept. */
ph_buf ph_pull_parser_detach(ph_pull_parser *parser);

ph_pull_state ph_pull_parser_next(ph_pull_parser *parser);
/* Decodes the current message, which lasts until the parser is next used. False if it is malformed.
 */
PH_MUST_CHECK bool ph_pull_parser_take(ph_pull_parser *parser, ph_delivery *delivery);

static inline size_t ph_pull_parser_size(const ph_pull_parser *parser)
{
    return parser->bytes.size - parser->taken;
}
