#include "proposal.h"

#include "pubhouse/sql/quoting.h"

#include <stdlib.h>

#define INDENT 4

/* ---- The tree ---- */

void proposal_add_child(struct proposal *parent, struct proposal child)
{
    PH_APPEND(parent->children, parent->child_count, child);
}

struct proposal proposal_in_arrays(struct proposal type, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        struct proposal array = {.kind = PH_TYPE_ARRAY, .note = type.note};
        proposal_add_child(&array, type);
        type = array;
    }
    return type;
}

void proposal_done(struct proposal *type)
{
    for (size_t i = 0; i < type->child_count; i++)
        proposal_done(&type->children[i]);
    free(type->children);
    free(type->field);
}

bool proposal_has_kind(const struct proposal *type, unsigned kinds)
{
    for (size_t i = 0; i < type->child_count; i++)
        if (proposal_has_kind(&type->children[i], kinds))
            return true;
    return kinds >> type->kind & 1;
}

/* ---- SQL ---- */

static const char *const note_words[] = {
    [NOTE_NO_VALUE] = "the sample has no value for it, so this type is a guess",
    [NOTE_MIXED_SCALARS] = "values of several kinds, kept as text",
    [NOTE_MIXED_KINDS] = "values of several kinds, kept as JSON text",
    [NOTE_TOO_DEEP] = "deeply nested, and kept as JSON text",
    [NOTE_LIKE_NESTED] = "JSON text, since an Array of this name would be part of a Nested",
    [NOTE_WIDENED] = "no narrower type takes every value",
    [NOTE_OUT_OF_RANGE] = "some values are outside the range of their type",
    [NOTE_FLOAT_LOSES_DIGITS] = "a Float64 would lose digits",
    [NOTE_TOO_MANY_DIGITS] = "no type of number holds all their digits",
    [NOTE_UNKNOWN_SCALE] = "set `scale` to the producer's",
    [NOTE_EPOCH] = "a time since 1970, by its name and size",
    [NOTE_SECONDS] = "a duration in seconds",
    [NOTE_UNNAMED_NUMBERS] = "an enum, some of whose numbers have no name",
    [NOTE_EMPTY_STRINGS] = "with `emptyString: missing`, it could have a narrower type",
    [NOTE_JSON_TEXT] = "JSON in a string, which `as: json` in `columns` would read",
    [NOTE_DURATION_TEXT] = "durations, which `as: duration` in `columns` would make seconds",
    [NOTE_NEEDS_JSON] = "JSON needs ClickHouse 25.3; before that, use String",
    [NOTE_UNSTORABLE_JSON] = "objects that a JSON column would reject or change, kept as text",
    [NOTE_NEEDS_VARIANT] = "Variant needs ClickHouse 25.3",
    [NOTE_VARIANT_FOR_NULL] = "the Variant (ClickHouse 25.3) tells null from empty",
    [NOTE_NEEDS_TIME64] = "Time64 needs ClickHouse 25.12",
    [NOTE_WHOLE_RECORD] = "the whole record",
};

static const char *const family_names[] = {
    [PH_TYPE_INT] = "Int",
    [PH_TYPE_UINT] = "UInt",
    [PH_TYPE_FLOAT] = "Float",
    [PH_TYPE_DECIMAL] = "Decimal",
    [PH_TYPE_BOOL] = "Bool",
    [PH_TYPE_DATE] = "Date",
    [PH_TYPE_DATETIME] = "DateTime64",
    [PH_TYPE_TIME] = "Time64",
    [PH_TYPE_UUID] = "UUID",
    [PH_TYPE_IPV6] = "IPv6",
    [PH_TYPE_STRING] = "String",
    [PH_TYPE_FIXED_STRING] = "FixedString",
    [PH_TYPE_ARRAY] = "Array",
    [PH_TYPE_MAP] = "Map",
    [PH_TYPE_TUPLE] = "Tuple",
    [PH_TYPE_VARIANT] = "Variant",
    [PH_TYPE_JSON] = "JSON",
};

static void add_parameters(ph_buf *sql, const struct proposal *type)
{
    switch (type->kind) {
    case PH_TYPE_INT:
    case PH_TYPE_UINT:
    case PH_TYPE_FLOAT:
        ph_buf_printf(sql, "%zu", 8 * type->size);
        break;
    case PH_TYPE_DATE:
        ph_sql_add(sql, type->size == 4 ? "32" : "");
        break;
    case PH_TYPE_DECIMAL:
        ph_buf_printf(sql, "(%u, %u)", type->precision, type->scale);
        break;
    case PH_TYPE_DATETIME:
    case PH_TYPE_TIME:
        ph_buf_printf(sql, "(%u)", type->scale);
        break;
    case PH_TYPE_FIXED_STRING:
        ph_buf_printf(sql, "(%zu)", type->size);
        break;
    default:
        break;
    }
}

/* `indent` is that of the line on which the type begins; 0 if all of it is to be on one. */
static void add_type(ph_buf *sql, const struct proposal *type, int indent);

static void add_line(ph_buf *sql, const char *name, const struct proposal *type, int indent,
                     const char *clause, bool is_last)
{
    ph_buf_printf(sql, "%*s", indent, "");
    ph_sql_add_name(sql, name);
    ph_sql_add(sql, " ");
    add_type(sql, type, indent);
    ph_sql_add(sql, clause);
    if (!is_last)
        ph_sql_add(sql, ",");
    if (type->note)
        ph_buf_printf(sql, " -- %s", note_words[type->note]);
    ph_sql_add(sql, "\n");
}

static void add_children(ph_buf *sql, const struct proposal *type, int indent)
{
    if (type->kind == PH_TYPE_TUPLE && indent) {
        ph_sql_add(sql, "(\n");
        for (size_t i = 0; i < type->child_count; i++)
            add_line(sql, type->children[i].field, &type->children[i], indent + INDENT, "",
                     i + 1 == type->child_count);
        ph_buf_printf(sql, "%*s)", indent, "");
        return;
    }
    for (size_t i = 0; i < type->child_count; i++) {
        ph_sql_add(sql, i ? ", " : "(");
        if (type->children[i].field) {
            ph_sql_add_name(sql, type->children[i].field);
            ph_sql_add(sql, " ");
        }
        add_type(sql, &type->children[i], indent);
    }
    ph_sql_add(sql, ")");
}

static void add_type(ph_buf *sql, const struct proposal *type, int indent)
{
    if (type->is_low_cardinality)
        ph_sql_add(sql, "LowCardinality(");
    if (type->is_nullable)
        ph_sql_add(sql, "Nullable(");
    ph_sql_add(sql, family_names[type->kind]);
    if (type->child_count)
        add_children(sql, type, indent);
    else
        add_parameters(sql, type);
    if (type->is_nullable)
        ph_sql_add(sql, ")");
    if (type->is_low_cardinality)
        ph_sql_add(sql, ")");
}

char *proposal_sql(const struct proposal *type)
{
    ph_buf sql = {0};
    add_type(&sql, type, 0);
    return ph_buf_text(&sql);
}

void proposal_add_column(ph_buf *sql, const char *name, const struct proposal *type,
                         bool is_guessed, bool is_last)
{
    add_line(sql, name, type, INDENT, is_guessed ? " COMMENT '" PH_ADDED_COMMENT "'" : "", is_last);
}

size_t proposal_line_size(ph_str name)
{
    return 2 * name.size + 160;
}

/* ---- Trials ---- */

struct trial {
    ph_converter *converter; /* for one column, `v` */
    ph_document *document;
    ph_buf row;
};

struct trial *trial_new(const char *type, const ph_column_settings *keys, const ph_mapping *mapping,
                        unsigned server_version, bool keeps_digits)
{
    ph_column_settings column = *keys;
    column.name = "v";
    ph_mapping of_one = *mapping;
    of_one.columns = &column;
    of_one.column_count = 1;
    of_one.unknown_fields = PH_UNKNOWN_FIELDS_IGNORE;
    ph_convert_options options = {
        .mapping = &of_one, .server_zone = ASSUMED_SERVER_ZONE, .server_version = server_version};

    ph_schema schema = {0};
    ph_schema_add(&schema, column.name, type, PH_COLUMN_PLAIN, "")->is_guessed = keeps_digits;
    ph_converter *converter = ph_converter_new(&schema, &options, &(ph_error){0});
    ph_schema_done(&schema);
    if (!converter)
        return NULL;
    struct trial *trial = PH_NEW(struct trial);
    *trial = (struct trial){.converter = converter, .document = ph_document_new()};
    return trial;
}

void trial_free(struct trial *trial)
{
    if (!trial)
        return;
    ph_converter_free(trial->converter);
    ph_document_free(trial->document);
    ph_buf_done(&trial->row);
    free(trial);
}

bool trial_takes(struct trial *trial, ph_str value, bool has_typed_values)
{
    static const ph_message no_message;
    ph_json *json = &trial->document->json;
    json->text.size = 0;
    ph_buf_add_str(&json->text, PH_STR("{\"v\":"));
    ph_buf_add_str(&json->text, value);
    ph_buf_add_byte(&json->text, '}');
    ph_json_index(json, has_typed_values);

    ph_record record = {.message = &no_message, .document = trial->document, .is_whole = true};
    ph_refusal refusal;
    trial->row.size = 0;
    return ph_convert(trial->converter, &record, PH_MAX_DOCUMENT_SIZE, &trial->row, &refusal) ==
           PH_CONVERTED;
}
