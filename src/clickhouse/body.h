/* The body of an INSERT, gathered and compressed a chunk at a time, as the socket takes it. So a
 * batch is never in memory twice, and a large one does not hold up the loop. */
#pragma once

#include "pubhouse/base/loop.h"

/* The caller fills the first four fields, and zeroes the rest. */
typedef struct {
    ph_buf head;
    const ph_str *rows; /* borrowed */
    size_t count;
    size_t skip; /* bytes at the front of each row that are not sent */

    ph_str piece; /* what is left of the head, or of the row before `next_row` */
    size_t next_row;
    bool is_compressed;
    bool has_large_buffer;
} insert_body;

/* `body` must stay in place until the request has ended. */
void body_attach(insert_body *body, ph_request *request, bool compress);
void body_done(insert_body *body);
