#include "pubhouse/records/refusal.h"

#define MAX_SYNTAX_EXCERPT 24
#define MAX_HINT 600 /* that a message is cut to make room for */

/* Adds as much of `text` as fits to the terminated text in an array of `size` bytes. */
static void append(char *array, size_t size, const char *text)
{
    size_t used = strlen(array);
    ph_buf line = {0};
    ph_buf_add_printable(&line, ph_str_of(text));
    ph_buf_move_to_array(&line, array + used, size - used);
}

static void add_to_message(ph_refusal *refusal, const char *text)
{
    append(refusal->message, sizeof refusal->message, text);
}

void ph_refusal_add_detail(ph_refusal *refusal, const char *separator, const char *text)
{
    append(refusal->detail, sizeof refusal->detail, separator);
    append(refusal->detail, sizeof refusal->detail, text);
}

bool ph_refusal_add_hint(ph_refusal *refusal, const char *hint)
{
    if (!hint)
        return false;
    size_t room = sizeof refusal->message - sizeof "; " - PH_MIN(strlen(hint), MAX_HINT);
    refusal->message[ph_str_cut(ph_str_of(refusal->message), room).size] = '\0';
    add_to_message(refusal, "; ");
    add_to_message(refusal, hint);
    ph_refusal_add_detail(refusal, "; ", hint);
    return false;
}

ph_error ph_refusal_as_error(const ph_refusal *refusal)
{
    ph_error error;
    ph_fail(&error, "%s", refusal->message);
    ph_summarize(&error, "%s%s", refusal->summary, refusal->detail);
    return error;
}

/* ---- Refusing ---- */

bool ph_refuse_with(ph_refusal *refusal, const char *message, const char *summary)
{
    *refusal = (ph_refusal){.stage = PH_FAILED_PARSE, .path = "$"};
    append(refusal->summary, sizeof refusal->summary, summary);
    add_to_message(refusal, message);
    return false;
}

bool ph_refuse_payload(ph_refusal *refusal, const char *summary, const char *detail)
{
    ph_refuse_with(refusal, summary, summary);
    if (detail) {
        add_to_message(refusal, ": ");
        add_to_message(refusal, detail);
    }
    return false;
}

bool ph_refuse_malformed(ph_refusal *refusal, const char *subject, const char *reason)
{
    ph_error words;
    ph_fail(&words, "the %s %s", subject, reason);
    return ph_refuse_payload(refusal, words.text, NULL);
}

bool ph_refuse_too_large(ph_refusal *refusal, const char *subject)
{
    return ph_refuse_malformed(refusal, subject, "is larger than 16 MiB");
}

ph_error ph_syntax_error_of(const ph_json *json)
{
    size_t offset = (size_t)(json->error_at - json->text.data);
    const char *cause = ph_json_plain_cause(json);
    ph_buf near = {0};
    if (offset < json->text.size) {
        ph_buf_add_text(&near, ", near `");
        ph_buf_add_excerpt(&near, ph_str_after(ph_buf_str(&json->text), offset),
                           MAX_SYNTAX_EXCERPT);
        ph_buf_add_byte(&near, '`');
    }
    ph_error error;
    ph_fail(&error, "invalid JSON at byte %zu%s: %s", offset, ph_buf_text(&near), cause);
    ph_summarize(&error, "invalid JSON: %s", cause);
    ph_buf_done(&near);
    return error;
}

bool ph_refuse_syntax(ph_refusal *refusal, const ph_json *json)
{
    ph_error error = ph_syntax_error_of(json);
    ph_refuse_with(refusal, error.text, error.summary);
    refusal->offset = (size_t)(json->error_at - json->text.data);
    if (json->syntax_error == PH_SYNTAX_TRAILING_TEXT &&
        (*json->error_at == '{' || *json->error_at == '['))
        ph_refusal_add_hint(refusal, PH_SPLIT_HINT);
    return false;
}
