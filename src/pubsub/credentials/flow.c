#include "flow.h"

#include <ctype.h>
#include <stdlib.h>

enum {
    MAX_TOKEN_SECONDS = 24 * 3600,
    MAX_QUOTE = 400,
    SECRET_PIECE = 10, /* so many bytes in a row do not match a secret by chance */
};

struct auth_step *auth_flow_add(struct auth_flow *flow, const struct auth_step_kind *kind,
                                const json_t *fields, const char *scope, const char *url)
{
    assert(flow->step_count < MAX_STEPS);
    struct auth_step *step = &flow->steps[flow->step_count++];
    *step = (struct auth_step){
        .kind = kind,
        .fields = fields,
        .scope = scope,
        .url = ph_strdup_or_null(url),
    };
    return step;
}

void auth_flow_free(struct auth_flow *flow)
{
    if (!flow)
        return;
    for (size_t i = 0; i < flow->step_count; i++) {
        free(flow->steps[i].url);
        EVP_PKEY_free(flow->steps[i].key);
    }
    json_decref(flow->file);
    free(flow->path);
    free(flow->origin);
    ph_buf_done(&flow->identity);
    free(flow);
}

/* ---- Fields ---- */

/* Unlike ph_str_trim(), this keeps zeros, which show that a file is damaged. */
ph_str auth_trim_file(ph_str text)
{
    text = ph_str_without_bom(text);
    while (text.size > 0 && isspace((uint8_t)text.data[0]))
        text = ph_str_after(text, 1);
    while (text.size > 0 && isspace((uint8_t)text.data[text.size - 1]))
        text.size--;
    return text;
}

bool auth_fits_header(const char *text)
{
    while (isgraph((uint8_t)*text))
        text++;
    return *text == '\0';
}

json_t *auth_parse_object(ph_str text, ph_error *error)
{
    text = auth_trim_file(text);
    if (text.size == 0) {
        ph_fail(error, "it is empty");
        return NULL;
    }
    json_error_t problem; /* its text quotes the input, so only its code and place are used */
    json_t *value = json_loadb(text.data, text.size, JSON_DECODE_ANY, &problem);
    if (json_is_object(value))
        return value;
    if (value)
        ph_fail(error, "it is not a JSON object");
    else if (json_error_code(&problem) == json_error_invalid_utf8)
        ph_fail(error, "it is not JSON in UTF-8");
    else
        ph_fail(error, "it is not valid JSON (line %d, column %d)", problem.line, problem.column);
    json_decref(value);
    return NULL;
}

const char *auth_field_text(const json_t *fields, const char *name)
{
    const char *text = json_string_value(json_object_get(fields, name));
    return text && *text ? text : NULL;
}

double auth_field_number(const json_t *fields, const char *name, double otherwise)
{
    const json_t *value = json_object_get(fields, name);
    if (!value || json_is_null(value))
        return otherwise;
    if (!json_is_string(value))
        return json_number_value(value);
    char *end;
    long number = strtol(json_string_value(value), &end, 10);
    return *end ? 0 : (double)number;
}

const char *auth_foreign_universe(const json_t *fields)
{
    const char *domain = auth_field_text(fields, "universe_domain");
    return domain && strcasecmp(domain, "googleapis.com") != 0 ? domain : NULL;
}

bool auth_require_text(const json_t *fields, const char *name, ph_error *error)
{
    if (auth_field_text(fields, name))
        return true;
    return ph_fail(error, "%s is %s", name,
                   json_object_get(fields, name) ? "empty or not a string" : "missing");
}

bool auth_require_url(const json_t *fields, const char *name, ph_error *error)
{
    if (!auth_require_text(fields, name, error))
        return false;
    /* Without a scheme libcurl would guess, and send the secrets in the clear. */
    const char *url = auth_field_text(fields, name);
    return ph_starts_with_any_case(url, "https://") || ph_starts_with_any_case(url, "http://") ||
           ph_fail(error, "%s is not an http or https URL", name);
}

/* ---- Replies ---- */

bool auth_take_bearer(const json_t *reply, const char *name, ph_ms lifetime,
                      struct auth_token *token, ph_error *error)
{
    if (!auth_require_text(reply, name, error))
        return false;
    const char *text = auth_field_text(reply, name);
    if (!auth_fits_header(text))
        return ph_fail(error, "%s holds a character that cannot be sent in a header", name);
    *token = (struct auth_token){.text = ph_strdup(text), .lifetime = lifetime};
    return true;
}

bool auth_read_oauth_token(const struct auth_step *step, ph_str body, struct auth_token *token,
                           ph_error *error)
{
    (void)step;
    json_t *reply = auth_parse_object(body, error);
    if (!reply)
        return false;
    double seconds =
        PH_MIN(auth_field_number(reply, "expires_in", TOKEN_SECONDS), (double)MAX_TOKEN_SECONDS);
    bool good = seconds > 0 ? auth_take_bearer(reply, "access_token", (ph_ms)(seconds * PH_SECOND),
                                               token, error)
                            : ph_fail(error, "by its expires_in, the token has expired already");
    json_decref(reply);
    return good;
}

bool auth_is_transient(const ph_response *response)
{
    if (response->result != CURLE_OK)
        return response->result == CURLE_GOT_NOTHING || response->result == CURLE_RECV_ERROR;
    return response->status == 408 || response->status == 429 || response->status >= 500;
}

/* Replaces pieces of `secret` with stars. A server may quote what it was sent: whole, cut short, or
 * with some characters escaped. */
static void mask(ph_buf *text, const char *secret)
{
    if (!secret)
        return;
    size_t size = strlen(secret);
    for (size_t at = 0; at < text->size; at++) {
        size_t run = 0;
        while (at + run < text->size && memmem(secret, size, text->data + at, run + 1))
            run++;
        if (run >= SECRET_PIECE || (run == size && run >= SECRET_PIECE / 2))
            memset(text->data + at, '*', run);
    }
}

static void add_words(ph_buf *out, const char *words)
{
    if (words)
        ph_buf_printf(out, ": %.*s", MAX_QUOTE, words);
}

/* The server's own reason, in OAuth's form or in that of Google's APIs. */
static void add_reason(ph_buf *out, const struct auth_step *step, ph_str body)
{
    json_t *reply = json_loadb(body.data, body.size, 0, NULL);
    const json_t *status = json_object_get(reply, "error");
    add_words(out, auth_field_text(reply, "error"));
    add_words(out, auth_field_text(reply, "error_description"));
    add_words(out, auth_field_text(status, "status"));
    add_words(out, auth_field_text(status, "message"));
    body = ph_str_cut(auth_trim_file(body), MAX_QUOTE);
    if (!reply && step->kind->plain_errors && body.size > 0)
        ph_buf_printf(out, ": %.*s", (int)body.size, body.data);
    json_decref(reply);
}

static bool describe_refusal(const struct auth_step *step, const char *given,
                             const ph_response *response, ph_error *error)
{
    ph_buf reason = {0};
    add_reason(&reason, step, response->body);
    mask(&reason, given);
    mask(&reason, auth_field_text(step->fields, "refresh_token"));
    mask(&reason, auth_field_text(step->fields, "client_secret"));
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(step->fields, "headers"), name, value)
        mask(&reason, json_string_value(value));
    ph_fail(error, "HTTP %ld%s", response->status, ph_buf_text(&reason));
    ph_buf_done(&reason);
    return false;
}

/* Names the server by its URL, less the user, password and query. */
static bool name_server(const struct auth_step *step, ph_error *error)
{
    CURLU *url = ph_must(curl_url());
    char *shown = NULL;
    curl_url_set(url, CURLUPART_URL, step->url, 0);
    curl_url_set(url, CURLUPART_USER, NULL, 0);
    curl_url_set(url, CURLUPART_PASSWORD, NULL, 0);
    curl_url_set(url, CURLUPART_QUERY, NULL, 0);
    curl_url_get(url, CURLUPART_URL, &shown, 0);
    ph_fail_within(error, "no token from %s at %s", step->kind->server,
                   shown ? shown : "a malformed URL");
    curl_free(shown);
    curl_url_cleanup(url);
    return false;
}

bool auth_read_response(const struct auth_step *step, const char *given,
                        const ph_response *response, struct auth_token *token, ph_error *error)
{
    if (response->result != CURLE_OK)
        ph_fail(error, "%s", response->problem);
    else if (response->status / 100 != 2)
        describe_refusal(step, given, response, error);
    else if (step->kind->read(step, response->body, token, error))
        return true;
    else
        ph_fail_within(error, "its reply");
    return name_server(step, error);
}
