/* A table's columns, and how CREATE TABLE lists them. */
#pragma once

#include "pubhouse/sql/type.h"

typedef enum {
    PH_COLUMN_PLAIN,
    PH_COLUMN_DEFAULT,
    PH_COLUMN_EPHEMERAL,
    PH_COLUMN_MATERIALIZED,
    PH_COLUMN_ALIAS,
} ph_column_kind;

/* From its word as DESCRIBE prints it, which is empty for a plain column. */
PH_MUST_CHECK bool ph_column_kind_of(ph_str word, ph_column_kind *kind);

/* An INSERT cannot give such a column a value. */
static inline bool ph_kind_is_computed(ph_column_kind kind)
{
    return kind == PH_COLUMN_MATERIALIZED || kind == PH_COLUMN_ALIAS;
}

/* Marks a column that pubhouse has added. A restart, another instance and a replay must know that
 * its values may not be rounded. */
#define PH_ADDED_COMMENT "type guessed by pubhouse"

typedef struct {
    char *name;
    char *type; /* as the server spells it */
    ph_column_kind kind;
    char *expression; /* of a column that is not plain; else empty */
    /* It appeared while running, so producers may not know of it yet: in every missingField mode
     * a missing field takes the DEFAULT or, without one, the value that the server would give. */
    bool added_late;
    /* Its comment is PH_ADDED_COMMENT. No person has chosen its type, so it rounds no value. */
    bool is_guessed;
} ph_column;

/* Whether its type, Nullable or not, is of one of these PH_KIND()s. False if it cannot be read. */
bool ph_column_is(const ph_column *column, unsigned kinds);

/* All zero is an empty schema. */
typedef struct {
    ph_column *columns;
    size_t count;
} ph_schema;

/* Copies the texts. The result is valid until the next column is added. */
ph_column *ph_schema_add(ph_schema *schema, const char *name, const char *type, ph_column_kind kind,
                         const char *expression);
void ph_schema_add_all(ph_schema *schema, const ph_schema *more);
ph_schema ph_schema_copy(const ph_schema *schema);
const ph_column *ph_schema_find(const ph_schema *schema, const char *name);
/* Reads columns as CREATE TABLE lists them: "a UInt8, b String DEFAULT 'x'". */
PH_MUST_CHECK bool ph_schema_parse(ph_schema *schema, const char *structure, ph_error *error);
void ph_schema_done(ph_schema *schema);
bool ph_column_equal(const ph_column *a, const ph_column *b);
bool ph_schema_equal(const ph_schema *a, const ph_schema *b);
