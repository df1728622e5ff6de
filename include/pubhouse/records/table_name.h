/* A table's name as the settings spell it. Its placeholders, which are sources in braces, stand for
 * values of each record: `events_{/type}`. */
#pragma once

#include "pubhouse/records/source.h"

#define PH_MAX_TABLE_NAME 100     /* bytes, of one that a record has chosen */
#define PH_UNNAMED_TABLE "events" /* in a statement, where the settings name none */

typedef struct {
    char **texts; /* before each placeholder, and after the last */
    ph_source *placeholders;
    size_t placeholder_count;
    char *pattern; /* for ph_str_matches(): all the names that it can stand for */
} ph_table_name;

/* Either way, ph_table_name_done() must follow. */
PH_MUST_CHECK bool ph_table_name_parse(ph_table_name *name, const char *spelling, ph_error *error);
ph_table_name ph_table_name_of(const char *text); /* which has no placeholder, whatever it holds */
void ph_table_name_done(ph_table_name *name);

/* One of the names that it stands for. The caller frees it. */
char *ph_table_name_example(const ph_table_name *name);

/* Why no record may name that table, however many there are; or NULL. */
const char *ph_why_table_is_reserved(const char *name, bool is_of_dead_letters, bool is_of_view);
