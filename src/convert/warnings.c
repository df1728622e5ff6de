#include "warnings.h"

#include "advice.h"
#include "describe.h"
#include "nested.h"
#include "sources.h"

#include <stdlib.h>

#define MAX_NAME 200
#define JSON_TYPE_VERSION 2503 /* the first in which it is not experimental */
#define MAX_ALTER 1000         /* bytes that a field of the log has room for */
#define MAX_REMEMBERED 512     /* warnings */

/* After the first names, a few more are logged without delay, and then one in each interval. */
#define NAME_INTERVAL (10 * PH_SECOND)
#define NAME_BURST 10

typedef enum {
    UNKNOWN_NAME,
    NOTHING_USED,
    UNSEEN_SOURCE,
} warning_kind;

/* What there is to say of a name that is yet to be logged. */
typedef struct {
    uint64_t hash;
    size_t count;        /* of its occurrences */
    char *fix;           /* NULL if it is an ALTER */
    char *definition;    /* of the column or the Tuple's field that the ALTER adds */
    const ph_cell *cell; /* whose type has that Tuple; else NULL */
} name_fix;

struct ph_warnings {
    ph_json_field *column_names; /* all of the table's, as a set */
    ph_json_field *nested_names; /* the first steps of the Arrays with dots that were proposed */
    char *records_at;            /* the setting's first pointer, or "" */
    bool has_json_type;

    /* One more than are logged at once, which shows that there are more. */
    ph_str names[PH_MAX_UNKNOWN_NAMES + 1];
    name_fix fixes[PH_MAX_UNKNOWN_NAMES + 1];
    size_t name_count;
    ph_buf logged_hashes;
    ph_ms next_name_at; /* as the log's */
    /* Each ALTER of a Tuple has those before it, so that it does not take their fields away. */
    ph_tuple_addition additions[PH_MAX_UNKNOWN_NAMES];
    size_t addition_count;
    char *nothing_used_fix;
    bool has_unseen_sources;
};

ph_warnings *ph_warnings_new(const ph_schema *schema, const ph_convert_options *options)
{
    ph_warnings *self = PH_NEW(ph_warnings);
    self->column_names = ph_fields_new();
    self->nested_names = ph_fields_new();
    for (size_t i = 0; i < schema->count; i++)
        ph_fields_add(self->column_names, ph_str_of(schema->columns[i].name));
    const ph_payload_settings *payload = options->payload;
    self->records_at = ph_strdup(payload->records_at_count ? payload->records_at[0] : "");
    self->has_json_type = !options->server_version || options->server_version >= JSON_TYPE_VERSION;
    return self;
}

static void forget_names(ph_warnings *self)
{
    for (size_t i = 0; i < self->name_count; i++) {
        free((void *)self->names[i].data);
        free(self->fixes[i].fix);
        free(self->fixes[i].definition);
    }
    self->name_count = 0;
}

void ph_warnings_free(ph_warnings *warnings)
{
    forget_names(warnings);
    for (size_t i = 0; i < warnings->addition_count; i++)
        free(warnings->additions[i].definition);
    ph_buf_done(&warnings->logged_hashes);
    ph_fields_free(warnings->column_names);
    ph_fields_free(warnings->nested_names);
    free(warnings->records_at);
    free(warnings->nothing_used_fix);
    free(warnings);
}

/* ---- Sets of warnings ---- */

static bool has_hash(const ph_buf *hashes, uint64_t hash)
{
    for (size_t at = 0; at < hashes->size; at += sizeof hash)
        if (ph_load_word(hashes->data + at) == hash)
            return true;
    return false;
}

/* A full set keeps its first half, and forgets the oldest of the others. */
static void add_hash(ph_buf *hashes, uint64_t hash)
{
    if (hashes->size == MAX_REMEMBERED * sizeof hash) {
        size_t half = hashes->size / 2;
        memmove(hashes->data + half, hashes->data + half + sizeof hash, half - sizeof hash);
        hashes->size -= sizeof hash;
    }
    ph_buf_add(hashes, &hash, sizeof hash);
}

/* ---- Unknown fields ---- */

bool ph_warnings_take_names(const ph_warnings *warnings)
{
    return warnings->name_count < PH_COUNT(warnings->names) &&
           (!warnings->next_name_at || warnings->next_name_at <= ph_now());
}

/* NULL if a new column, or a new field of its Tuple, would take the field. */
static const char *fix_without_alter(const ph_converter *converter, const ph_found_field *field)
{
    ph_str path = field->path;
    if (ph_loose_match_of(field->siblings, field->name))
        return "fieldNames: loose";
    if (!field->tuple && (ph_fields_find(converter->warnings->column_names, path) ||
                          ph_metadata_column_named(path.data)))
        return field->array_count
                   ? "the field is inside an array, so the column of that name must be an Array"
                   : "a column of that name is not filled from the field; to keep the value, give "
                     "another column a pointer to it in `columns`";
    if (field->json->has_typed_values && field->name.size && field->name.data[0] == '#')
        return "use a schema that has this field number";
    if (path.size > MAX_NAME || !field->name.size || strlen(path.data) < path.size)
        return "no column can have that name; give a column the source unknownFields";
    return NULL;
}

/* The server wants all Arrays whose names have the same first step to be of one length. So only one
 * is proposed, unless they come from the same objects. */
static bool may_add_array(ph_converter *converter, const ph_found_field *field)
{
    ph_json_field *proposed = converter->warnings->nested_names;
    ph_str first = {field->path.data, strcspn(field->path.data, ".")};
    if (field->value.kind != PH_JSON_ARRAY || field->tuple || field->array_count ||
        first.size == field->path.size)
        return true;
    for (const ph_nested *nested = converter->nested; nested; nested = nested->next)
        if (ph_str_equal(nested->name, first))
            return false;
    if (ph_fields_find(proposed, first) || proposed->child_count == PH_MAX_UNKNOWN_NAMES)
        return false;
    ph_fields_add(proposed, first);
    return true;
}

/* False if there are too many. A name that the log did not take may come again. */
static bool widen_tuple(ph_warnings *self, const ph_type *tuple, const char *definition)
{
    size_t name_size = (size_t)(strrchr(definition, '`') - definition) + 1;
    for (size_t i = 0; i < self->addition_count; i++)
        if (self->additions[i].tuple == tuple &&
            strncmp(self->additions[i].definition, definition, name_size) == 0)
            return true;
    if (self->addition_count == PH_COUNT(self->additions))
        return false;
    self->additions[self->addition_count++] = (ph_tuple_addition){tuple, ph_strdup(definition)};
    return true;
}

static char *tuple_fix_in_words(const name_fix *advice)
{
    return ph_format("add the field %s to its Tuple in the column \"%s\"%s", advice->definition,
                     advice->cell->name, advice->cell->has_default ? ", and to its DEFAULT" : "");
}

static void advise(ph_converter *converter, const ph_found_field *field, name_fix *advice)
{
    ph_warnings *self = converter->warnings;
    const char *fix = fix_without_alter(converter, field);
    if (fix) {
        advice->fix = ph_strdup(fix);
        return;
    }
    ph_type_choice choice = {.has_json = self->has_json_type,
                             .has_array = may_add_array(converter, field),
                             .array_count = field->array_count};
    advice->definition = ph_advise_column(field->json, field->tuple ? field->name : field->path,
                                          field->value, choice);
    advice->cell = field->cell;
    /* The server refuses a type that the column's DEFAULT cannot be cast to. */
    if (field->tuple &&
        (field->cell->has_default || !widen_tuple(self, field->tuple, advice->definition)))
        advice->fix = tuple_fix_in_words(advice);
}

static uint64_t hash_of_name(ph_str name)
{
    return ph_hash(ph_str_cut(name, MAX_NAME), UNKNOWN_NAME);
}

/* For a name that has not been logged. Returns its advice to be filled, or NULL if it has that. */
static name_fix *count_name(ph_converter *converter, ph_str name, uint64_t hash)
{
    ph_warnings *self = converter->warnings;
    for (size_t i = 0; i < self->name_count; i++) {
        if (self->fixes[i].hash == hash) {
            self->fixes[i].count++;
            return NULL;
        }
    }
    name = ph_str_cut(name, MAX_NAME);
    self->names[self->name_count] = (ph_str){ph_str_copy(name), name.size};
    self->fixes[self->name_count] = (name_fix){.hash = hash, .count = 1};
    converter->notes.has_new_warnings = true;
    return &self->fixes[self->name_count++];
}

bool ph_warn_of_name(ph_converter *converter, const ph_found_field *field)
{
    uint64_t hash = hash_of_name(field->path);
    if (has_hash(&converter->warnings->logged_hashes, hash))
        return true;
    name_fix *advice = count_name(converter, field->path, hash);
    if (advice)
        advise(converter, field, advice);
    return false;
}

void ph_warn_of_passed_over(ph_converter *converter, const char *pointer)
{
    uint64_t hash = hash_of_name(ph_str_of(pointer));
    if (has_hash(&converter->warnings->logged_hashes, hash))
        return;
    name_fix *advice = count_name(converter, ph_str_of(pointer), hash);
    if (advice)
        advice->fix =
            ph_strdup(PH_PASSED_OVER_HINT
                      " in this name, but not in a setting; to keep "
                      "them, give a String column the whole array as a `message:` source");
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
        if (cell->array)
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

/* Adds the warning to those that have been logged. False if it was there. */
static bool is_new(ph_warning_log *log, warning_kind kind, ph_str subject)
{
    uint64_t hash = ph_hash(subject, kind);
    if (has_hash(&log->hashes, hash))
        return false;
    add_hash(&log->hashes, hash);
    return true;
}

static void begin_alter(ph_buf *out, const ph_warning_log *log)
{
    if (log->has_shards)
        ph_buf_add_str(out, PH_STR("/* if it is Distributed, alter the shards' table first */ "));
    ph_buf_add_str(out, PH_STR("ALTER TABLE "));
    if (log->database) {
        ph_sql_add_quoted(out, '`', ph_str_of(log->database));
        ph_buf_add_byte(out, '.');
    }
    ph_sql_add_quoted(out, '`', ph_str_of(log->table ? log->table : "events"));
}

static char *fix_of(const ph_warnings *self, const ph_warning_log *log, const name_fix *advice)
{
    if (advice->fix)
        return ph_strdup(advice->fix);
    ph_buf alter = {0};
    begin_alter(&alter, log);
    if (!advice->cell) {
        ph_buf_printf(&alter, " ADD COLUMN %s", advice->definition);
        return ph_buf_text(&alter);
    }
    ph_buf_add_str(&alter, PH_STR(" MODIFY COLUMN "));
    ph_sql_add_quoted(&alter, '`', ph_str_of(advice->cell->name));
    ph_buf_add_byte(&alter, ' ');
    if (ph_advise_wider_type(&alter, advice->cell->type, self->additions, self->addition_count) &&
        alter.size <= MAX_ALTER)
        return ph_buf_text(&alter);
    ph_buf_done(&alter);
    return tuple_fix_in_words(advice);
}

static ph_field table_field(const ph_warning_log *log)
{
    return log->table ? PH_TEXT("table", log->table) : PH_NO_FIELD;
}

static void log_name(ph_warnings *self, ph_warning_log *log, size_t index)
{
    char *fix = fix_of(self, log, &self->fixes[index]);
    ph_warn("unknown field", PH_BYTES("field", self->names[index]), PH_TEXT("fix", fix),
            table_field(log));
    free(fix);
    add_hash(&log->hashes, self->fixes[index].hash);
    add_hash(&self->logged_hashes, self->fixes[index].hash);
    log->name_count++;
}

static void log_name_if_due(ph_warnings *self, ph_warning_log *log, size_t index)
{
    ph_ms now = ph_now();
    if (log->next_name_at && now < log->next_name_at)
        return;
    if (log->name_count == PH_MAX_UNKNOWN_NAMES)
        ph_warn("further names of fields will be logged slowly", table_field(log));
    ph_ms earliest = now - (NAME_BURST - 1) * NAME_INTERVAL;
    log->next_name_at =
        (log->next_name_at ? PH_MAX(log->next_name_at, earliest) : earliest) + NAME_INTERVAL;
    log_name(self, log, index);
}

/* Past the limit it logs at most one, the commonest: a field that is meant comes again and again,
 * and a name that is really data does not. The others are noted anew when they next occur. */
static void log_names(ph_warnings *self, ph_warning_log *log)
{
    size_t best = SIZE_MAX;
    for (size_t i = 0; i < self->name_count; i++) {
        if (has_hash(&log->hashes, self->fixes[i].hash))
            add_hash(&self->logged_hashes, self->fixes[i].hash);
        else if (log->name_count < PH_MAX_UNKNOWN_NAMES)
            log_name(self, log, i);
        else if (best == SIZE_MAX || self->fixes[i].count >= self->fixes[best].count)
            best = i;
    }
    if (best != SIZE_MAX)
        log_name_if_due(self, log, best);
    self->next_name_at = log->next_name_at;
    forget_names(self);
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
    if (converter->unknown.mode == PH_UNKNOWN_FIELDS_WARN)
        log_names(self, log);
    for (size_t i = 0; self->has_unseen_sources && i < converter->layout.count; i++)
        log_unseen_sources(&converter->cells[i], log);
    self->has_unseen_sources = false;
}

void ph_warning_log_done(ph_warning_log *log)
{
    ph_buf_done(&log->hashes);
}
