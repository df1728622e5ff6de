/* Editions, and the features that each sets. A declaration may set them too, for all that lies
 * within it. proto2 and proto3 count as editions whose features cannot be changed. */
#pragma once

#include "pubhouse/base.h"

#define PROTO_KNOWN_EDITIONS "only editions 2023 and 2024 are supported"

/* These three are numbered as in a descriptor. */
enum proto_edition {
    PROTO_2 = 998,
    PROTO_3,
    PROTO_2023,
    PROTO_2024,
};

enum proto_feature {
    PROTO_FIELD_PRESENCE = 1,
    PROTO_ENUM_TYPE,
    PROTO_REPEATED_FIELD_ENCODING,
    PROTO_UTF8_VALIDATION,
    PROTO_MESSAGE_ENCODING,
    PROTO_JSON_FORMAT,
    PROTO_ENFORCE_NAMING_STYLE,
    PROTO_DEFAULT_SYMBOL_VISIBILITY,
    PROTO_FEATURE_END,
};

/* The values of the features that bear on reading. The others do not, since a reader takes packed
 * and expanded numbers alike, and keeps the number of a closed enum that has no name. */
enum {
    PROTO_EXPLICIT_PRESENCE = 1,
    PROTO_IMPLICIT_PRESENCE = 2,
    PROTO_REQUIRED_PRESENCE = 3,
    PROTO_VERIFY_UTF8 = 2,
    PROTO_ANY_BYTES = 3,
    PROTO_DELIMITED = 2,
};

struct proto_features {
    uint8_t values[PROTO_FEATURE_END]; /* 0 where it is not set */
};

struct proto_features proto_features_of(enum proto_edition edition);
/* Takes from `outer` what `features` does not set. */
void proto_inherit(struct proto_features *features, struct proto_features outer);

/* These fail if there is no such feature or value. In text, a value is a name or a number. */
PH_MUST_CHECK bool proto_set_feature(struct proto_features *features, enum proto_feature feature,
                                     uint64_t value, ph_error *error);
PH_MUST_CHECK bool proto_set_named_feature(struct proto_features *features, ph_str name,
                                           ph_str value, ph_error *error);
