/* Google's Application Default Credentials: finding them, and keeping a token fresh. */
#pragma once

#include "pubhouse/base/http.h"

struct credentials;

/* Looks in Google's order, starting with `file` if that is not NULL. Sends nothing yet. Without
 * `any_universe`, a file for another universe_domain than Google's public one is refused. */
struct credentials *credentials_find(ph_loop *loop, ph_http *http, const char *file,
                                     bool any_universe, ph_error *error);
void credentials_free(struct credentials *credentials);

/* `fn` is called from the loop whenever an attempt to get a token has ended. Failed attempts are
 * repeated, and tokens renewed ahead of time, unasked. Only the first call does anything. */
typedef void credentials_report_fn(void *context);
void credentials_start(struct credentials *credentials, credentials_report_fn *fn, void *context);
/* Until when a late metadata server is waited for, without a failure being reported; or 0. */
ph_ms credentials_expected_by(const struct credentials *credentials);

/* The bearer token, valid until the loop turns. NULL while there is none that has not expired. */
const char *credentials_token(const struct credentials *credentials);
/* Whether the attempt that was last reported has failed, and if so, why. */
bool credentials_have_failed(const struct credentials *credentials, const char **cause);
/* The service refused `token`. If it is still the current one, it is replaced within seconds. */
void credentials_refused(struct credentials *credentials, const char *token);
/* Reads the file again. On failure the credentials in use are kept. Either way the current token
 * serves until there is a new one. */
PH_MUST_CHECK bool credentials_reload(struct credentials *credentials, ph_error *error);

/* Both are valid until the next reload. */
const char *credentials_quota_project(const struct credentials *credentials); /* or NULL */
const char *credentials_description(const struct credentials *credentials);   /* holds no secret */
