#include "layout.h"

#include <stdlib.h>

const ph_metadata_column ph_metadata_columns[PH_METADATA_COUNT] = {
    {PH_MESSAGE_ID_COLUMN, "the message id", PH_METADATA_MESSAGE_ID, true},
    {PH_PUBLISH_TIME_COLUMN, "the publish time", PH_METADATA_PUBLISH_TIME, true},
    {PH_ORDERING_KEY_COLUMN, "the ordering key", PH_METADATA_ORDERING_KEY, true},
    {PH_ATTRIBUTES_COLUMN, "the attributes", PH_METADATA_ATTRIBUTES, true},
    {PH_RAW_MESSAGE_COLUMN, "the message's bytes", PH_METADATA_RAW_MESSAGE, false},
    {PH_RECORD_INDEX_COLUMN, "the record's number", PH_METADATA_RECORD_INDEX, false},
};

const ph_metadata_column *ph_metadata_column_named(const char *name)
{
    for (size_t i = 0; i < PH_METADATA_COUNT; i++)
        if (strcmp(ph_metadata_columns[i].name, name) == 0)
            return &ph_metadata_columns[i];
    return NULL;
}

/* ---- Keys ---- */

struct key_text {
    const char *name;
    bool is_set;
    const char *value; /* unless it is a list or a number */
};

static struct key_text text_of(const ph_column_settings *keys, ph_column_key key)
{
    const struct key_text texts[PH_KEY_COUNT] = {
        [PH_KEY_FROM] = {"from", keys->source_count > 0, NULL},
        [PH_KEY_VALUE] = {"value", keys->value != NULL, keys->value},
        [PH_KEY_AS] = {"as", keys->as != PH_AS_IS, ph_read_as_words[keys->as]},
        [PH_KEY_SCALE] = {"scale", keys->as == PH_AS_BASE64_DECIMAL, NULL},
        [PH_KEY_TIME_FORMAT] = {"timeFormat", keys->time_formats != NULL,
                                keys->time_formats ? *keys->time_formats : NULL},
        [PH_KEY_TIME_ZONE] = {"timeZone", keys->time_zone != NULL, keys->time_zone},
        [PH_KEY_EPOCH_UNIT] = {"epochUnit", keys->has_epoch_unit,
                               ph_epoch_unit_words[keys->epoch_unit]},
        [PH_KEY_EMPTY_STRING] = {"emptyString", keys->has_empty_string,
                                 ph_empty_string_words[keys->empty_string]},
        [PH_KEY_ON_ERROR] = {"onError", keys->on_error == PH_ON_ERROR_MISSING, "missing"},
    };
    return texts[key];
}

static void add_sources(ph_buf *out, const ph_column_settings *settings)
{
    bool is_list = settings->source_count > 1;
    if (is_list)
        ph_buf_add_byte(out, '[');
    for (size_t i = 0; i < settings->source_count; i++) {
        if (i > 0)
            ph_buf_add_text(out, ", ");
        char *spelling = ph_source_spelling(&settings->sources[i]);
        ph_buf_add_yaml_string(out, ph_str_of(spelling));
        free(spelling);
    }
    if (is_list)
        ph_buf_add_byte(out, ']');
}

void layout_add_key(ph_buf *out, const ph_column_settings *settings, ph_column_key key)
{
    struct key_text text = text_of(settings, key);
    ph_buf_printf(out, "%s: ", text.name);
    if (key == PH_KEY_FROM)
        add_sources(out, settings);
    else if (key == PH_KEY_SCALE)
        ph_buf_printf(out, "%u", settings->scale);
    else if (text.value)
        ph_buf_add_yaml_string(out, ph_str_of(text.value));
}

static unsigned scale_of(const ph_type *type)
{
    return type->child_count ? scale_of(type->children[type->child_count - 1]) : type->scale;
}

/* With the scale that counts, whether or not it is a key. */
static ph_column_settings shown_settings(const ph_written_column *column)
{
    ph_column_settings settings = *column->settings;
    if (!settings.has_scale)
        settings.scale = scale_of(column->type_tree);
    return settings;
}

void layout_add_entry_with(ph_buf *out, const ph_written_column *column,
                           const ph_column_settings *other, ph_column_key key)
{
    ph_column_settings settings = shown_settings(column);
    ph_buf_add_text(out, "columns: {");
    ph_buf_add_yaml_string(out, ph_str_of(column->name));
    ph_buf_add_text(out, ": {");
    for (ph_column_key each = 0; each < PH_KEY_COUNT; each++) {
        if (each != key && text_of(&settings, each).is_set) {
            layout_add_key(out, &settings, each);
            ph_buf_add_text(out, ", ");
        }
    }
    layout_add_key(out, other, key);
    ph_buf_add_text(out, "}}");
}

/* ---- Words ---- */

static void add_source(ph_buf *out, const ph_source *source)
{
    switch (source->kind) {
    case PH_SOURCE_POINTER:
    case PH_SOURCE_MESSAGE_POINTER:
        ph_buf_printf(out, "field at \"%s%s\"", ph_source_prefix(source->kind), source->text);
        break;
    case PH_SOURCE_RECORD:
        ph_buf_add_text(out, "the whole record");
        break;
    case PH_SOURCE_ATTRIBUTE:
        ph_buf_printf(out, "attribute \"%s\"", source->text);
        break;
    case PH_SOURCE_UNKNOWN_FIELDS:
        ph_buf_add_text(out, "the unknown fields");
        break;
    case PH_SOURCE_NONE:
        ph_buf_add_text(out, "none");
        break;
    }
}

void layout_add_source(ph_buf *out, const ph_written_column *column, const ph_source *source)
{
    switch (column->filling) {
    case PH_FILLED_BY_NAME:
        ph_buf_printf(out, "field \"%s\"", column->name);
        break;
    case PH_FILLED_BY_SOURCES:
        add_source(out, source);
        break;
    case PH_FILLED_BY_CONSTANT:
        ph_buf_printf(out, "the constant \"%s\"", column->settings->value);
        break;
    case PH_FILLED_BY_METADATA:
        ph_buf_add_text(out, ph_metadata_columns[column->metadata].phrase);
        break;
    }
}

char *ph_filling_in_words(const ph_written_column *column)
{
    ph_column_settings settings = shown_settings(column);
    ph_buf words = {0};
    for (size_t i = 0; i < settings.source_count; i++) {
        if (settings.sources[i].kind != PH_SOURCE_NONE) {
            ph_buf_separate(&words, ", else ");
            add_source(&words, &settings.sources[i]);
        }
    }
    if (words.size == 0)
        layout_add_source(&words, column, settings.sources);

    ph_buf keys = {0};
    for (ph_column_key key = PH_KEY_AS; key < PH_KEY_COUNT; key++) {
        if (text_of(&settings, key).is_set) {
            ph_buf_separate(&keys, ", ");
            layout_add_key(&keys, &settings, key);
        }
    }
    if (keys.size)
        ph_buf_printf(&words, " (%s)", ph_buf_text(&keys));
    ph_buf_done(&keys);
    return ph_buf_text(&words);
}

const char *ph_absence_in_words(ph_absence absence)
{
    static const char *const words[] = {
        [PH_ABSENCE_IMPOSSIBLE] = "never missing",
        [PH_ABSENCE_FAILS] = "dead letter",
        [PH_ABSENCE_DEFAULT] = "the column's DEFAULT",
        [PH_ABSENCE_NULL] = "NULL",
        [PH_ABSENCE_EMPTY] = "empty",
        [PH_ABSENCE_LOWEST_MEMBER] = "the lowest member",
        [PH_ABSENCE_ZERO] = "the type's zero",
    };
    return words[absence];
}
