/* The statements by which pubhouse changes tables, and what bounds them. */
#pragma once

#include "pubhouse/sql/schema.h"

/* `database` may be NULL. The columns are plain, and are marked as guessed. */
void ph_sql_add_new_columns(ph_buf *sql, const char *database, const char *table,
                            const ph_schema *columns);
void ph_sql_add_new_type(ph_buf *sql, const char *database, const char *table, const char *column,
                         const char *type);
/* `definition` is all that follows the name. */
void ph_sql_add_new_table(ph_buf *sql, const char *database, const char *table,
                          const char *definition);

/* Whether the server could create a table of that name, and drop it again. It makes a file's name
 * of the two. */
bool ph_table_name_fits_file(const char *database, const char *table);

/* Why a table gets no further columns. */
typedef enum {
    PH_BAN_NONE,
    PH_BAN_FOR_ENGINE,       /* it is no MergeTree */
    PH_BAN_FOR_HIDDEN_VIEW,  /* or for the hidden table of one with a star */
    PH_BAN_FOR_VIEW_OF_ALL,  /* one computes with all the columns that there are */
    PH_BAN_FOR_NAME_IN_VIEW, /* only of one name */
} ph_column_ban;

/* Which columns a table can get without harm. All zero is any. */
typedef struct {
    ph_column_ban ban;
    ph_buf names_in_views; /* a list, as in query.h */
} ph_column_limits;

ph_column_ban ph_column_ban_of(const ph_column_limits *limits, const char *name);
const char *ph_column_ban_in_words(ph_column_ban ban);
