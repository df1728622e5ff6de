#include "internal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#define WRITTEN_ROWS "\"written_rows\":\""

void *job_new(size_t size, ph_table *table)
{
    ph_clickhouse *clickhouse = table->clickhouse;
    job *self = ph_alloc_zero(1, size);
    self->clickhouse = clickhouse;
    self->table = table;
    self->next = clickhouse->jobs;
    return clickhouse->jobs = self;
}

void job_free(job *self)
{
    job **link = &self->clickhouse->jobs;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
    ph_request_cancel(self->request);
    if (self->release)
        self->release(self);
    ph_buf_done(&self->parameters);
    free(self);
}

void job_parameter(job *self, const char *name, const char *value)
{
    ph_buf_printf(&self->parameters, "&%s=", name);
    ph_buf_add_url_encoded(&self->parameters, ph_str_of(value));
}

void job_number(job *self, const char *name, uint64_t value)
{
    ph_buf_printf(&self->parameters, "&%s=%" PRIu64, name, value);
}

static bool starts_with(const char *line, const char *name)
{
    return strncasecmp(line, name, strlen(name)) == 0;
}

static uint64_t number_after(const char *line, const char *label)
{
    const char *at = strstr(line, label);
    return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

static size_t read_header(char *data, size_t one, size_t size, void *context)
{
    (void)one;
    job *self = context;
    char *line = ph_str_copy((ph_str){data, size});
    self->headers.is_signed |= starts_with(line, "X-ClickHouse-");
    if (starts_with(line, "X-ClickHouse-Exception-Code:"))
        self->headers.code = (int)number_after(line, ":");
    if (starts_with(line, "X-ClickHouse-Summary:") && strstr(line, WRITTEN_ROWS)) {
        self->headers.counts_rows = true;
        self->headers.written_rows = number_after(line, WRITTEN_ROWS);
    }
    /* An INSERT that meets the server closing an idle connection has an unknown outcome. */
    if (starts_with(line, "Keep-Alive:"))
        self->clickhouse->idle_seconds = PH_MAX((long)number_after(line, "timeout=") - 2, 1);
    free(line);
    return size;
}

static void authenticate(const ph_clickhouse *clickhouse, ph_request *request)
{
    const char *user = clickhouse->settings.username;
    if (strchr(user, ':')) { /* which Basic takes for the end of the name */
        ph_request_header(request, "X-ClickHouse-User", user);
        ph_request_header(request, "X-ClickHouse-Key", clickhouse->password);
    } else {
        curl_easy_setopt(ph_request_curl(request), CURLOPT_USERNAME, user);
        curl_easy_setopt(ph_request_curl(request), CURLOPT_PASSWORD, clickhouse->password);
    }
}

static void set_certificates(const ph_clickhouse_settings *config, CURL *curl)
{
    if (config->ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, config->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    curl_easy_setopt(curl, CURLOPT_SSLCERT, config->cert_file);
    curl_easy_setopt(curl, CURLOPT_SSLKEY, config->key_file);
    curl_easy_setopt(curl, CURLOPT_KEYPASSWD, ""); /* else OpenSSL asks at the terminal */
}

ph_request *job_request(job *self)
{
    const ph_clickhouse *clickhouse = self->clickhouse;
    const char *parameters = self->parameters.size ? ph_buf_text(&self->parameters) + 1 : "";
    char *url = ph_format("%s/?%s", clickhouse->settings.url, parameters);
    self->request = ph_request_new(clickhouse->http, url);
    free(url);
    self->parameters.size = 0;
    self->headers = (reply_headers){0};

    CURL *curl = ph_request_curl(self->request);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, read_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, self);
    curl_easy_setopt(curl, CURLOPT_MAXAGE_CONN, clickhouse->idle_seconds);
    authenticate(clickhouse, self->request);
    set_certificates(&clickhouse->settings, curl);
    return self->request;
}

ph_request *job_query(job *self, ph_buf *sql)
{
    ph_request *request = job_request(self);
    curl_easy_setopt(ph_request_curl(request), CURLOPT_COPYPOSTFIELDS, ph_buf_text(sql));
    ph_request_header(request, "Content-Type", "text/plain");
    ph_buf_done(sql);
    return request;
}

static void on_response(void *context, const ph_response *response)
{
    job *self = context;
    self->request = NULL;
    if (response->status != 200) /* the server may have been replaced, or the table */
        self->table->survey_expires = 0;
    self->answered(self, response);
}

void job_send(job *self, ph_ms timeout, answered_fn *answered)
{
    self->answered = answered;
    ph_request_send(self->request, timeout, on_response, self);
}
