/* The tables of a dry run: those of the settings, and those that records name, which are judged and
 * opened as a pipeline does it. A statement that would create or alter one is only shown. */
#pragma once

#include "pubhouse/infer/warnings.h"
#include "pubhouse/service/clients.h"
#include "pubhouse/service/row_preview.h"

/* ---- Choosing by name ----
 * `name` is TABLE or DATABASE.TABLE, or NULL for all. A table that the settings leave unnamed can
 * have any, and one with placeholders any that these can give. */

bool ph_target_has_name(const ph_target *target, const char *name);

typedef enum {
    PH_NO_TABLE,
    PH_ONE_TABLE, /* which several targets may share */
    PH_SEVERAL_TABLES,
} ph_table_choice;

/* How many tables can have that name. `list`, unless it is NULL, gets their full names. */
ph_table_choice ph_list_tables(const ph_config *config, const char *name, ph_buf *list);

/* ---- The tables ---- */

typedef enum {
    PH_ROWS_PLAIN,  /* RowBinary */
    PH_ROWS_LISTED, /* this and the next are for a preview */
    PH_ROWS_DRAWN,
} ph_row_style;

typedef struct {
    const char *name; /* as above; the records of other tables are only routed */
    ph_row_style rows;
    bool surveys;          /* see ph_converter_begin_survey() */
    bool refuses_defaults; /* a record fails if its plain row would have a zero in place of one */

    /* Turns the loop until the task has ended, or is abandoned. */
    void (*await)(void *waiter, ph_task task);
    void *waiter;
    void (*show_statement)(void *stream, const char *statement);
    void *stream;
} ph_dry_settings;

/* A table as one target fills it. Its converter and its preview are replaced when it gets columns.
 */
typedef struct {
    const ph_target *target;
    const char *name;    /* NULL if nothing names it */
    const char *subject; /* of findings; NULL without a server */
    ph_converter *converter;
    ph_warnings *warnings;   /* which watch it */
    ph_row_preview *preview; /* the caller adds the rows to it; NULL for plain ones */

    /* The dry run writes these. */
    uint64_t record_count;
    bool lacks_columns;
} ph_dry_table;

typedef struct ph_dry_tables ph_dry_tables;

/* ClickHouse, if it is open, changes nothing from now on. */
PH_ALLOCATES ph_dry_tables *ph_dry_tables_new(ph_clients *clients, const ph_dry_settings *settings);
/* Just before the clients, since a request may be under way. Takes NULL. */
void ph_dry_tables_free(ph_dry_tables *tables);

/* A target's records are only routed until it is added. Its table must have been described, unless
 * `structure` gives the columns, which is for one table only. It fails if the settings do not fit.
 */
PH_MUST_CHECK bool ph_dry_tables_add(ph_dry_tables *tables, size_t target,
                                     const ph_schema *structure, ph_error *error);

typedef enum {
    PH_TABLES_ADDED,
    PH_TABLES_OUT_OF_REACH, /* this and the next fill `error` */
    PH_TABLES_DO_NOT_FIT,
} ph_dry_adding;

/* Adds each target that can have the settings' name. It has the server describe their tables,
 * unless `structure` is the text of their columns. */
PH_MUST_CHECK ph_dry_adding ph_dry_tables_add_chosen(ph_dry_tables *tables, const char *structure,
                                                     ph_error *error);

/* In the order of their coming, and NULL after the last. */
ph_dry_table *ph_dry_tables_at(const ph_dry_tables *tables, size_t index);

/* Why a record has no table. */
typedef struct {
    enum {
        PH_TABLE_IS_UNWANTED,
        PH_TABLE_IS_REFUSED,     /* see `refusal` */
        PH_TABLE_IS_OUT_OF_REACH /* see `error`; a pipeline would wait */
    } cause;
    ph_refusal refusal;
    ph_error error;
} ph_no_table;

/* The table of a record of that target, which it may have to await; or NULL, and it fills `why`. */
ph_dry_table *ph_dry_tables_find(ph_dry_tables *tables, size_t target, const ph_record *record,
                                 ph_no_table *why);

/* Shows the ALTER of each table that `lacks_columns`, and goes on as if it had run. No preview may
 * hold rows. `has_added` tells whether there was any. */
PH_MUST_CHECK bool ph_dry_tables_add_columns(ph_dry_tables *tables, bool *has_added,
                                             ph_error *error);
