#include "pubhouse/records/refusal.h"

#include <stdio.h>

#define MAX_SYNTAX_EXCERPT 24

/* Puts `text` at `at` in an array of `size` bytes, as far as it fits, and returns its end. */
static size_t put(char *array, size_t size, size_t at, const char *text)
{
    ph_buf line = {0};
    ph_buf_add_printable(&line, ph_str_of(text));
    ph_str kept = ph_str_cut((ph_str){ph_buf_text(&line), line.size}, size - 1 - at);
    *(char *)mempcpy(array + at, kept.data, kept.size) = '\0';
    ph_buf_done(&line);
    return at + kept.size;
}

static size_t put_in_message(ph_refusal *refusal, size_t at, const char *text)
{
    return put(refusal->message, sizeof refusal->message, at, text);
}

bool ph_refuse_with(ph_refusal *refusal, const char *message, const char *summary)
{
    *refusal = (ph_refusal){.stage = PH_FAILED_PARSE, .path = "$"};
    put(refusal->summary, sizeof refusal->summary, 0, summary);
    put_in_message(refusal, 0, message);
    return false;
}

bool ph_refuse_payload(ph_refusal *refusal, const char *summary, const char *detail)
{
    ph_refuse_with(refusal, summary, summary);
    if (detail)
        put_in_message(refusal, put_in_message(refusal, strlen(refusal->message), ": "), detail);
    return false;
}

bool ph_refuse_for_error(ph_refusal *refusal, const char *summary, const ph_error *error)
{
    ph_refuse_with(refusal, error->text, summary);
    ph_refusal_add_detail(refusal, ": ", ph_error_summary(error));
    return false;
}

bool ph_refuse_large_record(ph_refusal *refusal)
{
    return ph_refuse_payload(refusal, "the record " PH_TOO_LARGE, NULL);
}

bool ph_refusal_add_hint(ph_refusal *refusal, const char *hint)
{
    if (!hint)
        return false;
    size_t room = sizeof refusal->message - sizeof "; " - strlen(hint);
    size_t at = ph_str_cut(ph_str_of(refusal->message), room).size;
    put_in_message(refusal, put_in_message(refusal, at, "; "), hint);
    ph_refusal_add_detail(refusal, "; ", hint);
    return false;
}

bool ph_refuse_malformed(ph_refusal *refusal, const char *subject, const char *reason)
{
    *refusal = (ph_refusal){.stage = PH_FAILED_PARSE, .path = "$"};
    snprintf(refusal->message, sizeof refusal->message, "the %s %s", subject, reason);
    snprintf(refusal->summary, sizeof refusal->summary, "the %s %s", subject, reason);
    return false;
}

void ph_refusal_add_detail(ph_refusal *refusal, const char *separator, const char *text)
{
    ph_buf detail = {0};
    ph_buf_printf(&detail, "%s%s", refusal->detail, separator);
    ph_buf_add_printable(&detail, ph_str_of(text));
    ph_buf_move_to_array(&detail, refusal->detail, sizeof refusal->detail);
}

ph_error ph_refusal_as_error(const ph_refusal *refusal)
{
    ph_error error;
    ph_fail(&error, "%s", refusal->message);
    ph_summarize(&error, "%s%s", refusal->summary, refusal->detail);
    return error;
}

static bool is_at(const char *at, const char *word)
{
    return strncmp(at, word, strlen(word)) == 0;
}

/* The scanner says what it expected. The commonest slips of programs have a plainer cause. */
static const char *syntax_cause(const ph_json *json)
{
    const char *at = json->error_at;
    const char *before = at;
    while (before > json->text.data && ph_json_is_space(*--before))
        continue;
    if (!is_at(json->error, "expected"))
        return json->error;
    if ((*at == '}' || *at == ']') && *before == ',')
        return "a comma comes before the closing bracket";
    return json->error;
}

bool ph_refuse_syntax(ph_refusal *refusal, const ph_json *json)
{
    size_t offset = (size_t)(json->error_at - json->text.data);
    const char *cause = syntax_cause(json);
    *refusal = (ph_refusal){.stage = PH_FAILED_PARSE, .path = "$", .offset = offset};
    snprintf(refusal->summary, sizeof refusal->summary, "invalid JSON: %s", cause);

    ph_buf message = {0};
    ph_buf_printf(&message, "invalid JSON at byte %zu", offset);
    if (offset < json->text.size) {
        ph_buf_add_str(&message, PH_STR(", near `"));
        ph_buf_add_excerpt(&message, (ph_str){json->error_at, json->text.size - offset},
                           MAX_SYNTAX_EXCERPT);
        ph_buf_add_byte(&message, '`');
    }
    ph_buf_printf(&message, ": %s", cause);
    ph_buf_move_to_array(&message, refusal->message, sizeof refusal->message);
    if (is_at(cause, PH_JSON_TRAILING_TEXT) && (*json->error_at == '{' || *json->error_at == '['))
        ph_refusal_add_hint(refusal, PH_SPLIT_HINT);
    return false;
}
