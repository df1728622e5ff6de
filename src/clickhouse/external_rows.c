#include "external_rows.h"

#include "row_format.h"

#define FIELD_SIZE (64 * PH_KIB) /* by default the server allows twice that */

static size_t read_rows(char *out, size_t one, size_t room, void *context)
{
    (void)one;
    external_rows *rows = context;
    const ph_insert *insert = &rows->insert;
    size_t skip = insert->layout->bitmap_size;
    size_t size = 0;
    while (size < room && (rows->unsent.size || rows->next_row < insert->count)) {
        if (!rows->unsent.size) {
            ph_str row = insert->rows[rows->next_row++];
            rows->unsent = (ph_str){row.data + skip, row.size - skip};
        }
        size_t part = PH_MIN(room - size, rows->unsent.size);
        memcpy(out + size, rows->unsent.data, part);
        rows->unsent = (ph_str){rows->unsent.data + part, rows->unsent.size - part};
        size += part;
    }
    return size;
}

static curl_mimepart *add_part(external_rows *rows, const char *name)
{
    curl_mimepart *part = ph_must(curl_mime_addpart(rows->form));
    curl_mime_name(part, name);
    return part;
}

/* The server joins the fields of this name. */
static void add_query(external_rows *rows, ph_str sql)
{
    for (size_t at = 0; at < sql.size; at += FIELD_SIZE)
        curl_mime_data(add_part(rows, "query"), sql.data + at, PH_MIN(sql.size - at, FIELD_SIZE));
}

/* In the form and not in the URL, which a wide table's would make too long. */
static void add_structure(external_rows *rows)
{
    ph_buf structure = {0};
    row_format_add_structure(&structure, &rows->insert);
    curl_mime_data(add_part(rows, EXTERNAL_ROWS "_structure"), ph_buf_text(&structure),
                   structure.size);
    curl_mime_data(add_part(rows, EXTERNAL_ROWS "_format"), row_format_name(&rows->insert),
                   CURL_ZERO_TERMINATED);
    ph_buf_done(&structure);
}

static void add_data(external_rows *rows)
{
    const ph_insert *insert = &rows->insert;
    row_format_add_header(&rows->header, insert);
    rows->unsent = ph_buf_str(&rows->header);
    size_t size = rows->header.size;
    for (size_t i = 0; i < insert->count; i++)
        size += insert->rows[i].size - insert->layout->bitmap_size;
    curl_mimepart *part = add_part(rows, EXTERNAL_ROWS);
    curl_mime_filename(part, EXTERNAL_ROWS);
    curl_mime_data_cb(part, (curl_off_t)size, read_rows, NULL, NULL, rows);
}

/* One thread keeps the rows in their order. */
static void set_settings(job *self, const ph_row_layout *layout)
{
    job_add_own_settings(self);
    job_force_all(self, FOR_INSERT | FOR_SELECT);
    job_set_row_settings(self, layout);
    job_require(self, "max_threads", "1");
    job_parameter(self, "wait_end_of_query", "1");
}

ph_request *external_rows_query(external_rows *rows, job *self, const ph_insert *insert,
                                ph_buf *sql)
{
    external_rows_done(rows);
    rows->insert = *insert;
    set_settings(self, insert->layout);
    if (sql->size > FIELD_SIZE)
        job_force_all(self, FOR_LONG_QUERY);
    job_add_settings_clause(self, sql);
    sql_make_unique(sql);
    bool fits_url = sql->size <= LONGEST_STATEMENT_IN_URL;
    if (fits_url)
        job_parameter(self, "query", ph_buf_text(sql));

    ph_request *request = job_request(self);
    self->rows = &rows->insert;
    rows->form = ph_must(curl_mime_init(ph_request_curl(request)));
    if (!fits_url)
        add_query(rows, ph_buf_str(sql));
    add_structure(rows);
    add_data(rows);
    curl_easy_setopt(ph_request_curl(request), CURLOPT_MIMEPOST, rows->form);
    ph_buf_done(sql);
    return request;
}

void external_rows_done(external_rows *rows)
{
    curl_mime_free(rows->form);
    ph_buf_done(&rows->header);
    *rows = (external_rows){0};
}
