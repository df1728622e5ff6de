#include "pubhouse/sql/type_parser.h"

#include "pubhouse/sql/quoting.h"
#include "type_parameters.h"

#include <stdlib.h>

#define MAX_DIMENSION 0x7FFFFFFF

/* Takes over `child`. False if that is NULL. */
static bool adopt(ph_type *type, ph_type *child)
{
    if (!child)
        return false;
    PH_APPEND(type->children, type->child_count, child);
    if (child->unfillable && !type->unfillable)
        type->unfillable = ph_strdup(child->unfillable);
    return true;
}

/* Makes `type` the same as `inner` in all but its name, and takes over `inner`. */
static void become(ph_type *type, ph_type *inner)
{
    type_rename(inner, type->name);
    *type = *inner;
    type->is_resolved = true;
    free(inner);
}

/* Turns the name "Map" into "Map(String, UInt8)". */
static bool name_with_children(ph_type *type)
{
    ph_buf name = {0};
    ph_buf_printf(&name, "%s(", type->name);
    for (size_t i = 0; i < type->child_count; i++) {
        if (i > 0)
            ph_buf_add_text(&name, ", ");
        ph_buf_add_text(&name, type->children[i]->name);
    }
    ph_buf_add_byte(&name, ')');
    return type_rename(type, ph_buf_text(&name));
}

/* ---- Arrays, maps and wrappers ---- */

static bool read_element(ph_sql_text *text, ph_type *type)
{
    if (!ph_sql_expect(text, '(') || !adopt(type, ph_type_read(text)) || !ph_sql_expect(text, ')'))
        return false;
    const ph_type *inner = type->children[0];
    if (type->kind == PH_TYPE_NULLABLE &&
        (ph_type_has_null(inner) || ph_type_is(inner, PH_KIND(ARRAY) | PH_KIND(MAP))))
        return ph_fail(text->error, "%s cannot be Nullable", inner->name);
    return name_with_children(type);
}

static bool read_map(ph_sql_text *text, ph_type *type)
{
    return ph_sql_expect(text, '(') && adopt(type, ph_type_read(text)) &&
           ph_sql_expect(text, ',') && adopt(type, ph_type_read(text)) &&
           ph_sql_expect(text, ')') && name_with_children(type);
}

static bool read_qbit(ph_sql_text *text, ph_type *type)
{
    long dimension;
    long stride;
    if (!ph_sql_expect(text, '(') || !adopt(type, ph_type_read(text)) ||
        !ph_sql_expect(text, ',') ||
        !ph_sql_read_integer(text, "a dimension", 1, MAX_DIMENSION, &dimension))
        return false;
    bool has_stride = ph_sql_take(text, ',');
    if (has_stride && !ph_sql_read_integer(text, "a stride", 1, dimension, &stride))
        return false;

    const char *element = type->children[0]->name;
    type->dimension = (size_t)dimension;
    type->is_resolved = true;
    type_rename(type, has_stride ? ph_format("QBit(%s, %ld, %ld)", element, dimension, stride)
                                 : ph_format("QBit(%s, %ld)", element, dimension));
    return ph_sql_expect(text, ')');
}

static bool read_low_cardinality(ph_sql_text *text, ph_type *type)
{
    ph_type *inner = ph_sql_expect(text, '(') ? ph_type_read(text) : NULL;
    if (!inner)
        return false;
    type_rename(type, ph_format("LowCardinality(%s)", inner->name));
    become(type, inner);
    return ph_sql_expect(text, ')');
}

static bool read_simple_aggregate(ph_sql_text *text, ph_type *type)
{
    if (!ph_sql_expect(text, '('))
        return false;
    ph_str function = ph_sql_take_word(text);
    if (function.size == 0)
        return ph_sql_expected(text, "a function");
    if (!type_read_ignored(text, type))
        return false;
    function.size = (size_t)(text->at - function.data);

    ph_type *inner = ph_sql_expect(text, ',') ? ph_type_read(text) : NULL;
    if (!inner)
        return false;
    type_rename(type, ph_format("SimpleAggregateFunction(%.*s, %s)", (int)function.size,
                                function.data, inner->name));
    become(type, inner);
    return ph_sql_expect(text, ')');
}

/* ---- Tuples ---- */

/* A field's name is a name that another follows. */
static bool at_field_name(const ph_sql_text *text)
{
    ph_sql_text ahead = *text;
    return ph_sql_at_name(&ahead) && ph_sql_skip(&ahead) && ph_sql_at_name(&ahead);
}

static bool read_field(ph_sql_text *text, ph_type *tuple, ph_buf *spelling)
{
    char *field = NULL;
    if (at_field_name(text)) {
        bool is_quoted = ph_sql_peek(text) == '`' || ph_sql_peek(text) == '"';
        field = ph_sql_read_name(text);
        if (!field)
            return false;
        if (is_quoted)
            ph_sql_add_name(spelling, field);
        else
            ph_buf_add_text(spelling, field);
        ph_buf_add_byte(spelling, ' ');
    }
    ph_type *child = ph_type_read(text);
    if (!adopt(tuple, child)) {
        free(field);
        return false;
    }
    child->field = field;
    ph_buf_add_text(spelling, child->name);
    return true;
}

static bool check_last_field(const ph_type *tuple, ph_error *error)
{
    const char *field = tuple->children[tuple->child_count - 1]->field;
    if (!field != !tuple->children[0]->field)
        return ph_fail(error, "a tuple must name all of its fields, or none");
    for (size_t i = 0; field && i + 1 < tuple->child_count; i++)
        if (strcmp(tuple->children[i]->field, field) == 0)
            return ph_fail(error, "two fields are named `%s`", field);
    return true;
}

static bool read_fields(ph_sql_text *text, ph_type *tuple, ph_buf *spelling)
{
    if (!ph_sql_take(text, '(') || ph_sql_take(text, ')'))
        return true;
    do {
        ph_buf_separate(spelling, ", ");
        if (!read_field(text, tuple, spelling) || !check_last_field(tuple, text->error))
            return false;
    } while (ph_sql_list_goes_on(text));
    return ph_sql_expect(text, ')');
}

static bool read_tuple(ph_sql_text *text, ph_type *type)
{
    ph_buf fields = {0};
    bool is_read = read_fields(text, type, &fields);
    type_rename(type, ph_format("Tuple(%s)", ph_buf_text(&fields)));
    ph_buf_done(&fields);
    return is_read;
}

static bool read_nested(ph_sql_text *text, ph_type *type)
{
    ph_type *tuple = PH_NEW(ph_type);
    tuple->kind = PH_TYPE_TUPLE;
    bool is_read = read_tuple(text, tuple);
    adopt(type, tuple);
    if (!is_read)
        return false;
    if (tuple->child_count == 0 || !tuple->children[0]->field)
        return ph_fail(text->error, "Nested needs fields with names");
    type->is_nested = true;
    return type_rename(type, ph_format("Nested%s", tuple->name + strlen("Tuple")));
}

/* ---- Variants ---- */

static int compare_names(const void *left, const void *right)
{
    return strcmp((*(ph_type *const *)left)->name, (*(ph_type *const *)right)->name);
}

/* The server numbers the members in the order of their names, each name once. */
static void order_members(ph_type *variant)
{
    ph_type **members = variant->children;
    qsort(members, variant->child_count, sizeof *members, compare_names);
    size_t kept = 1;
    for (size_t i = 1; i < variant->child_count; i++) {
        if (compare_names(&members[kept - 1], &members[i]) == 0)
            ph_type_free(members[i]);
        else
            members[kept++] = members[i];
    }
    variant->child_count = kept;
}

static bool read_variant(ph_sql_text *text, ph_type *type)
{
    if (!ph_sql_expect(text, '('))
        return false;
    do {
        if (!ph_sql_take_words(text, "Nothing") && !adopt(type, ph_type_read(text)))
            return false;
    } while (ph_sql_list_goes_on(text));
    if (type->child_count == 0 || type->child_count > PH_MAX_VARIANT_MEMBERS)
        return ph_fail(text->error, "a Variant has 1 to %d members", PH_MAX_VARIANT_MEMBERS);

    for (size_t i = 0; i < type->child_count; i++)
        if (ph_type_has_null(type->children[i]))
            return ph_fail(text->error, "a Variant cannot hold %s", type->children[i]->name);
    order_members(type);
    return ph_sql_expect(text, ')') && name_with_children(type);
}

/* ---- JSON ----
 * JSON(max_dynamic_paths = 8, a.b UInt8, SKIP c, SKIP REGEXP 'd.*'). Only the typed paths, the
 * skipped ones and max_dynamic_types matter here. */

static bool skip_parameter(ph_sql_text *text)
{
    while (ph_sql_peek(text) != ',' && ph_sql_peek(text) != ')')
        if (!ph_sql_skip(text))
            return false;
    return true;
}

/* The caller frees it. NULL on failure. */
static char *read_path(ph_sql_text *text)
{
    ph_buf path = {0};
    do {
        char *name = ph_sql_read_name(text);
        if (!name) {
            ph_buf_done(&path);
            return NULL;
        }
        ph_buf_separate(&path, ".");
        ph_buf_add_text(&path, name);
        free(name);
    } while (ph_sql_take(text, '.'));
    return ph_buf_text(&path);
}

static ph_type *new_skipped_type(void)
{
    ph_type *type = PH_NEW(ph_type);
    *type = (ph_type){.kind = PH_TYPE_OPAQUE, .name = ph_strdup("SKIP")};
    return type;
}

static bool read_dynamic_types(ph_sql_text *text, ph_type *json)
{
    long count;
    if (!ph_sql_read_integer(text, "a number of types", 0, UINT8_MAX, &count))
        return false;
    json->dynamic_types = (unsigned)count;
    return true;
}

static bool read_parameter(ph_sql_text *text, ph_type *json)
{
    bool is_skipped = ph_sql_take_words(text, "SKIP");
    if (is_skipped && ph_sql_take_words(text, "REGEXP"))
        return skip_parameter(text);
    char *path = read_path(text);
    if (!path)
        return false;
    if (ph_sql_take(text, '=')) {
        bool is_about_types = strcmp(path, "max_dynamic_types") == 0;
        free(path);
        return is_about_types ? read_dynamic_types(text, json) : skip_parameter(text);
    }
    ph_type *type = is_skipped ? new_skipped_type() : ph_type_read(text);
    if (!type) {
        free(path);
        return false;
    }
    type->field = path;
    if (type->unfillable) { /* it is left to the server */
        ph_type_free(type);
        return true;
    }
    PH_APPEND(json->paths, json->path_count, type);
    return true;
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp((*(ph_type *const *)left)->field, (*(ph_type *const *)right)->field);
}

static bool read_json(ph_sql_text *text, ph_type *type)
{
    ph_sql_text inside = *text;
    if (!type_read_verbatim(text, type))
        return false;
    if (!ph_sql_take(&inside, '('))
        return true;
    while (ph_sql_peek(&inside) != ')') {
        if (!read_parameter(&inside, type))
            return false;
        if (!ph_sql_take(&inside, ','))
            break;
    }
    if (type->path_count)
        qsort(type->paths, type->path_count, sizeof *type->paths, compare_paths);
    return ph_sql_expect(&inside, ')');
}

/* ---- Families ---- */

static bool mark_interval(ph_sql_text *text, ph_type *type)
{
    (void)text;
    type->interval = PH_INTERVAL_OF_OTHER_UNIT;
    return true;
}

static bool mark_seconds(ph_sql_text *text, ph_type *type)
{
    (void)text;
    type->interval = PH_INTERVAL_OF_SECONDS;
    return true;
}

struct family {
    const char *name;
    ph_type_kind kind;
    size_t size;
    type_reader_fn *read_parameters; /* NULL if there are none */
    const char *definition;          /* of a type that is another by a new name */
};

/* clang-format off */
static const struct family families[] = {
    {"Int8",                    PH_TYPE_INT,          1,  NULL, NULL},
    {"Int16",                   PH_TYPE_INT,          2,  NULL, NULL},
    {"Int32",                   PH_TYPE_INT,          4,  NULL, NULL},
    {"Int64",                   PH_TYPE_INT,          8,  NULL, NULL},
    {"Int128",                  PH_TYPE_INT,          16, NULL, NULL},
    {"Int256",                  PH_TYPE_INT,          32, NULL, NULL},
    {"UInt8",                   PH_TYPE_UINT,         1,  NULL, NULL},
    {"UInt16",                  PH_TYPE_UINT,         2,  NULL, NULL},
    {"UInt32",                  PH_TYPE_UINT,         4,  NULL, NULL},
    {"UInt64",                  PH_TYPE_UINT,         8,  NULL, NULL},
    {"UInt128",                 PH_TYPE_UINT,         16, NULL, NULL},
    {"UInt256",                 PH_TYPE_UINT,         32, NULL, NULL},
    {"BFloat16",                PH_TYPE_FLOAT,        2,  NULL, NULL},
    {"Float32",                 PH_TYPE_FLOAT,        4,  NULL, NULL},
    {"Float64",                 PH_TYPE_FLOAT,        8,  NULL, NULL},
    {"Decimal",                 PH_TYPE_DECIMAL,      0,  type_read_decimal, NULL},
    {"Decimal32",               PH_TYPE_DECIMAL,      4,  type_read_decimal, NULL},
    {"Decimal64",               PH_TYPE_DECIMAL,      8,  type_read_decimal, NULL},
    {"Decimal128",              PH_TYPE_DECIMAL,      16, type_read_decimal, NULL},
    {"Decimal256",              PH_TYPE_DECIMAL,      32, type_read_decimal, NULL},
    {"Bool",                    PH_TYPE_BOOL,         1,  NULL, NULL},
    {"Enum",                    PH_TYPE_ENUM,         0,  type_read_enum, NULL},
    {"Enum8",                   PH_TYPE_ENUM,         1,  type_read_enum, NULL},
    {"Enum16",                  PH_TYPE_ENUM,         2,  type_read_enum, NULL},
    {"Date",                    PH_TYPE_DATE,         2,  NULL, NULL},
    {"Date32",                  PH_TYPE_DATE,         4,  NULL, NULL},
    {"DateTime",                PH_TYPE_DATETIME,     4,  type_read_datetime, NULL},
    {"DateTime64",              PH_TYPE_DATETIME,     8,  type_read_datetime, NULL},
    {"Time",                    PH_TYPE_TIME,         4,  type_read_time, NULL},
    {"Time64",                  PH_TYPE_TIME,         8,  type_read_time, NULL},
    {"IntervalNanosecond",      PH_TYPE_INT,          8,  mark_interval, NULL},
    {"IntervalMicrosecond",     PH_TYPE_INT,          8,  mark_interval, NULL},
    {"IntervalMillisecond",     PH_TYPE_INT,          8,  mark_interval, NULL},
    {"IntervalSecond",          PH_TYPE_INT,          8,  mark_seconds, NULL},
    {"IntervalMinute",          PH_TYPE_INT,          8,  mark_interval, NULL},
    {"IntervalHour",            PH_TYPE_INT,          8,  mark_interval, NULL},
    {"IntervalDay",             PH_TYPE_INT,          8,  mark_interval, NULL},
    {"IntervalWeek",            PH_TYPE_INT,          8,  mark_interval, NULL},
    {"IntervalMonth",           PH_TYPE_INT,          8,  mark_interval, NULL},
    {"IntervalQuarter",         PH_TYPE_INT,          8,  mark_interval, NULL},
    {"IntervalYear",            PH_TYPE_INT,          8,  mark_interval, NULL},
    {"UUID",                    PH_TYPE_UUID,         16, NULL, NULL},
    {"IPv4",                    PH_TYPE_IPV4,         4,  NULL, NULL},
    {"IPv6",                    PH_TYPE_IPV6,         16, NULL, NULL},
    {"String",                  PH_TYPE_STRING,       0,  type_read_ignored, NULL},
    {"FixedString",             PH_TYPE_FIXED_STRING, 0,  type_read_fixed_string, NULL},
    {"Nullable",                PH_TYPE_NULLABLE,     0,  read_element, NULL},
    {"Array",                   PH_TYPE_ARRAY,        0,  read_element, NULL},
    {"Nested",                  PH_TYPE_ARRAY,        0,  read_nested, NULL},
    {"QBit",                    PH_TYPE_ARRAY,        0,  read_qbit, NULL},
    {"Map",                     PH_TYPE_MAP,          0,  read_map, NULL},
    {"Tuple",                   PH_TYPE_TUPLE,        0,  read_tuple, NULL},
    {"Variant",                 PH_TYPE_VARIANT,      0,  read_variant, NULL},
    {"Dynamic",                 PH_TYPE_DYNAMIC,      0,  type_read_verbatim, NULL},
    {"JSON",                    PH_TYPE_JSON,         0,  read_json, NULL},
    {"AggregateFunction",       PH_TYPE_OPAQUE,       0,  type_read_opaque, NULL},
    {"Nothing",                 PH_TYPE_OPAQUE,       0,  type_read_opaque, NULL},
    {.name = "LowCardinality",          .read_parameters = read_low_cardinality},
    {.name = "SimpleAggregateFunction", .read_parameters = read_simple_aggregate},
    {.name = "Point",           .definition = "Tuple(Float64, Float64)"},
    {.name = "MultiPoint",      .definition = "Array(Point)"},
    {.name = "Ring",            .definition = "Array(Point)"},
    {.name = "LineString",      .definition = "Array(Point)"},
    {.name = "Polygon",         .definition = "Array(Ring)"},
    {.name = "MultiLineString", .definition = "Array(LineString)"},
    {.name = "MultiPolygon",    .definition = "Array(Polygon)"},
    /* A newer server adds MultiPoint as the last, and in JSON it is just like a LineString. */
    {.name = "Geometry",
     .definition = "Variant(LineString, MultiLineString, MultiPolygon, Point, Polygon, Ring)"},
};
/* clang-format on */

/* Names from other databases. One that starts with another comes before it. */
static const struct {
    const char *family;
    const char *names[32];
} aliases[] = {
    {"String",
     {"BINARY LARGE OBJECT",
      "BINARY VARYING",
      "BLOB",
      "BYTEA",
      "CHAR LARGE OBJECT",
      "CHAR VARYING",
      "CHAR",
      "CHARACTER LARGE OBJECT",
      "CHARACTER VARYING",
      "CHARACTER",
      "CLOB",
      "LONGBLOB",
      "LONGTEXT",
      "MEDIUMBLOB",
      "MEDIUMTEXT",
      "NATIONAL CHAR VARYING",
      "NATIONAL CHAR",
      "NATIONAL CHARACTER LARGE OBJECT",
      "NATIONAL CHARACTER VARYING",
      "NATIONAL CHARACTER",
      "NCHAR LARGE OBJECT",
      "NCHAR VARYING",
      "NCHAR",
      "NVARCHAR",
      "TEXT",
      "TINYBLOB",
      "TINYTEXT",
      "VARBINARY",
      "VARCHAR",
      "VARCHAR2"}},
    {"FixedString", {"BINARY"}},
    {"Int8", {"BYTE", "INT1", "TINYINT"}},
    {"Int16", {"SMALLINT"}},
    {"Int32", {"INT", "INTEGER", "MEDIUMINT"}},
    {"Int64", {"BIGINT", "SIGNED"}},
    {"UInt16", {"YEAR"}},
    {"UInt64", {"BIT", "SET", "UNSIGNED"}},
    {"Float32", {"FLOAT", "REAL", "SINGLE"}},
    {"Float64", {"DOUBLE PRECISION", "DOUBLE"}},
    {"Decimal", {"DEC", "FIXED", "NUMERIC"}},
    {"Bool", {"BOOLEAN"}},
    {"DateTime", {"DATETIME32", "TIMESTAMP"}},
    {"IPv4", {"INET4"}},
    {"IPv6", {"INET6"}},
};

static const struct family *take_own_name(ph_sql_text *text)
{
    for (size_t i = 0; i < PH_COUNT(families); i++)
        if (ph_sql_take_words(text, families[i].name))
            return &families[i];
    return NULL;
}

static const struct family *take_alias(ph_sql_text *text)
{
    for (size_t i = 0; i < PH_COUNT(aliases); i++) {
        ph_sql_text own_name = ph_sql_text_of(ph_str_of(aliases[i].family), NULL);
        for (const char *const *name = aliases[i].names; *name; name++)
            if (ph_sql_take_words(text, *name))
                return take_own_name(&own_name);
    }
    return NULL;
}

static const struct family *unsigned_family(size_t size)
{
    const struct family *family = families;
    while (family->kind != PH_TYPE_UINT || family->size != size)
        family++;
    return family;
}

/* Takes a family's name or alias. NULL if none comes next. */
static const struct family *take_family(ph_sql_text *text)
{
    const struct family *family = take_own_name(text);
    if (family)
        return family;
    family = take_alias(text);
    if (!family || family->read_parameters)
        return family;

    /* As in MySQL's INT(11) UNSIGNED, where the width is only for display. */
    ph_sql_text ahead = *text;
    if (ph_sql_peek(&ahead) == '(' && ph_sql_skip(&ahead))
        *text = ahead;
    if (family->kind != PH_TYPE_INT || ph_sql_take_words(text, "SIGNED"))
        return family;
    return ph_sql_take_words(text, "UNSIGNED") ? unsigned_family(family->size) : family;
}

/* ---- Any type ---- */

/* A newer server may have types that are not known here, which matters only if one is written. */
static bool read_unknown(ph_sql_text *text, ph_type *type)
{
    ph_str name = ph_sql_take_word(text);
    if (name.size == 0)
        return ph_sql_expected(text, "a type");
    *type = (ph_type){.kind = PH_TYPE_OPAQUE, .name = ph_str_copy(name)};
    type->unfillable = ph_format("%s is not a known type", type->name);
    if (text->is_typed)
        return ph_fail(text->error, "%s", type->unfillable);
    return type_read_verbatim(text, type);
}

static bool read_into(ph_sql_text *text, ph_type *type)
{
    const struct family *family = take_family(text);
    if (!family)
        return read_unknown(text, type);

    *type = (ph_type){.kind = family->kind, .size = family->size, .name = ph_strdup(family->name)};
    if (family->definition)
        become(type, ph_must(ph_type_parse(family->definition, text->error)));
    return !family->read_parameters || family->read_parameters(text, type);
}

ph_type *ph_type_read(ph_sql_text *text)
{
    if (text->depth == PH_MAX_TYPE_DEPTH) {
        ph_fail(text->error, "the type is nested more than %d deep", PH_MAX_TYPE_DEPTH);
        return NULL;
    }
    ph_type *type = PH_NEW(ph_type);
    text->depth++;
    bool is_read = read_into(text, type);
    text->depth--;
    if (is_read)
        return type;
    ph_type_free(type);
    return NULL;
}

ph_type *ph_type_parse(const char *text, ph_error *error)
{
    ph_sql_text rest = ph_sql_text_of(ph_str_of(text), error);
    ph_type *type = ph_type_read(&rest);
    if (!type || ph_sql_peek(&rest) == PH_SQL_END)
        return type;
    ph_sql_expected(&rest, "the end of the type");
    ph_type_free(type);
    return NULL;
}
