#include "values.h"

#include "pubhouse/values/time_format.h"

#include <ctype.h>
#include <curl/curl.h>
#include <regex.h>
#include <stdlib.h>

enum {
    MAX_EXCERPT_SIZE = 80,
    MAX_URLS = 16,
};
#define MAX_SIZE ((double)(SIZE_MAX / 4))

bool value_fail(ph_error *error, const char *text, const char *expected, ...)
{
    char wanted[sizeof error->text];
    va_list arguments;
    va_start(arguments, expected);
    vsnprintf(wanted, sizeof wanted, expected, arguments);
    va_end(arguments);
    /* A mistyped line that is indented runs on from this value, and may be the password's. */
    const char *run_on = strcasestr(text, "password");
    size_t showable = run_on ? (size_t)(run_on - text) : MAX_EXCERPT_SIZE;
    ph_str excerpt = ph_str_cut(ph_str_of(text), PH_MIN(showable, MAX_EXCERPT_SIZE));
    return ph_fail(error, "\"%.*s%s\" is not %s", (int)excerpt.size, text,
                   text[excerpt.size] ? "..." : "", wanted);
}

void value_trim(char *text)
{
    size_t start = strspn(text, " \t\r\n");
    size_t end = strlen(text);
    while (end > start && isspace((unsigned char)text[end - 1]))
        end--;
    memmove(text, text + start, end - start);
    text[end - start] = '\0';
}

static bool read_text(const struct setting *self, const char *text, void *field, ph_error *error)
{
    (void)self;
    (void)error;
    free(*(char **)field); /* a route starts with what it inherits */
    *(char **)field = ph_strdup(text);
    return true;
}

/* ---- Numbers ---- */

/* Decimal, also as YAML writers spell it: +7, 1_000, 30.0. */
static bool parse_whole(const char *text, unsigned min, unsigned max, unsigned *value)
{
    text += *text == '+';
    if (!isdigit((unsigned char)*text))
        return false;
    uint64_t sum = 0;
    for (; sum <= max && (isdigit((unsigned char)*text) || *text == '_'); text++)
        if (*text != '_')
            sum = sum * 10 + (uint64_t)(*text - '0');
    if (sum < min || sum > max || (*text && strcmp(text, ".0") != 0))
        return false;
    *value = (unsigned)sum;
    return true;
}

static bool read_number(const struct setting *self, const char *text, void *field, ph_error *error)
{
    return parse_whole(text, self->min, self->max, field) ||
           value_fail(error, text, "a whole number from %u to %u", self->min, self->max);
}

static bool read_quorum(const struct setting *self, const char *text, void *field, ph_error *error)
{
    unsigned replicas;
    if (strcasecmp(text, "auto") == 0)
        *(char **)field = ph_strdup("auto");
    else if (parse_whole(text, self->min, self->max, &replicas))
        *(char **)field = ph_format("%u", replicas);
    else
        return value_fail(error, text, "a number of replicas, or auto");
    return true;
}

static double bytes_in(const char *unit)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
    for (size_t i = 0; i < PH_COUNT(units); i++)
        if (strcasecmp(unit, units[i]) == 0)
            return (double)((size_t)1 << (10 * i));
    return *unit ? 0 : 1;
}

static bool read_size(const struct setting *self, const char *text, void *field, ph_error *error)
{
    char *end;
    double number = strtod(text, &end);
    bool is_decimal = end > text && end == text + strspn(text, "0123456789.");
    double unit = bytes_in(end + strspn(end, " \t"));
    if (!is_decimal || unit == 0)
        return value_fail(error, text, "a size in bytes, KiB, MiB or GiB, such as 128MiB");
    if (number * unit < self->min)
        return value_fail(error, text, "enough: the least is %zuMiB", self->min / PH_MIB);
    if (number * unit > MAX_SIZE)
        return value_fail(error, text, "a size that memory can have");
    *(size_t *)field = (size_t)(number * unit);
    return true;
}

/* ---- Words and patterns ---- */

bool value_parse_switch(const char *text, bool *value)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < PH_COUNT(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *value = i % 2;
            return true;
        }
    }
    return false;
}

static bool read_switch(const struct setting *self, const char *text, void *field, ph_error *error)
{
    (void)self;
    return value_parse_switch(text, field) || value_fail(error, text, "true or false");
}

/* A switch, or SQL. */
static bool read_definition(const struct setting *self, const char *text, void *field,
                            ph_error *error)
{
    bool is_on;
    if (!value_parse_switch(text, &is_on))
        return strpbrk(text, " \t\n=(") ? read_text(self, text, field, error)
                                        : value_fail(error, text,
                                                     "true, false, or what follows the name in "
                                                     "CREATE TABLE, such as `AS template`");
    free(*(char **)field);
    *(char **)field = is_on ? ph_strdup(PH_STANDARD_TABLE) : NULL;
    return true;
}

static bool read_choice(const struct setting *self, const char *text, void *field, ph_error *error)
{
    _Static_assert(sizeof(ph_log_level) == sizeof(unsigned), "enums are stored as unsigned");
    for (unsigned i = 0; self->choices[i]; i++) {
        if (strcasecmp(text, self->choices[i]) == 0) {
            memcpy(field, &(unsigned){self->min + i}, sizeof(unsigned));
            return true;
        }
    }
    ph_buf list = {0};
    for (size_t i = 0; self->choices[i]; i++) {
        ph_buf_separate(&list, ", ");
        ph_buf_add_text(&list, self->choices[i]);
    }
    value_fail(error, text, "one of %s", ph_buf_text(&list));
    ph_buf_done(&list);
    return false;
}

static bool read_zone(const struct setting *self, const char *text, void *field, ph_error *error)
{
    if (strcasecmp(text, PH_SERVER_ZONE) == 0)
        return read_text(self, PH_SERVER_ZONE, field, error);
    if (strcasecmp(text, "UTC") == 0)
        return read_text(self, "UTC", field, error);
    if (!isalpha((unsigned char)*text))
        return value_fail(error, text, "the name of a zone, such as Europe/Paris, or server");
    return read_text(self, text, field, error);
}

/* Adds one format to the column's. */
static bool read_time_format(const struct setting *self, const char *text, void *field,
                             ph_error *error)
{
    (void)self;
    bool is_usual = strcasecmp(text, PH_USUAL_FORMS) == 0;
    if (!is_usual && !strchr(text, '%'))
        return value_fail(error, text,
                          "a strptime pattern, such as '%%d.%%m.%%Y %%H:%%M:%%S', or auto");
    ph_error why; /* the column's type is not known yet, so a pattern for a Time passes too */
    if (!is_usual && !ph_time_format_check(text, false, &why) &&
        !ph_time_format_check(text, true, &why))
        return ph_fail(error, "the pattern %s", why.text);
    ph_add_time_format(field, is_usual ? PH_USUAL_FORMS : text);
    return true;
}

/* Adds one pointer to the list. */
static bool read_records_at(const struct setting *self, const char *text, void *field,
                            ph_error *error)
{
    (void)self;
    ph_payload_settings *payload = field;
    size_t count = payload->records_at_count;
    if (*text && !ph_is_pointer(text))
        return value_fail(error, text, "a JSON Pointer such as /batch%s",
                          *text == '[' ? "; a list goes in the file, without quotes" : "");
    if (count && !*payload->records_at[count - 1])
        return ph_fail(error, "'' is the value itself, so no pointer can follow it");
    PH_APPEND(payload->records_at, payload->records_at_count, ph_strdup(text));
    return true;
}

/* ---- Where something is: URLs, hosts and Pub/Sub's resource names ---- */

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
    return ph_starts_with_any_case(text, prefix) ? text + strlen(prefix) : text;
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
static bool add_url(ph_urls *list, const char *text, ph_error *error)
{
    if (list->count == MAX_URLS)
        return ph_fail(error, "takes at most %d servers", MAX_URLS);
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
    PH_APPEND(list->urls, list->count, ph_format("%s://%s", secure ? "https" : "http", trimmed));
    free(trimmed);
    for (size_t i = 0; i + 1 < list->count; i++)
        if (strcmp(list->urls[i], list->urls[list->count - 1]) == 0)
            return ph_fail(error, "has the same URL in places %zu and %zu", i + 1, list->count);
    return true;
}

static bool read_urls(const struct setting *self, const char *text, void *field, ph_error *error)
{
    (void)self;
    static const char separators[] = ", \t\r\n";
    bool is_good = true;
    do {
        char *url = ph_str_copy((ph_str){text, strcspn(text, ",")});
        text += strlen(url);
        text += strspn(text, separators);
        value_trim(url);
        is_good = add_url(field, url, error);
        free(url);
    } while (is_good && *text);
    return is_good;
}

static bool read_resource(const char *text, const char *pattern, const char *form, char **field,
                          ph_error *error)
{
    *field = without_final_slashes(text);
    return matches(*field, pattern) || value_fail(error, text, "of the form %s", form);
}

static bool read_subscription(const struct setting *self, const char *text, void *field,
                              ph_error *error)
{
    return read_resource(text, "^projects/" RESOURCE_ID "/subscriptions/" RESOURCE_ID "$",
                         self->kind->placeholder, field, error);
}

static bool read_topic(const struct setting *self, const char *text, void *field, ph_error *error)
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
static bool read_endpoint(const struct setting *self, const char *text, void *field,
                          ph_error *error)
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

static bool read_listener(const struct setting *self, const char *text, void *field,
                          ph_error *error)
{
    (void)self;
    bool on;
    if (value_parse_switch(text, &on) && !on)
        return true;
    char *address = ph_format("%s%s", text[0] == ':' ? "0.0.0.0" : "", text);
    *(char **)field = address;
    return is_address(address, 0) ||
           value_fail(error, text, "of the form HOST:PORT, such as 127.0.0.1:9464 or [::]:9464");
}

/* ---- The kinds ---- */

const struct value_kind value_name = {
    .read = read_text, .placeholder = "NAME", .owns_text = true, .verbatim = true};
const struct value_kind value_secret = {
    .read = read_text,
    .placeholder = "TEXT",
    .owns_text = true,
    .verbatim = true,
    .may_be_empty = true,
    .secret = true,
};
const struct value_kind value_constant = {
    .read = read_text, .verbatim = true, .may_be_empty = true};
const struct value_kind value_zone = {.read = read_zone, .placeholder = "ZONE|server"};
const struct value_kind value_time_format = {
    .read = read_time_format, .verbatim = true, .advice_on_null_item = "take it out"};
const struct value_kind value_records_at = {
    .read = read_records_at,
    .placeholder = "POINTER",
    .verbatim = true,
    .may_be_empty = true,
    .advice_on_null_item = "write '' for the empty pointer",
};
const struct value_kind value_type_name = {
    .read = read_text, .placeholder = "NAME", .owns_text = true};
const struct value_kind value_file = {.read = read_text, .placeholder = "FILE", .owns_text = true};
const struct value_kind value_urls = {
    .read = read_urls, .placeholder = "URL[,URL]...", .advice_on_null_item = "take it out"};
const struct value_kind value_subscription = {
    .read = read_subscription, .placeholder = "projects/P/subscriptions/S", .owns_text = true};
const struct value_kind value_topic = {
    .read = read_topic, .placeholder = "projects/P/topics/T", .owns_text = true};
const struct value_kind value_endpoint = {
    .read = read_endpoint, .placeholder = "HOST:PORT", .owns_text = true};
const struct value_kind value_listener = {
    .read = read_listener, .placeholder = "HOST:PORT", .owns_text = true};
const struct value_kind value_quorum = {
    .read = read_quorum, .placeholder = "N|auto", .owns_text = true};
const struct value_kind value_number = {.read = read_number, .placeholder = "N"};
const struct value_kind value_size = {.read = read_size, .placeholder = "SIZE"};
const struct value_kind value_switch = {.read = read_switch, .placeholder = "true|false"};
const struct value_kind value_definition = {
    .read = read_definition, .placeholder = "true|false|SQL", .owns_text = true};
const struct value_kind value_choice = {.read = read_choice};
const struct value_kind value_mapping = {.placeholder = "a mapping"};
const struct value_kind value_list = {.placeholder = "a list"};
