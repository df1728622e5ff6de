/* The names of other databases' types, which ClickHouse takes too. */
#pragma once

#include "pubhouse/sql/lexer.h"

/* Takes such a name, and returns that of ClickHouse's own family. NULL if none comes next. */
const char *type_alias_take(ph_sql_text *text);
