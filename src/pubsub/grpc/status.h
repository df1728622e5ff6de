/* How a gRPC call ended, and what that means for the next. */
#pragma once

#include "pubhouse/base.h"

#define GRPC_PREFIX_SIZE 5 /* before each message: a flag byte, then its size */

enum grpc_code {
    GRPC_OK,
    GRPC_CANCELLED,
    GRPC_UNKNOWN,
    GRPC_INVALID_ARGUMENT,
    GRPC_DEADLINE_EXCEEDED,
    GRPC_NOT_FOUND,
    GRPC_ALREADY_EXISTS,
    GRPC_PERMISSION_DENIED,
    GRPC_RESOURCE_EXHAUSTED,
    GRPC_FAILED_PRECONDITION,
    GRPC_ABORTED,
    GRPC_OUT_OF_RANGE,
    GRPC_UNIMPLEMENTED,
    GRPC_INTERNAL,
    GRPC_UNAVAILABLE,
    GRPC_DATA_LOSS,
    GRPC_UNAUTHENTICATED,
};

struct grpc_status {
    enum grpc_code code;
    bool unreachable; /* there was no connection, or no token, to make the call with */
    ph_error cause;
    ph_buf details; /* an encoded google.rpc.Status, or nothing */
};

/* The headers and trailers of a response. All zero before the first. */
struct grpc_headers {
    unsigned http_status;
    bool has_code;
    enum grpc_code code;
    ph_error message;
    ph_buf details;
};

void grpc_headers_add(struct grpc_headers *headers, ph_str name, ph_str value);
/* What a response that has ended says. The status takes the details over. */
void grpc_headers_to_status(struct grpc_headers *headers, struct grpc_status *status);

/* Adds the metadata of the status's ErrorInfo to `out`, as an array of ph_attribute. */
void grpc_status_metadata(const struct grpc_status *status, ph_buf *out);
/* Whether the same call may well succeed a moment later. */
bool grpc_status_is_transient(const struct grpc_status *status);
/* For a call that carried messages: gives `error` a summary, unless the status is of an outage or
 * of access, and so cannot quote them. */
void grpc_status_summarize(const struct grpc_status *status, ph_error *error);
/* Whether it is more than routine, after `failures` in a row. */
bool grpc_status_needs_warning(const struct grpc_status *status, unsigned failures);
/* The wait before the next try, after `failures` in a row. */
ph_ms grpc_status_backoff(const struct grpc_status *status, unsigned failures,
                          uint64_t *random_state);

/* What a call is about, for routing and for error messages. */
struct grpc_resource {
    const char *kind;  /* "subscription", "topic" or "schema" */
    const char *field; /* of the request, that holds the name */
    const char *name;
    const char *setting;
    const char *role;
};

/* The cause, and what to look at. */
ph_error grpc_status_explain(const struct grpc_status *status,
                             const struct grpc_resource *resource);

/* A run of failed calls. All zero: there is none. */
struct grpc_outage {
    ph_ms since;
    ph_error cause; /* of the latest failure */
};

void grpc_outage_note(struct grpc_outage *outage, const ph_error *cause);
/* The latest cause, once the outage has lasted a few seconds; else NULL. */
const char *grpc_outage_cause(const struct grpc_outage *outage);

static inline void grpc_outage_end(struct grpc_outage *outage)
{
    outage->since = 0;
}

/* The size that a message's prefix gives. False if it is compressed, which we never allow. */
PH_MUST_CHECK bool grpc_read_prefix(const char *prefix, size_t *size);
