/* Every name that a type goes by. */
#include "type_syntax.h"

/* clang-format off */
static const ph_type_family families[] = {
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
    {"Decimal",                 PH_TYPE_DECIMAL,      0,  ph_read_decimal, NULL},
    {"Decimal32",               PH_TYPE_DECIMAL,      4,  ph_read_decimal, NULL},
    {"Decimal64",               PH_TYPE_DECIMAL,      8,  ph_read_decimal, NULL},
    {"Decimal128",              PH_TYPE_DECIMAL,      16, ph_read_decimal, NULL},
    {"Decimal256",              PH_TYPE_DECIMAL,      32, ph_read_decimal, NULL},
    {"Bool",                    PH_TYPE_BOOL,         1,  NULL, NULL},
    {"Enum",                    PH_TYPE_ENUM,         0,  ph_read_enum, NULL},
    {"Enum8",                   PH_TYPE_ENUM,         1,  ph_read_enum, NULL},
    {"Enum16",                  PH_TYPE_ENUM,         2,  ph_read_enum, NULL},
    {"Date",                    PH_TYPE_DATE,         2,  NULL, NULL},
    {"Date32",                  PH_TYPE_DATE,         4,  NULL, NULL},
    {"DateTime",                PH_TYPE_DATETIME,     4,  ph_read_datetime, NULL},
    {"DateTime64",              PH_TYPE_DATETIME,     8,  ph_read_datetime, NULL},
    {"Time",                    PH_TYPE_TIME,         4,  ph_read_time, NULL},
    {"Time64",                  PH_TYPE_TIME,         8,  ph_read_time, NULL},
    {"IntervalNanosecond",      PH_TYPE_INT,          8,  NULL, NULL},
    {"IntervalMicrosecond",     PH_TYPE_INT,          8,  NULL, NULL},
    {"IntervalMillisecond",     PH_TYPE_INT,          8,  NULL, NULL},
    {"IntervalSecond",          PH_TYPE_INT,          8,  NULL, NULL},
    {"IntervalMinute",          PH_TYPE_INT,          8,  NULL, NULL},
    {"IntervalHour",            PH_TYPE_INT,          8,  NULL, NULL},
    {"IntervalDay",             PH_TYPE_INT,          8,  NULL, NULL},
    {"IntervalWeek",            PH_TYPE_INT,          8,  NULL, NULL},
    {"IntervalMonth",           PH_TYPE_INT,          8,  NULL, NULL},
    {"IntervalQuarter",         PH_TYPE_INT,          8,  NULL, NULL},
    {"IntervalYear",            PH_TYPE_INT,          8,  NULL, NULL},
    {"UUID",                    PH_TYPE_UUID,         16, NULL, NULL},
    {"IPv4",                    PH_TYPE_IPV4,         4,  NULL, NULL},
    {"IPv6",                    PH_TYPE_IPV6,         16, NULL, NULL},
    {"String",                  PH_TYPE_STRING,       0,  ph_read_ignored, NULL},
    {"FixedString",             PH_TYPE_FIXED_STRING, 0,  ph_read_fixed_string, NULL},
    {"Nullable",                PH_TYPE_NULLABLE,     0,  ph_read_element, NULL},
    {"Array",                   PH_TYPE_ARRAY,        0,  ph_read_element, NULL},
    {"Nested",                  PH_TYPE_ARRAY,        0,  ph_read_nested, NULL},
    {"QBit",                    PH_TYPE_ARRAY,        0,  ph_read_qbit, NULL},
    {"Map",                     PH_TYPE_MAP,          0,  ph_read_map, NULL},
    {"Tuple",                   PH_TYPE_TUPLE,        0,  ph_read_tuple, NULL},
    {"Variant",                 PH_TYPE_VARIANT,      0,  ph_read_variant, NULL},
    {"Dynamic",                 PH_TYPE_DYNAMIC,      0,  ph_read_verbatim, NULL},
    {"JSON",                    PH_TYPE_JSON,         0,  ph_read_json, NULL},
    {"AggregateFunction",       PH_TYPE_OPAQUE,       0,  ph_read_opaque, NULL},
    {"Nothing",                 PH_TYPE_OPAQUE,       0,  ph_read_opaque, NULL},
    {.name = "LowCardinality",          .read_parameters = ph_read_low_cardinality},
    {.name = "SimpleAggregateFunction", .read_parameters = ph_read_simple_aggregate},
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

static const ph_type_family *take_own_name(ph_sql_text *text)
{
    for (size_t i = 0; i < PH_COUNT(families); i++)
        if (ph_sql_take_words(text, families[i].name))
            return &families[i];
    return NULL;
}

static const ph_type_family *take_alias(ph_sql_text *text)
{
    for (size_t i = 0; i < PH_COUNT(aliases); i++)
        for (const char *const *name = aliases[i].names; *name; name++)
            if (ph_sql_take_words(text, *name))
                return take_own_name(&(ph_sql_text){.at = aliases[i].family});
    return NULL;
}

static const ph_type_family *unsigned_family(size_t size)
{
    const ph_type_family *family = families;
    while (family->kind != PH_TYPE_UINT || family->size != size)
        family++;
    return family;
}

const ph_type_family *ph_take_type_family(ph_sql_text *text)
{
    const ph_type_family *family = take_own_name(text);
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
