#include "table.h"

#include "branches.h"
#include "changes.h"
#include "guess.h"
#include "pubhouse/convert/layout.h"
#include "pubhouse/sql/quoting.h"

#include <stdio.h>
#include <stdlib.h>

#define MAX_COLUMNS 1000
#define STATEMENT_ROOM (200 * PH_KIB) /* the server takes a query of 256 KiB by default */
/* Among so many fields, one that fewer than one record in a hundred has gets no column. */
#define MANY_FIELDS 200
#define RARE 100

#define MAX_LISTED 8
#define MAX_LISTED_SIZE 40
#define ENVELOPE_WORDS "data payload body event record"
#define BATCH_WORDS "batch records events items entries data logs messages rows results"
#define MAX_ENVELOPE_FIELDS 5

/* The last words of the names of a record's own time, with the likeliest first. */
#define EVENT_TIME_WORDS "timestamp ts time datetime at created date day"
#define OTHER_TIME_WORDS                                                                           \
    "receive received sent updated modified deleted expires expiry expiration exp end due last "   \
    "birth born dob birthday"

/* Names from messages, in words. It shows only the first few. All zero is empty. */
struct name_list {
    ph_buf words;
    size_t count;
};

/* Chooses the columns of one table. */
struct chooser {
    struct proposed_table *table;
    const ph_config *config;
    ph_json *json;
    const struct sampled_target *const *targets;
    size_t target_count;

    struct members candidates; /* what could be a column, with its values */
    size_t record_count;
    size_t room;
    struct name_list left_out; /* the fields that get no column */
    bool has_unlisted_fields;  /* there were more than even get a name */
    struct name_list merged;   /* the fields with a union whose branches the columns do not show */
};

/* ---- Notes ---- */

void notes_add(ph_buf *notes, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    ph_buf_add_str(notes, PH_STR("-- "));
    ph_buf_add_printable(notes, ph_str_of(text));
    ph_buf_add_byte(notes, '\n');
}

static void name_list_add(struct name_list *list, ph_str name)
{
    if (list->count < MAX_LISTED) {
        ph_buf_separate(&list->words, ", ");
        ph_buf_add_json_string(&list->words, ph_str_cut(name, MAX_LISTED_SIZE));
    }
    list->count++;
}

/* Adds a note that ends with the names, if there are any, and empties the list. */
static void name_list_move_to_note(struct name_list *list, ph_buf *notes, const char *beginning)
{
    if (list->count)
        notes_add(notes, "%s: %s%s", beginning, ph_buf_text(&list->words),
                  list->count > MAX_LISTED ? ", ..." : "");
    ph_buf_done(&list->words);
    list->count = 0;
}

/* ---- Settings that the fields suggest ---- */

static bool has_objects(const struct members *fields, const char *name, ph_json *json)
{
    const struct member *field = members_find(fields, ph_str_of(name));
    return field && values_kinds(&field->values, json) == VALUE_OBJECT;
}

static bool has_arrays_of_objects(const struct member *field, ph_json *json)
{
    if (values_kinds(&field->values, json) != VALUE_ARRAY)
        return false;
    struct values elements = values_inside(&field->values, json);
    bool has = values_kinds(&elements, json) == VALUE_OBJECT;
    values_done(&elements);
    return has;
}

static void hint_at_field(ph_buf *notes, const struct members *fields, const struct member *field,
                          ph_json *json)
{
    const char *name = field->name.data;
    bool is_alone = fields->count == 1;
    if (!name_is_identifier(field->name) || strpbrk(name, "~#`") || field->values.is_optional)
        return;
    if ((is_alone || name_ends_with_word(field->name, BATCH_WORDS)) &&
        has_arrays_of_objects(field, json))
        notes_add(notes,
                  "For a row for each element, set `recordsAt: /%s` and"
                  " `splitMessages: true`, and infer again.",
                  name);
    else if ((is_alone || name_ends_with_word(field->name, ENVELOPE_WORDS)) &&
             has_objects(fields, name, json))
        notes_add(notes, "If the rest is an envelope, set `recordsAt: /%s`, and infer again.",
                  name);
}

/* Without a table, only its looks can tell an envelope. */
static void hint_at_envelope(ph_buf *notes, const struct members *fields, const ph_mapping *mapping,
                             ph_json *json)
{
    if (members_find(fields, PH_STR("op")) &&
        (has_objects(fields, "after", json) || has_objects(fields, "before", json))) {
        notes_add(notes, "These look like change events. For the changed rows, set"
                         " `recordsAt: [/after, /before]`, write any pointer into the rest as "
                         "`message:/...`, and infer again.");
        return;
    }
    for (size_t i = 0;
         !mapping->column_count && fields->count <= MAX_ENVELOPE_FIELDS && i < fields->count; i++)
        hint_at_field(notes, fields, fields->list[i], json);
}

static void hint_at_loose_names(ph_buf *notes, const struct values *records,
                                const struct members *fields, ph_json *json)
{
    struct members loose = members_collect(records, json, true);
    struct name_list list = {0};
    for (size_t i = 0; loose.is_loose && i < fields->count; i++) {
        const struct member *match = members_find(&loose, fields->list[i]->name);
        if (match && !ph_str_equal(match->name, fields->list[i]->name))
            name_list_add(&list, fields->list[i]->name);
    }
    name_list_move_to_note(&list, notes,
                           "`fieldNames: loose` would join these with a column of like name");
    members_done(&loose);
}

/* ---- A table ---- */

/* The result is valid until the next column is added. */
static struct proposed_column *add_column(struct proposed_table *table, const char *name,
                                          struct proposal type)
{
    PH_APPEND(table->columns, table->column_count,
              (struct proposed_column){.name = ph_strdup(name), .type = type});
    return &table->columns[table->column_count - 1];
}

/* Only where that keeps a value from being rounded or cut. A declared integer is never "007". */
bool proposed_column_is_guessed(const struct proposed_column *column)
{
    unsigned kinds = PH_NUMBER_KINDS | PH_MOMENT_KINDS | PH_KIND(TIME);
    if (column->is_declared)
        kinds &= ~(unsigned)PH_INTEGER_KINDS;
    return !column->is_metadata && proposal_has_kind(&column->type, kinds);
}

struct proposed_column *proposed_table_column(const struct proposed_table *table, const char *name)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (strcmp(table->columns[i].name, name) == 0)
            return &table->columns[i];
    return NULL;
}

void proposed_table_done(struct proposed_table *table)
{
    for (size_t i = 0; i < table->column_count; i++) {
        free(table->columns[i].name);
        proposal_done(&table->columns[i].type);
    }
    free(table->columns);
    members_done(&table->key);
    ph_buf_done(&table->notes);
}

/* ---- What the settings say ---- */

static const ph_column_settings *settings_of(const struct chooser *self, ph_str name)
{
    const ph_column_settings *found = NULL;
    for (size_t i = 0; !found && i < self->target_count; i++)
        found = ph_mapping_find(self->targets[i]->mapping, name);
    return found;
}

static bool has_source(const ph_column_settings *column, ph_source_kind kind)
{
    for (size_t i = 0; column && i < column->source_count; i++)
        if (column->sources[i].kind == kind)
            return true;
    return false;
}

static bool is_metadata(const struct chooser *self, const char *name)
{
    const ph_metadata_column *metadata = ph_metadata_column_named(name);
    return metadata && (metadata->kind != PH_METADATA_RECORD_INDEX || self->config->payload.split);
}

static bool is_of_event(const struct chooser *self, const char *name)
{
    return self->table->changes &&
           changes_have_column(self->table->changes, name, &(struct proposal){0});
}

/* ---- Candidates ---- */

static void add_candidate(struct chooser *self, const struct sampled_target *target, ph_str name,
                          const struct values *values)
{
    struct member *candidate = members_add(&self->candidates, name);
    if (!candidate) {
        name_list_add(&self->left_out, name);
        return;
    }
    values_merge(&candidate->values, values);
    candidate->object_count += target->record_count;
}

static void add_fields(struct chooser *self, const struct sampled_target *target,
                       const struct members *fields)
{
    for (size_t i = 0; i < fields->count; i++) {
        const struct member *field = fields->list[i];
        const ph_json_field *read = sample_read_part(target, field->name);
        bool name_is_free = !ph_mapping_find(target->mapping, field->name);
        if (read && (!read->child_count || !name_is_free))
            continue;
        bool is_rare = fields->count > MANY_FIELDS && !field->shape_count &&
                       field->object_count * RARE < target->record_count;
        bool is_computed = self->table->changes && changes_compute_column(field->name);
        if (name_is_free && !is_rare && !is_computed && name_suits_column(field->name) &&
            !is_metadata(self, field->name.data))
            add_candidate(self, target, field->name, &field->values);
        else
            name_list_add(&self->left_out, field->name);
    }
    self->has_unlisted_fields |= fields->is_partial;
}

/* An entry that all tables inherit goes to those that have a value for it, and to the last. */
static void add_mapped(struct chooser *self, const struct sampled_target *target)
{
    bool is_last = target->target == &self->config->targets[self->config->target_count - 1] &&
                   !(ph_target_has_placeholders(target->target) && target->record_count);
    for (size_t i = 0; i < target->mapping->column_count; i++) {
        const struct sampled_column *column = &target->columns[i];
        const ph_column_settings *settings = column->settings;
        bool is_wanted = !settings->inherited || is_last || column->values.count ||
                         is_of_event(self, settings->name) ||
                         has_source(settings, PH_SOURCE_RECORD) ||
                         has_source(settings, PH_SOURCE_UNKNOWN_FIELDS);
        if (is_wanted &&
            (settings->source_count || settings->value || !is_metadata(self, settings->name)))
            add_candidate(self, target, ph_str_of(settings->name), &column->values);
    }
}

static void add_target(struct chooser *self, const struct sampled_target *target)
{
    bool is_loose = target->mapping->field_names == PH_FIELD_NAMES_LOOSE;
    struct members fields = members_collect(&target->records, self->json, is_loose);
    add_fields(self, target, &fields);
    add_mapped(self, target);
    if (!is_loose)
        hint_at_loose_names(&self->table->notes, &target->records, &fields, self->json);
    if (!self->config->payload.records_at_count)
        hint_at_envelope(&self->table->notes, &fields, target->mapping, self->json);
    members_done(&fields);
    self->record_count += target->record_count;
}

/* ---- Names with dots ---- */

/* Whether `a.b` could be taken for a part of the column `a`. */
static bool is_like_subcolumn(const struct chooser *self, ph_str name)
{
    for (const char *dot = strchr(name.data, '.'); dot; dot = strchr(dot + 1, '.')) {
        ph_str start = {name.data, (size_t)(dot - name.data)};
        const struct member *whole = members_find(&self->candidates, start);
        char *start_text = ph_str_copy(start);
        bool is_of_metadata = is_metadata(self, start_text);
        free(start_text);
        if (is_of_metadata || (whole && (values_kinds(&whole->values, self->json) >= VALUE_ARRAY ||
                                         values_are_declared(&whole->values) ||
                                         name_is_usual_part(ph_str_of(dot + 1)))))
            return true;
    }
    return false;
}

/* The server makes the array `a.b` an element of the Nested `a`. That restricts its name, and its
 * length must be that of any `a.c`. */
static bool is_like_nested(const struct chooser *self, const struct member *column)
{
    const char *dot = strchr(column->name.data, '.');
    if (!dot || values_kinds(&column->values, self->json) != VALUE_ARRAY)
        return false;
    if (!name_suits_element(ph_str_of(strrchr(dot, '.') + 1)))
        return true;
    size_t size = (size_t)(dot - column->name.data);
    for (size_t i = 0; i < self->candidates.count; i++) {
        const char *other = self->candidates.list[i]->name.data;
        if (other != column->name.data && strncmp(other, column->name.data, size) == 0 &&
            (other[size] == '.' || other[size] == '\0'))
            return true;
    }
    return false;
}

/* ---- Columns ---- */

static struct proposal map_of_strings(bool has_few_keys)
{
    struct proposal map = {.kind = PH_TYPE_MAP};
    proposal_add_child(
        &map, (struct proposal){.kind = PH_TYPE_STRING, .is_low_cardinality = has_few_keys});
    proposal_add_child(&map, (struct proposal){.kind = PH_TYPE_STRING});
    return map;
}

static struct place place_of(struct chooser *self, ph_str name, const ph_column_settings *settings)
{
    return (struct place){
        .json = self->json,
        .mapping = self->targets[0]->mapping,
        .keys = place_keys_of(settings),
        .name = name,
        .room = &self->room,
        .has_few_records = self->record_count < REAL_SAMPLE && !(settings && settings->value),
    };
}

static struct proposal choose_type(struct chooser *self, const struct member *column)
{
    const ph_column_settings *settings = settings_of(self, column->name);
    if (has_source(settings, PH_SOURCE_RECORD))
        return (struct proposal){.kind = PH_TYPE_STRING};
    if (has_source(settings, PH_SOURCE_UNKNOWN_FIELDS))
        return map_of_strings(false);
    struct place place = place_of(self, column->name, settings);
    if (is_like_nested(self, column))
        return scalars_string(&place, &column->values, NOTE_LIKE_NESTED);
    return guess_type(&place, &column->values);
}

static bool may_be_missing(const struct chooser *self, const struct member *column)
{
    const ph_column_settings *settings = settings_of(self, column->name);
    /* A delete may have only the key. */
    bool may_be_deleted =
        self->table->changes && !column->values.shape_count && !(settings && settings->value);
    return column->object_count < self->record_count || may_be_deleted ||
           has_source(settings, PH_SOURCE_NONE) ||
           (settings && settings->on_error == PH_ON_ERROR_MISSING);
}

/* Takes the room for them, if they can have these names. */
static bool reserve_branch_columns(struct chooser *self, const struct member *field,
                                   const struct branch_columns *columns)
{
    size_t size = 0;
    for (size_t i = 0; i < columns->count; i++) {
        ph_str name = ph_str_of(columns->list[i].name);
        const struct member *rival = members_find(&self->candidates, name);
        if (!branch_column_has_valid_name(&columns->list[i]) || (rival && rival != field))
            return false;
        size += proposal_line_size(name);
    }
    if (size > self->room)
        return false;
    self->room -= size;
    return true;
}

/* False if it adds none. */
static bool add_branch_columns(struct chooser *self, const struct member *field)
{
    if (!values_hide_branches(&field->values))
        return false;
    struct branch_columns columns = branch_columns_of(field, self->json);
    bool adds = !settings_of(self, field->name) && !members_find(&self->table->key, field->name) &&
                reserve_branch_columns(self, field, &columns);
    for (size_t i = 0; adds && i < columns.count; i++)
        add_column(self->table, columns.list[i].name,
                   branch_column_type(&columns.list[i], place_of(self, field->name, NULL)))
            ->is_declared = true;
    if (!adds || columns.is_incomplete)
        name_list_add(&self->merged, field->name);
    branch_columns_done(&columns);
    return adds;
}

static void add_chosen(struct chooser *self, struct member *chosen)
{
    struct proposed_table *table = self->table;
    struct proposal type;
    if (table->changes && changes_have_column(table->changes, chosen->name.data, &type)) {
        add_column(table, chosen->name.data, type)->is_fixed = true;
        return;
    }
    chosen->values.is_optional |= may_be_missing(self, chosen);
    if (add_branch_columns(self, chosen))
        return;
    struct proposed_column *column =
        add_column(table, chosen->name.data, choose_type(self, chosen));
    column->is_declared = values_are_declared(&chosen->values);
    if (members_find(&table->key, chosen->name)) {
        column->type.is_nullable = false;
        column->is_fixed = true;
    }
}

/* Columns take their room in the statement first, and Tuples have what is left. */
static void add_columns(struct chooser *self)
{
    struct member **chosen = ph_alloc_zero(self->candidates.count, sizeof *chosen);
    size_t count = 0;
    for (size_t i = 0; i < self->candidates.count; i++) {
        struct member *candidate = self->candidates.list[i];
        size_t size = proposal_line_size(candidate->name);
        if (settings_of(self, candidate->name) ||
            members_find(&self->table->key, candidate->name) ||
            (count < MAX_COLUMNS && size <= self->room &&
             !is_like_subcolumn(self, candidate->name))) {
            chosen[count++] = candidate;
            self->room -= PH_MIN(size, self->room);
        } else {
            name_list_add(&self->left_out, candidate->name);
        }
    }
    for (size_t i = 0; i < count; i++)
        add_chosen(self, chosen[i]);
    free(chosen);
}

/* ---- Metadata ---- */

static void add_metadata(struct chooser *self, const char *name, struct proposal type)
{
    if (proposed_table_column(self->table, name)) {
        proposal_done(&type);
        return;
    }
    struct proposed_column *column = add_column(self->table, name, type);
    column->is_metadata = column->is_fixed = true;
}

static bool has_catch_all(const struct chooser *self)
{
    for (size_t i = 0; i < self->table->column_count; i++) {
        const ph_column_settings *column =
            settings_of(self, ph_str_of(self->table->columns[i].name));
        if (has_source(column, PH_SOURCE_RECORD) || has_source(column, PH_SOURCE_UNKNOWN_FIELDS))
            return true;
    }
    return false;
}

static void add_all_metadata(struct chooser *self)
{
    bool has_attributes = false;
    bool has_ordering_key = false;
    for (size_t i = 0; i < self->target_count; i++) {
        has_attributes |= self->targets[i]->has_attributes;
        has_ordering_key |= self->targets[i]->ordering_key.size > 0;
    }
    bool misses_data = self->left_out.count || self->has_unlisted_fields ||
                       !self->table->column_count || self->config->payload.format == PH_FORMAT_RAW;
    if (self->merged.count || (misses_data && !has_catch_all(self)))
        add_metadata(self, PH_RAW_MESSAGE_COLUMN,
                     (struct proposal){.kind = PH_TYPE_STRING, .note = NOTE_WHOLE_RECORD});
    if (has_attributes)
        add_metadata(self, PH_ATTRIBUTES_COLUMN, map_of_strings(true));
    if (has_ordering_key)
        add_metadata(self, PH_ORDERING_KEY_COLUMN, (struct proposal){.kind = PH_TYPE_STRING});
    add_metadata(self, PH_MESSAGE_ID_COLUMN, (struct proposal){.kind = PH_TYPE_STRING});
    if (self->config->payload.split)
        add_metadata(self, PH_RECORD_INDEX_COLUMN,
                     (struct proposal){.kind = PH_TYPE_UINT, .size = 4});
    add_metadata(self, PH_PUBLISH_TIME_COLUMN,
                 (struct proposal){.kind = PH_TYPE_DATETIME, .scale = 6});
}

/* ---- All columns ---- */

static bool has_guessed_column(const struct proposed_table *table)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (proposed_column_is_guessed(&table->columns[i]))
            return true;
    return false;
}

static void add_notes(struct chooser *self, bool has_messages)
{
    ph_buf *notes = &self->table->notes;
    if (!self->record_count && has_messages)
        notes_add(notes, "No record of the sample went to this table.");
    else if (!self->record_count && ph_target_has_placeholders(self->targets[0]->target))
        notes_add(notes, "This stands for each table of the name %s.",
                  self->targets[0]->target->table);
    else if (self->record_count < REAL_SAMPLE && !self->targets[0]->records.shape_count)
        notes_add(notes, "With fewer than %d records, the types are wide and Nullable.",
                  REAL_SAMPLE);
    if (self->left_out.count) {
        name_list_move_to_note(
            &self->left_out, notes,
            "These fields have no column, for their names or for being too many or too rare");
        notes_add(notes, "The setting `columns` can give one a column of any name.");
    }
    name_list_move_to_note(&self->merged, notes,
                           "No column shows which branch of a union is set in");
    if (has_guessed_column(self->table))
        notes_add(notes,
                  "A value that a column with a COMMENT would round or cut is a dead letter. To"
                  " allow it, remove that.");
}

/* Without a key they are stored as any other records. */
static void choose_key(struct chooser *self)
{
    struct proposed_table *table = self->table;
    const char *reason;
    table->key =
        changes_guess_key(table->changes, &self->candidates, self->targets[0], self->json, &reason);
    if (table->key.count)
        notes_add(
            &table->notes,
            "ORDER BY must be the source's primary key, or rows are lost. Check it: it is %s.",
            reason);
}

void proposed_table_fill(struct proposed_table *table, struct sample *sample,
                         const struct sampled_target *const *targets, size_t target_count)
{
    struct chooser self = {
        .table = table,
        .config = sample->config,
        .json = &sample->json,
        .targets = targets,
        .target_count = target_count,
        .room = STATEMENT_ROOM,
    };
    for (size_t i = 0; i < target_count; i++)
        add_target(&self, targets[i]);
    if (table->changes)
        choose_key(&self);
    add_columns(&self);
    add_all_metadata(&self);
    add_notes(&self, !sample->is_of_schema);
    members_done(&self.candidates);
}

/* ---- The sorting key ---- */

/* How well a column would serve in a part of the key: 1 is best, and 0 not at all. */
typedef size_t rank_fn(const struct proposed_column *column);

static size_t rank_as_category(const struct proposed_column *column)
{
    ph_str name = ph_str_of(column->name);
    if (!column->type.is_low_cardinality || column->type.is_nullable)
        return 0;
    if (name_ends_with_word(name, "id name") && name_has_word(name, KEY_WORDS " log"))
        return 1;
    return name_rank(name, KEY_WORDS);
}

static size_t rank_as_time(const struct proposed_column *column)
{
    enum {
        UNNAMED = 20,
        OF_DAY = 40,
        OF_PUBLISHING = 80,
    };
    ph_str name = ph_str_of(column->name);
    bool is_day = column->type.kind == PH_TYPE_DATE;
    bool is_time = is_day || column->type.kind == PH_TYPE_DATETIME;
    if (!is_time || column->type.is_nullable || name_has_word(name, OTHER_TIME_WORDS))
        return 0;
    if (column->is_metadata)
        return OF_PUBLISHING;
    size_t rank = name_rank(name, EVENT_TIME_WORDS);
    return (rank ? rank : UNNAMED) + (is_day ? OF_DAY : 0);
}

static const struct proposed_column *best_column(const struct proposed_table *table,
                                                 rank_fn *rank_of)
{
    const struct proposed_column *best = NULL;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct proposed_column *column = &table->columns[i];
        if (rank_of(column) && (!best || rank_of(column) < rank_of(best)))
            best = column;
    }
    return best;
}

static void add_sorting_key(ph_buf *sql, const struct proposed_column *category,
                            const struct proposed_column *time)
{
    ph_sql_add(sql, "ORDER BY (");
    if (category)
        ph_sql_add_name(sql, category->name);
    if (category && time)
        ph_sql_add(sql, ", ");
    if (time)
        ph_sql_add_name(sql, time->name);
    ph_sql_add(sql, ") -- put first what your queries filter by\n");
}

static void add_primary_key(ph_buf *sql, const struct members *key)
{
    for (size_t i = 0; i < key->count; i++) {
        ph_sql_add(sql, i ? ", " : "ORDER BY (");
        ph_sql_add_name(sql, key->list[i]->name.data);
    }
    ph_sql_add(sql, ")\n");
}

/* ---- The statement ---- */

static bool has_metadata(const struct proposed_table *table, const char *name)
{
    const struct proposed_column *column = proposed_table_column(table, name);
    return column && column->is_metadata;
}

static void add_projection(ph_buf *sql, const struct proposed_table *table)
{
    ph_buf_printf(
        sql,
        "    PROJECTION pubhouse_ids (SELECT %s, %s%s ORDER BY %s) -- for deduplicateMessages\n",
        PH_PUBLISH_TIME_COLUMN, PH_MESSAGE_ID_COLUMN,
        has_metadata(table, PH_RECORD_INDEX_COLUMN) ? ", " PH_RECORD_INDEX_COLUMN : "",
        PH_PUBLISH_TIME_COLUMN);
}

static void add_definitions(ph_buf *sql, const struct proposed_table *table, bool has_projection)
{
    bool has_more = has_projection || table->key.count;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct proposed_column *column = &table->columns[i];
        proposal_add_column(sql, column->name, &column->type, proposed_column_is_guessed(column),
                            i + 1 == table->column_count && !has_more);
    }
    if (table->key.count) {
        changes_add_computed_columns(table->changes, sql);
        ph_sql_add(sql, has_projection ? ",\n" : "\n");
    }
    if (has_projection)
        add_projection(sql, table);
}

void proposed_table_add_sql(const struct proposed_table *table, bool deduplicates, ph_buf *sql)
{
    const struct proposed_column *category = best_column(table, rank_as_category);
    const struct proposed_column *time = best_column(table, rank_as_time);
    bool replaces = table->key.count > 0;
    bool has_publish_time = has_metadata(table, PH_PUBLISH_TIME_COLUMN);
    bool has_projection = deduplicates && has_publish_time &&
                          has_metadata(table, PH_MESSAGE_ID_COLUMN) &&
                          (replaces || category || !time->is_metadata);

    ph_buf_add_str(sql, ph_buf_str(&table->notes));
    ph_sql_add(sql, "CREATE TABLE ");
    if (table->database)
        ph_sql_add_table(sql, table->database, table->name);
    else
        ph_sql_add_name(sql, table->name);
    ph_sql_add(sql, "\n(\n");
    add_definitions(sql, table, has_projection);
    ph_buf_printf(sql, ")\nENGINE = %s\n", replaces ? CHANGES_ENGINE : "MergeTree");
    /* A time from a record can be anything, and an INSERT into too many partitions fails. Versions
     * of a row must be in one. */
    if (has_publish_time && !replaces)
        ph_sql_add(sql, "PARTITION BY toYYYYMM(" PH_PUBLISH_TIME_COLUMN ")\n");
    if (replaces)
        add_primary_key(sql, &table->key);
    else
        add_sorting_key(sql, category, time);
    ph_sql_add(sql, "SETTINGS non_replicated_deduplication_window = 1000");
    if (replaces && has_projection)
        ph_sql_add(sql, ", deduplicate_merge_projection_mode = 'rebuild'");
    ph_sql_add(sql, ";\n");
}
