#include "accounts.h"

#include "pubhouse/base/base64.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <stdlib.h>
#include <time.h>

#define GOOGLE_TOKEN_URL "https://oauth2.googleapis.com/token"
#define METADATA_HOST "metadata.google.internal"
#define METADATA_PATH "/computeMetadata/v1/instance/service-accounts/default/token"
#define PRODUCT_NAME_FILE "/sys/class/dmi/id/product_name"
#define IMPERSONATION_URL "service_account_impersonation_url"

enum {
    METADATA_CONNECT_SECONDS = 3,     /* it is on this machine, or there is none */
    MAX_LIFETIME_SECONDS = 12 * 3600, /* the limit of the impersonation API */
};

/* ---- Requests ---- */

static void form_add(ph_buf *form, const char *name, const char *value)
{
    ph_buf_separate(form, "&");
    ph_buf_printf(form, "%s=", name);
    ph_buf_add_url_encoded(form, ph_str_of(value));
}

/* Makes `request` a POST of `form`, which it frees. */
static void form_post(ph_buf *form, ph_request *request)
{
    curl_easy_setopt(ph_request_curl(request), CURLOPT_COPYPOSTFIELDS, ph_buf_text(form));
    ph_buf_done(form);
}

/* Sends client_id and client_secret as HTTP basic authentication. */
static void identify_client(const json_t *fields, ph_request *request)
{
    CURL *curl = ph_request_curl(request);
    curl_easy_setopt(curl, CURLOPT_USERNAME, auth_field_text(fields, "client_id"));
    curl_easy_setopt(curl, CURLOPT_PASSWORD, auth_field_text(fields, "client_secret"));
}

/* ---- Service accounts (AIP-4111) ----
 * The key signs its own tokens, so no server is asked. */

/* Takes over `object`. */
static void add_part(ph_buf *jwt, json_t *object)
{
    char *text = ph_must(json_dumps(ph_must(object), JSON_COMPACT));
    ph_buf_add_base64url(jwt, ph_str_of(text));
    free(text);
    json_decref(object);
}

static bool add_signature(ph_buf *jwt, EVP_PKEY *key)
{
    size_t size = (size_t)EVP_PKEY_size(key);
    char *signature = ph_alloc(size);
    EVP_MD_CTX *signer = ph_must(EVP_MD_CTX_new());
    bool good =
        EVP_DigestSignInit(signer, NULL, EVP_sha256(), NULL, key) == 1 &&
        EVP_DigestSign(signer, (uint8_t *)signature, &size, (uint8_t *)jwt->data, jwt->size) == 1;
    if (good) {
        ph_buf_add_byte(jwt, '.');
        ph_buf_add_base64url(jwt, (ph_str){signature, size});
    }
    ERR_clear_error(); /* what is left in the queue would be blamed on a TLS connection */
    EVP_MD_CTX_free(signer);
    free(signature);
    return good;
}

static json_t *claims(const struct auth_step *step)
{
    const char *email = auth_field_text(step->fields, "client_email");
    json_int_t now = ph_wall_now() / PH_SECOND;
    /* Every API takes its own name as the audience, so that is preferred to a scope. */
    bool direct = strcmp(step->scope, SCOPE_PUBSUB) == 0;
    return json_pack("{ss ss ss sI sI}", "iss", email, "sub", email, direct ? "aud" : "scope",
                     direct ? "https://pubsub.googleapis.com/" : step->scope, "iat", now, "exp",
                     now + TOKEN_SECONDS);
}

static bool sign_token(const struct auth_step *step, struct auth_token *token, ph_error *error)
{
    ph_buf jwt = {0};
    add_part(&jwt, json_pack("{ss ss ss*}", "alg", "RS256", "typ", "JWT", "kid",
                             auth_field_text(step->fields, "private_key_id")));
    ph_buf_add_byte(&jwt, '.');
    add_part(&jwt, claims(step));
    if (!add_signature(&jwt, step->key)) {
        ph_buf_done(&jwt);
        return ph_fail(error, "private_key cannot sign a token");
    }
    *token = (struct auth_token){.text = ph_buf_text(&jwt), .lifetime = TOKEN_SECONDS * PH_SECOND};
    return true;
}

static const struct auth_step_kind self_signing = {.make = sign_token};

static EVP_PKEY *parse_key(const char *pem)
{
    BIO *input = ph_must(BIO_new_mem_buf(pem, -1));
    char passphrase[] = ""; /* given none, OpenSSL would ask the terminal */
    EVP_PKEY *key = PEM_read_bio_PrivateKey(input, NULL, NULL, passphrase);
    ERR_clear_error();
    BIO_free(input);
    return key;
}

static bool add_service_account(struct auth_flow *flow, const json_t *fields, const char *scope,
                                ph_error *error)
{
    if (!auth_require_text(fields, "client_email", error) ||
        !auth_require_text(fields, "private_key", error))
        return false;
    struct auth_step *step = auth_flow_add(flow, &self_signing, fields, scope, NULL);
    const char *pem = auth_field_text(fields, "private_key");
    if (strstr(pem, "-----BEGIN") && !strchr(pem, '\n'))
        return ph_fail(error, "private_key has lost its line ends; copy the file as it was issued");
    step->key = parse_key(pem);
    if (!step->key || EVP_PKEY_base_id(step->key) != EVP_PKEY_RSA)
        return ph_fail(error, "private_key is not an unencrypted RSA key in PEM form");
    ph_buf_printf(&flow->identity, "service account %s", auth_field_text(fields, "client_email"));
    return true;
}

/* ---- Users (AIP-4113) ---- */

static bool require_grant(const json_t *fields, ph_error *error)
{
    return auth_require_text(fields, "client_id", error) &&
           auth_require_text(fields, "client_secret", error) &&
           auth_require_text(fields, "refresh_token", error);
}

static ph_buf refresh_form(const struct auth_step *step)
{
    ph_buf form = {0};
    form_add(&form, "grant_type", "refresh_token");
    form_add(&form, "refresh_token", auth_field_text(step->fields, "refresh_token"));
    return form;
}

static void ask_as_user(const struct auth_step *step, const char *given, ph_request *request)
{
    (void)given;
    ph_buf form = refresh_form(step);
    form_add(&form, "client_id", auth_field_text(step->fields, "client_id"));
    form_add(&form, "client_secret", auth_field_text(step->fields, "client_secret"));
    form_post(&form, request);
}

static const struct auth_step_kind user_refresh = {
    .server = "the token server",
    .ask = ask_as_user,
    .read = auth_read_oauth_token,
};

static bool add_user(struct auth_flow *flow, const json_t *fields, const char *scope,
                     ph_error *error)
{
    const char *url = auth_field_text(fields, "token_uri");
    if (!require_grant(fields, error) || (url && !auth_require_url(fields, "token_uri", error)))
        return false;
    if (!url && auth_foreign_universe(fields))
        return ph_fail(error, "token_uri is missing, and Google's token server does not serve "
                              "this universe_domain");
    auth_flow_add(flow, &user_refresh, fields, scope, url ? url : GOOGLE_TOKEN_URL);
    const char *account = auth_field_text(fields, "account");
    ph_buf_printf(&flow->identity, "user %s", account ? account : "credentials");
    return true;
}

static void ask_as_external_user(const struct auth_step *step, const char *given,
                                 ph_request *request)
{
    (void)given;
    ph_buf form = refresh_form(step);
    form_post(&form, request);
    identify_client(step->fields, request);
}

static const struct auth_step_kind external_user_refresh = {
    .server = "the security token service",
    .ask = ask_as_external_user,
    .read = auth_read_oauth_token,
};

static bool add_external_user(struct auth_flow *flow, const json_t *fields, const char *scope,
                              ph_error *error)
{
    if (!require_grant(fields, error) || !auth_require_url(fields, "token_url", error))
        return false;
    auth_flow_add(flow, &external_user_refresh, fields, scope,
                  auth_field_text(fields, "token_url"));
    ph_buf_printf(&flow->identity, "workforce user");
    return true;
}

/* ---- The metadata server (AIP-4115) ---- */

static void ask_metadata_server(const struct auth_step *step, const char *given,
                                ph_request *request)
{
    (void)step, (void)given;
    CURL *curl = ph_request_curl(request);
    /* A proxy would see the token, or answer with that of its own machine. */
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)METADATA_CONNECT_SECONDS);
    ph_request_header(request, "Metadata-Flavor", "Google");
}

static const struct auth_step_kind metadata_query = {
    .server = "the metadata server",
    .plain_errors = true,
    .ask = ask_metadata_server,
    .read = auth_read_oauth_token,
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

void account_add_metadata_server(struct auth_flow *flow)
{
    const char *host = ph_getenv("GCE_METADATA_HOST");
    flow->may_be_late = host || may_be_on_google_cloud();
    if (!host)
        host = METADATA_HOST;
    char *url = ph_format("http://%s" METADATA_PATH, host);
    auth_flow_add(flow, &metadata_query, NULL, NULL, url);
    free(url);
    ph_buf_printf(&flow->identity, "the service account of the metadata server at %s", host);
}

/* ---- Impersonation ----
 * Acting as a service account, through the IAM Credentials API's generateAccessToken. That API
 * must be enabled, and the source needs roles/iam.serviceAccountTokenCreator on the account. */

static double lifetime_seconds(const json_t *fields)
{
    return auth_field_number(json_object_get(fields, "service_account_impersonation"),
                             "token_lifetime_seconds", TOKEN_SECONDS);
}

static void ask_to_impersonate(const struct auth_step *step, const char *source_token,
                               ph_request *request)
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

static bool take_token(const struct auth_step *step, const json_t *reply, struct auth_token *token,
                       ph_error *error)
{
    const char *text = auth_field_text(reply, "expireTime");
    ph_ms expiry;
    if (!text || !parse_time(text, &expiry))
        return ph_fail(error, "expireTime is missing or not a time");
    ph_ms lifetime = expiry - ph_wall_now();
    if (lifetime <= 0)
        return ph_fail(error, "the token expired at %s; check this machine's clock",
                       ph_format_time(expiry).text);
    /* By a clock that is behind, it would seem to last longer than was asked. */
    ph_ms asked = (ph_ms)lifetime_seconds(step->fields) * PH_SECOND;
    return auth_take_bearer(reply, "accessToken", PH_MIN(lifetime, asked), token, error);
}

static bool read_impersonated_token(const struct auth_step *step, ph_str body,
                                    struct auth_token *token, ph_error *error)
{
    json_t *reply = auth_parse_object(body, error);
    bool good = reply && take_token(step, reply, token, error);
    json_decref(reply);
    return good;
}

static const struct auth_step_kind impersonation = {
    .server = "the impersonation service",
    .ask = ask_to_impersonate,
    .read = read_impersonated_token,
};

/* Adds the last step, for an external account too. */
static bool add_impersonation(struct auth_flow *flow, const json_t *fields, const char *scope,
                              ph_error *error)
{
    if (!auth_require_url(fields, IMPERSONATION_URL, error))
        return false;
    double seconds = lifetime_seconds(fields);
    if (seconds < 1 || seconds > MAX_LIFETIME_SECONDS)
        return ph_fail(error, "token_lifetime_seconds must be from 1 to %d", MAX_LIFETIME_SECONDS);

    const char *url = auth_field_text(fields, IMPERSONATION_URL);
    auth_flow_add(flow, &impersonation, fields, scope, url);
    const char *account = strrchr(url, '/') + 1; /* .../serviceAccounts/EMAIL:generateAccessToken */
    ph_buf_printf(&flow->identity, " acting as %.*s", (int)strcspn(account, ":?"), account);
    return true;
}

/* ---- Workload and workforce identity federation (AIP-4117) ----
 * Another provider's token, the subject token, is exchanged for one of Google's (RFC 8693). The
 * fields of the steps that get it are the credential_source. */

/* The field that holds the token. NULL: the token is the whole text. */
static const char *token_field(const json_t *source)
{
    const json_t *format = json_object_get(source, "format");
    const char *type = auth_field_text(format, "type");
    return ph_texts_equal(type, "json") ? auth_field_text(format, "subject_token_field_name")
                                        : NULL;
}

static bool read_subject(const struct auth_step *step, ph_str text, struct auth_token *token,
                         ph_error *error)
{
    const char *name = token_field(step->fields);
    if (!name) {
        text = auth_trim_file(text);
        if (text.size == 0)
            return ph_fail(error, "it is empty");
        if (memchr(text.data, '\0', text.size))
            return ph_fail(error, "it is not text in UTF-8");
        *token = (struct auth_token){.text = ph_str_copy(text)};
        return true;
    }
    json_t *object = auth_parse_object(text, error);
    bool good = object && auth_require_text(object, name, error);
    if (good)
        *token = (struct auth_token){.text = ph_strdup(auth_field_text(object, name))};
    json_decref(object);
    return good;
}

/* Reads the token's file. It is read each time, since its provider rotates it. */
static bool read_subject_file(const struct auth_step *step, struct auth_token *token,
                              ph_error *error)
{
    const char *path = auth_field_text(step->fields, "file");
    ph_buf text = {0};
    bool good =
        ph_read_file(path, PH_MIB, &text, error) &&
        (read_subject(step, ph_buf_str(&text), token, error) || ph_fail_within(error, "%s", path));
    ph_buf_done(&text);
    return good || ph_fail_within(error, "the subject token");
}

static void ask_for_subject(const struct auth_step *step, const char *given, ph_request *request)
{
    (void)given;
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(step->fields, "headers"), name, value)
        ph_request_header(request, name, json_string_value(value));
}

static const struct auth_step_kind subject_file = {.make = read_subject_file};
static const struct auth_step_kind subject_url = {
    .server = "the subject token's source",
    .ask = ask_for_subject,
    .read = read_subject,
};

static bool check_format(const json_t *source, ph_error *error)
{
    const json_t *format = json_object_get(source, "format");
    const char *type = auth_field_text(format, "type");
    if (!type || strcmp(type, "text") == 0)
        return true;
    if (strcmp(type, "json") == 0)
        return auth_require_text(format, "subject_token_field_name", error);
    return ph_fail(error, "the format %.64s is neither text nor json", type);
}

static bool check_headers(const json_t *source, ph_error *error)
{
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(source, "headers"), name, value)
        if (!json_is_string(value))
            return ph_fail(error, "the header %.64s is not a string", name);
    return true;
}

static const char *unsupported_source(const json_t *source)
{
    /* This comes first, because an AWS source has a url too. */
    const char *environment = auth_field_text(source, "environment_id");
    if (environment)
        return environment;
    if (json_is_object(json_object_get(source, "executable")))
        return "executable";
    return json_is_object(json_object_get(source, "certificate")) ? "certificate" : NULL;
}

static bool add_subject(struct auth_flow *flow, const json_t *source, ph_error *error)
{
    const char *unsupported = unsupported_source(source);
    if (unsupported)
        return ph_fail(error, "a source of the kind %.64s is not supported; use a file or a url",
                       unsupported);
    if (!check_format(source, error))
        return false;
    if (auth_field_text(source, "file")) {
        auth_flow_add(flow, &subject_file, source, NULL, NULL);
        return true;
    }
    if (!auth_field_text(source, "url"))
        return ph_fail(error, "it names neither a file nor a url");
    if (!auth_require_url(source, "url", error) || !check_headers(source, error))
        return false;
    auth_flow_add(flow, &subject_url, source, NULL, auth_field_text(source, "url"));
    return true;
}

/* Names the project that pays for the exchange, since a workforce pool belongs to none. */
static void add_user_project(ph_buf *form, const json_t *fields)
{
    const char *project = auth_field_text(fields, "workforce_pool_user_project");
    if (!project)
        return;
    ph_buf options = {0};
    ph_buf_add_str(&options, PH_STR("{\"userProject\":"));
    ph_buf_add_json_string(&options, ph_str_of(project));
    ph_buf_add_byte(&options, '}');
    form_add(form, "options", ph_buf_text(&options));
    ph_buf_done(&options);
}

static void ask_for_exchange(const struct auth_step *step, const char *subject, ph_request *request)
{
    ph_buf form = {0};
    form_add(&form, "grant_type", "urn:ietf:params:oauth:grant-type:token-exchange");
    form_add(&form, "audience", auth_field_text(step->fields, "audience"));
    form_add(&form, "scope", step->scope);
    form_add(&form, "requested_token_type", "urn:ietf:params:oauth:token-type:access_token");
    form_add(&form, "subject_token", subject);
    form_add(&form, "subject_token_type", auth_field_text(step->fields, "subject_token_type"));
    if (auth_field_text(step->fields, "client_id"))
        identify_client(step->fields, request); /* the client's project pays */
    else
        add_user_project(&form, step->fields);
    form_post(&form, request);
}

static const struct auth_step_kind exchange = {
    .server = "the security token service",
    .ask = ask_for_exchange,
    .read = auth_read_oauth_token,
};

static bool add_external_account(struct auth_flow *flow, const json_t *fields, const char *scope,
                                 ph_error *error)
{
    if (!add_subject(flow, json_object_get(fields, "credential_source"), error))
        return ph_fail_within(error, "credential_source");
    if (!auth_require_text(fields, "audience", error) ||
        !auth_require_text(fields, "subject_token_type", error) ||
        !auth_require_url(fields, "token_url", error))
        return false;

    bool impersonates = auth_field_text(fields, IMPERSONATION_URL) != NULL;
    auth_flow_add(flow, &exchange, fields, impersonates ? SCOPE_CLOUD : scope,
                  auth_field_text(fields, "token_url"));
    ph_buf_printf(&flow->identity, "external account %s", auth_field_text(fields, "audience"));
    return !impersonates || add_impersonation(flow, fields, scope, error);
}

/* ---- The kinds ---- */

enum usage {
    ALONE = 1,
    AS_SOURCE = 2, /* in the source_credentials of an impersonation */
};

/* Checks `fields`, adds the steps that lead to a token for `scope`, and says who that is. */
typedef bool account_fn(struct auth_flow *flow, const json_t *fields, const char *scope,
                        ph_error *error);

static bool add_kind(struct auth_flow *flow, const json_t *fields, enum usage use, ph_error *error);

static bool add_impersonated_account(struct auth_flow *flow, const json_t *fields,
                                     const char *scope, ph_error *error)
{
    if (!add_kind(flow, json_object_get(fields, "source_credentials"), AS_SOURCE, error))
        return ph_fail_within(error, "source_credentials");
    return add_impersonation(flow, fields, scope, error);
}

static const struct {
    const char *type;
    account_fn *add;
    unsigned usages;
} kinds[] = {
    {"service_account", add_service_account, ALONE | AS_SOURCE},
    {"authorized_user", add_user, ALONE | AS_SOURCE},
    {"external_account", add_external_account, ALONE | AS_SOURCE},
    {"external_account_authorized_user", add_external_user, ALONE | AS_SOURCE},
    {"impersonated_service_account", add_impersonated_account, ALONE},
};

static bool refuse_kind(const char *type, enum usage use, ph_error *error)
{
    ph_buf known = {0};
    for (size_t i = 0; i < PH_COUNT(kinds); i++) {
        if (kinds[i].usages & use) {
            ph_buf_separate(&known, ", ");
            ph_buf_add_text(&known, kinds[i].type);
        }
    }
    ph_fail(error, "credentials of type %.64s are not supported; use one of %s", type,
            ph_buf_text(&known));
    ph_buf_done(&known);
    return false;
}

static bool add_kind(struct auth_flow *flow, const json_t *fields, enum usage use, ph_error *error)
{
    if (json_object_get(fields, "installed") || json_object_get(fields, "web"))
        return ph_fail(error, "this is an OAuth client's secret, which has no type and is no "
                              "identity; use a service account's key");
    if (!auth_require_text(fields, "type", error))
        return false;
    const char *type = auth_field_text(fields, "type");
    if (auth_foreign_universe(fields))
        flow->foreign_universe = auth_foreign_universe(fields);
    for (size_t i = 0; i < PH_COUNT(kinds); i++)
        if (strcmp(type, kinds[i].type) == 0 && (kinds[i].usages & use))
            return kinds[i].add(flow, fields, use == ALONE ? SCOPE_PUBSUB : SCOPE_CLOUD, error);
    return refuse_kind(type, use, error);
}

bool account_add_file(struct auth_flow *flow, ph_error *error)
{
    return add_kind(flow, flow->file, ALONE, error);
}
