/* Sources: the places that a column or a route takes a value from. This is the one place that says
 * how a source is spelt, and what it stands for in a record.
 *
 *     const ph_bound_source *bound = ph_resolver_add(resolver, source);
 *     ...
 *     if (ph_resolver_read(resolver, record, &refusal))
 *         value = ph_resolve(bound, record);
 */
#pragma once

#include "pubhouse/json/fields.h"
#include "pubhouse/records/record.h"

/* To add one, give it a kind here, a case in ph_resolve(), and a prefix in records/source.c.
 * config/columns.c says where it is allowed, records/router.c whether a route must read the record
 * for it, convert/plan.c what kind of cell it fills, and convert/layout.c how `check` shows it. If
 * it is read from the payload, search infer/ for PH_SOURCE_MESSAGE_POINTER. If not,
 * pipeline/dead_letter.c has to keep its value for a replay. */
typedef enum {
    /* /a/b: a JSON Pointer into the record. A step is exactly a member's name, or else an array's
     * index or the name of a union's branch. At a string it goes on in the JSON text. */
    PH_SOURCE_POINTER,
    /* record: all of it. One that has no document is the text of its bytes. */
    PH_SOURCE_RECORD,
    /* message:/a/b: a pointer into the value that recordsAt was applied to, which is the record's
     * outermost parent or else the record. At an array, `*` is the element that the record is or
     * lies in. Without recordsAt, it is a PH_SOURCE_POINTER. */
    PH_SOURCE_MESSAGE_POINTER,
    /* attribute:NAME: the text of the message's attribute. */
    PH_SOURCE_ATTRIBUTE,
    /* unknownFields and none: these are for the converter, and a record has nothing for them. */
    PH_SOURCE_UNKNOWN_FIELDS,
    PH_SOURCE_NONE,
} ph_source_kind;

typedef struct {
    ph_source_kind kind;
    char *text; /* a valid JSON Pointer or an attribute's name, without the prefix; else "" */
} ph_source;

bool ph_source_equal(const ph_source *a, const ph_source *b);

/* ---- Spelling ---- */

/* False if `spelling` is no source. Otherwise the caller frees the source's text. */
PH_MUST_CHECK bool ph_source_parse(const char *spelling, ph_source *source);
/* What comes before its text: "attribute:", or all of "record". */
const char *ph_source_prefix(ph_source_kind kind);
/* As `columns` has it: "attribute:kind". The caller frees it. */
char *ph_source_spelling(const ph_source *source);

/* ---- Resolving ---- */

typedef struct ph_resolver ph_resolver;

/* A source that is bound to a resolver. */
typedef struct {
    ph_source source;
    ph_json_field *field; /* where a pointer ends; the root for `record`; else NULL */
} ph_bound_source;

PH_ALLOCATES ph_resolver *ph_resolver_new(void);
void ph_resolver_free(ph_resolver *resolver);
/* Copies `source`. Equal sources get the same one, which lasts as long as the resolver. */
const ph_bound_source *ph_resolver_add(ph_resolver *resolver, const ph_source *source);
/* For a user that has added its sources, has no use for the trees below, and reads each record
 * before a converter does. It makes both faster. */
void ph_resolver_read_ahead(ph_resolver *resolver);

/* Finds all sources, in the pass that checks the record's syntax and size. The record may be a
 * value of any kind. A parent is read once for all its records, and only if a source needs it. */
PH_MUST_CHECK bool ph_resolver_read(ph_resolver *resolver, const ph_record *record,
                                    ph_refusal *refusal);
/* The same without the record itself, which is enough for `message:` sources and attributes. */
PH_MUST_CHECK bool ph_resolver_read_parents(ph_resolver *resolver, const ph_record *record,
                                            ph_refusal *refusal);

typedef enum {
    PH_RESOLVED_MISSING,
    PH_RESOLVED_NULL,
    PH_RESOLVED_JSON,
    PH_RESOLVED_TEXT,
} ph_resolved_kind;

typedef struct {
    ph_resolved_kind kind;
    union {
        ph_json_value json;
        ph_str text;
    };
    ph_json *in; /* the text that `json` is in */
} ph_resolved;

/* What the source stands for in `record`, which is the last that its resolver has read. */
PH_INLINE ph_resolved ph_resolve(const ph_bound_source *bound, const ph_record *record)
{
    const ph_resolved missing = {.kind = PH_RESOLVED_MISSING};
    const ph_json_field *field = bound->field;
    if (field && record->document) {
        if (field->value.kind == PH_JSON_MISSING)
            return missing;
        for (const ph_json_field *step = field; step->parent; step = step->parent)
            if (step->loose_name)
                return missing;
        bool is_null = field->value.kind == PH_JSON_NULL;
        return (ph_resolved){.kind = is_null ? PH_RESOLVED_NULL : PH_RESOLVED_JSON,
                             .json = field->value,
                             .in = field->parent ? ph_field_json(field) : &record->document->json};
    }
    const ph_str *text = NULL;
    if (bound->source.kind == PH_SOURCE_ATTRIBUTE)
        text = ph_find_attribute(record->message, bound->source.text);
    else if (bound->source.kind == PH_SOURCE_RECORD)
        text = &record->bytes;
    return text ? (ph_resolved){.kind = PH_RESOLVED_TEXT, .text = *text} : missing;
}

/* The trees that are read from a record and from its parents. Their user may add fields, which are
 * then found in the same pass, and may match those loosely: pointers stay exact. */
ph_json_field *ph_resolver_record_fields(const ph_resolver *resolver);
ph_json_field *ph_resolver_parent_fields(const ph_resolver *resolver);

/* The resolver's own way to read, for recordsAt, whose value is not yet a record. It checks the
 * value at `at`, which may be of any kind, sets every value in a tree of pointers, and learns
 * names. Returns the position after the value, or NULL on a syntax error. */
const char *ph_pointers_read(ph_json_field *root, ph_json *json, const char *at);
