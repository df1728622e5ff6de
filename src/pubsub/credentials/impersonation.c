/* Acting as a service account, through the IAM Credentials API's generateAccessToken. */
#include "flow.h"

#include <stdlib.h>
#include <time.h>

#define URL_FIELD "service_account_impersonation_url"

enum {
    MAX_LIFETIME_SECONDS = 12 * 3600, /* the API's limit */
};

static double lifetime_seconds(const json_t *fields)
{
    return ph_field_number(json_object_get(fields, "service_account_impersonation"),
                           "token_lifetime_seconds", PH_TYPED_SECONDS);
}

static void ask_to_impersonate(const ph_step *step, const char *source_token, ph_request *request)
{
    json_t *delegates = json_object_get(step->fields, "delegates");
    json_t *fields = ph_must(json_pack(
        "{sO* s[s] so}", "delegates", json_is_array(delegates) ? delegates : NULL, "scope",
        step->scope, "lifetime", json_sprintf("%.0fs", lifetime_seconds(step->fields))));
    char *body = ph_must(json_dumps(fields, JSON_COMPACT));
    char *bearer = ph_format("Bearer %s", source_token);
    ph_request_header(request, "Authorization", bearer);
    ph_request_header(request, "Content-Type", "application/json");
    curl_easy_setopt(ph_request_curl(request), CURLOPT_COPYPOSTFIELDS, body);
    free(bearer);
    free(body);
    json_decref(fields);
}

/* RFC 3339. A fraction of a second is dropped, which errs on the safe side. */
static bool parse_time(const char *text, ph_ms *wall)
{
    struct tm parts = {0};
    text = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
    if (!text || !strptime(text + strspn(text, ".0123456789"), "%z", &parts))
        return false;
    long offset = parts.tm_gmtoff; /* timegm() clears it */
    *wall = (timegm(&parts) - offset) * PH_SECOND;
    return true;
}

static bool take_token(const ph_step *step, const json_t *reply, ph_typed *token, ph_error *error)
{
    const char *text = ph_field_text(reply, "expireTime");
    ph_ms expiry;
    if (!text || !parse_time(text, &expiry))
        return ph_fail(error, "expireTime is missing or not a time");
    ph_ms lifetime = expiry - ph_wall_now();
    if (lifetime <= 0)
        return ph_fail(error, "the token expired at %s; check this machine's clock",
                       ph_format_time(expiry).text);
    /* By a clock that is behind, it would seem to last longer than was asked. */
    ph_ms asked = (ph_ms)lifetime_seconds(step->fields) * PH_SECOND;
    return ph_take_bearer(reply, "accessToken", PH_MIN(lifetime, asked), token, error);
}

static bool read_token(const ph_step *step, ph_str body, ph_typed *token, ph_error *error)
{
    json_t *reply = ph_parse_object(body, error);
    bool good = reply && take_token(step, reply, token, error);
    json_decref(reply);
    return good;
}

static const ph_step_kind impersonation = {
    .server = "the impersonation service",
    .ask = ask_to_impersonate,
    .read = read_token,
};

bool ph_add_impersonation(ph_flow *flow, const json_t *fields, const char *scope, ph_error *error)
{
    if (!ph_require_url(fields, URL_FIELD, error))
        return false;
    double seconds = lifetime_seconds(fields);
    if (seconds < 1 || seconds > MAX_LIFETIME_SECONDS)
        return ph_fail(error, "token_lifetime_seconds must be from 1 to %d", MAX_LIFETIME_SECONDS);

    const char *url = ph_field_text(fields, URL_FIELD);
    ph_flow_add(flow, &impersonation, fields, scope, url);
    const char *account = strrchr(url, '/') + 1; /* .../serviceAccounts/EMAIL:generateAccessToken */
    ph_buf_printf(&flow->identity, " acting as %.*s", (int)strcspn(account, ":?"), account);
    return true;
}

bool ph_add_impersonated_account(ph_flow *flow, const json_t *fields, const char *scope,
                                 ph_error *error)
{
    if (!ph_flow_add_source(flow, json_object_get(fields, "source_credentials"), error))
        return ph_fail_within(error, "source_credentials");
    return ph_add_impersonation(flow, fields, scope, error);
}
