#include "types.h"

#include "logical.h"

#include <stdio.h>
#include <stdlib.h>

#define MAX_NAME_SIZE 1024

static const char *const kind_names[] = {
    [PH_AVRO_NULL] = "null",   [PH_AVRO_BOOLEAN] = "boolean", [PH_AVRO_INT] = "int",
    [PH_AVRO_LONG] = "long",   [PH_AVRO_FLOAT] = "float",     [PH_AVRO_DOUBLE] = "double",
    [PH_AVRO_BYTES] = "bytes", [PH_AVRO_STRING] = "string",   [PH_AVRO_FIXED] = "fixed",
    [PH_AVRO_ENUM] = "enum",   [PH_AVRO_RECORD] = "record",   [PH_AVRO_ARRAY] = "array",
    [PH_AVRO_MAP] = "map",     [PH_AVRO_UNION] = "union",
};

typedef struct {
    ph_avro_types *types;
    json_t *named; /* from a full name to the address of its type */
    ph_error *error;
} parser;

/* Where in the schema a definition stands. */
typedef struct {
    const ph_avro_type *owner; /* the nearest named type around it, if any */
    const char *field;         /* of the owner, if any */
} scope;

static const ph_avro_type *parse_type(parser *self, scope where, const json_t *definition);

/* Returns NULL. */
PH_PRINTF(3, 4) static void *fail(parser *self, scope where, const char *format, ...)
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

/* Logs why the logicalType of `definition` is ignored, unless `reason` is NULL. */
static void warn_if_ignored(scope where, const json_t *definition, const char *reason)
{
    if (reason)
        ph_avro_warn_of_ignored(definition, where.owner ? where.owner->name : NULL, where.field,
                                reason);
}

static bool has_logical_type(const ph_avro_type *type)
{
    for (size_t i = 0; type->kind == PH_AVRO_UNION && i < type->member_count; i++)
        if (has_logical_type(type->members[i].type))
            return true;
    return type->logical != PH_AVRO_PLAIN;
}

/* For a definition that only holds `type`, and where a logicalType means nothing. */
static void warn_if_outside(scope where, const json_t *definition, const ph_avro_type *type)
{
    if (json_object_get(definition, "logicalType") && !has_logical_type(type))
        warn_if_ignored(where, definition,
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

/* The kind, up to `last`, that has this name; else PH_AVRO_UNION, which has none. */
static ph_avro_kind kind_named(const char *name, ph_avro_kind last)
{
    for (ph_avro_kind kind = 0; kind <= last; kind++)
        if (strcmp(name, kind_names[kind]) == 0)
            return kind;
    return PH_AVRO_UNION;
}

static ph_str namespace_of(scope where)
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

static const ph_avro_type *find_named(const parser *self, ph_str space, const char *name)
{
    char *key = full_name(space, name);
    const json_t *entry = json_object_get(self->named, key);
    free(key);
    const ph_avro_type *type = NULL;
    if (entry)
        memcpy(&type, json_string_value(entry), sizeof type);
    return type;
}

const ph_avro_member *ph_avro_find_member(const ph_avro_type *type, ph_str name)
{
    const json_t *number = json_object_getn(type->index, name.data, name.size);
    return number ? &type->members[json_integer_value(number)] : NULL;
}

bool ph_avro_is_nullable(const ph_avro_type *type)
{
    return type->kind == PH_AVRO_NULL ||
           (type->kind == PH_AVRO_UNION && ph_avro_find_member(type, PH_STR("null")));
}

/* ---- Making types ---- */

static ph_avro_type *new_type(parser *self, ph_avro_kind kind)
{
    ph_avro_type *type = PH_NEW(ph_avro_type);
    *type = (ph_avro_type){
        .kind = kind,
        .is_empty = kind == PH_AVRO_NULL,
        .name = ph_strdup(kind_names[kind]),
        .next = self->types->all,
    };
    self->types->all = type;
    return type;
}

/* The name counts from here on, so that a record can hold itself. */
static ph_avro_type *new_named_type(parser *self, scope where, ph_avro_kind kind,
                                    const json_t *definition)
{
    const char *name = name_in(json_object_get(definition, "name"));
    if (!name)
        return fail(self, where, "the %s needs a \"name\"", kind_names[kind]);
    if (name[strlen(name) - 1] == '.')
        return fail(self, where, "the name \"%s\" ends in a dot", name);
    const char *space = json_string_value(json_object_get(definition, "namespace"));

    ph_avro_type *type = new_type(self, kind);
    free(type->name);
    type->name = full_name(space ? ph_str_of(space) : namespace_of(where), name);
    if (strlen(type->name) > MAX_NAME_SIZE)
        return fail(self, where, "a full name is over %d bytes", MAX_NAME_SIZE);
    if (kind_named(type->name, PH_AVRO_STRING) != PH_AVRO_UNION)
        return fail(self, where, "\"%s\" is the name of a primitive type", type->name);
    if (json_object_get(self->named, type->name))
        return fail(self, where, "the type \"%s\" is defined twice", type->name);
    json_object_set_new(self->named, type->name,
                        ph_must(json_stringn_nocheck((const char *)&type, sizeof type)));
    return type;
}

static void reserve_members(ph_avro_type *type, const json_t *list)
{
    type->members = ph_alloc_zero(json_array_size(list) + 1, sizeof *type->members);
    type->index = ph_must(json_object());
}

/* NULL if the name is taken. */
static ph_avro_member *add_member(ph_avro_type *type, const char *name)
{
    if (json_object_get(type->index, name))
        return NULL;
    json_object_set_new(type->index, name, ph_must(json_integer((json_int_t)type->member_count)));
    ph_avro_member *member = &type->members[type->member_count++];
    member->name = ph_str_of(ph_strdup(name));
    return member;
}

static size_t add_default(parser *self, const json_t *value)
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

static ph_avro_type *parse_fixed(parser *self, ph_avro_type *type, const json_t *definition)
{
    const json_t *size = json_object_get(definition, "size");
    json_int_t bytes = json_integer_value(size);
    if (!json_is_integer(size) || bytes < 0 || bytes > INT32_MAX)
        return fail(self, (scope){.owner = type}, "\"size\" must be a number of bytes");
    type->size = (size_t)bytes;
    type->is_empty = bytes == 0;
    return type;
}

static ph_avro_type *parse_enum(parser *self, ph_avro_type *type, const json_t *definition)
{
    scope where = {.owner = type};
    const json_t *symbols = json_object_get(definition, "symbols");
    if (!json_is_array(symbols))
        return fail(self, where, "\"symbols\" must be an array");
    reserve_members(type, symbols);
    for (size_t i = 0; i < json_array_size(symbols); i++) {
        const char *symbol = name_in(json_array_get(symbols, i));
        if (!symbol)
            return fail(self, where, "symbol %zu is not a name", i + 1);
        if (!add_member(type, symbol))
            return fail(self, where, "the symbol \"%s\" is listed twice", symbol);
    }
    return type;
}

/* The type that `definition` has under `key`. */
static const ph_avro_type *parse_part(parser *self, scope where, const json_t *definition,
                                      const char *key)
{
    const json_t *part = json_object_get(definition, key);
    return part ? parse_type(self, where, part) : fail(self, where, "\"%s\" is missing", key);
}

static ph_avro_type *parse_record(parser *self, ph_avro_type *type, const json_t *definition)
{
    scope where = {.owner = type};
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
        ph_avro_member *member = add_member(type, name);
        if (!member)
            return fail(self, where, "two fields are named \"%s\"", name);
        member->key = ph_member_name_new(member->name);
        member->type = parse_part(self, (scope){type, name}, field, "type");
        if (!member->type)
            return NULL;
        warn_if_outside((scope){type, name}, field, member->type);
        member->default_at = add_default(self, json_object_get(field, "default"));
        is_empty &= member->type->is_empty;
    }
    type->is_empty = is_empty;
    return type;
}

/* A named type may be a branch of many unions, and its name is kept once. */
static void make_branch(parser *self, ph_avro_type *type)
{
    ph_buf *names = &self->types->branch_names;
    if (type->name_at)
        return;
    ph_buf_add_byte(names, 0);
    type->name_at = (uint32_t)names->size;
    ph_buf_add_str(names, ph_str_of(type->name));
    ph_buf_text(names);
}

static const ph_avro_type *parse_union(parser *self, scope where, const json_t *branches)
{
    ph_avro_type *type = new_type(self, PH_AVRO_UNION);
    reserve_members(type, branches);
    for (size_t i = 0; i < json_array_size(branches); i++) {
        const ph_avro_type *branch = parse_type(self, where, json_array_get(branches, i));
        if (!branch)
            return NULL;
        if (branch->kind == PH_AVRO_UNION)
            return fail(self, where, "a union cannot be a branch of a union");
        ph_avro_member *member = add_member(type, branch->name);
        if (!member)
            return fail(self, where, "a union has \"%s\" twice", branch->name);
        member->type = branch;
        make_branch(self, (ph_avro_type *)branch);
    }
    return type;
}

static const ph_avro_type *parse_name(parser *self, scope where, const char *name)
{
    ph_avro_kind kind = kind_named(name, PH_AVRO_STRING);
    if (kind != PH_AVRO_UNION)
        return new_type(self, kind);
    const ph_avro_type *type = find_named(self, namespace_of(where), name);
    if (!type)
        type = find_named(self, PH_STR(""), name);
    if (type)
        return type;
    if (kind_named(name, PH_AVRO_MAP) != PH_AVRO_UNION)
        return fail(self, where, "the %s needs an object of its own: {\"type\": \"%s\", ...}", name,
                    name);
    return fail(self, where, "\"%s\" is neither a primitive type nor one defined earlier", name);
}

static ph_avro_type *parse_named(parser *self, scope where, ph_avro_kind kind,
                                 const json_t *definition)
{
    ph_avro_type *type = new_named_type(self, where, kind, definition);
    if (!type)
        return NULL;
    if (kind == PH_AVRO_FIXED)
        return parse_fixed(self, type, definition);
    return kind == PH_AVRO_ENUM ? parse_enum(self, type, definition)
                                : parse_record(self, type, definition);
}

static ph_avro_type *parse_unnamed(parser *self, scope where, ph_avro_kind kind,
                                   const json_t *definition)
{
    ph_avro_type *type = new_type(self, kind);
    if (kind != PH_AVRO_ARRAY && kind != PH_AVRO_MAP)
        return type;
    type->item = parse_part(self, where, definition, kind == PH_AVRO_MAP ? "values" : "items");
    return type->item ? type : NULL;
}

static const ph_avro_type *parse_object(parser *self, scope where, const json_t *definition)
{
    const char *name = name_in(json_object_get(definition, "type"));
    ph_avro_kind kind = name ? kind_named(name, PH_AVRO_MAP) : PH_AVRO_UNION;
    if (name && strcmp(name, "error") == 0) /* what a protocol calls a record that is thrown */
        kind = PH_AVRO_RECORD;
    if (kind == PH_AVRO_UNION) {
        const ph_avro_type *inner = parse_part(self, where, definition, "type");
        if (inner)
            warn_if_outside(where, definition, inner);
        return inner;
    }

    bool is_named = kind == PH_AVRO_FIXED || kind == PH_AVRO_ENUM || kind == PH_AVRO_RECORD;
    ph_avro_type *type = (is_named ? parse_named : parse_unnamed)(self, where, kind, definition);
    if (!type)
        return NULL;
    warn_if_ignored(where, definition, ph_avro_annotate(type, definition));
    if (kind == PH_AVRO_FIXED && !type->label)
        type->label = ph_format("fixed(%zu)", type->size);
    return type;
}

static const ph_avro_type *parse_type(parser *self, scope where, const json_t *definition)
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

static json_t *load_json(parser *self, ph_str text)
{
    if (text.size >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0)
        text = (ph_str){text.data + 3, text.size - 3};
    if (text.size == 0)
        return fail(self, (scope){0}, "it is empty");
    if (memchr(text.data, 0, text.size))
        return fail(self, (scope){0}, "it has a zero byte; it must be JSON in UTF-8, not UTF-16");

    char *copy = ph_str_copy(text);
    blank_comments(copy);
    json_error_t problem;
    json_t *json = json_loads(copy, JSON_DECODE_ANY | JSON_ALLOW_NUL, &problem);
    free(copy);
    return json ? json
                : fail(self, (scope){0}, "not JSON at line %d, column %d: %s", problem.line,
                       problem.column, problem.text);
}

bool ph_avro_types_parse(ph_avro_types *types, ph_str text, ph_error *error)
{
    parser self = {.types = types, .named = ph_must(json_object()), .error = error};
    json_t *json = load_json(&self, text);
    if (json)
        types->root = parse_type(&self, (scope){0}, json);
    json_decref(json);
    json_decref(self.named);
    return types->root || ph_fail_within(error, "invalid Avro schema");
}

void ph_avro_types_done(ph_avro_types *types)
{
    while (types->all) {
        ph_avro_type *type = types->all;
        types->all = type->next;
        for (size_t i = 0; i < type->member_count; i++) {
            free((char *)type->members[i].name.data);
            ph_member_name_free(type->members[i].key);
        }
        free(type->members);
        json_decref(type->index);
        free(type->name);
        free(type->label);
        free(type);
    }
    ph_buf_done(&types->defaults);
    ph_buf_done(&types->branch_names);
}
