/* Rows as the body of a request, gathered and compressed a chunk at a time, as the socket takes
 * them. So a batch is never in memory twice, and a large one does not hold up the loop. */
#pragma once

#include "pubhouse/base/http.h"
#include "pubhouse/ports/storage.h"

struct body;

/* Takes over `head`, which goes before the rows. The rows are borrowed. */
struct body *body_new(ph_buf head, const ph_insert *insert);
void body_free(struct body *body); /* once its request has ended */

/* It is sent either as all of a request, or as a part of a form. */
void body_attach(struct body *body, ph_request *request, bool compress);
void body_attach_to_part(struct body *body, curl_mimepart *part);
