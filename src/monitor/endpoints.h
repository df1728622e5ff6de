/* A read-only HTTP server on the event loop. */
#pragma once

#include "pubhouse/base/loop.h"

struct endpoints;

struct page {
    unsigned status; /* HTTP's */
    bool is_json;
    ph_buf body;
};

typedef struct page endpoints_page_fn(void *context, const char *path);

/* `address` is HOST:PORT. Logs where it listens, since port 0 picks a free one. */
struct endpoints *endpoints_new(ph_loop *loop, const char *address, endpoints_page_fn *page,
                                void *context, ph_error *error);
PH_MUST_CHECK bool endpoints_can_listen(const char *address, ph_error *error);
void endpoints_free(struct endpoints *self); /* takes NULL */
