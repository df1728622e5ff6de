/* OAuth access tokens: for a user's refresh token (AIP-4113), and from the metadata server
 * (AIP-4115). */
#include "flow.h"

#include <stdlib.h>

#define GOOGLE_TOKEN_URL "https://oauth2.googleapis.com/token"
#define METADATA_HOST "metadata.google.internal"
#define METADATA_PATH "/computeMetadata/v1/instance/service-accounts/default/token"
#define PRODUCT_NAME_FILE "/sys/class/dmi/id/product_name"

enum {
    METADATA_CONNECT_SECONDS = 3, /* it is on this machine, or there is none */
    MAX_TOKEN_SECONDS = 24 * 3600,
};

void ph_form_add(ph_buf *form, const char *name, const char *value)
{
    ph_buf_printf(form, "%s%s=", form->size ? "&" : "", name);
    ph_buf_add_url_encoded(form, ph_str_of(value));
}

void ph_form_post(ph_buf *form, ph_request *request)
{
    curl_easy_setopt(ph_request_curl(request), CURLOPT_COPYPOSTFIELDS, ph_buf_text(form));
    ph_buf_done(form);
}

void ph_identify_client(const json_t *fields, ph_request *request)
{
    CURL *curl = ph_request_curl(request);
    curl_easy_setopt(curl, CURLOPT_USERNAME, ph_field_text(fields, "client_id"));
    curl_easy_setopt(curl, CURLOPT_PASSWORD, ph_field_text(fields, "client_secret"));
}

bool ph_read_oauth_token(const ph_step *step, ph_str body, ph_typed *token, ph_error *error)
{
    (void)step;
    json_t *reply = ph_parse_object(body, error);
    if (!reply)
        return false;
    double seconds =
        PH_MIN(ph_field_number(reply, "expires_in", PH_TYPED_SECONDS), (double)MAX_TOKEN_SECONDS);
    bool good = seconds > 0 ? ph_take_bearer(reply, "access_token", (ph_ms)(seconds * PH_SECOND),
                                             token, error)
                            : ph_fail(error, "by its expires_in, the token has expired already");
    json_decref(reply);
    return good;
}

/* ---- Users ---- */

static bool require_grant(const json_t *fields, ph_error *error)
{
    return ph_require_text(fields, "client_id", error) &&
           ph_require_text(fields, "client_secret", error) &&
           ph_require_text(fields, "refresh_token", error);
}

static ph_buf refresh_form(const ph_step *step)
{
    ph_buf form = {0};
    ph_form_add(&form, "grant_type", "refresh_token");
    ph_form_add(&form, "refresh_token", ph_field_text(step->fields, "refresh_token"));
    return form;
}

static void ask_as_user(const ph_step *step, const char *given, ph_request *request)
{
    (void)given;
    ph_buf form = refresh_form(step);
    ph_form_add(&form, "client_id", ph_field_text(step->fields, "client_id"));
    ph_form_add(&form, "client_secret", ph_field_text(step->fields, "client_secret"));
    ph_form_post(&form, request);
}

static const ph_step_kind user_refresh = {
    .server = "the token server",
    .ask = ask_as_user,
    .read = ph_read_oauth_token,
};

bool ph_add_user(ph_flow *flow, const json_t *fields, const char *scope, ph_error *error)
{
    const char *url = ph_field_text(fields, "token_uri");
    if (!require_grant(fields, error) || (url && !ph_require_url(fields, "token_uri", error)))
        return false;
    if (!url && ph_foreign_universe(fields))
        return ph_fail(error, "token_uri is missing, and Google's token server does not serve "
                              "this universe_domain");
    ph_flow_add(flow, &user_refresh, fields, scope, url ? url : GOOGLE_TOKEN_URL);
    const char *account = ph_field_text(fields, "account");
    ph_buf_printf(&flow->identity, "user %s", account ? account : "credentials");
    return true;
}

static void ask_as_external_user(const ph_step *step, const char *given, ph_request *request)
{
    (void)given;
    ph_buf form = refresh_form(step);
    ph_form_post(&form, request);
    ph_identify_client(step->fields, request);
}

static const ph_step_kind external_user_refresh = {
    .server = "the security token service",
    .ask = ask_as_external_user,
    .read = ph_read_oauth_token,
};

bool ph_add_external_user(ph_flow *flow, const json_t *fields, const char *scope, ph_error *error)
{
    if (!require_grant(fields, error) || !ph_require_url(fields, "token_url", error))
        return false;
    ph_flow_add(flow, &external_user_refresh, fields, scope, ph_field_text(fields, "token_url"));
    ph_buf_printf(&flow->identity, "workforce user");
    return true;
}

/* ---- The metadata server ---- */

static void ask_metadata_server(const ph_step *step, const char *given, ph_request *request)
{
    (void)step, (void)given;
    CURL *curl = ph_request_curl(request);
    /* A proxy would see the token, or answer with that of its own machine. */
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)METADATA_CONNECT_SECONDS);
    ph_request_header(request, "Metadata-Flavor", "Google");
}

static const ph_step_kind metadata_query = {
    .server = "the metadata server",
    .plain_errors = true,
    .ask = ask_metadata_server,
    .read = ph_read_oauth_token,
};

/* Whether this is a Kubernetes pod, or a machine of Google's. */
static bool may_be_on_google_cloud(void)
{
    ph_buf product = {0};
    ph_error ignored;
    bool is_googles = ph_read_file(PRODUCT_NAME_FILE, PH_KIB, &product, &ignored) &&
                      strstr(ph_buf_text(&product), "Google");
    ph_buf_done(&product);
    return is_googles || getenv("KUBERNETES_SERVICE_HOST");
}

void ph_add_metadata_server(ph_flow *flow)
{
    const char *host = getenv("GCE_METADATA_HOST");
    bool is_named = host && *host;
    flow->may_be_late = is_named || may_be_on_google_cloud();
    if (!is_named)
        host = METADATA_HOST;
    char *url = ph_format("http://%s" METADATA_PATH, host);
    ph_flow_add(flow, &metadata_query, NULL, NULL, url);
    free(url);
    ph_buf_printf(&flow->identity, "the service account of the metadata server at %s", host);
}
