#include "pubhouse/infer/warnings.h"

#include "guess.h"
#include "pubhouse/sql/quoting.h"
#include "shapes.h"

#include <stdlib.h>

#define MAX_NAME 200
#define MAX_ALTER 1000     /* bytes that a field of the log has room for */
#define MAX_REMEMBERED 512 /* warnings */
#define MAX_SEARCH_DEPTH 4
#define MAX_POINTER 200

/* After the first names, a few more are logged without delay, and then one in each interval. */
#define NAME_INTERVAL (10 * PH_SECOND)
#define NAME_BURST 10

/* The seeds of their hashes. */
enum warning_kind {
    UNKNOWN_NAME,
    NOTHING_USED,
    UNSEEN_SOURCE,
};

/* What would keep the values of an unknown field. */
enum fix {
    FIX_ADD_COLUMN,
    FIX_MODIFY_TUPLE,
    FIX_EDIT_TUPLE, /* by hand */
    FIX_LOOSE_NAMES,
    FIX_MAKE_ARRAY,
    FIX_POINT_AT_IT,
    FIX_NEWER_SCHEMA,
    FIX_CATCH_ALL,
    FIX_STAR, /* in place of an index of recordsAt */
};

/* A name that is yet to be logged. */
struct unknown_name {
    uint64_t hash;
    size_t count; /* of its occurrences */
    enum fix fix;
    char *definition;                /* of the column or the Tuple's field to add; else NULL */
    const ph_written_column *column; /* whose type has that Tuple */
};

/* A field that a Tuple lacks. */
struct addition {
    const ph_type *tuple;
    char *name;
    char *definition;
};

struct unseen_source {
    const ph_written_column *column;
    const ph_source *source;
};

/* What has been logged for a table. */
struct ph_warnings {
    const char *database;
    const char *table;
    ph_payload_settings payload;
    ph_buf hashes;
    size_t name_count;
    ph_ms next_name_at; /* once there have been many */
    bool has_news;
};

/* What one converter has noticed. It belongs to the converter. */
struct watch {
    ph_warnings *warnings;
    unsigned server_version;
    ph_json_field *column_names; /* all of the table's, as a set */
    ph_json_field *nested_names; /* first steps of its Arrays with dots, and of proposed ones */
    size_t proposed_nested_count;

    /* One more than are logged at once, which shows that there are more. */
    ph_str paths[PH_NAMES_LOGGED_AT_ONCE + 1];
    struct unknown_name names[PH_NAMES_LOGGED_AT_ONCE + 1];
    size_t name_count;
    ph_buf logged_hashes;
    ph_ms next_name_at; /* the table's, when it last logged */

    /* Each ALTER of a Tuple has those before it, so that it does not take their fields away. */
    struct addition additions[PH_NAMES_LOGGED_AT_ONCE];
    size_t addition_count;
    char *nothing_used_fix;
    struct unseen_source *unseen;
    size_t unseen_count;
};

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

/* ---- The fix for an unknown field ---- */

static enum fix choose_fix(const struct watch *watch, const ph_unknown_field *field)
{
    ph_str path = field->path;
    if (field->loose_match.data)
        return FIX_LOOSE_NAMES;
    if (!field->tuple &&
        (ph_fields_find(watch->column_names, path) || ph_metadata_column_named(path.data)))
        return field->array_count ? FIX_MAKE_ARRAY : FIX_POINT_AT_IT;
    if (field->json->has_typed_values && ph_str_starts_with(field->name, PH_STR("#")))
        return FIX_NEWER_SCHEMA;
    if (path.size > MAX_NAME || !field->name.size || strlen(path.data) < path.size)
        return FIX_CATCH_ALL;
    if (!field->tuple)
        return FIX_ADD_COLUMN;
    /* The server refuses a type that the column's DEFAULT cannot be cast to. */
    return field->column->has_default ? FIX_EDIT_TUPLE : FIX_MODIFY_TUPLE;
}

/* The server wants all Arrays whose names have the same first step to be of one length. So only one
 * is proposed, unless they come from the same objects. */
static bool reserve_array(struct watch *watch, const ph_unknown_field *field)
{
    ph_str first = {field->path.data, strcspn(field->path.data, ".")};
    if (field->tuple || field->array_count || first.size == field->path.size)
        return true;
    if (ph_fields_find(watch->nested_names, first) ||
        watch->proposed_nested_count == PH_NAMES_LOGGED_AT_ONCE)
        return false;
    ph_fields_add(watch->nested_names, first);
    watch->proposed_nested_count++;
    return true;
}

/* A top-level field has the type that its record's schema declares, if there is one. */
static struct proposal guess_for_field(const struct watch *watch, const ph_unknown_field *field)
{
    struct shapes shapes = {.payload = &watch->warnings->payload};
    struct values declared = {0};
    if (field->record->shape && !field->tuple && field->name.size == field->path.size) {
        shapes_add(&shapes, field->record->shape);
        shapes_declare_column(&shapes, &(ph_column_settings){.name = (char *)field->path.data},
                              PH_FIELD_NAMES_EXACT, &declared);
    }
    struct proposal type =
        guess_for_one_value(field->json, field->value, &declared, watch->server_version);
    values_done(&declared);
    shapes_done(&shapes);
    return type;
}

static struct proposal propose_type(struct watch *watch, const ph_unknown_field *field)
{
    struct proposal type = guess_for_field(watch, field);
    if (type.kind == PH_TYPE_ARRAY && !reserve_array(watch, field)) {
        proposal_done(&type);
        type = (struct proposal){.kind = PH_TYPE_STRING, .is_nullable = true};
    }
    return proposal_in_arrays(type, field->array_count);
}

/* `price` Nullable(Float64) */
static char *propose_definition(struct watch *watch, const ph_unknown_field *field)
{
    struct proposal type = propose_type(watch, field);
    char *name = ph_str_copy(field->tuple ? field->name : field->path);
    char *sql = proposal_sql(&type);
    ph_buf definition = {0};
    ph_sql_add_name(&definition, name);
    ph_buf_printf(&definition, " %s", sql);
    free(sql);
    free(name);
    proposal_done(&type);
    return ph_buf_text(&definition);
}

/* False if there are too many. A name that the log did not take may come again. */
static bool add_to_tuple(struct watch *watch, const ph_unknown_field *field, const char *definition)
{
    for (size_t i = 0; i < watch->addition_count; i++)
        if (watch->additions[i].tuple == field->tuple &&
            ph_str_is(field->name, watch->additions[i].name))
            return true;
    if (watch->addition_count == PH_COUNT(watch->additions))
        return false;
    watch->additions[watch->addition_count++] = (struct addition){
        .tuple = field->tuple,
        .name = ph_str_copy(field->name),
        .definition = ph_strdup(definition),
    };
    return true;
}

static void find_fix(struct watch *watch, const ph_unknown_field *field, struct unknown_name *name)
{
    name->fix = choose_fix(watch, field);
    if (name->fix != FIX_ADD_COLUMN && name->fix != FIX_MODIFY_TUPLE && name->fix != FIX_EDIT_TUPLE)
        return;
    name->definition = propose_definition(watch, field);
    name->column = field->column;
    if (name->fix == FIX_MODIFY_TUPLE && !add_to_tuple(watch, field, name->definition))
        name->fix = FIX_EDIT_TUPLE;
}

/* ---- The fix for a record of which nothing is used ---- */

struct search {
    ph_json *json;
    const ph_json_field *wanted;
    ph_buf pointer;       /* of the value that is being looked at */
    unsigned array_count; /* on the way to it */
    size_t best_count;
    ph_buf best; /* the settings that lead to the best object so far */
};

static void consider(struct search *self, size_t count)
{
    if (count == 0 || count < self->best_count)
        return;
    self->best_count = count; /* of equals the last wins: `after` rather than `before` */
    self->best.size = 0;
    ph_buf_add_str(&self->best, PH_STR("recordsAt: "));
    ph_buf_add_yaml_string(&self->best, ph_buf_str(&self->pointer));
    if (self->array_count)
        ph_buf_add_str(&self->best, PH_STR(" and splitMessages: true"));
}

/* Returns how many of the object's members are wanted, and looks at those inside it. Of an array,
 * the first element stands for all. */
static size_t look_into(struct search *self, ph_json_value object, unsigned depth, bool is_element)
{
    ph_json *json = self->json;
    size_t count = 0;
    size_t pointer_size = self->pointer.size;
    for (const char *at = ph_json_first(json, object); *at != '}'; at = ph_json_pass(json, at)) {
        ph_str name = ph_json_text(json, ph_json_name(json, &at));
        const ph_json_field *field = ph_fields_find(self->wanted, name);
        count += field && !field->is_unwanted;

        bool is_array = *at == '[';
        const char *inner = is_array ? ph_json_skip_space(json, at + 1) : at;
        if (*inner != '{' || depth == 0 || pointer_size + name.size > MAX_POINTER)
            continue;
        if (is_element)
            ph_buf_add_text(&self->pointer, "/*");
        ph_add_pointer_step(&self->pointer, name);
        self->array_count += is_array;
        consider(self, look_into(self, ph_json_peek(json, inner), depth - 1, is_array));
        self->array_count -= is_array;
        self->pointer.size = pointer_size;
    }
    return count;
}

/* The settings that lead to the object inside the record with most of the fields that are wanted
 * from it; NULL if none has any. The record is the value of `wanted`, and is itself at the pointer
 * `records_at`. The caller frees the result. */
static char *hint_for_wanted_fields(ph_json *json, const ph_json_field *wanted,
                                    const char *records_at)
{
    struct search self = {.json = json, .wanted = wanted};
    ph_buf_add_str(&self.pointer, ph_str_of(records_at));
    look_into(&self, wanted->value, MAX_SEARCH_DEPTH, false);
    ph_buf_done(&self.pointer);
    return self.best_count ? ph_buf_text(&self.best) : NULL;
}

/* ---- What a converter notices ---- */

static bool wants_names(void *context)
{
    const struct watch *watch = context;
    return watch->name_count < PH_COUNT(watch->names) &&
           (!watch->next_name_at || watch->next_name_at <= ph_now());
}

/* Returns whether the name has been logged. `field` is NULL for records that were passed over. */
static bool note_name(struct watch *watch, ph_str path, const ph_unknown_field *field)
{
    path = ph_str_cut(path, MAX_NAME);
    uint64_t hash = ph_hash(path, UNKNOWN_NAME);
    if (has_hash(&watch->logged_hashes, hash))
        return true;
    for (size_t i = 0; i < watch->name_count; i++) {
        if (watch->names[i].hash == hash) {
            watch->names[i].count++;
            return false;
        }
    }
    struct unknown_name name = {.hash = hash, .count = 1, .fix = FIX_STAR};
    if (field)
        find_fix(watch, field, &name);
    watch->paths[watch->name_count] = (ph_str){ph_str_copy(path), path.size};
    watch->names[watch->name_count++] = name;
    watch->warnings->has_news = true;
    return false;
}

static void forget_names(struct watch *watch)
{
    for (size_t i = 0; i < watch->name_count; i++) {
        free((void *)watch->paths[i].data);
        free(watch->names[i].definition);
    }
    watch->name_count = 0;
}

static bool on_unknown_field(void *context, const ph_unknown_field *field)
{
    return note_name(context, field->path, field);
}

static void on_passed_over(void *context, const char *pointer)
{
    note_name(context, ph_str_of(pointer), NULL);
}

static void on_nothing_used(void *context, ph_json *json, const ph_json_field *record,
                            bool is_converted)
{
    struct watch *watch = context;
    if (watch->nothing_used_fix)
        return;
    const ph_payload_settings *payload = &watch->warnings->payload;
    const char *records_at = payload->records_at_count ? payload->records_at[0] : "";
    watch->nothing_used_fix = hint_for_wanted_fields(json, record, records_at);
    /* The error of a record that failed already says that its fields are missing. */
    if (!watch->nothing_used_fix && is_converted)
        watch->nothing_used_fix =
            ph_strdup("check the table's name, or give its columns sources in `columns`");
    watch->warnings->has_news |= watch->nothing_used_fix != NULL;
}

static void on_unseen_source(void *context, const ph_written_column *column,
                             const ph_source *source)
{
    struct watch *watch = context;
    PH_APPEND(watch->unseen, watch->unseen_count,
              (struct unseen_source){.column = column, .source = source});
    watch->warnings->has_news = true;
}

static void free_watch(void *context)
{
    struct watch *watch = context;
    forget_names(watch);
    for (size_t i = 0; i < watch->addition_count; i++) {
        free(watch->additions[i].name);
        free(watch->additions[i].definition);
    }
    ph_buf_done(&watch->logged_hashes);
    ph_fields_free(watch->column_names);
    ph_fields_free(watch->nested_names);
    free(watch->nothing_used_fix);
    free(watch->unseen);
    free(watch);
}

void ph_warnings_watch(ph_warnings *warnings, ph_converter *converter, const ph_schema *schema,
                       unsigned server_version)
{
    struct watch *watch = PH_NEW(struct watch);
    watch->warnings = warnings;
    watch->server_version = server_version;
    watch->column_names = ph_fields_new();
    watch->nested_names = ph_fields_new();
    for (size_t i = 0; i < schema->count; i++)
        ph_fields_add(watch->column_names, ph_str_of(schema->columns[i].name));
    const ph_row_layout *layout = ph_converter_layout(converter);
    for (size_t i = 0; i < layout->count; i++)
        if (layout->columns[i].nested.size)
            ph_fields_add(watch->nested_names, layout->columns[i].nested);

    ph_convert_observer observer = {
        .context = watch,
        .wants_names = wants_names,
        .on_unknown_field = on_unknown_field,
        .on_passed_over = on_passed_over,
        .on_nothing_used = on_nothing_used,
        .on_unseen_source = on_unseen_source,
        .free = free_watch,
    };
    ph_converter_observe(converter, &observer);
}

size_t ph_warnings_unknown_names(const ph_converter *converter, const ph_str **names)
{
    const struct watch *watch = ph_converter_observer(converter);
    *names = watch->paths;
    return PH_MIN(watch->name_count, PH_NAMES_LOGGED_AT_ONCE);
}

/* ---- A type with wider Tuples ---- */

static bool contains(const ph_type *type, const ph_type *part)
{
    for (size_t i = 0; i < type->child_count; i++)
        if (contains(type->children[i], part))
            return true;
    for (size_t i = 0; i < type->path_count; i++)
        if (contains(type->paths[i], part))
            return true;
    return type == part;
}

static bool has_additions(const struct watch *watch, const ph_type *type)
{
    for (size_t i = 0; i < watch->addition_count; i++)
        if (contains(type, watch->additions[i].tuple))
            return true;
    return false;
}

/* Adds the type with the additions to the Tuples in it. False if an ALTER cannot change it so. */
static bool add_wider_type(ph_buf *sql, const struct watch *watch, const ph_type *type)
{
    if (!has_additions(watch, type)) {
        ph_sql_add(sql, type->name);
        return true;
    }
    const char *opening = ph_type_opening(type);
    if (!opening)
        return false;
    const ph_type *parent = type->is_nested ? type->children[0] : type;
    ph_buf parts = {0};
    bool is_possible = true;
    for (size_t i = 0; is_possible && i < parent->child_count; i++) {
        ph_buf_separate(&parts, ", ");
        if (parent->kind == PH_TYPE_TUPLE && parent->children[i]->field) {
            ph_sql_add_name(&parts, parent->children[i]->field);
            ph_sql_add(&parts, " ");
        }
        is_possible = add_wider_type(&parts, watch, parent->children[i]);
    }
    for (size_t i = 0; i < watch->addition_count; i++) {
        if (watch->additions[i].tuple == parent) {
            ph_buf_separate(&parts, ", ");
            ph_sql_add(&parts, watch->additions[i].definition);
        }
    }
    ph_buf_printf(sql, "%s%s)", opening, ph_buf_text(&parts));
    ph_buf_done(&parts);
    return is_possible;
}

/* ---- A fix in words ---- */

static const char *const fix_words[] = {
    [FIX_LOOSE_NAMES] = "fieldNames: loose",
    [FIX_MAKE_ARRAY] = "the field is inside an array, so the column of that name must be an Array",
    [FIX_POINT_AT_IT] = "a column of that name is not filled from the field; to keep the value, "
                        "give another column a pointer to it in `columns`",
    [FIX_NEWER_SCHEMA] = "use a schema that has this field number",
    [FIX_CATCH_ALL] = "no column can have that name; give a column the source unknownFields",
    [FIX_STAR] = PH_PASSED_OVER_HINT ", so set recordsAt to this name, with splitMessages: true",
};

static void begin_alter(ph_buf *sql, const ph_warnings *warnings, bool has_shards)
{
    if (has_shards)
        ph_sql_add(sql, "/* if it is Distributed, alter the shards' table first */ ");
    ph_sql_add(sql, "ALTER TABLE ");
    const char *table = warnings->table ? warnings->table : PH_UNNAMED_TABLE;
    if (warnings->database)
        ph_sql_add_table(sql, warnings->database, table);
    else
        ph_sql_add_name(sql, table);
}

static char *fix_in_words(const struct watch *watch, const struct unknown_name *name,
                          bool has_shards)
{
    if (!name->definition)
        return ph_strdup(fix_words[name->fix]);
    ph_buf alter = {0};
    begin_alter(&alter, watch->warnings, has_shards);
    if (name->fix == FIX_ADD_COLUMN) {
        ph_buf_printf(&alter, " ADD COLUMN %s", name->definition);
        return ph_buf_text(&alter);
    }
    const ph_written_column *column = name->column;
    ph_sql_add(&alter, " MODIFY COLUMN ");
    ph_sql_add_name(&alter, column->name);
    ph_sql_add(&alter, " ");
    if (name->fix == FIX_MODIFY_TUPLE && add_wider_type(&alter, watch, column->type_tree) &&
        alter.size <= MAX_ALTER)
        return ph_buf_text(&alter);
    ph_buf_done(&alter);
    return ph_format("add the field %s to its Tuple in the column \"%s\"%s", name->definition,
                     column->name, column->has_default ? ", and to its DEFAULT" : "");
}

/* ---- The log ---- */

ph_warnings *ph_warnings_new(const char *database, const char *table,
                             const ph_payload_settings *payload)
{
    ph_warnings *warnings = PH_NEW(ph_warnings);
    warnings->database = database;
    warnings->table = table;
    warnings->payload = *payload;
    return warnings;
}

void ph_warnings_free(ph_warnings *warnings)
{
    if (!warnings)
        return;
    ph_buf_done(&warnings->hashes);
    free(warnings);
}

bool ph_warnings_take_news(ph_warnings *warnings)
{
    bool has_news = warnings->has_news;
    warnings->has_news = false;
    return has_news;
}

static ph_field table_field(const ph_warnings *warnings)
{
    return PH_TEXT_IF_ANY("table", warnings->table);
}

/* Adds the warning to those that have been logged. False if it was there. */
static bool is_new(ph_warnings *warnings, enum warning_kind kind, const char *subject)
{
    uint64_t hash = ph_hash(ph_str_of(subject), kind);
    if (has_hash(&warnings->hashes, hash))
        return false;
    add_hash(&warnings->hashes, hash);
    return true;
}

static void log_name(struct watch *watch, size_t index, bool has_shards)
{
    ph_warnings *warnings = watch->warnings;
    char *fix = fix_in_words(watch, &watch->names[index], has_shards);
    ph_warn("unknown field", PH_BYTES("field", watch->paths[index]), PH_TEXT("fix", fix),
            table_field(warnings));
    free(fix);
    add_hash(&warnings->hashes, watch->names[index].hash);
    add_hash(&watch->logged_hashes, watch->names[index].hash);
    warnings->name_count++;
}

/* For a name past the first ones. False if it is too soon. */
static bool take_turn(ph_warnings *warnings)
{
    ph_ms now = ph_now();
    if (warnings->next_name_at && now < warnings->next_name_at)
        return false;
    if (warnings->name_count == PH_NAMES_LOGGED_AT_ONCE)
        ph_warn("further names of fields will be logged slowly", table_field(warnings));
    ph_ms earliest = now - (NAME_BURST - 1) * NAME_INTERVAL;
    ph_ms turn = warnings->next_name_at ? PH_MAX(warnings->next_name_at, earliest) : earliest;
    warnings->next_name_at = turn + NAME_INTERVAL;
    return true;
}

/* Past the limit it logs at most one, the commonest: a field that is meant comes again and again,
 * and a name that is really data does not. The others are noted anew when they next occur. */
static void log_names(struct watch *watch, bool has_shards)
{
    ph_warnings *warnings = watch->warnings;
    size_t best = SIZE_MAX;
    for (size_t i = 0; i < watch->name_count; i++) {
        if (has_hash(&warnings->hashes, watch->names[i].hash))
            add_hash(&watch->logged_hashes, watch->names[i].hash);
        else if (warnings->name_count < PH_NAMES_LOGGED_AT_ONCE)
            log_name(watch, i, has_shards);
        else if (best == SIZE_MAX || watch->names[i].count >= watch->names[best].count)
            best = i;
    }
    if (best != SIZE_MAX && take_turn(warnings))
        log_name(watch, best, has_shards);
    watch->next_name_at = warnings->next_name_at;
    forget_names(watch);
}

static void log_unseen_sources(struct watch *watch)
{
    for (size_t i = 0; i < watch->unseen_count; i++) {
        char *spelling = ph_source_spelling(watch->unseen[i].source);
        if (is_new(watch->warnings, UNSEEN_SOURCE, spelling))
            ph_warn("a source in columns has not occurred in any record",
                    PH_TEXT("column", watch->unseen[i].column->name), PH_TEXT("source", spelling),
                    PH_INT("records", PH_WATCHED_RECORDS), table_field(watch->warnings));
        free(spelling);
    }
    watch->unseen_count = 0;
}

void ph_warnings_log(ph_warnings *warnings, ph_converter *converter, bool has_shards)
{
    struct watch *watch = ph_converter_observer(converter);
    if (watch->nothing_used_fix && is_new(warnings, NOTHING_USED, ""))
        ph_warn("no field of a record was used", PH_TEXT("fix", watch->nothing_used_fix),
                table_field(warnings));
    log_names(watch, has_shards);
    log_unseen_sources(watch);
}
