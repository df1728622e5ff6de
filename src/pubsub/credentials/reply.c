/* Reads a token server's reply, and describes a failure without quoting a secret. */
#include "flow.h"

enum {
    MAX_QUOTE = 400,
    SECRET_PIECE = 10, /* so many bytes in a row do not match a secret by chance */
};

bool ph_take_bearer(const json_t *reply, const char *name, ph_ms lifetime, ph_typed *token,
                    ph_error *error)
{
    if (!ph_require_text(reply, name, error))
        return false;
    const char *text = ph_field_text(reply, name);
    if (!ph_is_word(text))
        return ph_fail(error, "%s holds a character that cannot be sent in a header", name);
    *token = (ph_typed){ph_strdup(text), lifetime};
    return true;
}

bool ph_is_transient(const ph_response *response)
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
static void add_reason(ph_buf *out, const ph_step *step, ph_str body)
{
    json_t *reply = json_loadb(body.data, body.size, 0, NULL);
    const json_t *status = json_object_get(reply, "error");
    add_words(out, ph_field_text(reply, "error"));
    add_words(out, ph_field_text(reply, "error_description"));
    add_words(out, ph_field_text(status, "status"));
    add_words(out, ph_field_text(status, "message"));
    body = ph_str_cut(ph_trim_file(body), MAX_QUOTE);
    if (!reply && step->kind->plain_errors && body.size > 0)
        ph_buf_printf(out, ": %.*s", (int)body.size, body.data);
    json_decref(reply);
}

static bool describe_refusal(const ph_step *step, const char *given, const ph_response *response,
                             ph_error *error)
{
    ph_buf reason = {0};
    add_reason(&reason, step, response->body);
    mask(&reason, given);
    mask(&reason, ph_field_text(step->fields, "refresh_token"));
    mask(&reason, ph_field_text(step->fields, "client_secret"));
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(step->fields, "headers"), name, value)
        mask(&reason, json_string_value(value));
    ph_fail(error, "HTTP %ld%s", response->status, ph_buf_text(&reason));
    ph_buf_done(&reason);
    return false;
}

/* Names the server by its URL, less the user, password and query. */
static bool name_server(const ph_step *step, ph_error *error)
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

bool ph_read_response(const ph_step *step, const char *given, const ph_response *response,
                      ph_typed *token, ph_error *error)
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
