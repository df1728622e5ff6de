/* Google's Application Default Credentials: finding them, and keeping a token fresh. */
#pragma once

#include "pubhouse/base/loop.h"

typedef struct ph_credentials ph_credentials;

/* Looks in Google's order, starting with `file` if that is not NULL. Sends nothing yet. Without
 * `any_universe`, a file for another universe_domain than Google's public one is refused. */
ph_credentials *ph_credentials_find(ph_loop *loop, ph_http *http, const char *file,
                                    bool any_universe, ph_error *error);
void ph_credentials_free(ph_credentials *credentials);

/* `fn` is called from the loop whenever an attempt to get a token has ended: with NULL, or with
 * why it failed. Failed attempts are repeated, and tokens renewed ahead of time, unasked. */
typedef void ph_token_fn(void *context, const ph_error *error);
void ph_credentials_start(ph_credentials *credentials, ph_token_fn *fn, void *context);
/* Until when a late metadata server is waited for, without a failure being reported; or 0. */
ph_ms ph_credentials_expected_by(const ph_credentials *credentials);

/* The bearer token, valid until the loop turns. NULL while there is none that has not expired. */
const char *ph_credentials_token(const ph_credentials *credentials);
/* The service refused `token`. If it is still the current one, it is replaced within seconds. */
void ph_credentials_refused(ph_credentials *credentials, const char *token);
/* Reads the file again. On failure the credentials in use are kept. Either way the current token
 * serves until there is a new one. */
PH_MUST_CHECK bool ph_credentials_reload(ph_credentials *credentials, ph_error *error);

/* Both are valid until the next reload. */
const char *ph_credentials_quota_project(const ph_credentials *credentials); /* or NULL */
const char *ph_credentials_description(const ph_credentials *credentials);   /* holds no secret */
