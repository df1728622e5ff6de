/* RowBinary, as far as the client deals with it: reading replies, and declaring the rows that the
 * converter has written. */
#pragma once

#include "pubhouse/ports/storage.h"

/* ---- Reading ---- */

/* Once the bytes have run out, everything reads as zero or empty. */
struct row_reader {
    ph_str rest;
    bool ran_out;
};

uint64_t row_read_length(struct row_reader *reader);
uint64_t row_read_uint64(struct row_reader *reader);
ph_str row_read_string(struct row_reader *reader);
/* A string, cut to fit `size` bytes with its terminator. */
void row_read_text(struct row_reader *reader, char *text, size_t size);
void row_skip_strings(struct row_reader *reader, uint64_t count);
/* Reads the header of RowBinaryWithNames, and returns the number of columns; 0 unless the first has
 * that name. */
uint64_t row_read_header(struct row_reader *reader, const char *first_name);

static inline bool row_reader_is_at_end(const struct row_reader *reader)
{
    return !reader->rest.size && !reader->ran_out;
}

static inline bool row_reader_has_more(const struct row_reader *reader)
{
    return reader->rest.size && !reader->ran_out;
}

/* ---- The format of an INSERT's rows ---- */

#define FORMAT_WITH_MARKERS "RowBinaryWithNamesAndTypesAndDefaults"
#define EXTERNAL_ROWS "pubhouse_rows" /* their table, where a SELECT reads them */

/* With PH_DEFAULTS_FLAGGED, what a column that takes its default is sent as. The column's index
 * completes each name. */
#define FLAG_FIELD "pubhouse_flag_%zu"
#define VALUE_FIELD "pubhouse_value_%zu"

/* Whether the rows have a cell for that column of their layout. */
bool row_format_has(const ph_insert *insert, size_t column);
size_t row_format_count(const ph_insert *insert); /* of such columns */
/* Whether that cell comes as FLAG_FIELD and VALUE_FIELD. */
bool row_format_has_flag(const ph_row_layout *layout, size_t column);
/* Adds the fields to a list that has `structure` to itself, as "`a` UInt8, `b` Date". */
void row_format_add_structure(ph_buf *structure, const ph_insert *insert);

/* These are for rows that have at least one cell. */
const char *row_format_name(const ph_insert *insert);
void row_format_add_header(ph_buf *head, const ph_insert *insert);
