/* Sources: the places that a column or a route takes a value from. */
#pragma once

#include "pubhouse/base.h"

typedef enum {
    PH_SOURCE_POINTER,         /* /a/b */
    PH_SOURCE_RECORD,          /* record */
    PH_SOURCE_MESSAGE_POINTER, /* message:/a/b; without recordsAt, that is a PH_SOURCE_POINTER */
    PH_SOURCE_ATTRIBUTE,       /* attribute:NAME */
    PH_SOURCE_UNKNOWN_FIELDS,  /* unknownFields */
    PH_SOURCE_NONE,            /* none */
} ph_source_kind;

/* Where a column or a route's condition gets its value. */
typedef struct {
    ph_source_kind kind;
    char *text; /* a valid JSON Pointer or an attribute's name, without the prefix; else "" */
} ph_source;

/* As `columns` has it: "attribute:kind". The caller frees it. */
char *ph_source_spelling(const ph_source *source);
