/* A byte stream to the endpoint: TCP, through a proxy if there is one, under TLS. */
#pragma once

#include "endpoint.h"
#include "pubhouse/loop.h"

typedef struct ph_link ph_link;

/* NULL: there may be bytes to read, or room to write. Else the link could not be made. The
 * callback may free the link. */
typedef void ph_link_fn(void *context, const ph_error *error);

ph_link *ph_link_open(ph_loop *loop, ph_http *http, const ph_endpoint *endpoint, ph_ms timeout,
                      ph_link_fn *fn, void *context);
void ph_link_free(ph_link *link);
bool ph_link_is_open(const ph_link *link);

/* Both move as much as they can without waiting, and count it in `*moved` even if they then find
 * the link broken. After a read that fills `into`, read again without waiting for the callback. */
PH_MUST_CHECK bool ph_link_read(ph_link *link, char *into, size_t size, size_t *moved,
                                ph_error *error);
PH_MUST_CHECK bool ph_link_write(ph_link *link, ph_str bytes, size_t *moved, ph_error *error);
