#include "columns.h"

#include "names.h"
#include "notes.h"

#include <stdlib.h>

#define MAX_COLUMNS 1000
#define STATEMENT_ROOM (200 * PH_KIB) /* the server takes a query of 256 KiB by default */
/* Among so many fields, one that fewer than one record in a hundred has gets no column. */
#define MANY_FIELDS 200
#define RARE 100

typedef struct {
    ph_proposed_table *table;
    const ph_config *config;
    ph_json *json;
    const ph_target_values *const *targets;
    size_t target_count;

    ph_members candidates; /* what could be a column, with its values */
    size_t record_count;
    size_t room;
    ph_buf left_out; /* the fields that get no column, in words */
    size_t left_out_count;
} chooser;

/* ---- What the settings say ---- */

static const ph_column_settings *settings_in(const ph_mapping *mapping, ph_str name)
{
    for (size_t i = 0; i < mapping->column_count; i++)
        if (ph_str_equal(ph_str_of(mapping->columns[i].name), name))
            return &mapping->columns[i];
    return NULL;
}

static const ph_column_settings *settings_of(const chooser *self, ph_str name)
{
    const ph_column_settings *found = NULL;
    for (size_t i = 0; !found && i < self->target_count; i++)
        found = settings_in(self->targets[i]->mapping, name);
    return found;
}

static bool has_source(const ph_column_settings *column, ph_source_kind kind)
{
    for (size_t i = 0; column && i < column->source_count; i++)
        if (column->sources[i].kind == kind)
            return true;
    return false;
}

static bool is_metadata(const chooser *self, const char *name)
{
    const ph_metadata_column *metadata = ph_metadata_column_named(name);
    return metadata && (metadata->kind != PH_METADATA_RECORD_INDEX || self->config->payload.split);
}

/* What an entry of `columns` reads of a top-level field; NULL if none reads it. */
static const ph_json_field *read_part(const ph_target_values *target, ph_str name)
{
    const ph_json_field *root = target->record_fields;
    for (size_t i = 0; i < root->child_count; i++)
        if (root->children[i]->is_loose ? ph_names_match_loosely(root->children[i]->name, name)
                                        : ph_str_equal(root->children[i]->name, name))
            return root->children[i];
    return NULL;
}

/* ---- Candidates ---- */

static void leave_out(chooser *self, ph_str name)
{
    ph_add_to_list(&self->left_out, self->left_out_count++, name);
}

static void add_candidate(chooser *self, const ph_target_values *target, ph_str name,
                          const ph_values *values)
{
    ph_member *candidate = ph_members_add(&self->candidates, name);
    if (!candidate) {
        leave_out(self, name);
        return;
    }
    ph_values_merge(&candidate->values, values);
    candidate->object_count += target->record_count;
}

static void add_fields(chooser *self, const ph_target_values *target, const ph_members *fields)
{
    for (size_t i = 0; i < fields->count; i++) {
        const ph_member *field = fields->list[i];
        const ph_json_field *read = read_part(target, field->name);
        bool name_is_free = !settings_in(target->mapping, field->name);
        if (read && (!read->child_count || !name_is_free))
            continue;
        bool is_rare = fields->count > MANY_FIELDS && !field->shape_count &&
                       field->object_count * RARE < target->record_count;
        if (name_is_free && !is_rare && ph_can_name_column(field->name) &&
            !is_metadata(self, field->name.data))
            add_candidate(self, target, field->name, &field->values);
        else
            leave_out(self, field->name);
    }
    self->left_out_count += fields->is_partial;
}

/* An entry that all tables inherit goes to those that have a value for it, and to the last. */
static void add_mapped(chooser *self, const ph_target_values *target)
{
    bool is_last =
        target->mapping == &self->config->targets[self->config->target_count - 1].mapping;
    for (size_t i = 0; i < target->mapping->column_count; i++) {
        const ph_mapped_column *column = &target->mapped[i];
        const ph_column_settings *settings = column->settings;
        bool is_wanted = !settings->inherited || is_last || column->values.count ||
                         has_source(settings, PH_SOURCE_RECORD) ||
                         has_source(settings, PH_SOURCE_UNKNOWN_FIELDS);
        if (is_wanted &&
            (settings->source_count || settings->value || !is_metadata(self, settings->name)))
            add_candidate(self, target, ph_str_of(settings->name), &column->values);
    }
}

static void add_target(chooser *self, const ph_target_values *target)
{
    bool is_loose = target->mapping->field_names == PH_FIELD_NAMES_LOOSE;
    ph_members fields = ph_members_of(&target->records, self->json, is_loose);
    add_fields(self, target, &fields);
    add_mapped(self, target);
    if (!is_loose)
        ph_suggest_loose_names(&self->table->notes, &target->records, &fields, self->json);
    if (!self->config->payload.records_at_count && !target->mapping->column_count)
        ph_suggest_records_at(&self->table->notes, &fields, self->json);
    ph_members_done(&fields);
    self->record_count += target->record_count;
}

/* ---- Names with dots ---- */

/* Whether `a.b` could be taken for a part of the column `a`. */
static bool is_like_subcolumn(const chooser *self, ph_str name)
{
    for (const char *dot = strchr(name.data, '.'); dot; dot = strchr(dot + 1, '.')) {
        ph_str start = {name.data, (size_t)(dot - name.data)};
        const ph_member *whole = ph_members_find(&self->candidates, start);
        char *start_text = ph_str_copy(start);
        bool is_of_metadata = is_metadata(self, start_text);
        free(start_text);
        if (is_of_metadata ||
            (whole && (ph_values_kinds(&whole->values, self->json) >= PH_KIND_ARRAY ||
                       ph_values_are_declared(&whole->values) || strcmp(dot, ".null") == 0 ||
                       strcmp(dot, ".size") == 0)))
            return true;
    }
    return false;
}

/* The server makes the array `a.b` an element of the Nested `a`. That restricts its name, and its
 * length must be that of any `a.c`. */
static bool is_like_nested(const chooser *self, const ph_member *column)
{
    const char *dot = strchr(column->name.data, '.');
    if (!dot || ph_values_kinds(&column->values, self->json) != PH_KIND_ARRAY)
        return false;
    if (!ph_can_name_element(ph_str_of(strrchr(dot, '.') + 1)))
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

/* The keys that say how a value is read. Its source and `as: json` have been applied already. */
static ph_column_settings keys_of(const ph_column_settings *settings)
{
    ph_column_settings keys = settings ? *settings : (ph_column_settings){0};
    keys.source_count = 0;
    keys.value = NULL;
    keys.on_error = PH_ON_ERROR_DEAD_LETTER;
    keys.as = keys.as == PH_AS_JSON ? PH_AS_IS : keys.as;
    return keys;
}

static ph_type_choice choose_type(chooser *self, ph_member *column)
{
    const ph_column_settings *settings = settings_of(self, column->name);
    if (has_source(settings, PH_SOURCE_RECORD))
        return (ph_type_choice){.text = ph_strdup("String")};
    if (has_source(settings, PH_SOURCE_UNKNOWN_FIELDS))
        return (ph_type_choice){.text = ph_strdup("Map(String, String)")};
    column->values.is_optional |= column->object_count < self->record_count ||
                                  has_source(settings, PH_SOURCE_NONE) ||
                                  (settings && settings->on_error == PH_ON_ERROR_MISSING);
    if (is_like_nested(self, column))
        return (ph_type_choice){
            ph_strdup(column->values.is_optional ? "Nullable(String)" : "String"),
            .note = "JSON text, since an Array of this name would be part of a Nested"};

    ph_mapping mapping = *self->targets[0]->mapping;
    mapping.unknown_fields = PH_UNKNOWN_FIELDS_IGNORE;
    ph_place place = {self->json, &mapping, keys_of(settings), column->name, 0, &self->room};
    return ph_choose_type(&place, &column->values);
}

/* Columns take their room in the statement first, and Tuples have what is left. */
static void add_columns(chooser *self)
{
    ph_member **chosen = ph_alloc_zero(self->candidates.count, sizeof *chosen);
    size_t count = 0;
    for (size_t i = 0; i < self->candidates.count; i++) {
        ph_member *candidate = self->candidates.list[i];
        size_t size = ph_definition_size(candidate->name);
        if (settings_of(self, candidate->name) || (count < MAX_COLUMNS && size <= self->room &&
                                                   !is_like_subcolumn(self, candidate->name))) {
            chosen[count++] = candidate;
            self->room -= PH_MIN(size, self->room);
        } else {
            leave_out(self, candidate->name);
        }
    }
    for (size_t i = 0; i < count; i++)
        ph_propose_column(self->table, chosen[i]->name.data, choose_type(self, chosen[i]));
    free(chosen);
}

/* ---- Metadata ---- */

static void add_metadata(chooser *self, const char *name, const char *type, const char *note)
{
    if (ph_proposed_column_named(self->table, name))
        return;
    ph_key_role role = strcmp(name, PH_PUBLISH_TIME_COLUMN) == 0 ? PH_ROLE_INSTANT : PH_ROLE_NONE;
    ph_propose_column(self->table, name, (ph_type_choice){ph_strdup(type), note, role})
        ->is_metadata = true;
}

static bool has_catch_all(const chooser *self)
{
    for (size_t i = 0; i < self->table->column_count; i++) {
        const ph_column_settings *column =
            settings_of(self, ph_str_of(self->table->columns[i].name));
        if (has_source(column, PH_SOURCE_RECORD) || has_source(column, PH_SOURCE_UNKNOWN_FIELDS))
            return true;
    }
    return false;
}

static void add_all_metadata(chooser *self)
{
    bool has_attributes = false;
    bool has_ordering_key = false;
    for (size_t i = 0; i < self->target_count; i++) {
        has_attributes |= self->targets[i]->has_attributes;
        has_ordering_key |= self->targets[i]->has_ordering_key;
    }
    bool misses_data = self->left_out_count || !self->table->column_count ||
                       self->config->payload.format == PH_FORMAT_RAW;
    if (misses_data && !has_catch_all(self))
        add_metadata(self, PH_RAW_MESSAGE_COLUMN, "String", "the whole record");
    if (has_attributes)
        add_metadata(self, PH_ATTRIBUTES_COLUMN, "Map(LowCardinality(String), String)", NULL);
    if (has_ordering_key)
        add_metadata(self, PH_ORDERING_KEY_COLUMN, "String", NULL);
    add_metadata(self, PH_MESSAGE_ID_COLUMN, "String", NULL);
    if (self->config->payload.split)
        add_metadata(self, PH_RECORD_INDEX_COLUMN, "UInt32", NULL);
    add_metadata(self, PH_PUBLISH_TIME_COLUMN, "DateTime64(6)", NULL);
}

/* ---- Notes ---- */

static bool has_type(const ph_proposed_table *table, const char *text)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (strstr(table->columns[i].type.text, text))
            return true;
    return false;
}

static void add_notes(chooser *self)
{
    ph_buf *notes = &self->table->notes;
    if (!self->record_count)
        ph_add_note(notes, "No record of the sample went to this table.");
    if (self->left_out.size) {
        ph_add_note(notes,
                    "These fields have no column, for their names or for being too many or"
                    " too rare: %s",
                    ph_buf_text(&self->left_out));
        ph_add_note(notes, "The setting `columns` can give one a column of any name.");
    }
    if (has_type(self->table, "Tuple(\n") && !self->targets[0]->records.shape_count)
        ph_add_note(notes,
                    "A Tuple keeps only the fields that it names. If more may come, use JSON.");
}

void ph_choose_columns(ph_proposed_table *table, ph_collection *collection,
                       const ph_target_values *const *targets, size_t target_count)
{
    chooser self = {table,   collection->config, &collection->json,
                    targets, target_count,       .room = STATEMENT_ROOM};
    for (size_t i = 0; i < target_count; i++)
        add_target(&self, targets[i]);
    add_columns(&self);
    add_all_metadata(&self);
    add_notes(&self);
    ph_members_done(&self.candidates);
    ph_buf_done(&self.left_out);
}
