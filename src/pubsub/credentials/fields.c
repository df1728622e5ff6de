/* Reading JSON that holds secrets. */
#include "flow.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

ph_str ph_trim_file(ph_str text)
{
    const ph_str mark = PH_STR("\xef\xbb\xbf");
    if (text.size >= mark.size && memcmp(text.data, mark.data, mark.size) == 0)
        text = (ph_str){text.data + mark.size, text.size - mark.size};
    while (text.size > 0 && isspace((uint8_t)text.data[0]))
        text.data++, text.size--;
    while (text.size > 0 && isspace((uint8_t)text.data[text.size - 1]))
        text.size--;
    return text;
}

bool ph_is_word(const char *text)
{
    while (isgraph((uint8_t)*text))
        text++;
    return *text == '\0';
}

json_t *ph_parse_object(ph_str text, ph_error *error)
{
    text = ph_trim_file(text);
    if (text.size == 0) {
        ph_fail(error, "it is empty");
        return NULL;
    }
    json_error_t problem; /* its text quotes the input, so only its code and place are used */
    json_t *value = json_loadb(text.data, text.size, JSON_DECODE_ANY, &problem);
    if (json_is_object(value))
        return value;
    if (value)
        ph_fail(error, "it is not a JSON object");
    else if (json_error_code(&problem) == json_error_invalid_utf8)
        ph_fail(error, "it is not JSON in UTF-8");
    else
        ph_fail(error, "it is not valid JSON (line %d, column %d)", problem.line, problem.column);
    json_decref(value);
    return NULL;
}

const char *ph_field_text(const json_t *fields, const char *name)
{
    const char *text = json_string_value(json_object_get(fields, name));
    return text && *text ? text : NULL;
}

double ph_field_number(const json_t *fields, const char *name, double otherwise)
{
    const json_t *value = json_object_get(fields, name);
    if (!value || json_is_null(value))
        return otherwise;
    if (!json_is_string(value))
        return json_number_value(value);
    char *end;
    long number = strtol(json_string_value(value), &end, 10);
    return *end ? 0 : (double)number;
}

const char *ph_foreign_universe(const json_t *fields)
{
    const char *domain = ph_field_text(fields, "universe_domain");
    return domain && strcasecmp(domain, "googleapis.com") != 0 ? domain : NULL;
}

bool ph_require_text(const json_t *fields, const char *name, ph_error *error)
{
    if (ph_field_text(fields, name))
        return true;
    return ph_fail(error, "%s is %s", name,
                   json_object_get(fields, name) ? "empty or not a string" : "missing");
}

bool ph_require_url(const json_t *fields, const char *name, ph_error *error)
{
    if (!ph_require_text(fields, name, error))
        return false;
    /* Without a scheme libcurl would guess, and send the secrets in the clear. */
    const char *url = ph_field_text(fields, name);
    return strncasecmp(url, "https://", 8) == 0 || strncasecmp(url, "http://", 7) == 0 ||
           ph_fail(error, "%s is not an http or https URL", name);
}
