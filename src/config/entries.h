/* Reads the entries of a YAML mapping into a struct, by a table of settings, and reports errors
 * and warnings about them, each with its place. */
#pragma once

#include "document.h"
#include "settings.h"

/* A flag or a part of the file, and where remarks about it go. */
struct place {
    ph_buf *problems;
    ph_pairs *warnings;
    const char *path; /* NULL if there is no file */
    size_t line;      /* 0 if it is not in the file */
    bool is_flag;
    char name[256]; /* with those of its parents: columns.born.epochUnit */
};

/* The place of `name` within `parent`, or with a NULL name that of an item of its list. */
struct place place_within(const struct place *parent, const char *name, size_t line);
/* That of a member of `pipelines`. */
struct place place_of_pipeline(const struct place *top, const struct node *pipeline);

/* Returns false, so that `return place_report(...)` ends a function. */
PH_PRINTF(2, 3) bool place_report(const struct place *at, const char *format, ...);
void place_warn(const struct place *at, const char *advice);

/* A name up to where a value may have run into it, as in `clickHousePassword=secret`. */
ph_str place_showable_name(const char *name);

/* What the file or a flag says of one setting. */
struct entry {
    struct place at;
    const struct node *value; /* NULL unless it comes from the file */
    bool given;               /* it has a value, good or bad */
    bool bad;
    uint64_t digest; /* of the text that its reader was given */
};

/* Reports a problem with the entry's value. */
void entry_reject(struct entry *self, const char *problem);

/* Whether the entry is absent, null or empty text. */
bool entry_is_unset(const struct entry *self);
/* The first member of an entry that takes a mapping. Reports any other value. */
const struct node *entry_members(struct entry *self);
/* Reports a member whose name cannot be used, as when an earlier member has it too. */
bool member_check_name(const struct place *at, const struct node *first, const struct node *member);
/* A scalar's text, with variables expanded and "" for null. The caller frees it. Reports any other
 * node, and returns NULL. */
char *member_text(const struct place *at, const struct value_kind *kind, const struct node *value);

/* These store a value in its field of `object`. For a kind without a reader, that is left to the
 * caller, which finds the node in the entry. */
void entry_read_flag(struct entry *self, const struct setting *which, const char *written,
                     void *object);
void entry_read(struct entry *self, const struct setting *which, void *object);
/* For a setting that is not used. It reports only a slip that may have swallowed another. */
void entry_pass_over(struct entry *self, const struct setting *which, const struct node *value);
/* Reads all of a mapping. `entries` gets an element for each of the `count` keys. */
void entries_read(const struct place *at, const struct node *mapping, const struct setting *keys,
                  size_t count, struct entry *entries, void *object);
