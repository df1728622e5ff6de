/* Reads the entries of a YAML mapping into a struct, by a table of settings. */
#pragma once

#include "document.h"
#include "problems.h"
#include "settings.h"

/* What the file or a flag says of one setting. */
struct entry {
    struct place at;
    const struct node *value; /* NULL unless it comes from the file */
    bool given;               /* it has a value, good or bad */
    bool bad;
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
/* Reads all of a mapping. `entries` gets an element for each of the `count` keys. */
void entries_read(const struct place *at, const struct node *mapping, const struct setting *keys,
                  size_t count, struct entry *entries, void *object);

/* The entry of the setting `name`, among one for each of `settings_table`. */
static inline struct entry *entry_named(struct entry *entries, const char *name)
{
    return &entries[setting_named(ph_str_of(name)) - settings_table];
}
