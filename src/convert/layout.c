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
        [PH_KEY_SCALE] = {"scale", keys->has_scale, NULL},
        [PH_KEY_TIME_FORMAT] = {"timeFormat", keys->time_formats != NULL, NULL},
        [PH_KEY_TIME_ZONE] = {"timeZone", keys->time_zone != NULL, keys->time_zone},
        [PH_KEY_EPOCH_UNIT] = {"epochUnit", keys->has_epoch_unit,
                               ph_epoch_unit_words[keys->epoch_unit]},
        [PH_KEY_EMPTY_STRING] = {"emptyString", keys->has_empty_string,
                                 ph_empty_string_words[keys->empty_string]},
        [PH_KEY_ON_ERROR] = {"onError", keys->on_error == PH_ON_ERROR_MISSING, "missing"},
    };
    return texts[key];
}

/* Of a list, which needs no brackets if it has just one. */
static void add_item(ph_buf *out, const char *text, size_t index, size_t count)
{
    if (count > 1)
        ph_buf_add_text(out, index ? ", " : "[");
    ph_buf_add_yaml_string(out, ph_str_of(text));
    if (count > 1 && index + 1 == count)
        ph_buf_add_byte(out, ']');
}

static void add_sources(ph_buf *out, const ph_column_settings *settings)
{
    for (size_t i = 0; i < settings->source_count; i++) {
        char *spelling = ph_source_spelling(&settings->sources[i]);
        add_item(out, spelling, i, settings->source_count);
        free(spelling);
    }
}

static void add_time_formats(ph_buf *out, const ph_column_settings *settings)
{
    size_t count = ph_time_format_count(settings);
    for (size_t i = 0; i < count; i++)
        add_item(out, settings->time_formats[i], i, count);
}

void layout_add_key(ph_buf *out, const ph_column_settings *settings, ph_column_key key)
{
    struct key_text text = text_of(settings, key);
    ph_buf_printf(out, "%s: ", text.name);
    if (key == PH_KEY_FROM)
        add_sources(out, settings);
    else if (key == PH_KEY_TIME_FORMAT)
        add_time_formats(out, settings);
    else if (key == PH_KEY_SCALE)
        ph_buf_printf(out, "%u", settings->scale);
    else if (text.value)
        ph_buf_add_yaml_string(out, ph_str_of(text.value));
}

/* Those that are set, from `first` on. */
static ph_buf keys_from(const ph_column_settings *settings, ph_column_key first)
{
    ph_buf keys = {0};
    for (ph_column_key key = first; key < PH_KEY_COUNT; key++) {
        if (text_of(settings, key).is_set) {
            ph_buf_separate(&keys, ", ");
            layout_add_key(&keys, settings, key);
        }
    }
    return keys;
}

void layout_add_entry(ph_buf *out, const char *column, const ph_column_settings *settings)
{
    ph_buf_add_text(out, "columns: {");
    ph_buf_add_yaml_string(out, ph_str_of(column));
    ph_buf_add_text(out, ": ");
    ph_buf others = keys_from(settings, PH_KEY_VALUE);
    ph_buf all = keys_from(settings, PH_KEY_FROM);
    if (others.size)
        ph_buf_printf(out, "{%s}", ph_buf_text(&all));
    else
        add_sources(out, settings);
    ph_buf_add_byte(out, '}');
    ph_buf_done(&others);
    ph_buf_done(&all);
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
    settings.has_scale = settings.as == PH_AS_BASE64_DECIMAL;
    return settings;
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

    ph_buf keys = keys_from(&settings, PH_KEY_AS);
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
