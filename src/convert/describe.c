#include "describe.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

/* ---- YAML ---- */

static bool is_plain_yaml(ph_str text)
{
    bool is_null = text.size == 4 && strncasecmp(text.data, "null", 4) == 0;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        if (!isalnum(byte) && byte != '_' && byte != '/' && (byte != '.' || i == 0))
            return false;
    }
    return text.size && !is_null;
}

void ph_add_yaml(ph_buf *out, ph_str text)
{
    if (is_plain_yaml(text))
        ph_buf_add_str(out, text);
    else
        ph_buf_add_json_string(out, text);
}

void ph_add_entry_with(ph_buf *out, const ph_cell *cell, const char *key)
{
    ph_buf_add_str(out, PH_STR("columns: {"));
    ph_add_yaml(out, ph_str_of(cell->name));
    ph_buf_add_str(out, PH_STR(": {"));
    for (size_t i = 0; i < cell->key_count; i++)
        if (strncmp(cell->keys[i], key, strcspn(key, ":") + 1) != 0)
            ph_buf_printf(out, "%s, ", cell->keys[i]);
    ph_buf_printf(out, "%s}}", key);
}

/* ---- Keys ---- */

/* Takes over `key`. */
static void add_key(ph_cell *cell, char *key)
{
    cell->keys = ph_resize(cell->keys, cell->key_count + 1, sizeof *cell->keys);
    cell->keys[cell->key_count++] = key;
}

static void add_text_key(ph_cell *cell, const char *name, const char *value)
{
    if (!value)
        return;
    ph_buf key = {0};
    ph_buf_printf(&key, "%s: ", name);
    ph_add_yaml(&key, ph_str_of(value));
    add_key(cell, ph_buf_text(&key));
}

static void add_from_key(ph_cell *cell, const ph_column_settings *settings)
{
    bool is_list = settings->source_count > 1;
    ph_buf key = {0};
    for (size_t i = 0; i < settings->source_count; i++) {
        char *spelling = ph_source_spelling(&settings->sources[i]);
        ph_buf_printf(&key, "%s", i ? ", " : is_list ? "from: [" : "from: ");
        ph_add_yaml(&key, ph_str_of(spelling));
        free(spelling);
    }
    ph_buf_add(&key, "]", is_list);
    add_key(cell, ph_buf_text(&key));
}

static unsigned scale_of(const ph_type *type)
{
    return type->child_count ? scale_of(type->children[type->child_count - 1]) : type->scale;
}

/* Those that say how a value is read, and not where it is. */
static void add_reading_keys(ph_cell *cell, const ph_column_settings *settings)
{
    static const char *const forms[] = {NULL, "json", "base64", "base64Decimal", "duration"};
    static const char *const units[] = {"auto", "s", "ms", "us", "ns"};
    static const char *const empty_strings[] = {"value", "missing"};
    add_text_key(cell, "as", forms[settings->as]);
    if (settings->as == PH_AS_BASE64_DECIMAL)
        add_key(cell, ph_format("scale: %u",
                                settings->has_scale ? settings->scale : scale_of(cell->type)));
    add_text_key(cell, "timeFormat", settings->time_format);
    add_text_key(cell, "timeZone", settings->time_zone);
    if (settings->has_epoch_unit)
        add_text_key(cell, "epochUnit", units[settings->epoch_unit]);
    if (settings->has_empty_string)
        add_text_key(cell, "emptyString", empty_strings[settings->empty_string]);
    if (settings->on_error == PH_ON_ERROR_MISSING)
        add_text_key(cell, "onError", "missing");
}

/* ---- Words ---- */

void ph_source_add_words(const ph_cell_source *source, ph_buf *out)
{
    switch (source->kind) {
    case PH_FROM_NAME:
        ph_buf_printf(out, "field \"%s\"", source->field->name.data);
        break;
    case PH_FROM_POINTER:
    case PH_FROM_BYTES:
        if (source->text)
            ph_buf_printf(out, "field at \"%s\"", source->text);
        else
            ph_buf_add_str(out, PH_STR("the whole record"));
        break;
    case PH_FROM_ATTRIBUTE:
        ph_buf_printf(out, "attribute \"%s\"", source->text);
        break;
    case PH_FROM_CONSTANT:
        ph_buf_printf(out, "the constant \"%s\"", source->text);
        break;
    case PH_FROM_METADATA:
        ph_buf_add_str(out, ph_str_of(ph_metadata_columns[source->metadata].phrase));
        break;
    case PH_FROM_UNKNOWN_FIELDS:
        ph_buf_add_str(out, PH_STR("the unknown fields"));
        break;
    }
}

static char *describe_sources(const ph_cell *cell, size_t first_reading_key)
{
    ph_buf words = {0};
    if (cell->source_count == 0)
        ph_buf_add_str(&words, PH_STR("none"));
    bool is_by_name = cell->source_count && cell->sources->kind == PH_FROM_NAME;
    for (size_t i = 0; i < (is_by_name ? 1 : cell->source_count); i++) {
        ph_buf_printf(&words, "%s", i ? ", else " : "");
        ph_source_add_words(&cell->sources[i], &words);
    }
    for (size_t i = first_reading_key; i < cell->key_count; i++)
        ph_buf_printf(&words, "%s%s", i > first_reading_key ? ", " : " (", cell->keys[i]);
    ph_buf_add(&words, ")", cell->key_count > first_reading_key);
    return ph_buf_text(&words);
}

bool ph_cell_may_be_absent(const ph_cell *cell)
{
    if (cell->source_count == 0 || cell->on_error == PH_ON_ERROR_MISSING)
        return true;
    const ph_cell_source *last = &cell->sources[cell->source_count - 1];
    if (last->kind == PH_FROM_CONSTANT)
        return ph_text_counts_as_missing(&cell->encoder, ph_str_of(last->text));
    if (last->kind == PH_FROM_BYTES)
        return cell->encoder.has_blanks;
    return last->kind == PH_FROM_ATTRIBUTE || (last->field && last->field->parent);
}

static ph_absence absence_of(const ph_cell *cell)
{
    if (!ph_cell_may_be_absent(cell))
        return PH_ABSENCE_IMPOSSIBLE;
    if (cell->server_default)
        return PH_ABSENCE_DEFAULT;
    if (!cell->encoder.takes_absence)
        return PH_ABSENCE_FAILS;
    if (ph_type_has_null(cell->type))
        return PH_ABSENCE_NULL;
    if (ph_type_is(cell->type, PH_KIND(ARRAY) | PH_KIND(MAP) | PH_KIND(JSON)))
        return PH_ABSENCE_EMPTY;
    return cell->type->kind == PH_TYPE_ENUM ? PH_ABSENCE_LOWEST_MEMBER : PH_ABSENCE_ZERO;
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

char *ph_filling_in_words(const ph_written_column *column)
{
    return ph_strdup(column->source);
}

static ph_filling filling_of(const ph_cell *cell)
{
    if (cell->settings.source_count)
        return PH_FILLED_BY_SOURCES;
    if (cell->settings.value)
        return PH_FILLED_BY_CONSTANT;
    return cell->sources->kind == PH_FROM_METADATA ? PH_FILLED_BY_METADATA : PH_FILLED_BY_NAME;
}

void ph_describe_cell(ph_cell *cell, const ph_column_settings *settings, const char *type,
                      ph_written_column *column)
{
    if (settings->source_count)
        add_from_key(cell, settings);
    add_text_key(cell, "value", settings->value);
    size_t first_reading_key = cell->key_count;
    add_reading_keys(cell, settings);

    const char **attributes = ph_alloc_zero(cell->source_count + 1, sizeof *attributes);
    for (size_t i = 0, count = 0; i < cell->source_count; i++)
        if (cell->sources[i].kind == PH_FROM_ATTRIBUTE)
            attributes[count++] = cell->sources[i].text;
    *column = (ph_written_column){
        .name = cell->name,
        .type = ph_strdup(type),
        .source = describe_sources(cell, first_reading_key),
        .when_missing = ph_absence_in_words(absence_of(cell)),
        .absence = absence_of(cell),
        .type_tree = cell->type,
        .settings = &cell->settings,
        .filling = filling_of(cell),
        .metadata = cell->source_count ? cell->sources->metadata : PH_METADATA_MESSAGE_ID,
        .has_default = cell->has_default,
        .attributes = attributes,
    };
}

void ph_description_done(ph_cell *cell, ph_written_column *column)
{
    for (size_t i = 0; i < cell->key_count; i++)
        free(cell->keys[i]);
    free(cell->keys);
    free((void *)column->type);
    free((void *)column->source);
    free((void *)column->attributes);
}
