/* How a gRPC call ended. */
#pragma once

#include "pubhouse/base.h"

#define PH_GRPC_PREFIX_SIZE 5 /* before each message: a flag byte, then its size */

typedef enum {
    PH_GRPC_OK,
    PH_GRPC_CANCELLED,
    PH_GRPC_UNKNOWN,
    PH_GRPC_INVALID_ARGUMENT,
    PH_GRPC_DEADLINE_EXCEEDED,
    PH_GRPC_NOT_FOUND,
    PH_GRPC_ALREADY_EXISTS,
    PH_GRPC_PERMISSION_DENIED,
    PH_GRPC_RESOURCE_EXHAUSTED,
    PH_GRPC_FAILED_PRECONDITION,
    PH_GRPC_ABORTED,
    PH_GRPC_OUT_OF_RANGE,
    PH_GRPC_UNIMPLEMENTED,
    PH_GRPC_INTERNAL,
    PH_GRPC_UNAVAILABLE,
    PH_GRPC_DATA_LOSS,
    PH_GRPC_UNAUTHENTICATED,
} ph_grpc_code;

typedef struct {
    ph_grpc_code code;
    bool unreachable; /* there was no connection, or no token, to make the call with */
    ph_error cause;
    ph_buf details; /* an encoded google.rpc.Status, or nothing */
} ph_status;

/* The headers and trailers of a response. All zero before the first. */
typedef struct {
    unsigned http_status;
    bool has_code;
    ph_grpc_code code;
    ph_error message;
    ph_buf details;
} ph_headers;

void ph_headers_add(ph_headers *headers, ph_str name, ph_str value);
/* What a response that has ended says. The status takes the details over. */
void ph_headers_to_status(ph_headers *headers, ph_status *status);

/* Adds the metadata of the status's ErrorInfo to `out`, as an array of ph_attribute. */
void ph_status_metadata(const ph_status *status, ph_buf *out);
/* Whether the same call may well succeed a moment later. */
bool ph_status_is_transient(const ph_status *status);
/* For a call that carried messages: gives `error` a summary, unless the status is of an outage or
 * of access, and so cannot quote them. */
void ph_status_summarize(const ph_status *status, ph_error *error);
/* Whether it is more than routine, after `failures` in a row. */
bool ph_status_needs_warning(const ph_status *status, unsigned failures);
/* The wait before the next try, after `failures` in a row. */
ph_ms ph_status_backoff(const ph_status *status, unsigned failures, uint64_t *random_state);

/* What a call is about, for routing and for error messages. */
typedef struct {
    const char *kind;  /* "subscription", "topic" or "schema" */
    const char *field; /* of the request, that holds the name */
    const char *name;
    const char *setting;
    const char *role;
} ph_resource;

/* The cause, and what to look at. */
ph_error ph_status_explain(const ph_status *status, const ph_resource *resource);

/* The size that a message's prefix gives. False if it is compressed, which we never allow. */
PH_MUST_CHECK bool ph_grpc_read_prefix(const char *prefix, size_t *size);
