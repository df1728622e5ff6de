/* Reads the entries of a YAML mapping into a struct, by a table of settings. */
#pragma once

#include "document.h"
#include "problems.h"
#include "settings.h"

/* What the file or a flag says of one setting. */
typedef struct {
    place at;
    const node *value; /* NULL unless it comes from the file */
    bool given;        /* it has a value, good or bad */
    bool bad;
} entry;

/* Reports a problem with the entry's value. */
void reject(entry *self, const char *problem);

/* Whether the node is one of YAML's spellings of null, which include nothing at all. */
bool is_null(const node *value);
/* Whether the entry is absent, null or empty text. */
bool is_unset(const entry *self);
/* The first member of an entry that takes a mapping. Reports any other value. */
const node *members_of(entry *self);
/* Reports a member whose name cannot be used, as when an earlier member has it too. */
bool check_name(const place *at, const node *first, const node *member);
/* A scalar's text, with variables expanded and "" for null. The caller frees it. Reports any other
 * node, and returns NULL. */
char *text_of(const place *at, const value_kind *kind, const node *value);

/* These store a value in its field of `object`. For a kind without a reader, that is left to the
 * caller, which finds the node in the entry. */
void read_flag(entry *self, const setting *which, const char *written, void *object);
void read_entry(entry *self, const setting *which, void *object);
/* Reads all of a mapping. `entries` gets an element for each of the `count` keys. */
void read_keys(const place *at, const node *mapping, const setting *keys, size_t count,
               entry *entries, void *object);
