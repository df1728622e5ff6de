/* The kinds of value that a setting can have, and how each is read from its text. */
#pragma once

#include "pubhouse/config/source.h"

struct setting;

/* Checks `text`, which is empty only if its kind allows that, and stores it in `field`. */
typedef bool value_reader_fn(const struct setting *self, const char *text, void *field,
                             ph_error *error);

struct value_kind {
    value_reader_fn *read; /* NULL for a mapping or a list, which has code of its own */
    const char *placeholder;
    bool owns_text;    /* the field is a `char *` */
    bool verbatim;     /* blanks around the value are part of it */
    bool may_be_empty; /* "" is a value; for other kinds it means unset */
    bool secret;       /* never shown, and "null" is text like any other */
    /* Unless it is NULL, the file may give a list, each item of which is read. */
    const char *advice_on_null_item;
};

/* A top-level setting, or a key of a column or a route. */
struct setting {
    const char *name;
    const struct value_kind *kind;
    size_t offset; /* of its field */
    const char *help;
    const char *fallback;        /* the default, as a user would write it */
    ph_config_needs required_by; /* PH_NEEDS_NOTHING: optional */
    ph_group group;
    bool stays_unset;  /* `fallback` is only shown, since it matters whether the user set it */
    unsigned min, max; /* of a number; for choices, `min` is the value of the first */
    const char *const *choices; /* in the order of the field's enum, then NULL */
};

#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})

extern const struct value_kind value_name, value_type_name, value_secret, value_constant,
    value_file;
extern const struct value_kind value_number, value_size, value_switch, value_choice, value_quorum;
extern const struct value_kind value_definition;
extern const struct value_kind value_zone, value_time_format, value_records_at;
extern const struct value_kind value_urls, value_subscription, value_topic, value_endpoint,
    value_listener;
extern const struct value_kind value_mapping, value_list;

static inline void *setting_field(const struct setting *self, void *object)
{
    return (char *)object + self->offset;
}

/* Reads the ways in which YAML spells true and false. */
bool value_parse_switch(const char *text, bool *value);
/* Fails with `"TEXT" is not EXPECTED`. */
PH_PRINTF(3, 4) bool value_fail(ph_error *error, const char *text, const char *expected, ...);
/* Unlike ph_str_trim(), it leaves control characters, for the value's reader to refuse. */
void value_trim(char *text);
