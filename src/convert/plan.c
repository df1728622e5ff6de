#include "plan.h"

#include "encode/tree.h"
#include "encode/what_fits.h"
#include "layout.h"
#include "pubhouse/sql/type_parser.h"

#include <stdlib.h>

static const ph_column_settings *settings_of(const ph_convert_options *options, const char *column)
{
    static const ph_column_settings unset;
    const ph_column_settings *settings = ph_mapping_find(options->mapping, ph_str_of(column));
    return settings ? settings : &unset;
}

/* ---- Sources ---- */

bool plan_field_is_in_parent(const struct plan *plan, const ph_json_field *field)
{
    while (field->parent)
        field = field->parent;
    return field == plan->parent_fields;
}

void column_add_source_words(ph_buf *out, const struct column *column,
                             const struct column_source *source)
{
    layout_add_source(out, column->shown, source->bound ? &source->bound->source : NULL);
}

static void add_source(struct column *column, struct column_source source)
{
    PH_APPEND(column->sources, column->source_count, source);
}

static void add_name(struct plan *plan, struct column *column, ph_field_names matching)
{
    struct name_ways ways = names_add(plan->fields, column->shown->name, matching);
    for (size_t i = 0; i < ways.count; i++) {
        ways.ends[i]->marks |= MARK_TAKEN;
        add_source(column, (struct column_source){.origin = FROM_NAME, .field = ways.ends[i]});
    }
    free(ways.ends);
}

static const ph_bound_source *bind_source(struct plan *plan, const ph_source *source)
{
    const ph_bound_source *bound = ph_resolver_add(plan->resolver, source);
    for (ph_json_field *step = bound->field; step && source->kind != PH_SOURCE_RECORD;
         step = step->parent)
        step->marks |= MARK_POINTED;
    return bound;
}

static void add_setting(struct plan *plan, struct column *column, const ph_source *setting)
{
    const ph_bound_source *bound = bind_source(plan, setting);
    struct column_source source = {.origin = FROM_FIELD, .field = bound->field, .bound = bound};
    switch (setting->kind) {
    case PH_SOURCE_POINTER:
    case PH_SOURCE_MESSAGE_POINTER:
        assert(source.field);
        source.field->marks |= MARK_TAKEN;
        break;
    case PH_SOURCE_RECORD:
        if (!plan->bytes_are_parsed)
            source = (struct column_source){.origin = FROM_BYTES, .bound = bound};
        break;
    case PH_SOURCE_ATTRIBUTE:
        source.origin = FROM_ATTRIBUTE;
        break;
    case PH_SOURCE_UNKNOWN_FIELDS:
        source.origin = FROM_UNKNOWN_FIELDS;
        plan->keeps_unknown_fields = true;
        break;
    case PH_SOURCE_NONE:
        return;
    }
    add_source(column, source);
}

static const ph_metadata_column *metadata_of(const ph_convert_options *options, const char *column)
{
    if (options->payload_column && strcmp(options->payload_column, column) == 0)
        return &ph_metadata_columns[PH_METADATA_RAW_MESSAGE];
    if (!options->rules->payload->split && strcmp(column, PH_RECORD_INDEX_COLUMN) == 0)
        return NULL;
    return ph_metadata_column_named(column);
}

static void add_sources(struct plan *plan, struct column *column, ph_written_column *shown,
                        const ph_convert_options *options)
{
    const ph_column_settings *settings = &column->settings;
    const ph_metadata_column *metadata = metadata_of(options, shown->name);
    if (settings->source_count) {
        shown->filling = PH_FILLED_BY_SOURCES;
        for (size_t i = 0; i < settings->source_count; i++)
            add_setting(plan, column, &settings->sources[i]);
    } else if (settings->value) {
        shown->filling = PH_FILLED_BY_CONSTANT;
        add_source(column, (struct column_source){.origin = FROM_CONSTANT});
    } else if (metadata) {
        shown->filling = PH_FILLED_BY_METADATA;
        shown->metadata = metadata->kind;
        add_source(column, (struct column_source){.origin = FROM_METADATA});
    } else {
        shown->filling = PH_FILLED_BY_NAME;
        add_name(plan, column, options->mapping->field_names);
    }
}

/* The top-level field of the record whose value is always the cell's, if there is one. */
static const ph_json_field *only_field_of(const struct plan *plan, const struct column *column,
                                          ph_field_names matching)
{
    if (column->source_count != 1 || matching != PH_FIELD_NAMES_EXACT ||
        column->encoder.has_blanks || column->settings.on_error != PH_ON_ERROR_DEAD_LETTER)
        return NULL;
    const ph_json_field *field = column->sources->field;
    return field && field->parent == plan->fields ? field : NULL;
}

/* The fields that routes and recordsAt read are not unknown. But a route does not keep a value, so
 * under addColumn its fields get columns as others do. */
static void add_rules(struct plan *plan, const ph_record_rules *rules)
{
    bool adds_columns = plan->unknown_fields == PH_UNKNOWN_FIELDS_ADD_COLUMN;
    for (size_t i = 0; !adds_columns && i < rules->route_count; i++)
        for (size_t k = 0; ph_route_source(&rules->routes[i], k); k++)
            bind_source(plan, ph_route_source(&rules->routes[i], k));
    /* Only their names count. As sources, they would have each parent read a second time. */
    for (size_t i = 0; i < rules->payload->records_at_count; i++)
        ph_fields_add_pointer(plan->parent_fields, rules->payload->records_at[i]);
}

/* ---- Whether the type suits the sources ---- */

/* These two set `needs` to the types that would do. A String always does. */
static bool takes_metadata(const ph_type *type, ph_metadata metadata, const char **needs)
{
    switch (metadata) {
    case PH_METADATA_PUBLISH_TIME:
        *needs = "DateTime64, DateTime, Date or String";
        return ph_type_is(type, PH_MOMENT_KINDS);
    case PH_METADATA_ATTRIBUTES:
        *needs = "Map(String, String), String or JSON";
        return type->kind == PH_TYPE_JSON ||
               (type->kind == PH_TYPE_MAP && what_fits_has_text(type->children[0]) &&
                what_fits_has_text(type->children[1]));
    case PH_METADATA_RAW_MESSAGE:
        *needs = "String or JSON";
        return ph_type_is(type, PH_KIND(JSON) | PH_KIND(FIXED_STRING));
    case PH_METADATA_RECORD_INDEX:
        *needs = "an integer type or String";
        return ph_type_is(type, PH_INTEGER_KINDS);
    default:
        *needs = "a type that takes a string";
        return what_fits_has_text(type);
    }
}

static bool takes_source(const struct column *column, const struct column_source *source,
                         const char **needs)
{
    const ph_type *type = ph_type_without_null(column->type);
    if (source->field || type->kind == PH_TYPE_STRING)
        return true;
    if (source->origin == FROM_METADATA)
        return takes_metadata(type, column->shown->metadata, needs);
    if (source->origin == FROM_UNKNOWN_FIELDS) {
        *needs = "JSON, a Map or String";
        return ph_type_is(type, PH_KIND(JSON) | PH_KIND(MAP));
    }
    *needs = "`as: json` or a type that takes a string";
    return column->settings.as == PH_AS_JSON || what_fits_has_text(type) ||
           (source->origin == FROM_BYTES && type->kind == PH_TYPE_JSON);
}

static bool check_sources(const struct column *column, ph_error *error)
{
    for (size_t i = 0; i < column->source_count; i++) {
        const char *needs;
        if (takes_source(column, &column->sources[i], &needs))
            continue;
        ph_buf words = {0};
        column_add_source_words(&words, column, &column->sources[i]);
        ph_fail(error, "it is filled with %s, which needs %s, not %s", ph_buf_text(&words), needs,
                column->type->name);
        ph_buf_done(&words);
        return false;
    }
    return true;
}

static bool check_constant(const struct column *column, ph_error *error)
{
    const char *constant = column->settings.value;
    if (!constant || encoder_text_is_missing(&column->encoder, ph_str_of(constant)))
        return true;
    ph_json no_record = {0};
    ph_json_load(&no_record, PH_STR("{}"));
    struct writer writer = {.json = &no_record, .limit = INT32_MAX};
    bool fits = encoder_write_text(&writer, &column->encoder, ph_str_of(constant));
    if (!fits)
        ph_fail(error, "%s cannot take its `value` \"%.64s\": %s", column->type->name, constant,
                writer.fault.kind == FAULT_SIZE ? "it is too large" : writer.fault.reason);
    ph_buf_done(&writer.out);
    writer_release(&writer);
    ph_json_done(&no_record);
    return fits;
}

/* ---- A missing value ---- */

static bool has_default(const ph_column *column)
{
    return column->kind == PH_COLUMN_DEFAULT || column->kind == PH_COLUMN_EPHEMERAL;
}

static bool may_be_absent(const struct column *column)
{
    if (column->source_count == 0 || column->settings.on_error == PH_ON_ERROR_MISSING)
        return true;
    const struct column_source *last = &column->sources[column->source_count - 1];
    if (last->origin == FROM_CONSTANT)
        return encoder_text_is_missing(&column->encoder, ph_str_of(column->settings.value));
    if (last->origin == FROM_BYTES)
        return column->encoder.has_blanks;
    return last->origin == FROM_ATTRIBUTE || (last->field && last->field->parent);
}

static ph_absence zero_of(const ph_type *type)
{
    if (ph_type_has_null(type))
        return PH_ABSENCE_NULL;
    if (ph_type_is(type, PH_KIND(ARRAY) | PH_KIND(MAP) | PH_KIND(JSON)))
        return PH_ABSENCE_EMPTY;
    return type->kind == PH_TYPE_ENUM ? PH_ABSENCE_LOWEST_MEMBER : PH_ABSENCE_ZERO;
}

/* Of a column that was there at start-up. */
static ph_absence absence_of(const struct column *column, ph_missing_field missing_field)
{
    if (!may_be_absent(column))
        return PH_ABSENCE_IMPOSSIBLE;
    bool is_always_missing = column->source_count == 0;
    if (column->shown->has_default && (missing_field != PH_MISSING_STRICT || is_always_missing))
        return PH_ABSENCE_DEFAULT;
    return column->encoder.takes_absence ? zero_of(column->type) : PH_ABSENCE_FAILS;
}

/* Producers cannot yet know of a column that was added while running, so it requires nothing. */
static void allow_absence(struct column *column, ph_written_column *shown)
{
    column->encoder.takes_absence = true;
    shown->required_at_restart = shown->absence == PH_ABSENCE_FAILS;
    if (shown->absence != PH_ABSENCE_IMPOSSIBLE)
        shown->absence = shown->has_default ? PH_ABSENCE_DEFAULT : zero_of(column->type);
}

/* ---- Columns ---- */

static ph_written_column *shown_column(struct plan *plan, size_t index)
{
    return (ph_written_column *)&plan->layout.columns[index];
}

/* Takes over `type`. */
static bool add_written_column(struct plan *plan, const ph_column *given, ph_type *type,
                               const ph_convert_options *options, ph_error *error)
{
    ph_written_column *shown = shown_column(plan, plan->layout.count);
    struct column *column = &plan->columns[plan->layout.count++];
    *column = (struct column){
        .type = type,
        .shown = shown,
        .settings = ph_column_settings_copy(settings_of(options, given->name)),
    };
    *shown = (ph_written_column){
        .name = ph_strdup(given->name),
        .type = ph_strdup(given->type),
        .type_tree = type,
        .settings = &column->settings,
        .has_default = has_default(given),
        .is_guessed = given->is_guessed,
    };
    bool has_server = options->server_zone && *options->server_zone;
    struct encoder_options reading = {
        .mapping = options->mapping,
        .column = &column->settings,
        .server_time_zone = has_server ? options->server_zone : NULL,
        .server_version = options->server_version,
        .keeps_digits = given->is_guessed,
    };
    if (!encoder_tree_init(&column->encoder, type, &reading, error))
        return false;
    add_sources(plan, column, shown, options);
    if (!check_sources(column, error) || !check_constant(column, error))
        return false;
    column->only_field = only_field_of(plan, column, options->mapping->field_names);

    shown->absence = absence_of(column, options->mapping->missing_field);
    if (given->added_late)
        allow_absence(column, shown);
    if (shown->absence == PH_ABSENCE_FAILS && column->source_count == 0)
        return ph_fail(error, "its source is `none`, so it needs a DEFAULT or a Nullable type");
    column->takes_default = shown->takes_default = shown->absence == PH_ABSENCE_DEFAULT;
    if (column->takes_default)
        plan->layout.defaults = options->defaults;
    plan->layout.has_json |= type_holds(type, PH_KIND(JSON) | PH_KIND(DYNAMIC));
    return true;
}

static bool add_column(struct plan *plan, const ph_column *column,
                       const ph_convert_options *options, ph_error *error)
{
    bool is_mapped = settings_of(options, column->name)->name != NULL;
    if (ph_kind_is_computed(column->kind))
        return !is_mapped ||
               ph_fail(error, "`columns` gives it a source, but it is %s, and never written",
                       column->kind == PH_COLUMN_ALIAS ? "an ALIAS" : "MATERIALIZED");

    ph_type *type = ph_type_parse(column->type, error);
    if (!type)
        return false;
    if (!type->unfillable)
        return add_written_column(plan, column, type, options, error);

    bool is_left_to_server = !is_mapped && (has_default(column) || column->added_late);
    if (!is_left_to_server)
        ph_fail(error, "%s; %s", type->unfillable,
                is_mapped ? "take it out of `columns`" : "give the column a DEFAULT");
    ph_type_free(type);
    return is_left_to_server;
}

/* ---- Flattened Nesteds ---- */

/* By the server's rule, any Array column with a dot inside its name is part of one. */
static ph_str nested_name_of(const struct column *column)
{
    const char *name = column->shown->name;
    const char *dot = strchr(name, '.');
    bool is_part = dot && dot[1] && column->type->kind == PH_TYPE_ARRAY && !column->type->dimension;
    for (size_t i = 0; i < column->source_count; i++)
        is_part &= column->sources[i].field != NULL;
    return ph_str_between(name, is_part ? dot : name);
}

static struct nested *nested_named(struct plan *plan, ph_str name)
{
    for (size_t i = 0; i < plan->nested_count; i++)
        if (ph_str_equal(plan->nesteds[i].name, name))
            return &plan->nesteds[i];
    plan->nesteds[plan->nested_count].name = name;
    return &plan->nesteds[plan->nested_count++];
}

/* By default, or by a pointer that says the same. */
static bool is_filled_by_name(const struct plan *plan, const struct column *column)
{
    return column->source_count &&
           column->sources->field == ph_fields_find(plan->fields, ph_str_of(column->shown->name));
}

static struct name_ways add_ways(ph_json_field *root, const char *name, ph_field_names matching)
{
    struct name_ways ways = names_add(root, name, matching);
    for (size_t i = 0; i < ways.count; i++)
        for (ph_json_field *step = ways.ends[i]->parent; step != root; step = step->parent)
            step->marks |= MARK_THROUGH;
    return ways;
}

static void add_to_nested(struct plan *plan, size_t index, const ph_schema *schema,
                          ph_field_names matching)
{
    struct column *column = &plan->columns[index];
    ph_written_column *shown = shown_column(plan, index);
    shown->nested = nested_name_of(column);
    if (!shown->nested.size)
        return;
    struct nested *nested = nested_named(plan, shown->nested);
    column->only_field = NULL;
    column->nested = nested;
    column->nested_index = nested->count;
    PH_APPEND(nested->columns, nested->count, index);

    if (is_filled_by_name(plan, column)) {
        column->ways = add_ways(plan->fields, shown->name, matching);
        column->element_ways = add_ways(plan->element_fields, shown->name, matching);
        for (size_t i = 0; i < column->element_ways.count; i++)
            column->element_ways.ends[i]->marks |= MARK_TAKEN;
    }
    /* The server would fill a new array with as many zeros as the others have elements. */
    if (ph_schema_find(schema, shown->name)->added_late) {
        shown->required_at_restart = !column->encoder.children->takes_absence;
        column->encoder.children->takes_absence = true;
    }
}

/* ---- What may be unknown ---- */

static void find_untaken(struct plan *plan, const ph_json_field *parent)
{
    for (size_t i = 0; i < parent->child_count; i++) {
        if (parent->children[i]->marks & MARK_TAKEN)
            continue;
        PH_APPEND(plan->untaken, plan->untaken_count, parent->children[i]);
        find_untaken(plan, parent->children[i]);
    }
}

static void mark_taken_field(struct plan *plan, ph_json_field *field, const struct column *column)
{
    if (!column->encoder.has_fields) {
        field->marks |= MARK_KEPT;
        return;
    }
    PH_APPEND(plan->tuple_sources, plan->tuple_source_count,
              (struct tuple_source){.field = field, .column = column});
    for (; field; field = field->parent)
        field->marks |= MARK_TUPLE;
}

/* Once the trees have all the fields that are wanted. */
static void mark_known_fields(struct plan *plan)
{
    plan->fields->marks |= MARK_WATCHED;
    find_untaken(plan, plan->fields);
    for (const struct column *column = plan->columns; column->type; column++) {
        /* Whether the whole record is kept is for each row, since another source may come first. */
        for (size_t i = 0; i < column->source_count; i++)
            if (column->sources[i].field && column->sources[i].field != plan->fields)
                mark_taken_field(plan, column->sources[i].field, column);
        for (size_t i = 0; i < column->element_ways.count; i++)
            mark_taken_field(plan, column->element_ways.ends[i], column);
    }
}

/* ---- The plan ---- */

/* False if no value could make it be added. One without a source waits for its name's field. */
static bool add_missing_column(struct plan *plan, const ph_column_settings *settings)
{
    size_t count = settings->source_count;
    if (count && settings->sources[count - 1].kind == PH_SOURCE_UNKNOWN_FIELDS)
        return false;
    if (!count && !settings->value)
        return true;
    struct missing_column column = {.settings = ph_column_settings_copy(settings),
                                    .sources = ph_alloc_zero(count, sizeof *column.sources)};
    for (size_t i = 0; i < count; i++) {
        column.sources[i] = bind_source(plan, &settings->sources[i]);
        ph_json_field *field = column.sources[i]->field;
        if (field && field != plan->fields)
            field->marks |= MARK_TAKEN | MARK_KEPT;
    }
    PH_APPEND(plan->missing, plan->missing_count, column);
    return true;
}

static void count_null_runs(struct plan *plan)
{
    for (size_t i = plan->layout.count; i-- > 0;) {
        struct column *column = &plan->columns[i];
        const struct column *next = column + 1;
        if (!column->only_field || !column->encoder.is_nullable || column->takes_default)
            continue;
        bool goes_on = next->null_run && next->only_field->index == column->only_field->index + 1;
        column->null_run = 1 + (goes_on ? next->null_run : 0);
    }
}

static bool compile(struct plan *plan, const ph_schema *schema, const ph_convert_options *options,
                    ph_error *error)
{
    for (size_t i = 0; i < options->mapping->column_count; i++) {
        const ph_column_settings *settings = &options->mapping->columns[i];
        if (ph_schema_find(schema, settings->name) ||
            (plan->unknown_fields == PH_UNKNOWN_FIELDS_ADD_COLUMN &&
             add_missing_column(plan, settings)))
            continue;
        if (!settings->inherited && !options->after_change)
            return ph_fail(error, "column \"%s\": `columns` names it, but the table lacks it",
                           settings->name);
    }
    for (size_t i = 0; i < schema->count; i++)
        if (!add_column(plan, &schema->columns[i], options, error))
            return ph_fail_within(error, "column \"%s\"", schema->columns[i].name);
    if (plan->layout.count == 0)
        return ph_fail(error, "there is no column that a message can fill");

    for (size_t i = 0; i < plan->layout.count; i++)
        add_to_nested(plan, i, schema, options->mapping->field_names);
    add_rules(plan, options->rules);
    mark_known_fields(plan);
    count_null_runs(plan);
    if (plan->layout.defaults == PH_DEFAULTS_OMITTED)
        plan->layout.bitmap_size = (plan->layout.count + 7) / 8;
    return true;
}

bool plan_init(struct plan *plan, const ph_schema *schema, const ph_convert_options *options,
               ph_error *error)
{
    static const ph_mapping default_mapping = {.missing_field = PH_MISSING_COLUMN_DEFAULT};
    static const ph_payload_settings default_payload;
    static const ph_record_rules default_rules = {.payload = &default_payload};
    ph_convert_options filled = *options;
    filled.mapping = options->mapping ? options->mapping : &default_mapping;
    filled.rules = options->rules ? options->rules : &default_rules;

    ph_resolver *resolver = ph_resolver_new();
    *plan = (struct plan){
        .resolver = resolver,
        .fields = ph_resolver_record_fields(resolver),
        .parent_fields = ph_resolver_parent_fields(resolver),
        .element_fields = ph_fields_new(),
        .layout.columns = ph_alloc_zero(schema->count, sizeof(ph_written_column)),
        .layout.defaults = PH_DEFAULTS_ZEROED,
        .columns = ph_alloc_zero(schema->count + 1, sizeof(struct column)),
        .nesteds = ph_alloc_zero(schema->count, sizeof(struct nested)),
        .unknown_fields = filled.mapping->unknown_fields,
        .max_columns = filled.mapping->max_columns,
        .empty_is_missing = filled.mapping->empty_string == PH_EMPTY_STRING_MISSING,
        .dry_run = options->dry_run,
        .messages_are_split = filled.rules->payload->split,
        .bytes_are_parsed =
            filled.rules->payload->format != PH_FORMAT_RAW && !options->payload_column,
    };
    return compile(plan, schema, &filled, error);
}

static void column_done(struct column *column)
{
    encoder_tree_done(&column->encoder);
    ph_type_free(column->type);
    free((void *)column->shown->name);
    free((void *)column->shown->type);
    ph_column_settings_done(&column->settings);
    free(column->sources);
    free(column->ways.ends);
    free(column->element_ways.ends);
}

void plan_done(struct plan *plan)
{
    for (size_t i = 0; i < plan->layout.count; i++)
        column_done(&plan->columns[i]);
    for (size_t i = 0; i < plan->nested_count; i++)
        free(plan->nesteds[i].columns);
    for (size_t i = 0; i < plan->missing_count; i++) {
        ph_column_settings_done(&plan->missing[i].settings);
        free((void *)plan->missing[i].sources);
    }
    free(plan->missing);
    ph_resolver_free(plan->resolver);
    ph_fields_free(plan->element_fields);
    free((void *)plan->layout.columns);
    free(plan->columns);
    free(plan->nesteds);
    free(plan->untaken);
    free(plan->tuple_sources);
}
