/* Reads a type from its text. */
#pragma once

#include "pubhouse/sql/lexer.h"
#include "pubhouse/sql/type.h"

/* Takes the server's spelling, and the aliases and letter cases that people type. */
ph_type *ph_type_parse(const char *text, ph_error *error);
/* The same for a type that more text follows. */
ph_type *ph_type_read(ph_sql_text *text);
