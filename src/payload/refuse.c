#include "refuse.h"

#include "convert/refusal.h"
#include "json/document.h"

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
    *refusal = (ph_refusal){.path = "$"};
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

bool ph_refuse_syntax(ph_refusal *refusal, const ph_document *document)
{
    ph_explain_syntax(&document->json, refusal);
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
