/* A query that reads an INSERT's rows as external data, which needs no grant and stores nothing. */
#pragma once

#include "job.h"

#define EXTERNAL_ROWS "pubhouse_rows" /* their table */

/* All zero at first. It must stay in place until the request has ended. */
typedef struct {
    ph_insert insert;
    curl_mime *form;
    ph_buf header;
    ph_str unsent; /* of the header, or of the row before `next_row` */
    size_t next_row;
} external_rows;

/* Makes the job's request, with the settings of an INSERT. Frees `sql`. */
ph_request *external_rows_query(external_rows *rows, job *self, const ph_insert *insert,
                                ph_buf *sql);
void external_rows_done(external_rows *rows);
