/* The description of a setting, and the readers of its kinds of value. */
#pragma once

#include "pubhouse/config.h"

typedef struct setting setting;

/* Checks `text`, which is empty only if its kind allows that, and stores it in `field`. */
typedef bool value_reader(const setting *self, const char *text, void *field, ph_error *error);

typedef struct {
    value_reader *read; /* NULL for a mapping or a list, which has code of its own */
    const char *placeholder;
    bool owns_text;    /* the field is a `char *` */
    bool verbatim;     /* blanks around the value are part of it */
    bool may_be_empty; /* "" is a value; for other kinds it means unset */
    bool secret;       /* never shown, and "null" is text like any other */
    bool takes_list;   /* the file may give a list, each item of which is read */
} value_kind;

/* A top-level setting, or a key of a column or a route. */
struct setting {
    const char *name;
    const value_kind *kind;
    size_t offset; /* of its field */
    const char *help;
    const char *fallback;        /* the default, as a user would write it */
    ph_config_needs required_by; /* PH_NEEDS_NOTHING: optional */
    bool stays_unset;  /* `fallback` is only shown, since it matters whether the user set it */
    unsigned min, max; /* of a number; for choices, `min` is the value of the first */
    const char *const *choices; /* in the order of the field's enum, then NULL */
};

#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})

enum {
    SETTING_COUNT = 53
};
extern const setting settings[SETTING_COUNT];

/* What the keys of columns and routes share with the settings. */
extern const value_kind name_kind, constant_kind, zone_kind, number_kind, switch_kind, choice_kind,
    mapping_kind, list_kind;
extern const char *const missing_fields[],
    *const epoch_units[], *const field_names[], *const empty_strings[], *const unknown_fields[];

const setting *setting_named(ph_str name);
const setting *key_named(ph_str name, const setting *keys, size_t count);
/* The name of the key that `name` may be a slip for; NULL if none is near. */
const char *nearest_key(ph_str name, const setting *keys, size_t count);

static inline void *setting_field(const setting *self, void *object)
{
    return (char *)object + self->offset;
}

value_reader read_text, read_number, read_size, read_switch, read_choice, read_quorum;
value_reader read_zone, read_time_format, read_records_at;
value_reader read_url, read_subscription, read_topic, read_endpoint, read_listener;

/* Whether `text` is a JSON Pointer other than the empty one. */
bool is_json_pointer(const char *text);
/* Reads the ways in which YAML spells true and false. */
bool parse_switch(const char *text, bool *value);
/* Fails with `"TEXT" is not EXPECTED`. */
PH_PRINTF(3, 4) bool fail_value(ph_error *error, const char *text, const char *expected, ...);

/* `text` with each ${NAME} replaced from the environment. The caller frees it. */
char *expand_environment(const char *text, bool secret, ph_error *error);
