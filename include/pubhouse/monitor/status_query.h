/* Asks a running process for its /status. */
#pragma once

#include "pubhouse/base/loop.h"

/* A pipeline of the answer. Its texts are never NULL, and last as long as the query. */
typedef struct {
    const char *name;
    const char *state;
    const char *server;
    const char *stall;
    const char *commonest_stage; /* of its dead letters, like the next */
    const char *commonest_column;
    bool is_running;
    double rate;
    double lag_seconds;
    double since_last_insert_seconds; /* negative if there was none */
    double messages_held;
    double dead_letters;
} ph_status_row;

typedef struct ph_status_query ph_status_query;

/* `listen` is as in the monitor's settings. */
ph_status_query *ph_status_query_new(ph_loop *loop, const char *listen);
void ph_status_query_free(ph_status_query *query);
bool ph_status_query_has_ended(const ph_status_query *query);
/* Once it has ended. NULL if it has failed. */
const ph_status_row *ph_status_query_rows(const ph_status_query *query, size_t *count,
                                          ph_error *error);
