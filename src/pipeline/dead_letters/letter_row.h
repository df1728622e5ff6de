/* Makes a dead letter's row for the dead-letter table. */
#pragma once

#include "pubhouse/convert.h"
#include "trace.h"

/* Set the first member, and leave the rest zero. */
struct letter_encoder {
    struct trace_settings trace;
    ph_document *document;
    ph_buf json;
};

void letter_encoder_done(struct letter_encoder *encoder);

/* As ph_convert(), with a converter from ph_dead_letter_converter(). */
ph_convert_result letter_encode(struct letter_encoder *encoder, ph_converter *converter,
                                const struct message *message, size_t row_limit, ph_buf *row,
                                ph_refusal *refusal);
