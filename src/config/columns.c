#include "columns.h"

#include "targets.h"

#include <ctype.h>
#include <stdlib.h>

#define FIELD(name) offsetof(ph_column_settings, name)

enum {
    MAX_DECIMAL_DIGITS = 76
};

/* ---- Sources ---- */

static const char *after_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* Returns the source's text within `text`, or NULL if it is no source. */
static const char *split_source(const char *text, ph_source_kind *kind)
{
    static const struct {
        const char *word;
        ph_source_kind kind;
    } words[] = {
        {"record", PH_SOURCE_RECORD},
        {"unknownFields", PH_SOURCE_UNKNOWN_FIELDS},
        {"none", PH_SOURCE_NONE},
    };
    for (size_t i = 0; i < PH_COUNT(words); i++) {
        *kind = words[i].kind;
        if (strcmp(text, words[i].word) == 0)
            return "";
    }
    const char *attribute = after_prefix(text, "attribute:");
    if (attribute) {
        *kind = PH_SOURCE_ATTRIBUTE;
        /* After `attribute: region`, no message would ever have the attribute " region". */
        return *attribute && !isspace((unsigned char)*attribute) ? attribute : NULL;
    }
    const char *in_message = after_prefix(text, "message:");
    const char *pointer = in_message ? in_message : text;
    *kind = in_message ? PH_SOURCE_MESSAGE_POINTER : PH_SOURCE_POINTER;
    return is_json_pointer(pointer) ? pointer : NULL;
}

static bool reads_fields(ph_source_kind kind)
{
    return kind == PH_SOURCE_POINTER || kind == PH_SOURCE_MESSAGE_POINTER ||
           kind == PH_SOURCE_UNKNOWN_FIELDS;
}

bool parse_source(const place *at, const char *text, const ph_payload_settings *payload,
                  ph_source *source)
{
    ph_source_kind kind;
    const char *rest = split_source(text, &kind);
    if (!rest) {
        ph_error error;
        fail_value(&error, text,
                   "a JSON Pointer such as /user/id (in a name, ~0 is ~ and ~1 is /), "
                   "attribute:NAME, message:POINTER, record, unknownFields or none");
        return report(at, "%s", error.text);
    }
    if (payload->format == PH_FORMAT_RAW && reads_fields(kind))
        return report(at, "a record has no fields under payloadFormat: raw; use attribute:NAME, or "
                          "record for all of it");
    if (kind == PH_SOURCE_MESSAGE_POINTER && payload->records_at_count == 0)
        kind = PH_SOURCE_POINTER;
    *source = (ph_source){kind, ph_strdup(rest)};
    return true;
}

static void add_source(const place *at, const char *text, const ph_payload_settings *payload,
                       ph_column_settings *column)
{
    size_t count = column->source_count;
    ph_source_kind previous = count ? column->sources[count - 1].kind : PH_SOURCE_NONE;
    ph_source source = {0};
    if (previous == PH_SOURCE_RECORD || previous == PH_SOURCE_UNKNOWN_FIELDS) {
        report(at, "record and unknownFields are always present, so no source can follow them");
    } else if (parse_source(at, text, payload, &source)) {
        column->sources = ph_resize(column->sources, count + 1, sizeof source);
        column->sources[column->source_count++] = source;
    }
}

/* `value` is one source or a list. */
static void load_sources(const place *at, const node *value, const ph_payload_settings *payload,
                         ph_column_settings *column)
{
    if (value->kind != NODE_LIST) {
        char *text = text_of(at, &name_kind, value);
        if (text && *text)
            add_source(at, text, payload, column);
        else if (text)
            add_warning(at, "an empty value means unset; for the whole record, write the source "
                            "`record`");
        free(text);
        return;
    }
    if (!value->members)
        report(at, "is an empty list; to leave the column to its DEFAULT, write the source none");
    for (const node *item = value->members; item; item = item->next) {
        place here = place_within(at, NULL, item->line);
        char *text = text_of(&here, &name_kind, item);
        if (text)
            add_source(&here, text, payload, column);
        free(text);
    }
}

/* ---- Keys ---- */

enum {
    FROM,
    VALUE,
    AS,
    SCALE,
    TIME_FORMAT,
    TIME_ZONE,
    EPOCH_UNIT,
    EMPTY_STRING,
    ON_ERROR,
    KEY_COUNT,
};

static const value_kind time_format_kind = {read_time_format, .verbatim = true};

static const setting keys[KEY_COUNT] = {
    [FROM] = {"from", .kind = &list_kind},
    [VALUE] = {"value", &constant_kind, .offset = FIELD(value)},
    [AS] = {"as", &choice_kind, FIELD(as), .min = PH_AS_JSON,
            CHOICES("json", "base64", "base64Decimal", "duration")},
    [SCALE] = {"scale", &number_kind, FIELD(scale), .max = MAX_DECIMAL_DIGITS},
    [TIME_FORMAT] = {"timeFormat", &time_format_kind, .offset = FIELD(time_format)},
    [TIME_ZONE] = {"timeZone", &zone_kind, .offset = FIELD(time_zone)},
    [EPOCH_UNIT] = {"epochUnit", &choice_kind, FIELD(epoch_unit), .choices = epoch_units},
    [EMPTY_STRING] = {"emptyString", &choice_kind, FIELD(empty_string), .choices = empty_strings},
    [ON_ERROR] = {"onError", &choice_kind, FIELD(on_error), CHOICES("deadLetter", "missing")},
};

static void check_keys(entry *entries, const ph_column_settings *column)
{
    entry *value = &entries[VALUE];
    if (column->value && is_null(value->value))
        reject(value, "is null; write '' for empty text, 'null' for that word, or `from: none` "
                      "for a field that is always missing");
    if (value->given && entries[FROM].given)
        reject(value, "`from` is set too; keep only one. For a value in place of a missing field, "
                      "give the column a DEFAULT");
    if (entries[AS].bad)
        return;
    if (entries[SCALE].given && column->as != PH_AS_BASE64_DECIMAL)
        reject(&entries[SCALE], "has no effect without `as: base64Decimal`");
    if (column->time_format && column->as != PH_AS_IS && column->as != PH_AS_JSON)
        reject(&entries[TIME_FORMAT], "`as` says how to read the text too; keep only one");
}

static void load_keys(const place *at, const node *mapping, const ph_payload_settings *payload,
                      ph_column_settings *column)
{
    entry entries[KEY_COUNT];
    read_keys(at, mapping, keys, KEY_COUNT, entries, column);
    if (entries[FROM].value)
        load_sources(&entries[FROM].at, entries[FROM].value, payload, column);
    column->has_scale = entries[SCALE].given;
    column->has_epoch_unit = entries[EPOCH_UNIT].given;
    column->has_empty_string = entries[EMPTY_STRING].given;
    check_keys(entries, column);
}

void load_columns(entry *columns, const ph_payload_settings *payload, ph_mapping *mapping)
{
    const node *first = members_of(columns);
    for (const node *member = first; member; member = member->next) {
        place at = place_within(&columns->at, member->name, member->line);
        if (!check_name(&at, first, member))
            continue;
        ph_column_settings column = {0};
        if (member->kind == NODE_MAPPING)
            load_keys(&at, member, payload, &column);
        else
            load_sources(&at, member, payload, &column);
        if (member->kind == NODE_MAPPING || column.source_count) {
            column.name = ph_strdup(member->name);
            mapping_add(mapping, column);
        }
    }
}
