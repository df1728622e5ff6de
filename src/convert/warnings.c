#include "warnings.h"

#include "advice.h"
#include "nested.h"
#include "sources.h"

#include <stdlib.h>

#define MAX_NAME 200
#define JSON_TYPE_VERSION 2503 /* the first in which it is not experimental */

typedef struct {
    char *fix;        /* NULL if it is an ALTER */
    char *definition; /* of the column that the ALTER adds */
} name_fix;

struct ph_warnings {
    ph_json_field *column_names; /* all of the table's, as a set */
    char *records_at;            /* the setting's first pointer, or "" */
    bool has_json_type;

    /* One more than are logged, which shows that there are more. */
    ph_str names[PH_MAX_UNKNOWN_NAMES + 1];
    name_fix fixes[PH_MAX_UNKNOWN_NAMES + 1];
    size_t name_count;
    size_t logged_name_count;
    char *nothing_used_fix;
    bool has_unseen_sources;
};

ph_warnings *ph_warnings_new(const ph_schema *schema, const ph_convert_options *options)
{
    ph_warnings *self = PH_NEW(ph_warnings);
    self->column_names = ph_fields_new();
    for (size_t i = 0; i < schema->count; i++)
        ph_fields_add(self->column_names, ph_str_of(schema->columns[i].name));
    const ph_payload_settings *payload = options->payload;
    self->records_at = ph_strdup(payload->records_at_count ? payload->records_at[0] : "");
    self->has_json_type = !options->server_version || options->server_version >= JSON_TYPE_VERSION;
    return self;
}

void ph_warnings_free(ph_warnings *warnings)
{
    for (size_t i = 0; i < warnings->name_count; i++) {
        free((void *)warnings->names[i].data);
        free(warnings->fixes[i].fix);
        free(warnings->fixes[i].definition);
    }
    ph_fields_free(warnings->column_names);
    free(warnings->records_at);
    free(warnings->nothing_used_fix);
    free(warnings);
}

/* ---- Unknown fields ---- */

bool ph_warnings_take_names(const ph_warnings *warnings)
{
    return warnings->name_count < PH_COUNT(warnings->names);
}

/* NULL if a new column of that name would take the field. */
static const char *fix_without_alter(const ph_converter *converter, ph_str name, bool is_cut)
{
    if (ph_loose_match_of(converter->fields, name))
        return "fieldNames: loose";
    if (ph_fields_find(converter->warnings->column_names, name) ||
        (name.size && ph_metadata_column_named(name.data)))
        return "a column of that name is not filled from the field; to keep the value, give "
               "another column a pointer to it in `columns`";
    if (converter->writer.json->has_tokens && name.size && name.data[0] == '#')
        return "use a schema that has this field number";
    if (is_cut || !name.size || strlen(name.data) < name.size)
        return "no column can have that name; give a column the source unknownFields";
    return NULL;
}

ph_str ph_warn_of_name(ph_converter *converter, const ph_unknown_field *field)
{
    ph_warnings *self = converter->warnings;
    ph_json *json = converter->writer.json;
    ph_str whole = ph_json_text(json, field->name);
    ph_str name = ph_str_cut(whole, MAX_NAME);
    for (size_t i = 0; i < self->name_count; i++)
        if (ph_str_equal(self->names[i], name))
            return (ph_str){0};

    name.data = ph_str_copy(name);
    const char *fix = fix_without_alter(converter, name, name.size < whole.size);
    self->fixes[self->name_count] = (name_fix){
        .fix = fix ? ph_strdup(fix) : NULL,
        .definition = fix ? NULL : ph_advise_column(json, name, field->value, self->has_json_type),
    };
    converter->notes.has_new_warnings = true;
    return self->names[self->name_count++] = name;
}

size_t ph_converter_unknown_names(const ph_converter *converter, const ph_str **names)
{
    *names = converter->warnings->names;
    return PH_MIN(converter->warnings->name_count, PH_MAX_UNKNOWN_NAMES);
}

static bool uses_a_field(const ph_converter *converter)
{
    ph_json_value record = converter->fields->value;
    for (const ph_cell *cell = converter->cells; cell < converter->cells + converter->layout.count;
         cell++) {
        for (size_t i = 0; i < cell->source_count; i++) {
            const ph_json_field *field = cell->sources[i].field;
            if (field && field->value.kind != PH_JSON_MISSING &&
                field->value.start >= record.start && field->value.start < ph_json_end(record))
                return true;
        }
        if (cell->element_field && cell->nested->is_gathered)
            return true;
    }
    return false;
}

void ph_warn_if_nothing_used(ph_converter *converter, bool is_converted)
{
    ph_warnings *self = converter->warnings;
    if (self->nothing_used_fix || uses_a_field(converter))
        return;
    self->nothing_used_fix =
        ph_advise_records_at(converter->writer.json, converter->fields, self->records_at);
    /* The error of a record that failed already says that its fields are missing. */
    if (!self->nothing_used_fix && is_converted)
        self->nothing_used_fix =
            ph_strdup("check the table's name, or give its columns sources in `columns`");
    converter->notes.has_new_warnings |= self->nothing_used_fix != NULL;
}

/* ---- Sources that never occur ---- */

static bool occurs(const ph_converter *converter, const ph_cell_source *source)
{
    if (source->field)
        return source->field->value.kind != PH_JSON_MISSING;
    return ph_lacks_message(converter) || ph_source_text(source, converter->record, &(ph_str){0});
}

void ph_watch_sources(ph_converter *converter)
{
    bool is_any_unseen = false;
    for (ph_cell *cell = converter->cells; cell < converter->cells + converter->layout.count;
         cell++) {
        for (size_t i = 0; i < cell->source_count; i++) {
            ph_cell_source *source = &cell->sources[i];
            source->is_unseen = source->is_unseen && !occurs(converter, source);
            is_any_unseen |= source->is_unseen;
        }
    }
    converter->records_to_watch = is_any_unseen ? converter->records_to_watch - 1 : 0;
    if (is_any_unseen && converter->records_to_watch == 0)
        converter->notes.has_new_warnings = converter->warnings->has_unseen_sources = true;
}

/* ---- Logging ---- */

typedef enum {
    UNKNOWN_NAME,
    NOTHING_USED,
    UNSEEN_SOURCE,
} warning_kind;

/* Adds the warning to those that have been logged. False if it was there. */
static bool is_new(ph_warning_log *log, warning_kind kind, ph_str subject)
{
    uint64_t hash = ph_hash(subject, kind);
    for (size_t at = 0; at < log->hashes.size; at += sizeof hash)
        if (ph_load_word(log->hashes.data + at) == hash)
            return false;
    ph_buf_add(&log->hashes, &hash, sizeof hash);
    return true;
}

static void add_alter(ph_buf *out, const ph_warning_log *log, const char *definition)
{
    if (log->has_shards)
        ph_buf_add_str(out, PH_STR("/* if it is Distributed, alter the shards' table first */ "));
    ph_buf_add_str(out, PH_STR("ALTER TABLE "));
    if (log->database) {
        ph_sql_add_quoted(out, '`', ph_str_of(log->database));
        ph_buf_add_byte(out, '.');
    }
    ph_sql_add_quoted(out, '`', ph_str_of(log->table ? log->table : "events"));
    ph_buf_printf(out, " ADD COLUMN %s", definition);
}

static ph_field table_field(const ph_warning_log *log)
{
    return log->table ? PH_TEXT("table", log->table) : PH_NO_FIELD;
}

static void log_name(ph_warning_log *log, ph_str name, const name_fix *advice)
{
    if (log->name_count > PH_MAX_UNKNOWN_NAMES || !is_new(log, UNKNOWN_NAME, name))
        return;
    if (log->name_count++ == PH_MAX_UNKNOWN_NAMES) {
        ph_warn("further names of fields will not be logged", table_field(log));
        return;
    }
    ph_buf fix = {0};
    if (advice->fix)
        ph_buf_add_str(&fix, ph_str_of(advice->fix));
    else
        add_alter(&fix, log, advice->definition);
    ph_warn("unknown field", PH_BYTES("field", name), PH_BYTES("fix", ph_buf_str(&fix)),
            table_field(log));
    ph_buf_done(&fix);
}

static void log_unseen_sources(const ph_cell *cell, ph_warning_log *log)
{
    for (size_t i = 0; i < cell->source_count; i++) {
        const ph_cell_source *source = &cell->sources[i];
        if (!source->is_unseen)
            continue;
        char *spelling = ph_format("%s%s", source->field ? "" : "attribute:", source->text);
        if (is_new(log, UNSEEN_SOURCE, ph_str_of(spelling)))
            ph_warn("a source in columns has not occurred in any record",
                    PH_TEXT("column", cell->name), PH_TEXT("source", spelling),
                    PH_INT("records", PH_WATCHED_RECORDS), table_field(log));
        free(spelling);
    }
}

void ph_converter_log_warnings(ph_converter *converter, ph_warning_log *log)
{
    ph_warnings *self = converter->warnings;
    if (self->nothing_used_fix && is_new(log, NOTHING_USED, PH_STR("")))
        ph_warn("no field of a record was used", PH_TEXT("fix", self->nothing_used_fix),
                table_field(log));
    for (; converter->unknown.mode == PH_UNKNOWN_FIELDS_WARN &&
           self->logged_name_count < self->name_count;
         self->logged_name_count++)
        log_name(log, self->names[self->logged_name_count], &self->fixes[self->logged_name_count]);
    for (size_t i = 0; self->has_unseen_sources && i < converter->layout.count; i++)
        log_unseen_sources(&converter->cells[i], log);
    self->has_unseen_sources = false;
}

void ph_warning_log_done(ph_warning_log *log)
{
    ph_buf_done(&log->hashes);
}
