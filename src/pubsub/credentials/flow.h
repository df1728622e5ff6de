/* A flow is the way from credentials to a bearer token: a chain of steps, each of which is given
 * the token of the step before it. For example:
 *
 *     read a subject token -> exchange it at the security token service -> impersonate
 *
 * Nearly all that passes through here is secret. An error may name a field, but not quote it. */
#pragma once

#include "pubhouse/base/http.h"

#include <jansson.h>
#include <openssl/evp.h>

#define SCOPE_PUBSUB "https://www.googleapis.com/auth/pubsub"
#define SCOPE_CLOUD "https://www.googleapis.com/auth/cloud-platform"

enum {
    TOKEN_SECONDS = 3600, /* how long Google's tokens last, unless something else is agreed */
    MAX_STEPS = 4,        /* the chain above, and a second impersonation */
};

struct auth_token {
    char *text;     /* owned */
    ph_ms lifetime; /* from the start of the step; a subject token has none */
};

struct auth_step;

/* Either `make` is set, or `ask` and `read` are. On failure `token` is untouched. */
struct auth_step_kind {
    const char *server; /* whom it asks, for people */
    bool plain_errors;  /* the server knows no secret of ours, so any failure may be quoted */
    bool (*make)(const struct auth_step *step, struct auth_token *token, ph_error *error);
    void (*ask)(const struct auth_step *step, const char *given, ph_request *request);
    bool (*read)(const struct auth_step *step, ph_str body, struct auth_token *token,
                 ph_error *error);
};

struct auth_step {
    const struct auth_step_kind *kind;
    const json_t *fields; /* its part of the credentials file, checked already; may be NULL */
    const char *scope;    /* what its token is for */
    char *url;            /* owned */
    EVP_PKEY *key;        /* owned */
};

struct auth_flow {
    json_t *file;    /* NULL for the metadata server */
    char *path;      /* likewise */
    char *origin;    /* the setting or variable that named the file, or where there was none */
    ph_buf identity; /* for people */
    const char *quota_project;    /* or NULL */
    const char *foreign_universe; /* its universe_domain, unless that is Google's public one */
    bool may_be_late; /* it asks a metadata server that should be there, but may be late */
    struct auth_step steps[MAX_STEPS];
    size_t step_count;
};

void auth_flow_free(struct auth_flow *flow);
/* `url` is copied, and may be NULL. */
struct auth_step *auth_flow_add(struct auth_flow *flow, const struct auth_step_kind *kind,
                                const json_t *fields, const char *scope, const char *url);

/* ---- The fields of a credentials file or of a reply ---- */

/* `text` without a byte order mark and without white space around it. */
ph_str auth_trim_file(ph_str text);
/* Whether `text` is all visible ASCII, and so can go in a header. */
bool auth_fits_header(const char *text);
json_t *auth_parse_object(ph_str text, ph_error *error);
/* NULL unless the field is a string that is not empty. */
const char *auth_field_text(const json_t *fields, const char *name);
/* A number, bare or quoted; `otherwise` if the field is missing, and 0 if it is anything else. */
double auth_field_number(const json_t *fields, const char *name, double otherwise);
/* The universe_domain, if it is another than Google's public one; else NULL. */
const char *auth_foreign_universe(const json_t *fields);
PH_MUST_CHECK bool auth_require_text(const json_t *fields, const char *name, ph_error *error);
PH_MUST_CHECK bool auth_require_url(const json_t *fields, const char *name, ph_error *error);

/* ---- A token server's reply ---- */

/* Takes the bearer token in the field `name` of a server's reply. */
PH_MUST_CHECK bool auth_take_bearer(const json_t *reply, const char *name, ph_ms lifetime,
                                    struct auth_token *token, ph_error *error);
/* The `read` of a step whose reply is an OAuth access token. */
bool auth_read_oauth_token(const struct auth_step *step, ph_str body, struct auth_token *token,
                           ph_error *error);
/* The token in the response to `step`, or an error that names the server and the cause. */
PH_MUST_CHECK bool auth_read_response(const struct auth_step *step, const char *given,
                                      const ph_response *response, struct auth_token *token,
                                      ph_error *error);
/* Whether the same request may well succeed in a moment. */
bool auth_is_transient(const ph_response *response);
