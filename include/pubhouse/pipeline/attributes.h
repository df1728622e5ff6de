/* Which of a message's attributes the settings read, and what its dead letter knows of them. */
#pragma once

#include "pubhouse/convert.h"

/* Names of attributes, each once and borrowed. All zero is none; free() `names`. */
typedef struct {
    ph_str *names;
    size_t count;
} ph_attribute_names;

bool ph_attribute_names_have(const ph_attribute_names *set, ph_str name);
void ph_attribute_names_add(ph_attribute_names *set, ph_str name);
/* These two add the ones that the settings read. */
void ph_attribute_names_add_routes(ph_attribute_names *set, const ph_route *routes, size_t count);
void ph_attribute_names_add_columns(ph_attribute_names *set, const ph_mapping *mapping);

/* What a dead letter knows of its message's attributes. All zero is nothing. */
typedef struct {
    ph_attribute *present;
    size_t count;
    ph_attribute_names absent;
    bool is_complete; /* so any other is absent too */
    char *texts;      /* those that it does not borrow */
} ph_kept_attributes;

/* All of them, borrowed. */
ph_kept_attributes ph_kept_attributes_of(const ph_message *message);
/* Only those that are `read`, or that the payload's codec depends on. Others may be secrets, which
 * nobody has asked to store. */
ph_kept_attributes ph_kept_attributes_among(const ph_message *message,
                                            const ph_attribute_names *read,
                                            const ph_payload_settings *payload);
/* Whether it has the attribute, or knows that the message had none of that name. */
bool ph_kept_attributes_know(const ph_kept_attributes *kept, ph_str name);
/* Replaces the value, if it has one of that name. It borrows the texts. */
void ph_kept_attributes_put(ph_kept_attributes *kept, ph_attribute attribute);
void ph_kept_attributes_done(ph_kept_attributes *kept);

/* Whether a column of this type takes any attributes: it is a String, or a Map of Strings. */
bool ph_type_takes_attributes(const ph_type *type);
