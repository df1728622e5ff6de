/* A YAML file as a tree of names and texts. It knows nothing of the settings. */
#pragma once

#include "pubhouse/base.h"

typedef enum {
    NODE_TEXT,
    NODE_MAPPING,
    NODE_LIST,   /* its items are not kept */
    NODE_MARKUP, /* an anchor, an alias or a tag, which is mostly text that lacks its quotes */
} node_kind;

typedef struct node {
    struct node *next; /* in the same mapping */
    struct node *members;
    char *name;
    char *text; /* as written, whatever type YAML would give it */
    size_t line;
    node_kind kind;
    bool quoted;
    bool has_zero;     /* `name` or `text` is cut short by a \0 */
    bool hash_follows; /* the value is empty because it is `#text`, which YAML takes as a comment */
} node;

typedef struct {
    node *members; /* all that came before the fault */
    char *fault;   /* NULL if it is one well-formed mapping; never quotes the file */
    size_t fault_line;
    const char *fault_name; /* of the member on that line, if there is one */
} document;

void document_parse(document *out, ph_str text);
void document_done(document *self);
