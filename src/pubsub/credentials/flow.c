/* Finding the credentials, and choosing the flow for their kind. */
#include "flow.h"

#include <assert.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define PATH_VARIABLE "GOOGLE_APPLICATION_CREDENTIALS"
#define QUOTA_VARIABLE "GOOGLE_CLOUD_QUOTA_PROJECT"
#define QUOTA_FIELD "quota_project_id"
#define GCLOUD_FILE "application_default_credentials.json"

typedef enum {
    ALONE = 1,
    AS_SOURCE = 2, /* in the source_credentials of an impersonation */
} usage;

static const struct {
    const char *type;
    ph_flow_builder *add;
    unsigned usages;
} kinds[] = {
    {"service_account", ph_add_service_account, ALONE | AS_SOURCE},
    {"authorized_user", ph_add_user, ALONE | AS_SOURCE},
    {"external_account", ph_add_external_account, ALONE | AS_SOURCE},
    {"external_account_authorized_user", ph_add_external_user, ALONE | AS_SOURCE},
    {"impersonated_service_account", ph_add_impersonated_account, ALONE},
};

static bool refuse_kind(const char *type, usage use, ph_error *error)
{
    ph_buf known = {0};
    for (size_t i = 0; i < PH_COUNT(kinds); i++)
        if (kinds[i].usages & use)
            ph_buf_printf(&known, "%s%s", known.size ? ", " : "", kinds[i].type);
    ph_fail(error, "credentials of type %.64s are not supported; use one of %s", type,
            ph_buf_text(&known));
    ph_buf_done(&known);
    return false;
}

static bool add_kind(ph_flow *flow, const json_t *fields, usage use, ph_error *error)
{
    if (json_object_get(fields, "installed") || json_object_get(fields, "web"))
        return ph_fail(error, "this is an OAuth client's secret, which has no type and is no "
                              "identity; use a service account's key");
    if (!ph_require_text(fields, "type", error))
        return false;
    const char *type = ph_field_text(fields, "type");
    if (ph_foreign_universe(fields))
        flow->foreign_universe = ph_foreign_universe(fields);
    for (size_t i = 0; i < PH_COUNT(kinds); i++)
        if (strcmp(type, kinds[i].type) == 0 && (kinds[i].usages & use))
            return kinds[i].add(flow, fields, use == ALONE ? PH_SCOPE_PUBSUB : PH_SCOPE_CLOUD,
                                error);
    return refuse_kind(type, use, error);
}

bool ph_flow_add_source(ph_flow *flow, const json_t *fields, ph_error *error)
{
    return add_kind(flow, fields, AS_SOURCE, error);
}

ph_step *ph_flow_add(ph_flow *flow, const ph_step_kind *kind, const json_t *fields,
                     const char *scope, const char *url)
{
    assert(flow->step_count < PH_MAX_STEPS);
    ph_step *step = &flow->steps[flow->step_count++];
    *step = (ph_step){
        .kind = kind,
        .fields = fields,
        .scope = scope,
        .url = url ? ph_strdup(url) : NULL,
    };
    return step;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* Chooses and checks the quota project. It is sent as a header, and a server answers a malformed
 * one only with a reset. */
static bool choose_quota_project(ph_flow *flow, ph_error *error)
{
    const char *chosen = variable(QUOTA_VARIABLE);
    flow->quota_project = chosen ? chosen : ph_field_text(flow->file, QUOTA_FIELD);
    return !flow->quota_project || ph_is_word(flow->quota_project) ||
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
    text = ph_trim_file(text);
    for (size_t i = 0; i < PH_COUNT(mistakes); i++) {
        ph_str start = ph_str_of(mistakes[i].start);
        if (text.size >= start.size && memcmp(text.data, start.data, start.size) == 0)
            return ph_fail(error, "%s", mistakes[i].advice);
    }
    return true;
}

static bool read_flow(ph_flow *flow, ph_error *error)
{
    /* People do put the key itself, plain or in base64, where its path belongs. */
    if ((strchr(flow->path, '{') || strlen(flow->path) > NAME_MAX) && access(flow->path, F_OK) != 0)
        return ph_fail(error, "it must be the path of a file, but looks like a file's contents");

    ph_buf text = {0};
    bool good = ph_read_file(flow->path, PH_MIB, &text, error);
    if (good) {
        if (check_encoding(ph_buf_str(&text), error))
            flow->file = ph_parse_object(ph_buf_str(&text), error);
        good = (flow->file && add_kind(flow, flow->file, ALONE, error)) ||
               ph_fail_within(error, "%s", flow->path);
    }
    ph_buf_done(&text);
    return good;
}

ph_flow *ph_flow_load(const char *path, const char *origin, ph_error *error)
{
    ph_flow *flow = PH_NEW(ph_flow);
    flow->path = ph_strdup(path);
    flow->origin = ph_strdup(origin);
    if (!read_flow(flow, error) || !choose_quota_project(flow, error)) {
        ph_fail_within(error, "%s", origin);
        ph_flow_free(flow);
        return NULL;
    }
    ph_buf_printf(&flow->identity, ", from %s", path);
    return flow;
}

static char *gcloud_path(void)
{
    const char *folder = variable("CLOUDSDK_CONFIG");
    const char *home = variable("HOME");
    return folder ? ph_format("%s/" GCLOUD_FILE, folder)
                  : ph_format("%s/.config/gcloud/" GCLOUD_FILE, home ? home : "$HOME");
}

static ph_flow *metadata_flow(const char *absent_path, ph_error *error)
{
    ph_flow *flow = PH_NEW(ph_flow);
    flow->origin = ph_format("no Google credentials were found: credentialsFile and " PATH_VARIABLE
                             " are not set, and there is no %s",
                             absent_path);
    const char *forbidden = variable("NO_GCE_CHECK");
    if (forbidden && strcasecmp(forbidden, "true") == 0) {
        ph_fail(error, "%s; NO_GCE_CHECK rules out the metadata server", flow->origin);
    } else if (choose_quota_project(flow, error)) {
        ph_add_metadata_server(flow);
        return flow;
    }
    ph_flow_free(flow);
    return NULL;
}

ph_flow *ph_flow_find(const char *configured_path, ph_error *error)
{
    if (configured_path)
        return ph_flow_load(configured_path, "credentialsFile", error);
    const char *named_path = variable(PATH_VARIABLE);
    if (named_path)
        return ph_flow_load(named_path, PATH_VARIABLE, error);

    char *path = gcloud_path();
    ph_flow *flow = access(path, F_OK) == 0 ? ph_flow_load(path, "gcloud's credentials", error)
                                            : metadata_flow(path, error);
    free(path);
    return flow;
}

void ph_flow_free(ph_flow *flow)
{
    if (!flow)
        return;
    for (size_t i = 0; i < flow->step_count; i++) {
        free(flow->steps[i].url);
        EVP_PKEY_free(flow->steps[i].key);
    }
    json_decref(flow->file);
    free(flow->path);
    free(flow->origin);
    ph_buf_done(&flow->identity);
    free(flow);
}
