/* The description of a setting, and the readers of its kinds of value. */
#pragma once

#include "pubhouse/config.h"

typedef struct setting setting;

/* Checks `text`, which is not empty unless it is a secret, and stores it in `field`. */
typedef bool value_reader(const setting *self, const char *text, void *field, ph_error *error);

typedef enum {
    MEMBER_KEPT,
    MEMBER_NEEDLESS, /* it asks for what pubhouse does anyway */
    MEMBER_REFUSED,
} member_verdict;

typedef member_verdict member_judge(const char *name, const char *value, ph_error *error);

typedef struct {
    value_reader *read;  /* of a scalar */
    member_judge *judge; /* of a mapping, whose field is a ph_pairs */
    const char *placeholder;
    bool owns_text; /* the field is a `char *` */
    bool verbatim;  /* blanks around the value are part of it */
    bool secret;    /* never shown, and neither "" nor "null" means unset */
} value_kind;

struct setting {
    const char *name;
    const value_kind *kind;
    size_t offset; /* in ph_config */
    const char *help;
    const char *fallback;        /* the default, as a user would write it */
    ph_config_needs required_by; /* PH_NEEDS_NOTHING: optional */
    unsigned min, max;           /* of a number */
    const char *const *choices;  /* in the order of the field's enum, then NULL */
};

enum {
    SETTING_COUNT = 39
};
extern const setting settings[SETTING_COUNT];

const setting *setting_named(ph_str name);

static inline void *setting_field(const setting *self, ph_config *config)
{
    return (char *)config + self->offset;
}

value_reader read_text, read_number, read_size, read_switch, read_choice, read_quorum;
value_reader read_url, read_subscription, read_topic, read_endpoint, read_listener;
member_judge judge_column, judge_server_setting;

/* Reads the ways in which YAML spells true and false. */
bool parse_switch(const char *text, bool *value);
/* Fails with `"TEXT" is not EXPECTED`. */
PH_PRINTF(3, 4) bool fail_value(ph_error *error, const char *text, const char *expected, ...);

/* `text` with each ${NAME} replaced from the environment. The caller frees it. */
char *expand_environment(const char *text, bool secret, ph_error *error);
