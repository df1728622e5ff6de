#include "columns.h"
#include "pubhouse/sql/type.h"

#include <stdlib.h>

#define FIELD(name) offsetof(ph_column_settings, name)

/* ---- Sources ---- */

static bool reads_fields(ph_source_kind kind)
{
    return kind == PH_SOURCE_POINTER || kind == PH_SOURCE_MESSAGE_POINTER ||
           kind == PH_SOURCE_UNKNOWN_FIELDS;
}

bool columns_check_source(const struct place *at, const ph_payload_settings *payload,
                          ph_source *source)
{
    if (payload->format == PH_FORMAT_RAW && reads_fields(source->kind))
        return place_report(
            at, "a record has no fields under payloadFormat: raw; use attribute:NAME, or "
                "record for all of it");
    if (source->kind == PH_SOURCE_MESSAGE_POINTER && payload->records_at_count == 0)
        source->kind = PH_SOURCE_POINTER;
    return true;
}

bool columns_parse_source(const struct place *at, const char *text,
                          const ph_payload_settings *payload, ph_source *source)
{
    if (!ph_source_parse(text, source)) {
        ph_error error;
        value_fail(&error, text,
                   "a JSON Pointer such as /user/id (in a name, ~0 is ~ and ~1 is /), "
                   "attribute:NAME, message:POINTER, record, unknownFields or none");
        return place_report(at, "%s", error.text);
    }
    if (columns_check_source(at, payload, source))
        return true;
    free(source->text);
    return false;
}

static void add_source(const struct place *at, const char *text, const ph_payload_settings *payload,
                       ph_column_settings *column)
{
    size_t count = column->source_count;
    ph_source_kind previous = count ? column->sources[count - 1].kind : PH_SOURCE_NONE;
    ph_source source = {0};
    if (previous == PH_SOURCE_RECORD || previous == PH_SOURCE_UNKNOWN_FIELDS)
        place_report(at,
                     "record and unknownFields are always present, so no source can follow them");
    else if (columns_parse_source(at, text, payload, &source))
        PH_APPEND(column->sources, column->source_count, source);
}

/* `value` is one source or a list. */
static void load_sources(const struct place *at, const struct node *value,
                         const ph_payload_settings *payload, ph_column_settings *column)
{
    if (value->kind != NODE_LIST) {
        char *text = member_text(at, &value_name, value);
        if (text && *text)
            add_source(at, text, payload, column);
        else if (text)
            place_warn(at, "an empty value means unset; for the whole record, write the source "
                           "`record`");
        free(text);
        return;
    }
    if (!value->members)
        place_report(at,
                     "is an empty list; to leave the column to its DEFAULT, write the source none");
    for (const struct node *item = value->members; item; item = item->next) {
        struct place here = place_within(at, NULL, item->line);
        char *text = member_text(&here, &value_name, item);
        if (text)
            add_source(&here, text, payload, column);
        free(text);
    }
}

/* ---- Keys ---- */

static const struct setting keys[PH_KEY_COUNT] = {
    [PH_KEY_FROM] = {"from", .kind = &value_list},
    [PH_KEY_VALUE] = {"value", &value_constant, .offset = FIELD(value)},
    [PH_KEY_AS] = {"as", &value_choice, FIELD(as), .min = PH_AS_JSON,
                   .choices = &ph_read_as_words[PH_AS_JSON]},
    [PH_KEY_SCALE] = {"scale", &value_number, FIELD(scale), .max = PH_MAX_DECIMAL_DIGITS},
    [PH_KEY_TIME_FORMAT] = {"timeFormat", .kind = &value_time_format},
    [PH_KEY_TIME_ZONE] = {"timeZone", &value_zone, .offset = FIELD(time_zone)},
    [PH_KEY_EPOCH_UNIT] = {"epochUnit", &value_choice, FIELD(epoch_unit),
                           .choices = ph_epoch_unit_words},
    [PH_KEY_EMPTY_STRING] = {"emptyString", &value_choice, FIELD(empty_string),
                             .choices = ph_empty_string_words},
    [PH_KEY_ON_ERROR] = {"onError", &value_choice, FIELD(on_error),
                         CHOICES("deadLetter", "missing")},
};

/* An empty value means unset, which is not what an empty list or item can mean. */
static void check_time_formats(struct entry *formats)
{
    const struct node *list = formats->value;
    if (!list || list->kind != NODE_LIST)
        return;
    if (!list->members)
        entry_reject(formats, "is an empty list; for the usual forms alone, write auto");
    for (const struct node *item = list->members; item; item = item->next) {
        struct place here = place_within(&formats->at, NULL, item->line);
        if (!node_is_null(item) && entry_is_unset(&(struct entry){.value = item}))
            place_report(&here, "has an item that is empty; take it out");
    }
}

static void check_keys(struct entry *entries, const ph_column_settings *column)
{
    check_time_formats(&entries[PH_KEY_TIME_FORMAT]);
    struct entry *value = &entries[PH_KEY_VALUE];
    if (column->value && node_is_null(value->value))
        entry_reject(value,
                     "is null; write '' for empty text, 'null' for that word, or `from: none` "
                     "for a field that is always missing");
    if (value->given && entries[PH_KEY_FROM].given)
        entry_reject(value,
                     "`from` is set too; keep only one. For a value in place of a missing field, "
                     "give the column a DEFAULT");
    if (entries[PH_KEY_AS].bad)
        return;
    if (entries[PH_KEY_SCALE].given && column->as != PH_AS_BASE64_DECIMAL)
        entry_reject(&entries[PH_KEY_SCALE], "has no effect without `as: base64Decimal`");
    if (column->time_formats && column->as != PH_AS_IS && !ph_as_finds_value(column->as))
        entry_reject(&entries[PH_KEY_TIME_FORMAT],
                     "`as` says how to read the text too; keep only one");
}

static void load_keys(const struct place *at, const struct node *mapping,
                      const ph_payload_settings *payload, ph_column_settings *column)
{
    struct entry entries[PH_KEY_COUNT];
    entries_read(at, mapping, keys, PH_KEY_COUNT, entries, column);
    if (entries[PH_KEY_FROM].value)
        load_sources(&entries[PH_KEY_FROM].at, entries[PH_KEY_FROM].value, payload, column);
    column->has_scale = entries[PH_KEY_SCALE].given;
    column->has_epoch_unit = entries[PH_KEY_EPOCH_UNIT].given;
    column->has_empty_string = entries[PH_KEY_EMPTY_STRING].given;
    check_keys(entries, column);
}

void columns_load(struct entry *columns, const ph_payload_settings *payload, ph_mapping *mapping)
{
    const struct node *first = entry_members(columns);
    for (const struct node *member = first; member; member = member->next) {
        struct place at = place_within(&columns->at, member->name, member->line);
        if (!member_check_name(&at, first, member))
            continue;
        ph_column_settings column = {0};
        if (member->kind == NODE_MAPPING)
            load_keys(&at, member, payload, &column);
        else
            load_sources(&at, member, payload, &column);
        if (member->kind == NODE_MAPPING || column.source_count) {
            column.name = ph_strdup(member->name);
            PH_APPEND(mapping->columns, mapping->column_count, column);
        }
    }
}

/* ---- Mappings ---- */

ph_mapping mapping_without_columns(const ph_mapping *mapping)
{
    ph_mapping copy = *mapping;
    copy.columns = NULL;
    copy.column_count = 0;
    copy.time_zone = ph_strdup_or_null(mapping->time_zone);
    return copy;
}

void mapping_inherit(ph_mapping *mapping, const ph_mapping *parent, bool is_shared)
{
    for (size_t i = 0; i < parent->column_count; i++) {
        if (ph_mapping_find(mapping, ph_str_of(parent->columns[i].name)))
            continue;
        ph_column_settings column = ph_column_settings_copy(&parent->columns[i]);
        column.inherited = is_shared;
        PH_APPEND(mapping->columns, mapping->column_count, column);
    }
}

bool mapping_equal(const ph_mapping *a, const ph_mapping *b)
{
    for (size_t i = 0; i < a->column_count; i++) {
        const ph_column_settings *other = ph_mapping_find(b, ph_str_of(a->columns[i].name));
        if (!other || !ph_column_settings_equal(&a->columns[i], other))
            return false;
    }
    return a->column_count == b->column_count && a->missing_field == b->missing_field &&
           a->epoch_unit == b->epoch_unit && a->field_names == b->field_names &&
           ph_texts_equal(a->time_zone, b->time_zone) && a->empty_string == b->empty_string &&
           a->unknown_fields == b->unknown_fields;
}

void mapping_done(ph_mapping *mapping)
{
    for (size_t i = 0; i < mapping->column_count; i++)
        ph_column_settings_done(&mapping->columns[i]);
    free(mapping->columns);
    free(mapping->time_zone);
    *mapping = (ph_mapping){0};
}
