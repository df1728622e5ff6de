/* Which columns can have a part in a view's failure. The others are left out of a trial, since the
 * time that the server takes to plan nested queries grows with the square of their columns. */
#pragma once

#include "catalog.h"
#include "pubhouse/convert.h"

typedef struct {
    bool are_all;
    ph_buf names;
} view_columns;

/* Those that some definition names or computes, or that change their type on the way. */
view_columns view_columns_of(const table_catalog *catalog);
void view_columns_done(view_columns *relevant);
/* The relevant ones among `columns`. At least one of each table is. */
ph_schema view_columns_among(const view_columns *relevant, const ph_schema *columns);
