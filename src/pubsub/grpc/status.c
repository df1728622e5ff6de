#include "status.h"

#include "pubhouse/base/base64.h"
#include "pubhouse/base/protobuf.h"
#include "pubhouse/records/message.h"

#include <arpa/inet.h>
#include <curl/curl.h>

#define MAX_MESSAGE_SIZE 500 /* leaves room in an error for the advice that follows it */
#define ROUTINE_FAILURES 2
#define OUTAGE_GRACE (3 * PH_SECOND) /* a shorter outage is not reported */

/* Field numbers, from google/rpc and google/protobuf/any.proto. */
enum {
    STATUS_DETAIL = 3,
    ANY_TYPE = 1,
    ANY_VALUE = 2,
    ERROR_INFO_METADATA = 3,
};

static const char *const code_names[] = {
    "OK",
    "CANCELLED",
    "UNKNOWN",
    "INVALID_ARGUMENT",
    "DEADLINE_EXCEEDED",
    "NOT_FOUND",
    "ALREADY_EXISTS",
    "PERMISSION_DENIED",
    "RESOURCE_EXHAUSTED",
    "FAILED_PRECONDITION",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNIMPLEMENTED",
    "INTERNAL",
    "UNAVAILABLE",
    "DATA_LOSS",
    "UNAUTHENTICATED",
};

/* Up to three digits; anything else gives `otherwise`. */
static unsigned small_number(ph_str text, unsigned otherwise)
{
    if (text.size == 0 || text.size > 3)
        return otherwise;
    unsigned number = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (!ph_is_digit(text.data[i]))
            return otherwise;
        number = number * 10 + (unsigned)(text.data[i] - '0');
    }
    return number;
}

static void read_message(ph_str encoded, ph_error *message)
{
    if (encoded.size == 0)
        return;
    int size = 0;
    char *text = ph_must(curl_easy_unescape(NULL, encoded.data, (int)encoded.size, &size));
    ph_buf line = {0};
    ph_buf_add_printable(&line, (ph_str){text, (size_t)size});
    line.size = ph_str_cut(ph_buf_str(&line), MAX_MESSAGE_SIZE).size;
    ph_fail(message, "%s", ph_buf_text(&line));
    ph_buf_done(&line);
    curl_free(text);
}

void grpc_headers_add(struct grpc_headers *headers, ph_str name, ph_str value)
{
    if (ph_str_is(name, ":status")) {
        headers->http_status = small_number(value, 0);
    } else if (ph_str_is(name, "grpc-status")) {
        unsigned code = small_number(value, GRPC_UNKNOWN);
        headers->code = code < PH_COUNT(code_names) ? (enum grpc_code)code : GRPC_UNKNOWN;
        headers->has_code = true;
    } else if (ph_str_is(name, "grpc-message")) {
        read_message(value, &headers->message);
    } else if (ph_str_is(name, "grpc-status-details-bin")) {
        headers->details.size = 0;
        if (!ph_base64_decode(value, &headers->details))
            headers->details.size = 0;
    }
}

/* The code for an answer without one, which comes from a proxy or a front end. Only its refusals
 * of the credentials count; anything else may pass, and is retried. */
static enum grpc_code code_of_http(unsigned http_status)
{
    switch (http_status) {
    case 401:
        return GRPC_UNAUTHENTICATED;
    case 403:
        return GRPC_PERMISSION_DENIED;
    default:
        return GRPC_UNAVAILABLE;
    }
}

void grpc_headers_to_status(struct grpc_headers *headers, struct grpc_status *status)
{
    *status = (struct grpc_status){.code = headers->code, .details = headers->details};
    headers->details = (ph_buf){0};
    const char *message = headers->message.text;
    if (headers->has_code) {
        ph_fail(&status->cause, "%s%s%s", code_names[status->code], *message ? ": " : "", message);
    } else {
        status->code = code_of_http(headers->http_status);
        ph_fail(&status->cause, "the answer (HTTP %u) has no gRPC status", headers->http_status);
    }
}

static void add_metadata(ph_str error_info, ph_buf *out)
{
    ph_proto_reader reader = {.rest = error_info};
    for (ph_proto_field field; ph_proto_next(&reader, &field);) {
        ph_attribute entry;
        if (field.number == ERROR_INFO_METADATA &&
            ph_proto_read_entry(field.bytes, &entry.name, &entry.value))
            ph_buf_add(out, &entry, sizeof entry);
    }
}

void grpc_status_metadata(const struct grpc_status *status, ph_buf *out)
{
    ph_proto_reader reader = {.rest = ph_buf_str(&status->details)};
    for (ph_proto_field field; ph_proto_next(&reader, &field);)
        if (field.number == STATUS_DETAIL &&
            ph_str_equal(ph_proto_find(field.bytes, ANY_TYPE).bytes,
                         PH_STR("type.googleapis.com/google.rpc.ErrorInfo")))
            add_metadata(ph_proto_find(field.bytes, ANY_VALUE).bytes, out);
}

bool grpc_status_is_transient(const struct grpc_status *status)
{
    switch (status->code) {
    case GRPC_OK:
    case GRPC_CANCELLED:
    case GRPC_UNKNOWN:
    case GRPC_DEADLINE_EXCEEDED:
    case GRPC_RESOURCE_EXHAUSTED:
    case GRPC_ABORTED:
    case GRPC_INTERNAL:
    case GRPC_UNAVAILABLE:
    case GRPC_UNAUTHENTICATED: /* the token is being replaced */
        return true;
    default:
        return false;
    }
}

void grpc_status_summarize(const struct grpc_status *status, ph_error *error)
{
    enum grpc_code code = status->code;
    bool is_about_access = code == GRPC_NOT_FOUND || code == GRPC_PERMISSION_DENIED ||
                           code == GRPC_FAILED_PRECONDITION;
    bool is_outage =
        status->unreachable || (grpc_status_is_transient(status) && code != GRPC_UNKNOWN);
    if (!is_about_access && !is_outage)
        ph_summarize(error, "%s: its text may quote the messages, so only logValues shows it",
                     code_names[code]);
}

static bool is_routine(const struct grpc_status *status)
{
    return grpc_status_is_transient(status) && status->code != GRPC_RESOURCE_EXHAUSTED;
}

bool grpc_status_needs_warning(const struct grpc_status *status, unsigned failures)
{
    return !is_routine(status) || status->unreachable || failures > ROUTINE_FAILURES;
}

ph_ms grpc_status_backoff(const struct grpc_status *status, unsigned failures,
                          uint64_t *random_state)
{
    if (is_routine(status))
        return ph_backoff(100, 5 * PH_SECOND, failures, random_state);
    return ph_backoff(PH_SECOND, 10 * PH_SECOND, failures, random_state);
}

ph_error grpc_status_explain(const struct grpc_status *status, const struct grpc_resource *resource)
{
    ph_error error = status->cause;
    const char *cause = status->cause.text;
    if (status->unreachable)
        return error;
    if (status->code == GRPC_NOT_FOUND)
        ph_fail(&error, "the %s %s does not exist (%s); check %s", resource->kind, resource->name,
                cause, resource->setting);
    else if (status->code == GRPC_PERMISSION_DENIED)
        ph_fail(&error,
                "no permission on the %s %s (%s); grant %s, or check %s and credentialsFile",
                resource->kind, resource->name, cause, resource->role, resource->setting);
    else if (status->code == GRPC_UNAUTHENTICATED)
        ph_fail(&error, "Pub/Sub refused the credentials (%s); check credentialsFile", cause);
    else if (!grpc_status_is_transient(status))
        ph_fail(&error, "the %s %s cannot be used (%s); check %s", resource->kind, resource->name,
                cause, resource->setting);
    return error;
}

void grpc_outage_note(struct grpc_outage *outage, const ph_error *cause)
{
    if (!outage->since)
        outage->since = ph_now();
    outage->cause = *cause;
}

const char *grpc_outage_cause(const struct grpc_outage *outage)
{
    bool lasts = outage->since && ph_now() - outage->since >= OUTAGE_GRACE;
    return lasts ? outage->cause.text : NULL;
}

bool grpc_read_prefix(const char *prefix, size_t *size)
{
    uint32_t big_endian;
    memcpy(&big_endian, prefix + 1, sizeof big_endian);
    *size = ntohl(big_endian);
    return prefix[0] == 0;
}
