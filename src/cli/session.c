#include "session.h"

#include "pubhouse/service/settings.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

static void do_nothing(void *context)
{
    (void)context;
}

bool cli_session_open(cli_session *session, const ph_config *config, ph_error *error)
{
    *session = (cli_session){.config = config, .loop = ph_loop_new()};
    session->http = ph_http_new(session->loop);
    session->alarm = ph_timer_new(session->loop, do_nothing, NULL);
    ph_clickhouse_settings settings = ph_clickhouse_settings_of(config);
    session->clickhouse = ph_clickhouse_new(session->http, &settings, error);
    return session->clickhouse != NULL;
}

void cli_session_close(cli_session *session)
{
    if (session->signal_watch) {
        ph_watch_free(session->signal_watch);
        close(session->signal_fd);
    }
    ph_clickhouse_free(session->clickhouse);
    ph_timer_free(session->alarm);
    ph_http_free(session->http);
    ph_loop_free(session->loop);
    ph_log_flush_counts(PH_NEVER);
}

static void on_signal(void *context, int fd, short ready)
{
    (void)ready;
    cli_session *session = context;
    for (struct signalfd_siginfo info; read(fd, &info, sizeof info) == sizeof info;) {
        if (info.ssi_signo == SIGHUP) {
            session->reload_asked = true;
        } else if (info.ssi_signo == SIGUSR1) {
            session->metrics_asked = true;
        } else if (!session->stop_asked) {
            session->stop_asked = true;
        } else {
            ph_warn("stopped at once", PH_TEXT("reason", "a second signal"));
            _exit(session->status_at_second_signal);
        }
    }
}

void cli_catch_signals(cli_session *session)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    session->signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    session->signal_watch =
        ph_watch_new(session->loop, session->signal_fd, POLLIN, on_signal, session);
}

void cli_turn(cli_session *session, ph_ms wake_at)
{
    ph_timer_set(session->alarm, wake_at);
    ph_loop_turn(session->loop);
}

bool cli_wait(cli_session *session, const bool *done)
{
    while (!*done && !session->stop_asked)
        cli_turn(session, PH_NEVER);
    return *done;
}

/* ---- Asking and waiting ---- */

typedef struct question question;
struct question {
    void (*ask)(question *self);
    ph_table *table;
    const void *request;
    bool answered;
    ph_outcome outcome;
};

static void on_answer(void *context, const ph_outcome *outcome)
{
    question *self = context;
    self->outcome = *outcome;
    self->answered = true;
}

static void on_described(void *context, const ph_table_info *info, const ph_outcome *outcome)
{
    (void)info;
    on_answer(context, outcome);
}

/* A gateway answers 502 to 504 for as long as the service behind it sleeps. */
static bool may_be_waking(const ph_outcome *outcome)
{
    return outcome->kind != PH_DONE && !outcome->needs_operator && outcome->code == 0;
}

static ph_outcome ask_patiently(cli_session *session, question asked)
{
    ph_ms patience_ends = ph_now() + PH_WAKING_TIME;
    while (!session->stop_asked) {
        asked.answered = false;
        asked.ask(&asked);
        if (!cli_wait(session, &asked.answered))
            break;
        if (!may_be_waking(&asked.outcome) || ph_now() >= patience_ends)
            return asked.outcome;
        ph_warn_counted("waiting for ClickHouse", PH_TEXT("url", session->config->clickhouse_url),
                        PH_TEXT("error", asked.outcome.error.text));
        for (ph_ms again = ph_now() + PH_SECOND; ph_now() < again && !session->stop_asked;)
            cli_turn(session, again);
    }
    return (ph_outcome){.kind = PH_TRY_LATER, .needs_operator = true, .error = {.text = "stopped"}};
}

static void ask_to_describe(question *self)
{
    ph_table_port port = ph_table_port_of(self->table);
    port.describe(port.context, PH_NEVER, on_described, self);
}

ph_outcome cli_describe(cli_session *session, ph_table *table)
{
    return ask_patiently(session, (question){.ask = ask_to_describe, .table = table});
}
