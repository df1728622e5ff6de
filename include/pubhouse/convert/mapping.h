/* How records fill one table's columns, as the settings say. A ph_config owns it all. */
#pragma once

#include "pubhouse/records/source.h"

typedef enum {
    PH_MISSING_STRICT,
    PH_MISSING_COLUMN_DEFAULT,
    PH_MISSING_TYPE_DEFAULT,
} ph_missing_field;

typedef enum {
    PH_EPOCH_AUTO,
    PH_EPOCH_S,
    PH_EPOCH_MS,
    PH_EPOCH_US,
    PH_EPOCH_NS,
} ph_epoch_unit;

typedef enum {
    PH_AS_IS,
    PH_AS_JSON,
    PH_AS_BASE64,
    PH_AS_BASE64_DECIMAL,
    PH_AS_DURATION,
    PH_AS_HEX,
    PH_AS_UNWRAP,
} ph_read_as;

/* Whether it only finds the value inside another, and leaves the reading of that to the type. */
static inline bool ph_as_finds_value(ph_read_as as)
{
    return as == PH_AS_JSON || as == PH_AS_UNWRAP;
}

typedef enum {
    PH_EMPTY_STRING_VALUE,
    PH_EMPTY_STRING_MISSING,
} ph_empty_string;

typedef enum {
    PH_ON_ERROR_DEAD_LETTER,
    PH_ON_ERROR_MISSING,
} ph_on_error;

/* The keys of an entry of `columns`, in the order in which they are shown.
 *
 * To add one, list it here and in ph_column_settings, which convert/mapping.c copies and compares.
 * A line in the table of config/columns.c reads it, and one in that of convert/layout.c prints it.
 * encode/keys.c says which types it applies to, and gives it to the encoders. infer/scalars.c says
 * whether it decides a proposed type. */
typedef enum {
    PH_KEY_FROM,
    PH_KEY_VALUE,
    PH_KEY_AS, /* the first of those that say how a value is read, and not where it is */
    PH_KEY_SCALE,
    PH_KEY_TIME_FORMAT,
    PH_KEY_TIME_ZONE,
    PH_KEY_EPOCH_UNIT,
    PH_KEY_EMPTY_STRING,
    PH_KEY_ON_ERROR,
    PH_KEY_COUNT,
} ph_column_key;

#define PH_SERVER_ZONE "server" /* as a timeZone */
#define PH_USUAL_FORMS "auto"   /* as a timeFormat: all that a column takes without that key */

/* An entry of `columns`. All zero is a column with no key set. */
typedef struct {
    char *name;
    ph_source *sources;  /* the first that is present and not null counts */
    size_t source_count; /* 0: `value`, or else what fills the column without an entry */
    char *value;         /* a constant, which may be "" */
    ph_read_as as;
    unsigned scale;
    char **time_formats; /* patterns or PH_USUAL_FORMS, and then NULL; or NULL if it is unset */
    char *time_zone;     /* a zone's name, which has not been looked up, or PH_SERVER_ZONE */
    ph_epoch_unit epoch_unit;
    ph_empty_string empty_string;
    ph_on_error on_error;
    bool has_scale;
    bool has_epoch_unit;
    bool has_empty_string;
    /* From the top-level `columns` under routes: an error only if no table has the column. */
    bool inherited;
} ph_column_settings;

ph_column_settings ph_column_settings_copy(const ph_column_settings *column);
bool ph_column_settings_equal(const ph_column_settings *a, const ph_column_settings *b);
void ph_column_settings_done(ph_column_settings *column);

static inline bool ph_is_usual_forms(const char *format)
{
    return strcmp(format, PH_USUAL_FORMS) == 0;
}

size_t ph_time_format_count(const ph_column_settings *column);
void ph_add_time_format(ph_column_settings *column, const char *format); /* at the end */
bool ph_has_time_format(const ph_column_settings *column, const char *format);
/* Whether its timeFormat is unset or has PH_USUAL_FORMS. */
bool ph_takes_usual_times(const ph_column_settings *column);

typedef enum {
    PH_FIELD_NAMES_EXACT,
    PH_FIELD_NAMES_LOOSE,
} ph_field_names;

typedef enum {
    PH_UNKNOWN_FIELDS_WARN,
    PH_UNKNOWN_FIELDS_DEAD_LETTER,
    PH_UNKNOWN_FIELDS_IGNORE,
    PH_UNKNOWN_FIELDS_ADD_COLUMN,
} ph_unknown_fields;

typedef struct {
    ph_column_settings *columns;
    size_t column_count;
    ph_missing_field missing_field;
    ph_epoch_unit epoch_unit;
    ph_field_names field_names;
    char *time_zone; /* as a column's; NULL if it is unset, which means UTC */
    ph_empty_string empty_string;
    ph_unknown_fields unknown_fields;
    unsigned max_columns; /* that a table may reach under addColumn */
} ph_mapping;

/* NULL if `columns` has no entry of that name. */
const ph_column_settings *ph_mapping_find(const ph_mapping *mapping, ph_str name);

/* How the settings spell those values, by their enum and then NULL. */
static const char *const ph_epoch_unit_words[] = {
    [PH_EPOCH_AUTO] = "auto", [PH_EPOCH_S] = "s",   [PH_EPOCH_MS] = "ms",
    [PH_EPOCH_US] = "us",     [PH_EPOCH_NS] = "ns", NULL};
static const char *const ph_empty_string_words[] = {
    [PH_EMPTY_STRING_VALUE] = "value", [PH_EMPTY_STRING_MISSING] = "missing", NULL};
static const char *const ph_read_as_words[] = {[PH_AS_IS] = "", /* which has no spelling */
                                               [PH_AS_JSON] = "json",
                                               [PH_AS_BASE64] = "base64",
                                               [PH_AS_BASE64_DECIMAL] = "base64Decimal",
                                               [PH_AS_DURATION] = "duration",
                                               [PH_AS_HEX] = "hex",
                                               [PH_AS_UNWRAP] = "unwrap",
                                               NULL};
