#include "type_aliases.h"

/* A name that starts with another comes before it. */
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

const char *type_alias_take(ph_sql_text *text)
{
    for (size_t i = 0; i < PH_COUNT(aliases); i++)
        for (const char *const *name = aliases[i].names; *name; name++)
            if (ph_sql_take_words(text, *name))
                return aliases[i].family;
    return NULL;
}
