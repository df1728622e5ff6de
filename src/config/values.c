/* Numbers, sizes, switches and the other small kinds of value. */
#include "settings.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

enum {
    MAX_EXCERPT_SIZE = 80
};
#define MAX_SIZE ((double)(SIZE_MAX / 4))

bool fail_value(ph_error *error, const char *text, const char *expected, ...)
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

bool read_text(const setting *self, const char *text, void *field, ph_error *error)
{
    (void)self;
    (void)error;
    free(*(char **)field); /* a route starts with what it inherits */
    *(char **)field = ph_strdup(text);
    return true;
}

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

bool read_number(const setting *self, const char *text, void *field, ph_error *error)
{
    return parse_whole(text, self->min, self->max, field) ||
           fail_value(error, text, "a whole number from %u to %u", self->min, self->max);
}

bool read_quorum(const setting *self, const char *text, void *field, ph_error *error)
{
    unsigned replicas;
    if (strcasecmp(text, "auto") == 0)
        *(char **)field = ph_strdup("auto");
    else if (parse_whole(text, self->min, self->max, &replicas))
        *(char **)field = ph_format("%u", replicas);
    else
        return fail_value(error, text, "a number of replicas, or auto");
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

bool read_size(const setting *self, const char *text, void *field, ph_error *error)
{
    char *end;
    double number = strtod(text, &end);
    bool is_decimal = end > text && end == text + strspn(text, "0123456789.");
    double unit = bytes_in(end + strspn(end, " \t"));
    if (!is_decimal || unit == 0)
        return fail_value(error, text, "a size in bytes, KiB, MiB or GiB, such as 128MiB");
    if (number * unit < self->min)
        return fail_value(error, text, "enough: the least is %zuMiB", self->min / PH_MIB);
    if (number * unit > MAX_SIZE)
        return fail_value(error, text, "a size that memory can have");
    *(size_t *)field = (size_t)(number * unit);
    return true;
}

bool parse_switch(const char *text, bool *value)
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

bool read_switch(const setting *self, const char *text, void *field, ph_error *error)
{
    (void)self;
    return parse_switch(text, field) || fail_value(error, text, "true or false");
}

bool read_choice(const setting *self, const char *text, void *field, ph_error *error)
{
    _Static_assert(sizeof(ph_log_level) == sizeof(unsigned), "enums are stored as unsigned");
    for (unsigned i = 0; self->choices[i]; i++) {
        if (strcasecmp(text, self->choices[i]) == 0) {
            memcpy(field, &(unsigned){self->min + i}, sizeof(unsigned));
            return true;
        }
    }
    ph_buf list = {0};
    for (size_t i = 0; self->choices[i]; i++)
        ph_buf_printf(&list, "%s%s", i ? ", " : "", self->choices[i]);
    fail_value(error, text, "one of %s", ph_buf_text(&list));
    ph_buf_done(&list);
    return false;
}

bool read_zone(const setting *self, const char *text, void *field, ph_error *error)
{
    if (strcasecmp(text, "server") == 0)
        return read_text(self, "server", field, error);
    if (strcasecmp(text, "UTC") == 0)
        return read_text(self, "UTC", field, error);
    if (!isalpha((unsigned char)*text))
        return fail_value(error, text, "the name of a zone, such as Europe/Paris, or server");
    return read_text(self, text, field, error);
}

bool read_time_format(const setting *self, const char *text, void *field, ph_error *error)
{
    if (!strchr(text, '%'))
        return fail_value(error, text, "a strptime pattern, such as '%%d.%%m.%%Y %%H:%%M:%%S'");
    return read_text(self, text, field, error);
}

bool is_json_pointer(const char *text)
{
    for (const char *tilde = text; (tilde = strchr(tilde, '~')); tilde++)
        if (tilde[1] != '0' && tilde[1] != '1')
            return false;
    return text[0] == '/';
}

/* Adds one pointer to the list. */
bool read_records_at(const setting *self, const char *text, void *field, ph_error *error)
{
    (void)self;
    ph_payload_settings *payload = field;
    size_t count = payload->records_at_count;
    if (*text && !is_json_pointer(text))
        return fail_value(error, text, "a JSON Pointer such as /batch%s",
                          *text == '[' ? "; a list goes in the file, without quotes" : "");
    if (count && !*payload->records_at[count - 1])
        return ph_fail(error, "'' is the value itself, so no pointer can follow it");
    payload->records_at = ph_resize(payload->records_at, count + 1, sizeof(char *));
    payload->records_at[payload->records_at_count++] = ph_strdup(text);
    return true;
}
