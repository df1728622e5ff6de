/* Writing SQL, and reading RowBinary. */
#pragma once

#include "pubhouse/base.h"

void sql_add(ph_buf *sql, const char *code);
void sql_add_name(ph_buf *sql, const char *name);
void sql_add_literal(ph_buf *sql, const char *text);

/* Once the bytes have run out, everything reads as zero or empty. */
typedef struct {
    ph_str rest;
    bool ran_out;
} row_reader;

uint64_t read_length(row_reader *reader);
uint64_t read_uint64(row_reader *reader);
ph_str read_string(row_reader *reader);

static inline bool has_more(const row_reader *reader)
{
    return reader->rest.size && !reader->ran_out;
}
