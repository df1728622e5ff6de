/* A flow is the way from credentials to a bearer token: a chain of steps, each of which is given
 * the token of the step before it. For example:
 *
 *     read a subject token -> exchange it at the security token service -> impersonate
 *
 * Nearly all that passes through here is secret. An error may name a field, but not quote it. */
#pragma once

#include "pubhouse/base/loop.h"

#include <jansson.h>
#include <openssl/evp.h>

#define PH_SCOPE_PUBSUB "https://www.googleapis.com/auth/pubsub"
#define PH_SCOPE_CLOUD "https://www.googleapis.com/auth/cloud-platform"

enum {
    PH_TYPED_SECONDS = 3600, /* how long Google's tokens last, unless something else is agreed */
    PH_MAX_STEPS = 4,        /* the chain above, and a second impersonation */
};

typedef struct {
    char *text;     /* owned */
    ph_ms lifetime; /* from the start of the step; a subject token has none */
} ph_typed;

typedef struct ph_step ph_step;

/* Either `make` is set, or `ask` and `read` are. On failure `token` is untouched. */
typedef struct {
    const char *server; /* whom it asks, for people */
    bool plain_errors;  /* the server knows no secret of ours, so any failure may be quoted */
    bool (*make)(const ph_step *step, ph_typed *token, ph_error *error);
    void (*ask)(const ph_step *step, const char *given, ph_request *request);
    bool (*read)(const ph_step *step, ph_str body, ph_typed *token, ph_error *error);
} ph_step_kind;

struct ph_step {
    const ph_step_kind *kind;
    const json_t *fields; /* its part of the credentials file, checked already; may be NULL */
    const char *scope;    /* what its token is for */
    char *url;            /* owned */
    EVP_PKEY *key;        /* owned */
};

typedef struct {
    json_t *file;    /* NULL for the metadata server */
    char *path;      /* likewise */
    char *origin;    /* the setting or variable that named the file, or where there was none */
    ph_buf identity; /* for people */
    const char *quota_project; /* or NULL */
    const char
        *foreign_universe; /* the file's universe_domain, unless that is Google's public one */
    bool may_be_late;      /* it asks a metadata server that should be there, but may be late */
    ph_step steps[PH_MAX_STEPS];
    size_t step_count;
} ph_flow;

/* ---- flow.c ---- */

ph_flow *ph_flow_find(const char *configured_path, ph_error *error);
ph_flow *ph_flow_load(const char *path, const char *origin, ph_error *error);
void ph_flow_free(ph_flow *flow);
/* `url` is copied, and may be NULL. */
ph_step *ph_flow_add(ph_flow *flow, const ph_step_kind *kind, const json_t *fields,
                     const char *scope, const char *url);
/* Adds the steps of the credentials that an impersonation starts from. */
PH_MUST_CHECK bool ph_flow_add_source(ph_flow *flow, const json_t *fields, ph_error *error);

/* ---- The kinds of credentials ----
 * Each checks `fields`, adds the steps that lead to a token for `scope`, and says who that is. */

typedef bool ph_flow_builder(ph_flow *flow, const json_t *fields, const char *scope,
                             ph_error *error);

ph_flow_builder ph_add_service_account;
ph_flow_builder ph_add_user;
ph_flow_builder ph_add_external_user;
ph_flow_builder ph_add_external_account;
ph_flow_builder ph_add_impersonated_account;
ph_flow_builder ph_add_impersonation; /* only the last step, for an external account too */
void ph_add_metadata_server(ph_flow *flow);

/* ---- oauth.c ---- */

void ph_form_add(ph_buf *form, const char *name, const char *value);
/* Makes `request` a POST of `form`, which it frees. */
void ph_form_post(ph_buf *form, ph_request *request);
/* Sends client_id and client_secret as HTTP basic authentication. */
void ph_identify_client(const json_t *fields, ph_request *request);
bool ph_read_oauth_token(const ph_step *step, ph_str body, ph_typed *token, ph_error *error);

/* ---- fields.c ---- */

/* `text` without a byte order mark and without white space around it. */
ph_str ph_trim_file(ph_str text);
/* Whether `text` is all visible ASCII, and so can go in a header. */
bool ph_is_word(const char *text);
json_t *ph_parse_object(ph_str text, ph_error *error);
/* NULL unless the field is a string that is not empty. */
const char *ph_field_text(const json_t *fields, const char *name);
/* A number, bare or quoted; `otherwise` if the field is missing, and 0 if it is anything else. */
double ph_field_number(const json_t *fields, const char *name, double otherwise);
/* The universe_domain, if it is another than Google's public one; else NULL. */
const char *ph_foreign_universe(const json_t *fields);
PH_MUST_CHECK bool ph_require_text(const json_t *fields, const char *name, ph_error *error);
PH_MUST_CHECK bool ph_require_url(const json_t *fields, const char *name, ph_error *error);

/* ---- reply.c ---- */

/* Takes the bearer token in the field `name` of a server's reply. */
PH_MUST_CHECK bool ph_take_bearer(const json_t *reply, const char *name, ph_ms lifetime,
                                  ph_typed *token, ph_error *error);
/* The token in the response to `step`, or an error that names the server and the cause. */
PH_MUST_CHECK bool ph_read_response(const ph_step *step, const char *given,
                                    const ph_response *response, ph_typed *token, ph_error *error);
/* Whether the same request may well succeed in a moment. */
bool ph_is_transient(const ph_response *response);
