/* Workload and workforce identity federation (AIP-4117): another provider's token, the subject
 * token, is exchanged for one of Google's. */
#include "flow.h"

/* ---- The subject token; these steps' fields are the credential_source ---- */

/* The field that holds the token. NULL: the token is the whole text. */
static const char *token_field(const json_t *source)
{
    const json_t *format = json_object_get(source, "format");
    const char *type = ph_field_text(format, "type");
    return type && strcmp(type, "json") == 0 ? ph_field_text(format, "subject_token_field_name")
                                             : NULL;
}

static bool read_subject(const ph_step *step, ph_str text, ph_typed *token, ph_error *error)
{
    const char *name = token_field(step->fields);
    if (!name) {
        text = ph_trim_file(text);
        if (text.size == 0)
            return ph_fail(error, "it is empty");
        if (memchr(text.data, '\0', text.size))
            return ph_fail(error, "it is not text in UTF-8");
        *token = (ph_typed){.text = ph_str_copy(text)};
        return true;
    }
    json_t *object = ph_parse_object(text, error);
    bool good = object && ph_require_text(object, name, error);
    if (good)
        *token = (ph_typed){.text = ph_strdup(ph_field_text(object, name))};
    json_decref(object);
    return good;
}

/* Reads the token's file. It is read each time, since its provider rotates it. */
static bool read_subject_file(const ph_step *step, ph_typed *token, ph_error *error)
{
    const char *path = ph_field_text(step->fields, "file");
    ph_buf text = {0};
    bool good =
        ph_read_file(path, PH_MIB, &text, error) &&
        (read_subject(step, ph_buf_str(&text), token, error) || ph_fail_within(error, "%s", path));
    ph_buf_done(&text);
    return good || ph_fail_within(error, "the subject token");
}

static void ask_for_subject(const ph_step *step, const char *given, ph_request *request)
{
    (void)given;
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(step->fields, "headers"), name, value)
        ph_request_header(request, name, json_string_value(value));
}

static const ph_step_kind subject_file = {.make = read_subject_file};
static const ph_step_kind subject_url = {
    .server = "the subject token's source",
    .ask = ask_for_subject,
    .read = read_subject,
};

static bool check_format(const json_t *source, ph_error *error)
{
    const json_t *format = json_object_get(source, "format");
    const char *type = ph_field_text(format, "type");
    if (!type || strcmp(type, "text") == 0)
        return true;
    if (strcmp(type, "json") == 0)
        return ph_require_text(format, "subject_token_field_name", error);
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
    const char *environment = ph_field_text(source, "environment_id");
    if (environment)
        return environment;
    if (json_is_object(json_object_get(source, "executable")))
        return "executable";
    return json_is_object(json_object_get(source, "certificate")) ? "certificate" : NULL;
}

static bool add_subject(ph_flow *flow, const json_t *source, ph_error *error)
{
    const char *unsupported = unsupported_source(source);
    if (unsupported)
        return ph_fail(error, "a source of the kind %.64s is not supported; use a file or a url",
                       unsupported);
    if (!check_format(source, error))
        return false;
    if (ph_field_text(source, "file")) {
        ph_flow_add(flow, &subject_file, source, NULL, NULL);
        return true;
    }
    if (!ph_field_text(source, "url"))
        return ph_fail(error, "it names neither a file nor a url");
    if (!ph_require_url(source, "url", error) || !check_headers(source, error))
        return false;
    ph_flow_add(flow, &subject_url, source, NULL, ph_field_text(source, "url"));
    return true;
}

/* ---- The exchange (RFC 8693) ---- */

/* Names the project that pays for the exchange, since a workforce pool belongs to none. */
static void add_user_project(ph_buf *form, const json_t *fields)
{
    const char *project = ph_field_text(fields, "workforce_pool_user_project");
    if (!project)
        return;
    ph_buf options = {0};
    ph_buf_add_str(&options, PH_STR("{\"userProject\":"));
    ph_buf_add_json_string(&options, ph_str_of(project));
    ph_buf_add_byte(&options, '}');
    ph_form_add(form, "options", ph_buf_text(&options));
    ph_buf_done(&options);
}

static void ask_for_exchange(const ph_step *step, const char *subject, ph_request *request)
{
    ph_buf form = {0};
    ph_form_add(&form, "grant_type", "urn:ietf:params:oauth:grant-type:token-exchange");
    ph_form_add(&form, "audience", ph_field_text(step->fields, "audience"));
    ph_form_add(&form, "scope", step->scope);
    ph_form_add(&form, "requested_token_type", "urn:ietf:params:oauth:token-type:access_token");
    ph_form_add(&form, "subject_token", subject);
    ph_form_add(&form, "subject_token_type", ph_field_text(step->fields, "subject_token_type"));
    if (ph_field_text(step->fields, "client_id"))
        ph_identify_client(step->fields, request); /* the client's project pays */
    else
        add_user_project(&form, step->fields);
    ph_form_post(&form, request);
}

static const ph_step_kind exchange = {
    .server = "the security token service",
    .ask = ask_for_exchange,
    .read = ph_read_oauth_token,
};

bool ph_add_external_account(ph_flow *flow, const json_t *fields, const char *scope,
                             ph_error *error)
{
    if (!add_subject(flow, json_object_get(fields, "credential_source"), error))
        return ph_fail_within(error, "credential_source");
    if (!ph_require_text(fields, "audience", error) ||
        !ph_require_text(fields, "subject_token_type", error) ||
        !ph_require_url(fields, "token_url", error))
        return false;

    bool impersonates = ph_field_text(fields, "service_account_impersonation_url") != NULL;
    ph_flow_add(flow, &exchange, fields, impersonates ? PH_SCOPE_CLOUD : scope,
                ph_field_text(fields, "token_url"));
    ph_buf_printf(&flow->identity, "external account %s", ph_field_text(fields, "audience"));
    return !impersonates || ph_add_impersonation(flow, fields, scope, error);
}
