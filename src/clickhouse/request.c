#include "request.h"

#include "pubhouse/sql/quoting.h"

#include <inttypes.h>
#include <stdlib.h>
#include <zstd.h>

#define FIELD_SIZE (64 * PH_KIB) /* of a form; by default the server allows twice that */

/* ---- Rows as a body ----
 * They are gathered and compressed a chunk at a time, as the socket takes them. So a batch is never
 * in memory twice, and a large one does not hold up the loop. */

/* Each stage is a zstd frame of its own, which zstd can compress in place, with no window to copy
 * it into. With a hash table that fits the first-level cache, that takes a quarter less time than
 * one frame at level 1, for 6% more bytes. Level 3 would take twice the time for 6% fewer. */
#define STAGE_SIZE (256 * PH_KIB)
#define SMALL_BUFFER (32 * PH_KIB)
#define ROWS_AHEAD 8 /* a batch's rows lie scattered, and have left the cache */

enum {
    LEVEL = 1,
    HASH_LOG = 12,
    MIN_MATCH = 7,
    CHUNK_FRAMING = 32, /* what libcurl keeps of its buffer */
    MOST_LARGE_BUFFERS = 8,
};

struct body {
    ph_buf head;
    const ph_str *rows;
    size_t count;
    size_t skip; /* bytes at the front of each row that are not sent */

    ph_str piece; /* what is left of the head, or of the row before `next_row` */
    size_t next_row;
    bool is_compressed;
    bool has_large_buffer;
};

/* A frame is made in one call, so all bodies can share the compressor. What each keeps while the
 * server makes it wait is libcurl's buffer, and only a few of those hold a whole stage. */
static struct {
    ZSTD_CCtx *zstd;
    char *stage;
    size_t compressed_bodies;
    size_t large_buffers;
} shared;

/* Takes over `head`, which goes before the rows. The rows are borrowed. */
static struct body *body_new(ph_buf head, const ph_insert *insert)
{
    struct body *body = PH_NEW(struct body);
    *body = (struct body){
        .head = head,
        .rows = insert->rows,
        .count = insert->count,
        .skip = insert->layout->bitmap_size,
        .piece = ph_buf_str(&head),
    };
    return body;
}

/* Once its exchange has ended. */
static void body_free(struct body *body)
{
    if (!body)
        return;
    if (body->has_large_buffer)
        shared.large_buffers--;
    if (body->is_compressed && --shared.compressed_bodies == 0) {
        ZSTD_freeCCtx(shared.zstd);
        free(shared.stage);
    }
    ph_buf_done(&body->head);
    free(body);
}

static bool is_gathered(const struct body *body)
{
    return body->piece.size == 0 && body->next_row == body->count;
}

static size_t gather(char *out, size_t one, size_t room, void *context)
{
    (void)one;
    struct body *body = context;
    size_t filled = 0;
    while (filled < room && !is_gathered(body)) {
        if (body->piece.size == 0) {
            if (body->next_row + ROWS_AHEAD < body->count)
                ph_prefetch(body->rows[body->next_row + ROWS_AHEAD]);
            body->piece = ph_str_after(body->rows[body->next_row++], body->skip);
        }
        size_t size = PH_MIN(body->piece.size, room - filled);
        memcpy(out + filled, body->piece.data, size);
        body->piece = ph_str_after(body->piece, size);
        filled += size;
    }
    return filled;
}

static size_t gather_compressed(char *out, size_t one, size_t room, void *context)
{
    if (is_gathered(context))
        return 0;
    size_t most = PH_MIN(room, STAGE_SIZE);
    while (most > 1 && ZSTD_compressBound(most) > room)
        most -= PH_MIN(ZSTD_compressBound(most) - room, most - 1);
    size_t staged = gather(shared.stage, one, most, context);
    size_t size = ZSTD_compress2(shared.zstd, out, room, shared.stage, staged);
    /* The server would store a body that merely stops. */
    return ZSTD_isError(size) ? CURL_READFUNC_ABORT : size;
}

static size_t total_size(const struct body *body)
{
    size_t size = body->head.size;
    for (size_t i = 0; i < body->count; i++)
        size += body->rows[i].size - body->skip;
    return size;
}

static void share_compressor(struct body *body)
{
    body->is_compressed = true;
    if (shared.compressed_bodies++)
        return;
    shared.stage = ph_alloc(STAGE_SIZE);
    shared.zstd = ph_must(ZSTD_createCCtx());
    ZSTD_CCtx_setParameter(shared.zstd, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(shared.zstd, ZSTD_c_hashLog, HASH_LOG);
    ZSTD_CCtx_setParameter(shared.zstd, ZSTD_c_minMatch, MIN_MATCH);
}

static size_t choose_buffer(struct body *body, size_t size)
{
    body->has_large_buffer = size > SMALL_BUFFER && shared.large_buffers < MOST_LARGE_BUFFERS;
    if (body->has_large_buffer)
        shared.large_buffers++;
    size_t most = body->has_large_buffer ? STAGE_SIZE : SMALL_BUFFER;
    return ZSTD_compressBound(PH_MIN(size, most)) + CHUNK_FRAMING;
}

static void body_attach(struct body *body, ph_request *request, bool compress)
{
    size_t size = total_size(body);
    CURL *curl = ph_request_curl(request);
    curl_easy_setopt(curl, CURLOPT_POST, 1L);
    curl_easy_setopt(curl, CURLOPT_READDATA, body);
    curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, (long)choose_buffer(body, size));
    ph_request_header(request, "Content-Type", "application/octet-stream");
    if (!compress) {
        curl_easy_setopt(curl, CURLOPT_READFUNCTION, gather);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
        return;
    }
    share_compressor(body);
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, gather_compressed);
    ph_request_header(request, "Content-Encoding", "zstd");
    ph_request_header(request, "Transfer-Encoding", "chunked");
}

/* ---- Beginning and ending ---- */

void *request_new(struct server *server, const struct reply_table *table, size_t size,
                  request_release_fn *release, ph_outcome_fn *done, void *context)
{
    static const struct reply_table no_table = {0};
    struct request *request = ph_alloc_zero(1, size);
    *request = (struct request){
        .next = server->requests,
        .server = server,
        .table = table ? table : &no_table,
        .release = release,
        .done = done,
        .context = context,
    };
    server->requests = request;
    return request;
}

static void end_exchange(struct request *request)
{
    ph_request_cancel(request->http);
    curl_mime_free(request->form);
    body_free(request->body);
    request->http = NULL;
    request->form = NULL;
    request->body = NULL;
    request->rows = NULL;
    request->headers = (struct reply_headers){0};
}

static void leave_server(struct request *request)
{
    struct request **link = &request->server->requests;
    while (*link != request)
        link = &(*link)->next;
    *link = request->next;
    end_exchange(request);
}

void request_move(struct request *request, struct server *server)
{
    leave_server(request);
    request->server = server;
    request->next = server->requests;
    server->requests = request;
}

void request_free(struct request *request)
{
    leave_server(request);
    if (request->release)
        request->release(request);
    ph_buf_done(&request->parameters);
    ph_buf_done(&request->settings);
    free(request);
}

void request_hold(struct request *request)
{
    request->is_held = true;
}

void request_finish(struct request *request, const ph_outcome *outcome)
{
    request_hold(request); /* `done` may cancel */
    request->done(request->context, outcome);
    request_free(request);
}

void requests_cancel(struct server *server, const struct reply_table *table)
{
    for (struct request *each = server->requests, *next; each; each = next) {
        next = each->next;
        if (each->table == table && !each->is_held)
            request_free(each);
    }
}

void requests_cancel_all(struct server *server)
{
    for (struct request *each = server->requests, *next; each; each = next) {
        next = each->next;
        request_free(each);
    }
}

/* An answer can free any request, or send another. */
void requests_give_up(struct server *server, const char *problem)
{
    for (struct request *each = server->requests; each;) {
        if (each->http) {
            ph_request_give_up(each->http, problem);
            each = server->requests;
        } else {
            each = each->next;
        }
    }
}

/* ---- Parameters and settings ---- */

void request_parameter(struct request *request, const char *name, const char *value)
{
    ph_buf_separate(&request->parameters, "&");
    ph_buf_printf(&request->parameters, "%s=", name);
    ph_buf_add_url_encoded(&request->parameters, ph_str_of(value));
}

void request_wait_for_end(struct request *request)
{
    request_parameter(request, "wait_end_of_query", "1");
}

static void add_setting(struct request *request, const char *name, const char *value,
                        bool is_number)
{
    request_parameter(request, name, value);
    if (!request->server->capabilities.drops_parameters)
        return;
    ph_buf_separate(&request->settings, ", ");
    ph_buf_printf(&request->settings, "%s = ", name);
    if (is_number)
        ph_sql_add(&request->settings, value);
    else
        ph_sql_add_literal(&request->settings, value);
}

void request_require(struct request *request, const char *name, const char *value)
{
    add_setting(request, name, value, false);
}

/* A number goes without quotes, with which 24.8 refuses `limit` and `offset`. */
bool request_force(struct request *request, const char *name, const char *value)
{
    if (!profile_allows(&request->server->capabilities.profile, name, value))
        return false;
    add_setting(request, name, value, *value && !value[strspn(value, "0123456789")]);
    return true;
}

void request_force_all(struct request *request, enum statement_kind kind)
{
    for (const struct forced_setting *each = forced_settings; each->name; each++)
        if (each->statements & kind)
            request_force(request, each->name, each->value);
}

void request_add_own_settings(struct request *request)
{
    const ph_pairs *own = &request->server->settings->extra;
    for (size_t i = 0; i < own->count; i++)
        request_require(request, own->pairs[i].name, own->pairs[i].value);
}

/* Rows with JSON are refused rather than changed, if the profile has come to lock a setting. */
void request_add_row_settings(struct request *request, const ph_row_layout *layout)
{
    const struct server *server = request->server;
    if (layout->has_json)
        request_require(request, JSON_AS_STRING, "1");
    for (const struct forced_setting *each = forced_settings; each->name; each++) {
        const char *value = profile_value_for_rows(&server->capabilities.profile, each,
                                                   layout->has_json, &server->settings->extra);
        if (value && layout->has_json)
            request_require(request, each->name, value);
        else if (value)
            request_force(request, each->name, value);
    }
}

void request_add_settings_clause(const struct request *request, ph_buf *sql)
{
    if (request->settings.size)
        ph_sql_add(sql, " SETTINGS ");
    ph_buf_add_str(sql, ph_buf_str(&request->settings));
}

/* ---- Opening an exchange ---- */

static size_t read_header(char *data, size_t one, size_t size, void *headers)
{
    (void)one;
    char *line = ph_str_copy((ph_str){data, size});
    reply_read_header(headers, line);
    free(line);
    return size;
}

static void open_exchange(struct request *request)
{
    end_exchange(request);
    request->http = server_open(request->server, ph_buf_text(&request->parameters));
    request->parameters.size = 0;
    request->settings.size = 0;

    CURL *curl = request_curl(request);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, read_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, &request->headers);
    curl_easy_setopt(curl, CURLOPT_FORBID_REUSE,
                     (long)(request->affinity.state == AFFINITY_LEAVING));
}

/* At the end, since chproxy leaves leading comments out of its key. */
static void make_unique(ph_buf *sql)
{
    ph_buf_printf(sql, " /* %016" PRIx64 " */", ph_random_seed());
}

void request_open_query(struct request *request, ph_buf *sql)
{
    make_unique(sql);
    open_exchange(request);
    curl_easy_setopt(request_curl(request), CURLOPT_COPYPOSTFIELDS, ph_buf_text(sql));
    ph_request_header(request->http, "Content-Type", "text/plain");
    ph_buf_done(sql);
}

void request_open_insert(struct request *request, ph_buf *sql, ph_str header,
                         const ph_insert *insert)
{
    ph_buf head = {0};
    if (sql->size <= LONGEST_STATEMENT_IN_URL)
        request_parameter(request, "query", ph_buf_text(sql));
    else
        ph_buf_printf(&head, "%s\n", ph_buf_text(sql));
    ph_buf_add_str(&head, header);
    ph_buf_done(sql);

    open_exchange(request);
    request->rows = insert;
    request->body = body_new(head, insert);
    ph_request_never_resend(request->http);
    body_attach(request->body, request->http, request->server->settings->compress);
}

/* ---- Forms ---- */

static curl_mimepart *add_part(struct request *request, const char *name, const char *suffix)
{
    curl_mimepart *part = ph_must(curl_mime_addpart(request->form));
    char *whole_name = ph_format("%s%s", name, suffix);
    curl_mime_name(part, whole_name);
    free(whole_name);
    return part;
}

static void open_form(struct request *request, ph_buf *sql, bool is_in_url)
{
    if (is_in_url)
        request_parameter(request, "query", ph_buf_text(sql));
    open_exchange(request);
    request->form = ph_must(curl_mime_init(request_curl(request)));
    /* The server joins the fields of this name. */
    for (size_t at = 0; !is_in_url && at < sql->size; at += FIELD_SIZE)
        curl_mime_data(add_part(request, "query", ""), sql->data + at,
                       PH_MIN(sql->size - at, FIELD_SIZE));
    ph_buf_done(sql);
}

void request_open_form(struct request *request, ph_buf *sql, bool is_in_url)
{
    make_unique(sql);
    open_form(request, sql, is_in_url);
}

/* Returns the part for its rows. The form takes a structure that would make the URL too long. */
static curl_mimepart *add_table(struct request *request, const char *name, const char *structure,
                                const char *format)
{
    if (structure) {
        curl_mime_data(add_part(request, name, "_structure"), structure, CURL_ZERO_TERMINATED);
        curl_mime_data(add_part(request, name, "_format"), format, CURL_ZERO_TERMINATED);
    }
    curl_mimepart *part = add_part(request, name, "");
    curl_mime_filename(part, name);
    return part;
}

void request_add_table(struct request *request, const char *name, const char *structure,
                       ph_str rows)
{
    curl_mime_data(add_table(request, name, structure, "RowBinary"), rows.size ? rows.data : "",
                   rows.size);
}

void request_open_with_rows(struct request *request, ph_buf *sql, const ph_insert *insert)
{
    request_add_own_settings(request);
    request_force_all(request, FOR_INSERT | FOR_SELECT);
    request_add_row_settings(request, insert->layout);
    request_require(request, "max_threads", "1"); /* which keeps the rows in their order */
    request_wait_for_end(request);
    if (sql->size > FIELD_SIZE)
        request_force_all(request, FOR_LONG_QUERY);
    request_add_settings_clause(request, sql);
    make_unique(sql);
    open_form(request, sql, sql->size <= LONGEST_STATEMENT_IN_URL);

    ph_buf header = {0};
    row_format_add_header(&header, insert);
    request->rows = insert;
    request->body = body_new(header, insert);
    ph_buf structure = {0};
    row_format_add_structure(&structure, insert);
    curl_mimepart *part =
        add_table(request, EXTERNAL_ROWS, ph_buf_text(&structure), row_format_name(insert));
    curl_mime_data_cb(part, (curl_off_t)total_size(request->body), gather, NULL, NULL,
                      request->body);
    ph_buf_done(&structure);
}

/* ---- Sending ---- */

void request_limit_reply(struct request *request, size_t size)
{
    ph_request_limit_body(request->http, size);
}

CURL *request_curl(const struct request *request)
{
    return request->http ? ph_request_curl(request->http) : NULL;
}

static void on_response(void *context, const ph_response *response)
{
    struct request *request = context;
    struct server *server = request->server;
    struct reply reply = {
        .http = *response,
        .headers = request->headers,
        .url = server->url,
        .server = server->set->count > 1 ? ph_hash(ph_str_of(server->url), 0) : 0,
        .should_be_signed = server->capabilities.signs_replies,
        .expects_no_table = request->expects_no_table,
        .table = request->table,
        .rows = request->rows && request->rows->count ? request->rows : NULL,
    };
    request->http = NULL;
    affinity_note_reply(&request->affinity, reply_backend(&reply));
    server_note_reply(server, &reply, request->timeout);
    request->answered(request, &reply);
}

void request_send(struct request *request, ph_ms timeout, request_answered_fn *answered)
{
    if (request->form)
        curl_easy_setopt(request_curl(request), CURLOPT_MIMEPOST, request->form);
    request->answered = answered;
    request->timeout = timeout;
    ph_request_send(request->http, timeout, on_response, request);
}

void request_send_trivial(struct request *request, ph_ms timeout, request_answered_fn *answered)
{
    ph_buf sql = {0};
    ph_sql_add(&sql, "SELECT 1");
    request_open_query(request, &sql);
    request_send(request, timeout, answered);
}

/* ---- Behind a balancer ---- */

bool request_try_other_backend(struct request *request)
{
    return affinity_try_another(&request->affinity, request->server);
}

static void on_turn_taken(void *request, const struct reply *reply)
{
    (void)reply;
    request_free(request);
}

void request_shift_turns(struct server *server)
{
    for (const struct request *each = server->requests; each; each = each->next)
        if (each->answered == on_turn_taken)
            return;
    if (ph_random_seed() & 1)
        return;
    struct request *request = request_new(server, NULL, sizeof *request, NULL, NULL, NULL);
    request_send_trivial(request, server_query_timeout(server), on_turn_taken);
}
