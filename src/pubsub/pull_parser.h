/* Parses a stream's StreamingPullResponses as their bytes come in. A response can be 10 MB, so it
 * is never buffered whole: only the current message is. */
#pragma once

#include "pubhouse/ports/delivery.h"

#define MAX_RECEIVED_SIZE (21 * PH_MIB) /* Google's clients take 20 MiB */

struct pull_response {
    size_t messages;
    bool has_properties;
    ph_properties properties;
};

/* All zero is the start of a stream. */
struct pull_parser {
    ph_buf bytes;
    size_t taken; /* of `bytes` */
    bool in_response;
    size_t response_left;
    struct pull_response response; /* the current one, so far */
    ph_str message;                /* after PULL_MESSAGE: the ReceivedMessage */
    size_t wanted;     /* the size of the current field, whole or not; 0 if that is not known */
    ph_buf attributes; /* of ph_attribute */
};

enum pull_state {
    PULL_INCOMPLETE,
    PULL_MESSAGE, /* comes again until it is taken */
    PULL_RESPONSE_END,
    PULL_MALFORMED,
};

void pull_parser_done(struct pull_parser *parser); /* leaves the start of a stream */
void pull_parser_add(struct pull_parser *parser, ph_str bytes);
/* Gives the buffer room for just `capacity` bytes, or for those it holds if they are more. */
void pull_parser_resize(struct pull_parser *parser, size_t capacity);
/* Hands over the buffer, with the message that was just taken. The bytes that wait are kept. */
ph_buf pull_parser_detach(struct pull_parser *parser);

enum pull_state pull_parser_next(struct pull_parser *parser);
/* Decodes the current message, which lasts until the parser is next used. False if it is
 * malformed. */
PH_MUST_CHECK bool pull_parser_take(struct pull_parser *parser, ph_delivery *delivery);

static inline size_t pull_parser_size(const struct pull_parser *parser)
{
    return parser->bytes.size - parser->taken;
}
