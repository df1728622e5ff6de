#include "check_fields.h"

#include "check_output.h"
#include "pubhouse/json/fields.h"
#include "pubhouse/service/settings.h"

#include <ctype.h>
#include <stdlib.h>

/* ---- Finding a field in the schema ---- */

typedef struct {
    const ph_shape *shape; /* NULL if the schema has no such field */
    bool is_optional;      /* it, or something on the way to it */
    unsigned array_count;  /* of arrays that a name went through, as a Nested column's does */
    bool may_be_branch;    /* it is Avro, and no step has named its branch yet */
    bool is_avro;
} place;

static const ph_shape any_value = {.kind = PH_SHAPE_ANY, .type_name = "any"};

static const ph_shape *field_of(const ph_shape *record, ph_str name, bool is_loose)
{
    const ph_shape *near = NULL;
    for (size_t i = 0; i < record->child_count; i++) {
        ph_str each = ph_str_of(record->children[i].name);
        if (ph_str_equal(each, name))
            return &record->children[i];
        if (is_loose && ph_names_match_loosely(each, name))
            near = &record->children[i];
    }
    return near;
}

static place step_into(place at, ph_str name, bool is_loose)
{
    if (!at.shape)
        return at;
    ph_shape_kind kind = at.shape->kind;
    bool is_last = name.data[name.size] != '.';
    bool names_branch = !is_last && at.may_be_branch && ph_shape_branch(at.shape, name, false);
    const ph_shape *inner =
        kind == PH_SHAPE_RECORD ? field_of(at.shape, name, is_loose && !names_branch) : NULL;
    const ph_shape *branch =
        at.may_be_branch && !inner ? ph_shape_branch(at.shape, name, is_loose && !is_last) : NULL;
    if (branch)
        inner = branch;
    else if (kind == PH_SHAPE_MAP)
        inner = &at.shape->children[1];
    else if (kind == PH_SHAPE_ARRAY && name.size && isdigit((unsigned char)*name.data))
        inner = &at.shape->children[0];
    else if (kind == PH_SHAPE_UNION || kind == PH_SHAPE_ANY)
        inner = &any_value;
    at.is_optional |= kind != PH_SHAPE_RECORD || (inner && inner->is_optional);
    at.may_be_branch = at.is_avro && !branch;
    at.shape = inner;
    return at;
}

/* The names in a schema have nothing that a JSON Pointer would escape. */
static place follow_pointer(place at, const char *pointer)
{
    for (size_t size; *pointer == '/'; pointer += 1 + size) {
        size = strcspn(pointer + 1, "/");
        at = step_into(at, (ph_str){pointer + 1, size}, false);
    }
    return at;
}

static place in_elements(place array)
{
    array.shape = array.shape->children;
    array.may_be_branch = array.is_avro;
    return array;
}

/* Returns the size of the name's first step, which holds dots if it is a branch's full name. */
static size_t step_size(place at, const char *name)
{
    size_t first = strcspn(name, ".");
    if (!at.may_be_branch ||
        (at.shape->kind == PH_SHAPE_RECORD && field_of(at.shape, (ph_str){name, first}, false)))
        return first;
    for (size_t size = first; name[size];) {
        size += 1 + strcspn(name + size + 1, ".");
        const ph_shape *branch = ph_shape_branch(at.shape, (ph_str){name, size}, false);
        if (branch && ph_str_equal(ph_str_of(branch->type_name), (ph_str){name, size}))
            return size;
    }
    return first;
}

static place follow_name(place at, const char *name, bool is_loose)
{
    for (size_t size;; name += size + 1) {
        ph_str first = {name, strcspn(name, ".")};
        while (at.shape->kind == PH_SHAPE_ARRAY &&
               !(at.may_be_branch && ph_shape_branch(at.shape, first, is_loose))) {
            at = in_elements(at);
            at.is_optional = true;
            at.array_count++;
        }
        size = step_size(at, name);
        at = step_into(at, (ph_str){name, size}, is_loose);
        if (!name[size] || !at.shape)
            return at;
    }
}

static place record_in(place value, const ph_payload_settings *payload)
{
    bool is_split = payload->split && value.shape && value.shape->kind == PH_SHAPE_ARRAY;
    place record = is_split ? in_elements(value) : value;
    record.is_optional = false;
    record.may_be_branch = record.is_avro;
    return record;
}

typedef struct {
    place message; /* what recordsAt is applied to */
    place record;
} places;

static places roots_of(const ph_shape *shape, const ph_payload_settings *payload)
{
    place whole = {.shape = shape, .is_avro = payload->format == PH_FORMAT_AVRO};
    place message = record_in(whole, payload);
    place record = payload->records_at_count ? (place){0} : message;
    for (size_t i = 0; i < payload->records_at_count && !record.shape; i++)
        record = record_in(follow_pointer(message, payload->records_at[i]), payload);
    return (places){message, record};
}

/* ---- A column ---- */

typedef struct {
    const cli_destination *destination;
    places roots;
    check_grid grid;
} comparison;

/* One of the fields that a column reads. */
typedef struct {
    const ph_written_column *column;
    const ph_column_settings *keys;
    const char *field; /* its name or pointer */
    place place;
} pairing;

static const ph_column_settings *keys_of(const ph_mapping *mapping, const char *column)
{
    static const ph_column_settings none = {0};
    for (size_t i = 0; i < mapping->column_count; i++)
        if (strcmp(mapping->columns[i].name, column) == 0)
            return &mapping->columns[i];
    return &none;
}

static bool fits_in_arrays(const ph_shape *shape, unsigned array_count, const char *type)
{
    const ph_shape array = {PH_SHAPE_ARRAY, .children = shape, .child_count = 1};
    return array_count ? fits_in_arrays(&array, array_count - 1, type)
                       : ph_shape_can_fit(shape, type);
}

static bool can_fit(const pairing *pair)
{
    return pair->keys->as != PH_AS_IS || pair->keys->time_format || pair->keys->has_epoch_unit ||
           fits_in_arrays(pair->place.shape, pair->place.array_count, pair->column->type);
}

static bool fails_every_record(const pairing *pair)
{
    ph_shape_kind kind = pair->place.shape->kind;
    bool may_be_empty = kind == PH_SHAPE_ARRAY || kind == PH_SHAPE_MAP;
    return !pair->place.is_optional && !may_be_empty && pair->keys->source_count <= 1 &&
           pair->keys->on_error == PH_ON_ERROR_DEAD_LETTER;
}

static bool add_to_grid(comparison *self, const pairing *pair)
{
    const ph_shape *shape = pair->place.shape;
    const char *note = pair->place.is_optional ? ", optional" : "";
    char *type =
        shape ? ph_format("%s%s", shape->type_name, pair->place.array_count ? ", repeated" : note)
              : ph_strdup("not in the schema");
    check_grid_add(&self->grid,
                   (const char *[]){pair->column->name, pair->column->type, pair->field, type});
    free(type);
    return true;
}

/* A field that the schema lacks is only a warning, since another revision may have it. */
static bool judge(comparison *self, const pairing *pair)
{
    const ph_written_column *column = pair->column;
    ph_error problem;
    cli_finding finding = {PH_LOG_WARN, self->destination->table.subject, problem.text, NULL};
    if (pair->place.shape && !can_fit(pair)) {
        ph_fail(&problem, "column \"%s\" (%s) can never take the field \"%s\" (%s)", column->name,
                column->type, pair->field, pair->place.shape->type_name);
        finding.level = fails_every_record(pair) ? PH_LOG_ERROR : PH_LOG_WARN;
        finding.fix = "change the column's type; `pubhouse infer` suggests one";
    } else if (!pair->place.shape && pair->keys->source_count <= 1 &&
               strcmp(column->when_missing, "dead letter") == 0) {
        ph_fail(&problem, "column \"%s\" needs the field \"%s\", which the schema lacks",
                column->name, pair->field);
        finding.fix = "name its source in `columns`, or give it a DEFAULT";
    } else {
        return true;
    }
    check_print_finding(&finding);
    return finding.level != PH_LOG_ERROR;
}

typedef bool pairing_fn(comparison *self, const pairing *pair);

static bool visit_column(comparison *self, const ph_written_column *column, pairing_fn *visit)
{
    const ph_mapping *mapping = &self->destination->target->mapping;
    const ph_column_settings *keys = keys_of(mapping, column->name);
    if (!keys->source_count && !keys->value && !ph_metadata_column_named(column->name)) {
        place found = follow_name(self->roots.record, column->name,
                                  mapping->field_names == PH_FIELD_NAMES_LOOSE);
        return visit(self, &(pairing){column, keys, column->name, found});
    }
    bool good = true;
    for (size_t i = 0; i < keys->source_count; i++) {
        const ph_source *source = &keys->sources[i];
        if (source->kind != PH_SOURCE_POINTER && source->kind != PH_SOURCE_MESSAGE_POINTER)
            continue;
        place root = source->kind == PH_SOURCE_POINTER ? self->roots.record : self->roots.message;
        good &=
            visit(self, &(pairing){column, keys, source->text, follow_pointer(root, source->text)});
    }
    return good;
}

/* ---- The tables ---- */

static bool visit_columns(comparison *self, const ph_row_layout *layout, pairing_fn *visit)
{
    bool good = true;
    for (size_t i = 0; i < layout->count; i++)
        good &= visit_column(self, &layout->columns[i], visit);
    return good;
}

static bool compare(const ph_config *config, const cli_destination *destination, places roots)
{
    ph_record_rules rules = ph_record_rules_of(config);
    const ph_table_info *info = ph_table_info_of(destination->table.handle);
    ph_error reported;
    ph_converter *converter =
        info->schema.count
            ? ph_target_converter(&destination->target->mapping, &rules, info, &reported)
            : NULL;
    if (!converter)
        return false;
    comparison self = {.destination = destination, .roots = roots};
    check_print_line("using", destination->table.subject, "these fields of the schema");
    check_grid_add(&self.grid, (const char *[]){"COLUMN", "TYPE", "FIELD", "FIELD'S TYPE"});
    visit_columns(&self, ph_converter_layout(converter), add_to_grid);
    check_grid_print(&self.grid);
    bool good = visit_columns(&self, ph_converter_layout(converter), judge);
    ph_converter_free(converter);
    return good;
}

bool check_fields(const ph_config *config, const cli_destinations *destinations,
                  const ph_shape *shape)
{
    places roots = roots_of(shape, &config->payload);
    if (!roots.record.shape)
        return cli_refuse(check_print_finding, "schema", "it has no field that recordsAt names",
                          "correct recordsAt");
    bool good = true;
    for (size_t i = 0; i < destinations->target_count; i++)
        good &= compare(config, &destinations->targets[i], roots);
    return good;
}
