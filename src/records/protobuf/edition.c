#include "edition.h"

#include "lexer.h"

#define VALUE_END 5

static const struct {
    const char *name;
    const char *values[VALUE_END]; /* by number */
} known[PROTO_FEATURE_END] = {
    [PROTO_FIELD_PRESENCE] = {"field_presence", {NULL, "EXPLICIT", "IMPLICIT", "LEGACY_REQUIRED"}},
    [PROTO_ENUM_TYPE] = {"enum_type", {NULL, "OPEN", "CLOSED"}},
    [PROTO_REPEATED_FIELD_ENCODING] = {"repeated_field_encoding", {NULL, "PACKED", "EXPANDED"}},
    [PROTO_UTF8_VALIDATION] = {"utf8_validation", {NULL, NULL, "VERIFY", "NONE"}},
    [PROTO_MESSAGE_ENCODING] = {"message_encoding", {NULL, "LENGTH_PREFIXED", "DELIMITED"}},
    [PROTO_JSON_FORMAT] = {"json_format", {NULL, "ALLOW", "LEGACY_BEST_EFFORT"}},
    [PROTO_ENFORCE_NAMING_STYLE] = {"enforce_naming_style",
                                    {NULL, "STYLE2024", "STYLE_LEGACY", "STYLE2026"}},
    [PROTO_DEFAULT_SYMBOL_VISIBILITY] = {"default_symbol_visibility",
                                         {NULL, "EXPORT_ALL", "EXPORT_TOP_LEVEL", "LOCAL_ALL",
                                          "STRICT"}},
};

struct proto_features proto_features_of(enum proto_edition edition)
{
    return (struct proto_features){{
        [PROTO_FIELD_PRESENCE] =
            edition == PROTO_3 ? PROTO_IMPLICIT_PRESENCE : PROTO_EXPLICIT_PRESENCE,
        [PROTO_UTF8_VALIDATION] = edition == PROTO_2 ? PROTO_ANY_BYTES : PROTO_VERIFY_UTF8,
    }};
}

void proto_inherit(struct proto_features *features, struct proto_features outer)
{
    for (size_t i = 0; i < PROTO_FEATURE_END; i++)
        if (!features->values[i])
            features->values[i] = outer.values[i];
}

bool proto_set_feature(struct proto_features *features, enum proto_feature feature, uint64_t value,
                       ph_error *error)
{
    if (value < VALUE_END && known[feature].values[value]) {
        features->values[feature] = (uint8_t)value;
        return true;
    }
    ph_buf choices = {0};
    for (size_t i = 0; i < VALUE_END; i++) {
        if (known[feature].values[i]) {
            ph_buf_separate(&choices, ", ");
            ph_buf_add_text(&choices, known[feature].values[i]);
        }
    }
    ph_fail(error, "features.%s must be one of %s", known[feature].name, ph_buf_text(&choices));
    ph_buf_done(&choices);
    return false;
}

static uint64_t number_of(enum proto_feature feature, ph_str value)
{
    for (size_t i = 0; i < VALUE_END; i++)
        if (known[feature].values[i] && ph_str_is(value, known[feature].values[i]))
            return i;
    uint64_t number;
    return proto_parse_unsigned(value, &number) ? number : 0;
}

bool proto_set_named_feature(struct proto_features *features, ph_str name, ph_str value,
                             ph_error *error)
{
    for (enum proto_feature each = PROTO_FIELD_PRESENCE; each < PROTO_FEATURE_END; each++)
        if (ph_str_is(name, known[each].name))
            return proto_set_feature(features, each, number_of(each, value), error);
    return ph_fail(error, "there is no feature %.*s", (int)PH_MIN(name.size, 60), name.data);
}
