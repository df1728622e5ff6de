#include "job.h"

#include "codes.h"
#include "culprits.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define SERVER_NAME "X-ClickHouse-Server-Display-Name:"
#define READ_ROWS "\"read_rows\":\""
#define WRITTEN_ROWS "\"written_rows\":\""

void *job_new(size_t size, ph_table *table)
{
    ph_clickhouse *client = table->client;
    job *self = ph_alloc_zero(1, size);
    self->client = client;
    self->table = table;
    self->next = client->jobs;
    return client->jobs = self;
}

void job_free(job *self)
{
    job **link = &self->client->jobs;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
    ph_request_cancel(self->request);
    if (self->release)
        self->release(self);
    ph_buf_done(&self->parameters);
    ph_buf_done(&self->settings);
    free(self);
}

void job_parameter(job *self, const char *name, const char *value)
{
    ph_buf_printf(&self->parameters, "&%s=", name);
    ph_buf_add_url_encoded(&self->parameters, ph_str_of(value));
}

static void add_setting(job *self, const char *name, const char *value, bool is_number)
{
    job_parameter(self, name, value);
    if (!self->client->server.drops_parameters)
        return;
    ph_buf_printf(&self->settings, "%s %s = ", self->settings.size ? "," : " SETTINGS", name);
    (is_number ? ph_sql_add : ph_sql_add_literal)(&self->settings, value);
}

void job_require(job *self, const char *name, const char *value)
{
    add_setting(self, name, value, false);
}

/* A number goes without quotes, with which 24.8 refuses `limit` and `offset`. */
bool job_force(job *self, const char *name, const char *value)
{
    bool is_allowed = profile_allows(&self->client->server.profile, name, value);
    if (is_allowed)
        add_setting(self, name, value, *value && !value[strspn(value, "0123456789")]);
    return is_allowed;
}

void job_force_all(job *self, statement_kind kind)
{
    for (const forced_setting *each = forced_settings; each->name; each++)
        if (each->statements & kind)
            job_force(self, each->name, each->value);
}

void job_add_own_settings(job *self)
{
    const ph_pairs *own = &self->client->settings.extra;
    for (size_t i = 0; i < own->count; i++)
        job_require(self, own->pairs[i].name, own->pairs[i].value);
}

/* Rows with JSON are refused rather than changed, if the profile has come to lock a setting. */
void job_set_row_settings(job *self, const ph_row_layout *layout)
{
    const ph_clickhouse *client = self->client;
    if (layout->has_json)
        job_require(self, JSON_AS_STRING, "1");
    for (const forced_setting *each = forced_settings; each->name; each++) {
        const char *value = value_for_rows(each, layout->has_json, &client->server.profile,
                                           &client->settings.extra);
        if (value && layout->has_json)
            job_require(self, each->name, value);
        else if (value)
            job_force(self, each->name, value);
    }
}

void job_add_settings_clause(const job *self, ph_buf *sql)
{
    ph_buf_add_str(sql, ph_buf_str(&self->settings));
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
        self->headers.read_rows = number_after(line, READ_ROWS);
    }
    if (starts_with(line, SERVER_NAME))
        sscanf(line + strlen(SERVER_NAME), " %63[^\r\n]", self->headers.server_name);
    /* An INSERT that meets the server closing an idle connection has an unknown outcome. */
    if (starts_with(line, "Keep-Alive:"))
        self->client->idle_seconds = PH_MAX((long)number_after(line, "timeout=") - 2, 1);
    free(line);
    return size;
}

static void authenticate(const ph_clickhouse *client, ph_request *request)
{
    const char *user = client->settings.username;
    if (strchr(user, ':')) { /* which Basic takes for the end of the name */
        ph_request_header(request, "X-ClickHouse-User", user);
        ph_request_header(request, "X-ClickHouse-Key", client->password);
    } else {
        curl_easy_setopt(ph_request_curl(request), CURLOPT_USERNAME, user);
        curl_easy_setopt(ph_request_curl(request), CURLOPT_PASSWORD, client->password);
    }
}

static void set_certificates(const ph_clickhouse_settings *settings, CURL *curl)
{
    if (settings->ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, settings->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
        curl_easy_setopt(curl, CURLOPT_SSL_CTX_FUNCTION, NULL); /* which sets the system's roots */
    }
    curl_easy_setopt(curl, CURLOPT_SSLCERT, settings->cert_file);
    curl_easy_setopt(curl, CURLOPT_SSLKEY, settings->key_file);
    curl_easy_setopt(curl, CURLOPT_KEYPASSWD, ""); /* else OpenSSL asks at the terminal */
}

ph_request *job_request(job *self)
{
    const ph_clickhouse *client = self->client;
    const char *parameters = self->parameters.size ? ph_buf_text(&self->parameters) + 1 : "";
    char *url = ph_format("%s/?%s", client->settings.url, parameters);
    self->request = ph_request_new(client->http, url);
    free(url);
    self->parameters.size = self->settings.size = 0;
    self->headers = (reply_headers){0};
    self->rows = NULL;

    CURL *curl = ph_request_curl(self->request);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, read_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, self);
    curl_easy_setopt(curl, CURLOPT_MAXAGE_CONN, client->idle_seconds);
    curl_easy_setopt(curl, CURLOPT_FORBID_REUSE, (long)(self->route.state == ROUTE_LEAVING));
    authenticate(client, self->request);
    set_certificates(&client->settings, curl);
    return self->request;
}

ph_request *job_query(job *self, ph_buf *sql)
{
    ph_request *request = job_request(self);
    sql_make_unique(sql);
    curl_easy_setopt(ph_request_curl(request), CURLOPT_COPYPOSTFIELDS, ph_buf_text(sql));
    ph_request_header(request, "Content-Type", "text/plain");
    ph_buf_done(sql);
    return request;
}

/* Its file may have been rotated. If that cannot be read, the server's error stands. */
static void read_password_again(ph_clickhouse *client)
{
    ph_error error;
    char *password = client->settings.read_password(client->settings.password_source, &error);
    if (!password)
        return;
    if (strcmp(password, client->password) != 0)
        ph_info("the password has changed; using the new one",
                PH_TEXT("user", client->settings.username));
    free(client->password);
    client->password = password;
}

static void on_response(void *context, const ph_response *response)
{
    job *self = context;
    const ph_table *table = self->table;
    server_reply reply = {
        .http = *response,
        .headers = self->headers,
        .rows = self->rows && self->rows->count ? self->rows : NULL,
        .url = self->client->settings.url,
        .database = table->settings.database,
        .table = table->settings.name,
        .if_missing = table->if_missing,
        .should_be_signed = self->client->server.signs_replies,
        .is_distributed = table_engine_is(table, "Distributed"),
        .has_view_into_shards = table->path.has_shards && table->path.is_fully_known &&
                                !table_engine_is(table, "Distributed"),
        .may_reach_shards = table->path.has_shards || !table->path.is_fully_known,
    };
    self->request = NULL;
    route_note_reply(&self->route, reply_server(&reply));
    server_set_add(&self->client->servers, self->route.server);
    if (has_timed_out(response) && self->timeout <= client_query_timeout(self->client))
        client_note_timeout(self->client, self->timeout);
    if (response->status != 200) /* the server may have been replaced */
        self->client->capabilities_expire = 0;
    if (reply_code(&reply) == CODE_AUTHENTICATION_FAILED || response->status == 401)
        read_password_again(self->client);
    ph_buf culprits = {0};
    if (reply.rows && reply_code(&reply)) {
        add_culprits(&culprits, table, reply_code(&reply), response->body);
        reply.culprits = ph_buf_text(&culprits);
    }
    self->answered(self, &reply);
    ph_buf_done(&culprits);
}

void job_send(job *self, ph_ms timeout, answered_fn *answered)
{
    self->answered = answered;
    self->timeout = timeout;
    ph_request_send(self->request, timeout, on_response, self);
}

bool job_try_other_server(job *self)
{
    return route_try_other_server(&self->route, &self->client->servers);
}

static void on_turn_taken(job *self, const server_reply *reply)
{
    (void)reply;
    job_free(self);
}

void job_shift_turns(ph_table *table)
{
    for (const job *each = table->client->jobs; each; each = each->next)
        if (each->answered == on_turn_taken)
            return;
    if (ph_random_seed() & 1)
        return;
    job *self = job_new(sizeof *self, table);
    ph_buf sql = {0};
    ph_sql_add(&sql, "SELECT 1");
    job_query(self, &sql);
    job_send(self, client_query_timeout(table->client), on_turn_taken);
}
