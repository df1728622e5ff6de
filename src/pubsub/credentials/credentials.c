/* Keeps a token fresh: runs the flow's steps on the loop, and decides when to run them again. */
#include "credentials.h"

#include "discovery.h"

#include <stdlib.h>

enum {
    REQUEST_TIMEOUT = 8 * PH_SECOND, /* before a call at start-up gives up, knowing no cause */
    RENEWAL_LEAD = 225 * PH_SECOND,  /* as in Google's clients; the metadata server has no newer
                                        token until about then */
    SHORTEST_PAUSE = 250,
    LONGEST_PAUSE = 10 * PH_SECOND,
    REFUSAL_PAUSE = PH_SECOND, /* within the same second, a key would sign the same token again */
    METADATA_WAIT = 10 * PH_SECOND, /* a new pod's metadata server needs a few seconds */
    QUIET_FAILURES = 3,             /* so many transient ones in a row are not reported */
};

struct credentials {
    ph_http *http;
    struct auth_flow *flow;
    bool any_universe;
    credentials_report_fn *report; /* NULL until started */
    void *context;

    char *token; /* NULL until there has been one */
    ph_ms expiry;
    ph_ms expected_by; /* while the first token is awaited from a metadata server; else 0 */

    /* Between attempts */
    ph_timer *timer;
    ph_ms last_attempt;
    ph_ms next_attempt;
    unsigned failures;
    uint64_t random_state;

    /* During an attempt */
    size_t step;
    ph_ms step_start;
    struct auth_token carried; /* from the step before */
    ph_request *request;
};

static void schedule(struct credentials *credentials, ph_ms when)
{
    credentials->next_attempt = when;
    ph_timer_set(credentials->timer, when);
}

static void carry(struct credentials *credentials, struct auth_token token)
{
    free(credentials->carried.text);
    credentials->carried = token;
    credentials->step++;
}

static void drop_attempt(struct credentials *credentials)
{
    ph_request_cancel(credentials->request);
    credentials->request = NULL;
    free(credentials->carried.text);
    credentials->carried = (struct auth_token){0};
    credentials->step = 0;
    credentials->last_attempt = ph_now();
}

static void fail_attempt(struct credentials *credentials, ph_error *error, bool transient)
{
    drop_attempt(credentials);
    credentials->failures++;
    schedule(credentials, ph_now() + ph_backoff(SHORTEST_PAUSE, LONGEST_PAUSE,
                                                credentials->failures, &credentials->random_state));
    if (transient && credentials->failures <= QUIET_FAILURES && !credentials->expected_by)
        return;
    /* Once the metadata server has answered, it is no longer a guess that it is the source. */
    if (credentials->flow->path || !credentials->token)
        ph_fail_within(error, "%s", credentials->flow->origin);
    credentials->report(credentials->context, error);
}

/* Tries again soon, without reporting a failure. */
static void await_metadata_server(struct credentials *credentials, const ph_error *error)
{
    drop_attempt(credentials);
    schedule(credentials, ph_now() + SHORTEST_PAUSE);
    ph_log_counted(PH_LOG_INFO, "waiting for the metadata server",
                   PH_INT("within-seconds", METADATA_WAIT / PH_SECOND),
                   PH_TEXT("cause", error->text), PH_NO_FIELD);
}

static void finish_attempt(struct credentials *credentials)
{
    ph_ms expiry = credentials->step_start + credentials->carried.lifetime;
    ph_ms left = expiry - ph_now();
    if (left <= 0) {
        ph_error error;
        ph_fail(&error, "the token had expired when it arrived");
        fail_attempt(credentials, &error, true);
        return;
    }
    free(credentials->token);
    credentials->token = credentials->carried.text;
    credentials->carried.text = NULL;
    credentials->expiry = expiry;
    credentials->expected_by = 0;
    credentials->failures = 0;
    drop_attempt(credentials);
    ph_ms renewal = expiry - PH_MIN(RENEWAL_LEAD, left / 2);
    schedule(credentials, PH_MAX(renewal, ph_now() + SHORTEST_PAUSE));
    credentials->report(credentials->context, NULL);
}

static void on_response(void *context, const ph_response *response);

/* Runs steps until one has to wait for a server, or the attempt is over. */
static void advance(void *context)
{
    struct credentials *credentials = context;
    while (credentials->step < credentials->flow->step_count) {
        const struct auth_step *step = &credentials->flow->steps[credentials->step];
        credentials->step_start = ph_now();
        if (step->kind->ask) {
            credentials->request = ph_request_new(credentials->http, step->url);
            step->kind->ask(step, credentials->carried.text, credentials->request);
            ph_request_send(credentials->request, REQUEST_TIMEOUT, on_response, credentials);
            return;
        }
        struct auth_token token;
        ph_error error;
        if (!step->kind->make(step, &token, &error)) {
            fail_attempt(credentials, &error, false);
            return;
        }
        carry(credentials, token);
    }
    finish_attempt(credentials);
}

static void on_response(void *context, const ph_response *response)
{
    struct credentials *credentials = context;
    credentials->request = NULL;
    const struct auth_step *step = &credentials->flow->steps[credentials->step];
    struct auth_token token;
    ph_error error;
    if (auth_read_response(step, credentials->carried.text, response, &token, &error)) {
        carry(credentials, token);
        advance(credentials);
    } else if (ph_now() < credentials->expected_by &&
               (response->result != CURLE_OK || auth_is_transient(response))) {
        await_metadata_server(credentials, &error);
    } else {
        fail_attempt(credentials, &error, auth_is_transient(response));
    }
}

/* Returns `flow`, or frees it and fails if its tokens would go to another universe than theirs. */
static struct auth_flow *check_universe(struct auth_flow *flow, bool any_universe, ph_error *error)
{
    if (!flow || !flow->foreign_universe || any_universe)
        return flow;
    ph_fail(error,
            "%s: %s: its universe_domain is %.200s, not googleapis.com; set pubsubEndpoint to "
            "Pub/Sub's address there",
            flow->origin, flow->path, flow->foreign_universe);
    auth_flow_free(flow);
    return NULL;
}

struct credentials *credentials_find(ph_loop *loop, ph_http *http, const char *file,
                                     bool any_universe, ph_error *error)
{
    struct auth_flow *flow = check_universe(discovery_find(file, error), any_universe, error);
    if (!flow)
        return NULL;
    struct credentials *credentials = PH_NEW(struct credentials);
    credentials->http = http;
    credentials->any_universe = any_universe;
    credentials->flow = flow;
    credentials->timer = ph_timer_new(loop, advance, credentials);
    credentials->random_state = ph_random_seed();
    return credentials;
}

void credentials_free(struct credentials *credentials)
{
    if (!credentials)
        return;
    drop_attempt(credentials);
    ph_timer_free(credentials->timer);
    auth_flow_free(credentials->flow);
    free(credentials->token);
    free(credentials);
}

void credentials_start(struct credentials *credentials, credentials_report_fn *fn, void *context)
{
    credentials->report = fn;
    credentials->context = context;
    if (credentials->flow->may_be_late)
        credentials->expected_by = ph_now() + METADATA_WAIT;
    schedule(credentials, 0);
}

ph_ms credentials_expected_by(const struct credentials *credentials)
{
    return credentials->expected_by;
}

const char *credentials_token(const struct credentials *credentials)
{
    return ph_now() < credentials->expiry ? credentials->token : NULL;
}

void credentials_refused(struct credentials *credentials, const char *token)
{
    if (credentials->request || !credentials->token || strcmp(token, credentials->token) != 0)
        return;
    schedule(credentials,
             PH_MIN(credentials->next_attempt, credentials->last_attempt + REFUSAL_PAUSE));
}

bool credentials_reload(struct credentials *credentials, ph_error *error)
{
    if (!credentials->flow->path)
        return true;
    struct auth_flow *flow =
        discovery_load(credentials->flow->path, credentials->flow->origin, error);
    flow = check_universe(flow, credentials->any_universe, error);
    if (!flow)
        return false;
    drop_attempt(credentials);
    auth_flow_free(credentials->flow);
    credentials->flow = flow;
    credentials->failures = 0;
    if (credentials->report)
        schedule(credentials, 0);
    return true;
}

const char *credentials_quota_project(const struct credentials *credentials)
{
    return credentials->flow->quota_project;
}

const char *credentials_description(const struct credentials *credentials)
{
    return ph_buf_text(&credentials->flow->identity);
}
