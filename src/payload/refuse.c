#include "refuse.h"

#include "convert/refusal.h"
#include "json/document.h"

#include <stdio.h>

/* Puts `text` at `at` in the message, as far as it fits, and returns where it ends. */
static size_t put(ph_refusal *refusal, size_t at, const char *text)
{
    ph_buf line = {0};
    ph_buf_add_printable(&line, ph_str_of(text));
    ph_str kept =
        ph_str_cut((ph_str){ph_buf_text(&line), line.size}, sizeof refusal->message - 1 - at);
    *(char *)mempcpy(refusal->message + at, kept.data, kept.size) = '\0';
    ph_buf_done(&line);
    return at + kept.size;
}

bool ph_refuse_with(ph_refusal *refusal, const char *message, const char *summary)
{
    *refusal = (ph_refusal){.path = "$"};
    snprintf(refusal->summary, sizeof refusal->summary, "%s", summary);
    put(refusal, 0, message);
    return false;
}

bool ph_refuse_payload(ph_refusal *refusal, const char *summary, const char *detail)
{
    ph_refuse_with(refusal, summary, summary);
    if (detail)
        put(refusal, put(refusal, strlen(refusal->message), ": "), detail);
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
    put(refusal, put(refusal, at, "; "), hint);
    return false;
}
