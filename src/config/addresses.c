/* Values that say where something is: URLs, hosts and Pub/Sub's resource names. */
#include "settings.h"

#include <curl/curl.h>
#include <regex.h>
#include <stdlib.h>
#include <strings.h>

#define HOST "([A-Za-z0-9._-]+|\\[[0-9A-Fa-f:.]+\\])"
#define PORT ":[0-9]{1,5}"
#define RESOURCE_ID "[A-Za-z0-9._~+%:-]+"

static bool matches(const char *text, const char *pattern)
{
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        abort(); /* the patterns are constants */
    bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

static char *without_final_slashes(const char *text)
{
    ph_str kept = ph_str_of(text);
    while (kept.size && text[kept.size - 1] == '/')
        kept.size--;
    return ph_str_copy(kept);
}

static const char *skip_prefix(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : text;
}

static bool check_host_and_port(const char *text, ph_error *error)
{
    CURLU *url = ph_must(curl_url());
    char *port = NULL;
    CURLUcode result = curl_url_set(url, CURLUPART_URL, text, 0);
    if (result == CURLUE_OK)
        result = curl_url_get(url, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT);

    bool good = false;
    if (result != CURLUE_OK)
        ph_fail(error, "is not a valid URL: %s", curl_url_strerror(result));
    else if (strcmp(port, "9000") == 0 || strcmp(port, "9440") == 0)
        ph_fail(error,
                "port %s is for ClickHouse's native protocol; pubhouse uses its HTTP interface, "
                "usually on 8123, or 8443 with TLS",
                port);
    else
        good = true;
    curl_free(port);
    curl_url_cleanup(url);
    return good;
}

/* No error shows the URL, since a password may have been put in it. */
bool read_url(const setting *self, const char *text, void *field, ph_error *error)
{
    (void)self;
    const char *rest = skip_prefix(text, "https://");
    bool secure = rest != text;
    if (!secure)
        rest = skip_prefix(text, "http://");
    if (rest == text || *rest == '/')
        return ph_fail(error, "must have the form http://HOST:8123 or https://HOST:8443");
    if (strchr(rest, '@'))
        return ph_fail(error, "must not hold a user or a password; they go in clickHouseUsername "
                              "and clickHousePassword");
    if (strpbrk(rest, "?#"))
        return ph_fail(error, "must not have a query or a fragment; the database goes in "
                              "clickHouseDatabase, and server settings in clickHouseSettings");
    if (!check_host_and_port(text, error))
        return false;
    char *trimmed = without_final_slashes(rest);
    *(char **)field = ph_format("%s://%s", secure ? "https" : "http", trimmed);
    free(trimmed);
    return true;
}

static bool read_resource(const char *text, const char *pattern, const char *form, char **field,
                          ph_error *error)
{
    *field = without_final_slashes(text);
    return matches(*field, pattern) || fail_value(error, text, "of the form %s", form);
}

bool read_subscription(const setting *self, const char *text, void *field, ph_error *error)
{
    return read_resource(text, "^projects/" RESOURCE_ID "/subscriptions/" RESOURCE_ID "$",
                         self->kind->placeholder, field, error);
}

bool read_topic(const setting *self, const char *text, void *field, ph_error *error)
{
    return read_resource(text, "^projects/" RESOURCE_ID "/topics/" RESOURCE_ID "$",
                         self->kind->placeholder, field, error);
}

static bool is_address(const char *text, long lowest_port)
{
    if (!matches(text, "^" HOST PORT "$"))
        return false;
    long port = strtol(strrchr(text, ':') + 1, NULL, 10);
    return port >= lowest_port && port <= UINT16_MAX;
}

/* Google's documents give an endpoint as a URL, or as a bare host, just as often. */
bool read_endpoint(const setting *self, const char *text, void *field, ph_error *error)
{
    (void)self;
    char *given = without_final_slashes(skip_prefix(text, "https://"));
    char *address = ph_format("%s%s", given, matches(given, "^" HOST "$") ? ":443" : "");
    free(given);
    *(char **)field = address;
    return is_address(address, 1) ||
           ph_fail(error, "must have the form HOST:PORT, and is always reached over TLS; for an "
                          "emulator, set PUBSUB_EMULATOR_HOST");
}

bool read_listener(const setting *self, const char *text, void *field, ph_error *error)
{
    (void)self;
    bool on;
    if (parse_switch(text, &on) && !on)
        return true;
    char *address = ph_format("%s%s", text[0] == ':' ? "0.0.0.0" : "", text);
    *(char **)field = address;
    return is_address(address, 0) ||
           fail_value(error, text, "of the form HOST:PORT, such as 127.0.0.1:9464 or [::]:9464");
}
