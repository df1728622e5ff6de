#include "credentials.h"

#include "accounts.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define PATH_VARIABLE "GOOGLE_APPLICATION_CREDENTIALS"
#define QUOTA_VARIABLE "GOOGLE_CLOUD_QUOTA_PROJECT"
#define QUOTA_FIELD "quota_project_id"
#define GCLOUD_FILE "application_default_credentials.json"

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
    ph_error problem;  /* of the attempt that was last reported; empty if it succeeded */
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

/* ---- Finding the credentials ---- */

/* Chooses and checks the quota project. It is sent as a header, and a server answers a malformed
 * one only with a reset. */
static bool choose_quota_project(struct auth_flow *flow, ph_error *error)
{
    const char *chosen = ph_getenv(QUOTA_VARIABLE);
    flow->quota_project = chosen ? chosen : auth_field_text(flow->file, QUOTA_FIELD);
    return !flow->quota_project || auth_fits_header(flow->quota_project) ||
           ph_fail(error, "%s holds a character that no project id has",
                   chosen ? QUOTA_VARIABLE : QUOTA_FIELD);
}

/* Fails for the files that people often have in place of a key in JSON. */
static bool check_encoding(ph_str text, ph_error *error)
{
    static const struct {
        const char *start;
        const char *advice;
    } mistakes[] = {
        {"\xff\xfe", "it is in UTF-16; save it as UTF-8"},
        {"\xfe\xff", "it is in UTF-16; save it as UTF-8"},
        {"ew", "it is in base64; decode it"},
        {"ey", "it is a token, or a key in base64; use a key in JSON"},
        {"-----BEGIN", "it is a bare PEM file; use a key in JSON"},
        {"\x30\x82", "it is a P12 key; create one in JSON"},
    };
    text = auth_trim_file(text);
    for (size_t i = 0; i < PH_COUNT(mistakes); i++)
        if (ph_str_starts_with(text, ph_str_of(mistakes[i].start)))
            return ph_fail(error, "%s", mistakes[i].advice);
    return true;
}

static bool read_flow(struct auth_flow *flow, ph_error *error)
{
    /* People do put the key itself, plain or in base64, where its path belongs. */
    if ((strchr(flow->path, '{') || strlen(flow->path) > NAME_MAX) && access(flow->path, F_OK) != 0)
        return ph_fail(error, "it must be the path of a file, but looks like a file's contents");

    ph_buf text = {0};
    bool good = ph_read_file(flow->path, PH_MIB, &text, error);
    if (good) {
        if (check_encoding(ph_buf_str(&text), error))
            flow->file = auth_parse_object(ph_buf_str(&text), error);
        good = (flow->file && account_add_file(flow, error)) ||
               ph_fail_within(error, "%s", flow->path);
    }
    ph_buf_done(&text);
    return good;
}

/* `origin` is what named the file, for errors. */
static struct auth_flow *load_flow(const char *path, const char *origin, ph_error *error)
{
    struct auth_flow *flow = PH_NEW(struct auth_flow);
    flow->path = ph_strdup(path);
    flow->origin = ph_strdup(origin);
    if (!read_flow(flow, error) || !choose_quota_project(flow, error)) {
        ph_fail_within(error, "%s", origin);
        auth_flow_free(flow);
        return NULL;
    }
    ph_buf_printf(&flow->identity, ", from %s", path);
    return flow;
}

static char *gcloud_path(void)
{
    const char *folder = ph_getenv("CLOUDSDK_CONFIG");
    const char *home = ph_getenv("HOME");
    return folder ? ph_format("%s/" GCLOUD_FILE, folder)
                  : ph_format("%s/.config/gcloud/" GCLOUD_FILE, home ? home : "$HOME");
}

static struct auth_flow *metadata_flow(const char *absent_path, ph_error *error)
{
    struct auth_flow *flow = PH_NEW(struct auth_flow);
    flow->origin = ph_format("no Google credentials were found: credentialsFile and " PATH_VARIABLE
                             " are not set, and there is no %s",
                             absent_path);
    const char *forbidden = ph_getenv("NO_GCE_CHECK");
    if (forbidden && strcasecmp(forbidden, "true") == 0) {
        ph_fail(error, "%s; NO_GCE_CHECK rules out the metadata server", flow->origin);
    } else if (choose_quota_project(flow, error)) {
        account_add_metadata_server(flow);
        return flow;
    }
    auth_flow_free(flow);
    return NULL;
}

static struct auth_flow *find_flow(const char *configured_path, ph_error *error)
{
    if (configured_path)
        return load_flow(configured_path, "credentialsFile", error);
    const char *named_path = ph_getenv(PATH_VARIABLE);
    if (named_path)
        return load_flow(named_path, PATH_VARIABLE, error);

    char *path = gcloud_path();
    struct auth_flow *flow = access(path, F_OK) == 0
                                 ? load_flow(path, "gcloud's credentials", error)
                                 : metadata_flow(path, error);
    free(path);
    return flow;
}

/* ---- Keeping a token fresh ----
 * The flow's steps run on the loop, and again before the token expires. */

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
    if (credentials->token) /* before that, it is start-up's to report */
        ph_warn_counted("cannot renew the access token", PH_TEXT("cause", error->text));
    credentials->problem = *error;
    credentials->report(credentials->context);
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
    credentials->problem = (ph_error){0};
    credentials->report(credentials->context);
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
    struct auth_flow *flow = check_universe(find_flow(file, error), any_universe, error);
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
    if (credentials->report)
        return;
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

bool credentials_have_failed(const struct credentials *credentials, const char **cause)
{
    *cause = credentials->problem.text;
    return **cause != '\0';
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
    struct auth_flow *flow = load_flow(credentials->flow->path, credentials->flow->origin, error);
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
