#include "discovery.h"

#include "accounts.h"

#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define PATH_VARIABLE "GOOGLE_APPLICATION_CREDENTIALS"
#define QUOTA_VARIABLE "GOOGLE_CLOUD_QUOTA_PROJECT"
#define QUOTA_FIELD "quota_project_id"
#define GCLOUD_FILE "application_default_credentials.json"

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* Chooses and checks the quota project. It is sent as a header, and a server answers a malformed
 * one only with a reset. */
static bool choose_quota_project(struct auth_flow *flow, ph_error *error)
{
    const char *chosen = variable(QUOTA_VARIABLE);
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

struct auth_flow *discovery_load(const char *path, const char *origin, ph_error *error)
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
    const char *folder = variable("CLOUDSDK_CONFIG");
    const char *home = variable("HOME");
    return folder ? ph_format("%s/" GCLOUD_FILE, folder)
                  : ph_format("%s/.config/gcloud/" GCLOUD_FILE, home ? home : "$HOME");
}

static struct auth_flow *metadata_flow(const char *absent_path, ph_error *error)
{
    struct auth_flow *flow = PH_NEW(struct auth_flow);
    flow->origin = ph_format("no Google credentials were found: credentialsFile and " PATH_VARIABLE
                             " are not set, and there is no %s",
                             absent_path);
    const char *forbidden = variable("NO_GCE_CHECK");
    if (forbidden && strcasecmp(forbidden, "true") == 0) {
        ph_fail(error, "%s; NO_GCE_CHECK rules out the metadata server", flow->origin);
    } else if (choose_quota_project(flow, error)) {
        account_add_metadata_server(flow);
        return flow;
    }
    auth_flow_free(flow);
    return NULL;
}

struct auth_flow *discovery_find(const char *configured_path, ph_error *error)
{
    if (configured_path)
        return discovery_load(configured_path, "credentialsFile", error);
    const char *named_path = variable(PATH_VARIABLE);
    if (named_path)
        return discovery_load(named_path, PATH_VARIABLE, error);

    char *path = gcloud_path();
    struct auth_flow *flow = access(path, F_OK) == 0
                                 ? discovery_load(path, "gcloud's credentials", error)
                                 : metadata_flow(path, error);
    free(path);
    return flow;
}
