#include "types.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_NAME_SIZE 1024
#define MAX_WARNINGS 1024
#define DIGITS_PER_BIT 0.30102999566398120 /* log10(2) */

/* What the allocator and jansson add, in bytes. */
enum {
    TYPE_OVERHEAD = 64,
    INDEX_OVERHEAD = 256,
    MEMBER_OVERHEAD = 224,
};

static const char *const kind_names[] = {
    [AVRO_NULL] = "null",   [AVRO_BOOLEAN] = "boolean", [AVRO_INT] = "int",
    [AVRO_LONG] = "long",   [AVRO_FLOAT] = "float",     [AVRO_DOUBLE] = "double",
    [AVRO_BYTES] = "bytes", [AVRO_STRING] = "string",   [AVRO_FIXED] = "fixed",
    [AVRO_ENUM] = "enum",   [AVRO_RECORD] = "record",   [AVRO_ARRAY] = "array",
    [AVRO_MAP] = "map",     [AVRO_UNION] = "union",
};

struct parser {
    struct avro_types *types;
    json_t *named; /* from a full name to the address of its type */
    ph_error *error;
};

/* Where in the schema a definition stands. */
struct scope {
    const struct avro_type *owner; /* the nearest named type around it, if any */
    const char *field;             /* of the owner, if any */
};

static const struct avro_type *parse_type(struct parser *self, struct scope where,
                                          const json_t *definition);

/* Returns NULL. */
PH_PRINTF(3, 4) static void *fail(struct parser *self, struct scope where, const char *format, ...)
{
    ph_error cause;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause.text, sizeof cause.text, format, arguments);
    va_end(arguments);

    ph_buf line = {0};
    if (where.field)
        ph_buf_printf(&line, "field \"%.200s\" of ", where.field);
    if (where.owner)
        ph_buf_printf(&line, "%s %.200s: ", kind_names[where.owner->kind], where.owner->name);
    ph_buf_add_str(&line, ph_str_of(cause.text));
    ph_buf printable = {0};
    ph_buf_add_printable(&printable, ph_buf_str(&line));
    ph_fail(self->error, "%s", ph_buf_text(&printable));
    ph_buf_done(&printable);
    ph_buf_done(&line);
    return NULL;
}

/* ---- Logical types ---- */

const char *const avro_duration_parts[] = {"months", "days", "milliseconds"};

struct annotation {
    const char *name;
    enum avro_kind kind;
    enum avro_logical logical;
    unsigned scale;
    unsigned size; /* that a fixed must have; 0 for any */
};

static const struct annotation standard[] = {
    {"decimal", AVRO_BYTES, AVRO_DECIMAL, 0, 0},
    {"decimal", AVRO_FIXED, AVRO_DECIMAL, 0, 0},
    {"big-decimal", AVRO_BYTES, AVRO_BIG_DECIMAL, 0, 0},
    {"uuid", AVRO_STRING, AVRO_UUID, 0, 0},
    {"uuid", AVRO_FIXED, AVRO_UUID, 0, 16},
    {"date", AVRO_INT, AVRO_DATE, 0, 0},
    {"time-millis", AVRO_INT, AVRO_TIME, 3, 0},
    {"time-micros", AVRO_LONG, AVRO_TIME, 6, 0},
    {"timestamp-millis", AVRO_LONG, AVRO_TIMESTAMP, 3, 0},
    {"timestamp-micros", AVRO_LONG, AVRO_TIMESTAMP, 6, 0},
    {"timestamp-nanos", AVRO_LONG, AVRO_TIMESTAMP, 9, 0},
    {"local-timestamp-millis", AVRO_LONG, AVRO_LOCAL_TIMESTAMP, 3, 0},
    {"local-timestamp-micros", AVRO_LONG, AVRO_LOCAL_TIMESTAMP, 6, 0},
    {"local-timestamp-nanos", AVRO_LONG, AVRO_LOCAL_TIMESTAMP, 9, 0},
    {"duration", AVRO_FIXED, AVRO_DURATION, 0, 4 * AVRO_DURATION_PARTS},
    {0},
};

/* Debezium counts a timestamp without a zone as if it were in UTC. Its other times are text. */
static const struct annotation debezium[] = {
    {"io.debezium.time.Date", AVRO_INT, AVRO_DATE, 0, 0},
    {"io.debezium.time.Time", AVRO_INT, AVRO_TIME, 3, 0},
    {"io.debezium.time.Time", AVRO_LONG, AVRO_TIME, 3, 0},
    {"io.debezium.time.MicroTime", AVRO_LONG, AVRO_TIME, 6, 0},
    {"io.debezium.time.NanoTime", AVRO_LONG, AVRO_TIME, 9, 0},
    {"io.debezium.time.Timestamp", AVRO_LONG, AVRO_TIMESTAMP, 3, 0},
    {"io.debezium.time.MicroTimestamp", AVRO_LONG, AVRO_TIMESTAMP, 6, 0},
    {"io.debezium.time.NanoTimestamp", AVRO_LONG, AVRO_TIMESTAMP, 9, 0},
    {"io.debezium.time.MicroDuration", AVRO_LONG, AVRO_SECONDS, 6, 0},
    {"io.debezium.time.NanoDuration", AVRO_LONG, AVRO_SECONDS, 9, 0},
    {0},
};

/* Containers bring their own schemas, so the number of warnings needs a bound. */
static bool is_new_warning(const char *text)
{
    static uint64_t hashes[MAX_WARNINGS];
    static size_t count;
    uint64_t hash = ph_hash(ph_str_of(text), 0);
    for (size_t i = 0; i < count; i++)
        if (hashes[i] == hash)
            return false;
    if (count == MAX_WARNINGS)
        return false;
    hashes[count++] = hash;
    return true;
}

/* Logs that the logicalType of `definition` is ignored, once however often its schema is parsed. */
static void warn_of_ignored(struct scope where, const json_t *definition, const char *reason)
{
    const char *owner = where.owner ? where.owner->name : NULL;
    const char *field = where.field;
    const char *name = json_string_value(json_object_get(definition, "logicalType"));
    name = name ? name : "";
    char *whole = ph_format("%s %s %s %s", name, owner ? owner : "", field ? field : "", reason);
    if (is_new_warning(whole))
        ph_warn("a logicalType of an Avro schema is ignored", PH_TEXT("logicalType", name),
                PH_TEXT("reason", reason), PH_TEXT_IF_ANY("record", owner),
                PH_TEXT_IF_ANY("field", field));
    free(whole);
}

static bool annotate_decimal(struct avro_type *type, const json_t *definition, ph_error *reason)
{
    const json_t *stated_scale = json_object_get(definition, "scale");
    json_int_t precision = json_integer_value(json_object_get(definition, "precision"));
    json_int_t scale = json_integer_value(stated_scale);
    if (precision < 1 || precision > INT32_MAX)
        return ph_fail(reason, "its precision is not a whole number of at least 1");
    if (scale < 0 || scale > precision || (stated_scale && !json_is_integer(stated_scale)))
        return ph_fail(reason, "its scale is not a whole number from 0 to its precision");
    if (type->kind == AVRO_FIXED &&
        (double)precision > (8 * (double)type->size - 1) * DIGITS_PER_BIT)
        return ph_fail(reason, "its precision is more than the fixed can hold");

    type->logical = AVRO_DECIMAL;
    type->precision = (unsigned)precision;
    type->scale = (unsigned)scale;
    type->label = ph_format("decimal(%u, %u)", type->precision, type->scale);
    return true;
}

static bool annotate_as(struct avro_type *type, const json_t *definition,
                        const struct annotation *row, ph_error *reason)
{
    if (row->size && row->size != type->size)
        return ph_fail(reason, "the fixed is not of the size that it needs");
    if (row->logical == AVRO_DECIMAL)
        return annotate_decimal(type, definition, reason);
    type->logical = row->logical;
    type->scale = row->scale;
    type->label = ph_strdup(row->name);
    return true;
}

static bool annotate_by(struct avro_type *type, const json_t *definition, const json_t *name,
                        const struct annotation *rows, ph_error *reason)
{
    size_t known_kinds = 0;
    enum avro_kind needed = AVRO_NULL;
    for (const struct annotation *row = rows; json_is_string(name) && row->name; row++) {
        if (strcmp(row->name, json_string_value(name)) != 0)
            continue;
        if (row->kind == type->kind)
            return annotate_as(type, definition, row, reason);
        known_kinds++;
        needed = row->kind;
    }
    if (known_kinds == 1)
        return ph_fail(reason, "it applies only to the type %s", kind_names[needed]);
    return ph_fail(reason, known_kinds ? "it does not apply to this type"
                                       : "it is not one that Avro defines");
}

/* Gives `type` the logical type that its definition names, in `logicalType` or else as Debezium
 * does. A logicalType that is unknown or invalid is ignored, as the specification demands.
 * Inlined, its error would be in every frame of the parser's recursion. */
__attribute__((noinline)) static void annotate(struct scope where, struct avro_type *type,
                                               const json_t *definition)
{
    const json_t *name = json_object_get(definition, "logicalType");
    ph_error reason;
    if (name && !annotate_by(type, definition, name, standard, &reason))
        warn_of_ignored(where, definition, reason.text);
    if (type->logical == AVRO_PLAIN)
        type->keeps_count = annotate_by(
            type, definition, json_object_get(definition, "connect.name"), debezium, &reason);
}

static bool has_logical_type(const struct avro_type *type)
{
    for (size_t i = 0; type->kind == AVRO_UNION && i < type->member_count; i++)
        if (has_logical_type(type->members[i].type))
            return true;
    return type->logical != AVRO_PLAIN;
}

/* For a definition that only holds `type`, and where a logicalType means nothing. */
static void warn_if_outside(struct scope where, const json_t *definition,
                            const struct avro_type *type)
{
    if (json_object_get(definition, "logicalType") && !has_logical_type(type))
        warn_of_ignored(where, definition,
                        "it stands beside the field's type, and belongs inside it, as in "
                        "\"type\": {\"type\": \"int\", \"logicalType\": \"date\"}");
}

/* ---- Names ---- */

/* NULL unless `value` is a string that can be a name. Writers differ in the characters that they
 * allow, and none of them is a problem here. */
static const char *name_in(const json_t *value)
{
    const char *name = json_string_value(value);
    return name && name[0] && strlen(name) == json_string_length(value) ? name : NULL;
}

/* The kind, up to `last`, that has this name; else AVRO_UNION, which has none. */
static enum avro_kind kind_named(const char *name, enum avro_kind last)
{
    for (enum avro_kind kind = 0; kind <= last; kind++)
        if (strcmp(name, kind_names[kind]) == 0)
            return kind;
    return AVRO_UNION;
}

static ph_str namespace_of(struct scope where)
{
    const char *dot = where.owner ? strrchr(where.owner->name, '.') : NULL;
    return dot ? (ph_str){where.owner->name, (size_t)(dot - where.owner->name)} : PH_STR("");
}

static char *full_name(ph_str space, const char *name)
{
    if (space.size == 0 || strchr(name, '.'))
        return ph_strdup(name + (name[0] == '.'));
    return ph_format("%.*s.%s", (int)space.size, space.data, name);
}

static const struct avro_type *find_named(const struct parser *self, ph_str space, const char *name)
{
    char *key = full_name(space, name);
    const json_t *entry = json_object_get(self->named, key);
    free(key);
    const struct avro_type *type = NULL;
    if (entry)
        memcpy(&type, json_string_value(entry), sizeof type);
    return type;
}

const struct avro_member *avro_find_member(const struct avro_type *type, ph_str name)
{
    const json_t *number = json_object_getn(type->index, name.data, name.size);
    return number ? &type->members[json_integer_value(number)] : NULL;
}

bool avro_is_nullable(const struct avro_type *type)
{
    return type->kind == AVRO_NULL ||
           (type->kind == AVRO_UNION && avro_find_member(type, PH_STR("null")));
}

/* ---- Making types ---- */

static struct avro_type *new_type(struct parser *self, enum avro_kind kind)
{
    struct avro_type *type = PH_NEW(struct avro_type);
    *type = (struct avro_type){
        .kind = kind,
        .is_empty = kind == AVRO_NULL,
        .name = ph_strdup(kind_names[kind]),
        .next = self->types->all,
    };
    self->types->all = type;
    return type;
}

/* The name counts from here on, so that a record can hold itself. */
static struct avro_type *new_named_type(struct parser *self, struct scope where,
                                        enum avro_kind kind, const json_t *definition)
{
    const char *name = name_in(json_object_get(definition, "name"));
    if (!name)
        return fail(self, where, "the %s needs a \"name\"", kind_names[kind]);
    if (name[strlen(name) - 1] == '.')
        return fail(self, where, "the name \"%s\" ends in a dot", name);
    const char *space = json_string_value(json_object_get(definition, "namespace"));

    struct avro_type *type = new_type(self, kind);
    free(type->name);
    type->name = full_name(space ? ph_str_of(space) : namespace_of(where), name);
    if (strlen(type->name) > MAX_NAME_SIZE)
        return fail(self, where, "a full name is over %d bytes", MAX_NAME_SIZE);
    if (kind_named(type->name, AVRO_STRING) != AVRO_UNION)
        return fail(self, where, "\"%s\" is the name of a primitive type", type->name);
    if (json_object_get(self->named, type->name))
        return fail(self, where, "the type \"%s\" is defined twice", type->name);
    json_object_set_new(self->named, type->name,
                        ph_must(json_stringn_nocheck((const char *)&type, sizeof type)));
    return type;
}

static void reserve_members(struct avro_type *type, const json_t *list)
{
    type->members = ph_alloc_zero(json_array_size(list) + 1, sizeof *type->members);
    type->index = ph_must(json_object());
}

/* NULL if the name is taken. */
static struct avro_member *add_member(struct avro_type *type, const char *name)
{
    if (json_object_get(type->index, name))
        return NULL;
    json_object_set_new(type->index, name, ph_must(json_integer((json_int_t)type->member_count)));
    struct avro_member *member = &type->members[type->member_count++];
    member->name = ph_str_of(ph_strdup(name));
    return member;
}

static size_t add_default(struct parser *self, const json_t *value)
{
    if (!value)
        return 0;
    ph_buf *defaults = &self->types->defaults;
    size_t at = defaults->size + 1;
    char *text = ph_must(json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT));
    ph_buf_printf(defaults, " %s", text);
    free(text);
    return at;
}

/* ---- Definitions ---- */

static struct avro_type *parse_fixed(struct parser *self, struct avro_type *type,
                                     const json_t *definition)
{
    const json_t *size = json_object_get(definition, "size");
    json_int_t bytes = json_integer_value(size);
    if (!json_is_integer(size) || bytes < 0 || bytes > INT32_MAX)
        return fail(self, (struct scope){.owner = type}, "\"size\" must be a number of bytes");
    type->size = (size_t)bytes;
    type->is_empty = bytes == 0;
    return type;
}

static struct avro_type *parse_enum(struct parser *self, struct avro_type *type,
                                    const json_t *definition)
{
    struct scope where = {.owner = type};
    const json_t *symbols = json_object_get(definition, "symbols");
    if (!json_is_array(symbols))
        return fail(self, where, "\"symbols\" must be an array");
    reserve_members(type, symbols);
    type->symbols = ph_alloc_zero(json_array_size(symbols) + 1, sizeof *type->symbols);
    for (size_t i = 0; i < json_array_size(symbols); i++) {
        const char *symbol = name_in(json_array_get(symbols, i));
        if (!symbol)
            return fail(self, where, "symbol %zu is not a name", i + 1);
        if (!add_member(type, symbol))
            return fail(self, where, "the symbol \"%s\" is listed twice", symbol);
        type->symbols[i] = type->members[i].name.data;
    }
    return type;
}

/* The type that `definition` has under `key`. */
static const struct avro_type *parse_part(struct parser *self, struct scope where,
                                          const json_t *definition, const char *key)
{
    const json_t *part = json_object_get(definition, key);
    return part ? parse_type(self, where, part) : fail(self, where, "\"%s\" is missing", key);
}

static struct avro_type *parse_record(struct parser *self, struct avro_type *type,
                                      const json_t *definition)
{
    struct scope where = {.owner = type};
    const json_t *fields = json_object_get(definition, "fields");
    if (!json_is_array(fields))
        return fail(self, where, "\"fields\" must be an array");
    reserve_members(type, fields);
    bool is_empty = true;
    for (size_t i = 0; i < json_array_size(fields); i++) {
        const json_t *field = json_array_get(fields, i);
        const char *name = name_in(json_object_get(field, "name"));
        if (!name)
            return fail(self, where, "field %zu needs a \"name\"", i + 1);
        struct avro_member *member = add_member(type, name);
        if (!member)
            return fail(self, where, "two fields are named \"%s\"", name);
        member->key = ph_member_name_new(member->name);
        member->type =
            parse_part(self, (struct scope){.owner = type, .field = name}, field, "type");
        if (!member->type)
            return NULL;
        warn_if_outside((struct scope){.owner = type, .field = name}, field, member->type);
        member->default_at = add_default(self, json_object_get(field, "default"));
        is_empty &= member->type->is_empty;
    }
    type->is_empty = is_empty;
    return type;
}

/* A named type may be a branch of many unions, and its name is kept once. */
static void make_branch(struct parser *self, struct avro_type *type)
{
    ph_buf *names = &self->types->branch_names;
    if (type->name_at)
        return;
    ph_buf_add_byte(names, 0);
    type->name_at = (uint32_t)names->size;
    ph_buf_add_str(names, ph_str_of(type->name));
    ph_buf_text(names);
}

static const struct avro_type *parse_union(struct parser *self, struct scope where,
                                           const json_t *branches)
{
    struct avro_type *type = new_type(self, AVRO_UNION);
    reserve_members(type, branches);
    for (size_t i = 0; i < json_array_size(branches); i++) {
        const struct avro_type *branch = parse_type(self, where, json_array_get(branches, i));
        if (!branch)
            return NULL;
        if (branch->kind == AVRO_UNION)
            return fail(self, where, "a union cannot be a branch of a union");
        struct avro_member *member = add_member(type, branch->name);
        if (!member)
            return fail(self, where, "a union has \"%s\" twice", branch->name);
        member->type = branch;
        make_branch(self, (struct avro_type *)branch);
    }
    return type;
}

static const struct avro_type *parse_name(struct parser *self, struct scope where, const char *name)
{
    enum avro_kind kind = kind_named(name, AVRO_STRING);
    if (kind != AVRO_UNION)
        return new_type(self, kind);
    const struct avro_type *type = find_named(self, namespace_of(where), name);
    if (!type)
        type = find_named(self, PH_STR(""), name);
    if (type)
        return type;
    if (kind_named(name, AVRO_MAP) != AVRO_UNION)
        return fail(self, where, "the %s needs an object of its own: {\"type\": \"%s\", ...}", name,
                    name);
    return fail(self, where, "\"%s\" is neither a primitive type nor one defined earlier", name);
}

static struct avro_type *parse_named(struct parser *self, struct scope where, enum avro_kind kind,
                                     const json_t *definition)
{
    struct avro_type *type = new_named_type(self, where, kind, definition);
    if (!type)
        return NULL;
    if (kind == AVRO_FIXED)
        return parse_fixed(self, type, definition);
    return kind == AVRO_ENUM ? parse_enum(self, type, definition)
                             : parse_record(self, type, definition);
}

static struct avro_type *parse_unnamed(struct parser *self, struct scope where, enum avro_kind kind,
                                       const json_t *definition)
{
    struct avro_type *type = new_type(self, kind);
    if (kind != AVRO_ARRAY && kind != AVRO_MAP)
        return type;
    type->item = parse_part(self, where, definition, kind == AVRO_MAP ? "values" : "items");
    return type->item ? type : NULL;
}

static const struct avro_type *parse_object(struct parser *self, struct scope where,
                                            const json_t *definition)
{
    const char *name = name_in(json_object_get(definition, "type"));
    enum avro_kind kind = name ? kind_named(name, AVRO_MAP) : AVRO_UNION;
    if (name && strcmp(name, "error") == 0) /* what a protocol calls a record that is thrown */
        kind = AVRO_RECORD;
    if (kind == AVRO_UNION) {
        const struct avro_type *inner = parse_part(self, where, definition, "type");
        if (inner)
            warn_if_outside(where, definition, inner);
        return inner;
    }

    bool is_named = kind == AVRO_FIXED || kind == AVRO_ENUM || kind == AVRO_RECORD;
    struct avro_type *type =
        (is_named ? parse_named : parse_unnamed)(self, where, kind, definition);
    if (!type)
        return NULL;
    annotate(where, type, definition);
    if (kind == AVRO_FIXED && !type->label)
        type->label = ph_format("fixed(%zu)", type->size);
    return type;
}

static const struct avro_type *parse_type(struct parser *self, struct scope where,
                                          const json_t *definition)
{
    if (json_is_object(definition))
        return parse_object(self, where, definition);
    if (json_is_array(definition))
        return parse_union(self, where, definition);
    if (json_is_null(definition))
        return fail(self, where, "the type null needs quotes: \"null\"");
    const char *name = name_in(definition);
    return name ? parse_name(self, where, name)
                : fail(self, where, "a type must be a name, an object or an array");
}

/* ---- The text ---- */

/* The end of the comment that starts at `at`; `at` itself if none does. */
static char *skip_comment(char *at)
{
    if (strncmp(at, "//", 2) == 0)
        return at + strcspn(at, "\n");
    if (strncmp(at, "/*", 2) != 0)
        return at;
    char *end = strstr(at + 2, "*/");
    return end ? end + 2 : at + strlen(at);
}

/* Java's parser allows comments, so schema files have them. Lines keep their numbers. */
static void blank_comments(char *text)
{
    bool in_string = false;
    for (char *at = text; *at;) {
        char *end = in_string ? at : skip_comment(at);
        if (end == at) {
            in_string ^= *at == '"';
            at += at[0] == '\\' && at[1] ? 2 : 1;
        }
        for (; at < end; at++)
            *at = *at == '\n' ? '\n' : ' ';
    }
}

static json_t *load_json(struct parser *self, ph_str text)
{
    text = ph_str_without_bom(text);
    if (text.size == 0)
        return fail(self, (struct scope){0}, "it is empty");
    if (memchr(text.data, 0, text.size))
        return fail(self, (struct scope){0},
                    "it has a zero byte; it must be JSON in UTF-8, not UTF-16");

    char *copy = ph_str_copy(text);
    blank_comments(copy);
    json_error_t problem;
    json_t *json = json_loads(copy, JSON_DECODE_ANY | JSON_ALLOW_NUL, &problem);
    free(copy);
    return json ? json
                : fail(self, (struct scope){0}, "not JSON at line %d, column %d: %s", problem.line,
                       problem.column, problem.text);
}

bool avro_types_parse(struct avro_types *types, ph_str text, ph_error *error)
{
    struct parser self = {.types = types, .named = ph_must(json_object()), .error = error};
    json_t *json = load_json(&self, text);
    if (json)
        types->root = parse_type(&self, (struct scope){0}, json);
    json_decref(json);
    json_decref(self.named);
    return types->root || ph_fail_within(error, "invalid Avro schema");
}

void avro_types_done(struct avro_types *types)
{
    while (types->all) {
        struct avro_type *type = types->all;
        types->all = type->next;
        for (size_t i = 0; i < type->member_count; i++) {
            free((char *)type->members[i].name.data);
            ph_member_name_free(type->members[i].key);
        }
        free(type->members);
        free(type->symbols);
        json_decref(type->index);
        free(type->name);
        free(type->label);
        free(type);
    }
    ph_buf_done(&types->defaults);
    ph_buf_done(&types->branch_names);
}

/* A member's name is in the member, its key and the index. The JSON reader copies the defaults. */
size_t avro_types_memory(const struct avro_types *types)
{
    size_t size = 2 * types->defaults.capacity;
    for (const struct avro_type *type = types->all; type; type = type->next) {
        size += sizeof *type + TYPE_OVERHEAD + strlen(type->name);
        size += type->index ? INDEX_OVERHEAD : 0;
        for (size_t i = 0; i < type->member_count; i++)
            size += sizeof *type->members + MEMBER_OVERHEAD + 3 * type->members[i].name.size;
    }
    return size;
}
