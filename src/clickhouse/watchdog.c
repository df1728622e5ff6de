#include "watchdog.h"

#define SILENCE (2 * PH_SECOND)
#define PING_TIMEOUT (7 * PH_SECOND)

struct ping {
    struct request request;
    struct watchdog *watchdog;
};

void watchdog_init(struct watchdog *self, struct server *server, watchdog_hang_fn *on_hang,
                   void *context)
{
    *self = (struct watchdog){
        .server = server, .on_hang = on_hang, .context = context, .silent_since = PH_NEVER};
}

void watchdog_hear(struct watchdog *self, const struct reply *reply)
{
    if (reply->http.status) {
        self->silent_since = PH_NEVER;
        self->hangs = false;
    }
}

static void on_ping(void *context, const struct reply *reply)
{
    struct watchdog *self = ((struct ping *)context)->watchdog;
    self->is_pinging = false;
    self->silent_since = PH_NEVER;
    self->hangs = reply_has_timed_out(reply) || reply_health(reply) == HEALTH_DOWN;
    if (self->hangs) {
        ph_outcome problem = outcome_of_query(reply);
        ph_fail_within(&problem.error, "it does not answer a trivial query");
        self->on_hang(self->context, &problem);
    }
    request_free(context);
}

static void send_ping(struct watchdog *self)
{
    struct ping *ping = request_new(self->server, NULL, sizeof *ping, NULL, NULL, NULL);
    ping->watchdog = self;
    self->is_pinging = true;
    request_send_trivial(&ping->request, PING_TIMEOUT, on_ping);
}

void watchdog_tick(struct watchdog *self)
{
    if (!self->server->requests)
        self->silent_since = PH_NEVER;
    else if (self->silent_since == PH_NEVER)
        self->silent_since = ph_now();
    else if (!self->is_pinging && self->silent_since + SILENCE <= ph_now() + WATCHDOG_TICK / 2)
        send_ping(self);
}

void watchdog_give_up_requests(struct watchdog *self)
{
    if (self->hangs)
        requests_give_up(self->server, "the server does not answer even a trivial query");
    self->hangs = false;
}
