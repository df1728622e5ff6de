/* What every command that talks to ClickHouse starts from: the loop, the client and the signals. */
#pragma once

#include "pubhouse/clickhouse.h"

typedef struct {
    const ph_config *config;
    ph_loop *loop;
    ph_http *http;
    ph_clickhouse *clickhouse;
    ph_timer *alarm;

    ph_watch *signal_watch;
    int signal_fd;
    bool stop_asked;             /* TERM or INT; a second one exits at once */
    int status_at_second_signal; /* 0 unless a command sets it */
    bool reload_asked;           /* HUP */
    bool metrics_asked;          /* USR1 */
} cli_session;

/* Call cli_session_close() in either case. Only `clickhouse` is missing after a failure. */
PH_MUST_CHECK bool cli_session_open(cli_session *session, const ph_config *config, ph_error *error);
void cli_session_close(cli_session *session);
void cli_catch_signals(cli_session *session);
/* One turn of the loop, which sleeps no longer than until `wake_at`. */
void cli_turn(cli_session *session, ph_ms wake_at);
/* False if a stop was asked for first. */
PH_MUST_CHECK bool cli_wait(cli_session *session, const bool *done);

/* These wait for their answer, and for a server that is waking. After a stop has been asked for
 * they fail, and the loop must not turn again. */
ph_outcome cli_describe(cli_session *session, ph_table *table);
