/* Writing SQL, and reading RowBinary. */
#pragma once

#include "pubhouse/sql/quoting.h"

/* Ends a statement, unless data follows it, so that no gateway can answer it from a cache. */
void sql_make_unique(ph_buf *sql);

typedef struct {
    char text[16];
} sql_number;

sql_number sql_number_of(unsigned value);

/* Once the bytes have run out, everything reads as zero or empty. */
typedef struct {
    ph_str rest;
    bool ran_out;
} row_reader;

uint64_t row_read_length(row_reader *reader);
uint64_t row_read_uint64(row_reader *reader);
ph_str row_read_string(row_reader *reader);
/* A string, cut to fit `size` bytes with its terminator. */
void row_read_text(row_reader *reader, char *text, size_t size);
void row_skip_strings(row_reader *reader, uint64_t count);

static inline bool is_read_exactly(const row_reader *reader)
{
    return !reader->rest.size && !reader->ran_out;
}

static inline bool has_more(const row_reader *reader)
{
    return reader->rest.size && !reader->ran_out;
}
