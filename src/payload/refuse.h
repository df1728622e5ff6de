/* Refusals of a payload or a record, before any table is known. */
#pragma once

#include "pubhouse/record.h"

/* Each fills or extends `refusal`, as printable text, and returns false. */

/* "SUMMARY: DETAIL". Whatever varies between messages belongs in `detail`, which may be NULL. */
bool ph_refuse_payload(ph_refusal *refusal, const char *summary, const char *detail);
/* For a message that does not begin with its summary. */
bool ph_refuse_with(ph_refusal *refusal, const char *message, const char *summary);
/* The message is the error's text. */
bool ph_refuse_for_error(ph_refusal *refusal, const char *summary, const ph_error *error);
/* The syntax error that the document's scanner has recorded. */
bool ph_refuse_syntax(ph_refusal *refusal, const ph_document *document);
bool ph_refuse_large_record(ph_refusal *refusal);
/* Adds "; HINT" to the message and the detail, unless `hint` is NULL. It holds no value. */
bool ph_refusal_add_hint(ph_refusal *refusal, const char *hint);
