#include "status.h"

#include "pubhouse/base/http.h"
#include "pubhouse/config/loaded.h"
#include "pubhouse/monitor/status_query.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#define QUERY_TIMEOUT (10 * PH_SECOND)

enum {
    MOST_CAUSES = 5,
    SIGNIFICANT_DIGITS = 12, /* so that 0.1 is not written with all its 17 */
};

static const char *const state_names[] = {
    [PH_PIPELINE_STARTING] = "starting",
    [PH_PIPELINE_RUNNING] = "running",
    [PH_PIPELINE_STALLED] = "stalled",
    [PH_PIPELINE_STOPPING] = "stopping",
};

/* ---- Writing ---- */

/* A server's words need not be UTF-8. */
static json_t *text_of(const char *text)
{
    ph_buf printable = {0};
    ph_buf_add_printable(&printable, ph_str_of(text));
    json_t *value = json_string(ph_buf_text(&printable));
    ph_buf_done(&printable);
    return value;
}

static json_t *seconds_of(ph_ms time)
{
    return json_real((double)time / PH_SECOND);
}

static int by_falling_count(const void *left, const void *right)
{
    const ph_column_failures *a = left;
    const ph_column_failures *b = right;
    return (a->count < b->count) - (a->count > b->count);
}

static json_t *causes_of(const ph_failure_counts *counts)
{
    ph_column_failures causes[PH_COUNTED_COLUMNS + PH_FAILURE_STAGES];
    memcpy(causes, counts->columns, sizeof counts->columns);
    for (ph_failure_stage stage = 0; stage < PH_FAILURE_STAGES; stage++)
        causes[PH_COUNTED_COLUMNS + stage] = (ph_column_failures){
            .stage = stage, .count = counts->without_column[stage] + counts->other_columns[stage]};
    qsort(causes, PH_COUNT(causes), sizeof *causes, by_falling_count);

    json_t *list = json_array();
    for (const ph_column_failures *each = causes; each < causes + MOST_CAUSES && each->count;
         each++)
        json_array_append_new(list,
                              json_pack("{ss so? sI}", "stage", ph_failure_stage_name(each->stage),
                                        "column", *each->column ? text_of(each->column) : NULL,
                                        "count", (json_int_t)each->count));
    return list;
}

static json_t *pipeline_of(const ph_pipeline_status *status)
{
    const ph_stats *stats = &status->stats;
    const char *stall = stats->stall_summary ? stats->stall_summary : stats->stall;
    ph_timestamp last_insert = ph_format_time(ph_wall_now() - stats->since_last_insert);
    const struct {
        const char *name;
        json_t *value; /* NULL: null */
    } members[] = {
        {"name", text_of(ph_pipeline_name(status->name))},
        {"subscription", text_of(status->subscription)},
        {"state", text_of(state_names[status->state])},
        {"server", text_of(status->server)},
        {"messagesPerSecond", json_real(round(status->rate * 10) / 10)},
        {"lagSeconds", seconds_of(stats->lag)},
        {"messagesHeld", json_integer((json_int_t)stats->messages_held)},
        {"bytesHeld", json_integer((json_int_t)stats->bytes_held)},
        {"rowsInserted", json_integer((json_int_t)stats->rows_inserted)},
        {"lastInsert", stats->inserts ? text_of(last_insert.text) : NULL},
        {"sinceLastInsertSeconds", stats->inserts ? seconds_of(stats->since_last_insert) : NULL},
        {"stall", stall ? text_of(stall) : NULL},
        {"stalledSeconds", seconds_of(stats->stalled_for)},
        {"failovers", json_integer((json_int_t)stats->failovers)},
        {"deadLetters", json_integer((json_int_t)stats->dead_letters_written)},
        {"deadLetterCauses", causes_of(&stats->dead_letters)},
    };
    json_t *object = json_object();
    for (size_t i = 0; i < PH_COUNT(members); i++)
        json_object_set_new(object, members[i].name,
                            members[i].value ? members[i].value : json_null());
    return object;
}

void status_write(const ph_statuses *statuses, ph_buf *out)
{
    json_t *pipelines = json_array();
    for (size_t i = 0; i < statuses->count; i++)
        json_array_append_new(pipelines, pipeline_of(&statuses->items[i]));
    json_t *page = ph_must(json_pack("{ss so}", "version", PH_VERSION, "pipelines", pipelines));
    char *text = ph_must(json_dumps(page, JSON_REAL_PRECISION(SIGNIFICANT_DIGITS)));
    ph_buf_printf(out, "%s\n", text);
    free(text);
    json_decref(page);
}

/* ---- Reading ---- */

struct ph_status_query {
    ph_http *http;
    ph_request *request; /* NULL once it has ended */
    json_t *page;
    ph_status_row *rows; /* NULL unless it has succeeded */
    size_t count;
    ph_error error;
};

static const char *text_in(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

static double number_in(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    return json_is_number(value) ? json_number_value(value) : -1;
}

static ph_status_row row_of(const json_t *pipeline)
{
    const json_t *commonest = json_array_get(json_object_get(pipeline, "deadLetterCauses"), 0);
    return (ph_status_row){
        .name = text_in(pipeline, "name"),
        .state = text_in(pipeline, "state"),
        .server = text_in(pipeline, "server"),
        .stall = text_in(pipeline, "stall"),
        .commonest_stage = text_in(commonest, "stage"),
        .commonest_column = text_in(commonest, "column"),
        .is_running = strcmp(text_in(pipeline, "state"), state_names[PH_PIPELINE_RUNNING]) == 0,
        .rate = number_in(pipeline, "messagesPerSecond"),
        .lag_seconds = number_in(pipeline, "lagSeconds"),
        .since_last_insert_seconds = number_in(pipeline, "sinceLastInsertSeconds"),
        .messages_held = number_in(pipeline, "messagesHeld"),
        .dead_letters = number_in(pipeline, "deadLetters"),
    };
}

static void on_response(void *context, const ph_response *response)
{
    ph_status_query *query = context;
    query->request = NULL;
    if (response->result != CURLE_OK) {
        ph_fail(&query->error, "%s", response->problem);
        return;
    }
    query->page = json_loadb(response->body.data, response->body.size, 0, NULL);
    const json_t *pipelines = json_object_get(query->page, "pipelines");
    if (!json_is_array(pipelines)) {
        ph_fail(&query->error, "what listens there has no /status (HTTP status %ld)",
                response->status);
        return;
    }
    query->rows = ph_alloc_zero(json_array_size(pipelines), sizeof *query->rows);
    for (; query->count < json_array_size(pipelines); query->count++)
        query->rows[query->count] = row_of(json_array_get(pipelines, query->count));
}

/* To connect to the address that stands for all is to connect to this machine. */
ph_status_query *ph_status_query_new(ph_loop *loop, const char *listen)
{
    ph_status_query *query = PH_NEW(ph_status_query);
    char *url = ph_format("http://%s/status", listen);
    query->http = ph_http_new(loop);
    query->request = ph_request_new(query->http, url);
    free(url);
    curl_easy_setopt(ph_request_curl(query->request), CURLOPT_PROXY, "");
    ph_request_send(query->request, QUERY_TIMEOUT, on_response, query);
    return query;
}

void ph_status_query_free(ph_status_query *query)
{
    ph_request_cancel(query->request);
    ph_http_free(query->http);
    json_decref(query->page);
    free(query->rows);
    free(query);
}

bool ph_status_query_has_ended(const ph_status_query *query)
{
    return !query->request;
}

const ph_status_row *ph_status_query_rows(const ph_status_query *query, size_t *count,
                                          ph_error *error)
{
    *count = query->count;
    *error = query->error;
    return query->rows;
}
