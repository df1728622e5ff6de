/* A YAML file as a tree of names and texts, with aliases and merges resolved. It knows nothing of
 * the settings.
 *
 * It is built from libyaml's events. yaml_parser_load() refuses an anchor that is defined again,
 * gives nothing of the file before a syntax error, and does not tell that a value had an anchor, so
 * a password such as `&x y` would be read as `y`. */
#pragma once

#include "pubhouse/base.h"

enum node_kind {
    NODE_TEXT,
    NODE_MAPPING,
    NODE_LIST,
    /* A tag, an unknown alias, or a scalar's anchor that no alias uses. Mostly that is text which
     * lacks its quotes. */
    NODE_MARKUP,
};

struct node {
    struct node *next;    /* in the same mapping or list */
    struct node *members; /* or the items of a list; an alias shares them with its anchor */
    char *name;           /* NULL in a list */
    char *text;           /* as written, whatever type YAML would give it */
    size_t line;
    enum node_kind kind;
    bool quoted;
    bool has_zero;     /* `name` or `text` is cut short by a \0 */
    bool hash_follows; /* the value is empty because it is `#text`, which YAML takes as a comment */
};

struct document {
    struct node *members; /* all that came before the error */
    char *error;          /* NULL if it is one well-formed mapping; never quotes the file */
    size_t error_line;
    const char *error_name;   /* of the member on that line, if there is one */
    struct owned_node *nodes; /* all of them, the newest first */
};

void document_parse(struct document *out, ph_str text);
void document_done(struct document *self);

/* Whether the node is one of YAML's spellings of null, which include nothing at all. */
bool node_is_null(const struct node *value);
/* The same for nodes that have the same names and texts, in the same order. */
uint64_t node_digest(const struct node *value);
/* Among the members of a mapping, from `first` on; NULL if none has that name. */
const struct node *node_named(const struct node *first, const char *name);
