/* Why a message or a record has failed. */
#pragma once

#include "pubhouse/json/scanner.h"

#define PH_SPLIT_HINT "for several records in a message, set splitMessages: true"

/* Where a message failed. */
typedef enum {
    PH_FAILED_UNPACK,  /* the payload's compression */
    PH_FAILED_PARSE,   /* its format, its schema, or finding its records */
    PH_FAILED_ROUTE,   /* no table takes the record */
    PH_FAILED_CONVERT, /* the record does not fit the table */
    PH_FAILED_INSERT,  /* the server rejected the row */
    PH_FAILED_VIEW,    /* a materialized view failed on the row */
    PH_FAILURE_STAGES,
} ph_failure_stage;

/* Why a record was refused. The texts are single lines of valid UTF-8. */
typedef struct {
    ph_failure_stage stage;
    char message[768]; /* for the producer: column, type, an excerpt of the value, and why */
    char summary[256]; /* the same without what varies between messages, to group them by */
    char detail[256];  /* continues the summary in the log, with names and hints but no value */
    char path[256];    /* JSON path of the value: $.items[3].price */
    size_t offset;     /* of the value or the syntax error in JSON text, in bytes */
    char column[128];  /* empty if no column is to blame */
} ph_refusal;

/* Adds `separator` and `text`, which holds no value from a message, to the detail. */
void ph_refusal_add_detail(ph_refusal *refusal, const char *separator, const char *text);
/* The message, with the summary and its detail for a summary. */
ph_error ph_refusal_as_error(const ph_refusal *refusal);
/* The syntax error that the scanner has recorded, with its place and a summary. */
ph_error ph_syntax_error_of(const ph_json *json);

/* Each fills or extends `refusal`, as printable text, and returns false. The stage of a new one
 * is PH_FAILED_PARSE. */

/* "SUMMARY: DETAIL". Whatever varies between messages belongs in `detail`, which may be NULL. */
bool ph_refuse_payload(ph_refusal *refusal, const char *summary, const char *detail);
/* For a message that does not begin with its summary. */
bool ph_refuse_with(ph_refusal *refusal, const char *message, const char *summary);
bool ph_refuse_syntax(ph_refusal *refusal, const ph_json *json);
/* "the SUBJECT REASON", where the subject is "message" or "record". */
bool ph_refuse_malformed(ph_refusal *refusal, const char *subject, const char *reason);
bool ph_refuse_too_large(ph_refusal *refusal, const char *subject);
/* Adds "; HINT" to the message and the detail, unless `hint` is NULL. It holds no value. */
bool ph_refusal_add_hint(ph_refusal *refusal, const char *hint);
