/* ${NAME} in a value. */
#include "settings.h"

#include <ctype.h>
#include <stdlib.h>

/* The name in the ${NAME} at `at`; empty if it is malformed. */
static ph_str variable_name(const char *at)
{
    ph_str name = {at + 2, 0};
    while (isalnum((unsigned char)name.data[name.size]) || name.data[name.size] == '_')
        name.size++;
    return name.data[name.size] == '}' ? name : (ph_str){0};
}

static bool add_variable(ph_buf *out, ph_str name, bool may_show, ph_error *error)
{
    if (name.size == 0)
        return ph_fail(error, "${ must begin a ${NAME}; write $${ for a literal ${");
    char *terminated = ph_str_copy(name);
    const char *value = getenv(terminated);
    if (value)
        ph_buf_add_str(out, ph_str_of(value));
    else if (strcmp(terminated, "CREDENTIALS_DIRECTORY") == 0)
        ph_fail(error, "CREDENTIALS_DIRECTORY is not set, as it is under systemd; begin the "
                       "command with `sudo CREDENTIALS_DIRECTORY=/etc/pubhouse`");
    else if (may_show)
        ph_fail(error, "the environment variable %s is not set", terminated);
    else
        ph_fail(error, "an environment variable in it is not set; write $${ for a literal ${");
    free(terminated);
    return value != NULL;
}

char *expand_environment(const char *text, bool secret, ph_error *error)
{
    ph_buf out = {0};
    for (const char *at = text; *at;) {
        if (strncmp(at, "$${", 3) == 0) {
            ph_buf_add_str(&out, PH_STR("${"));
            at += 3;
        } else if (strncmp(at, "${", 2) == 0) {
            ph_str name = variable_name(at);
            size_t size = name.size + strlen("${}");
            /* Amid other text, what looks like a variable may be a part of the secret itself. */
            if (!add_variable(&out, name, !secret || size == strlen(text), error)) {
                ph_buf_done(&out);
                return NULL;
            }
            at += size;
        } else {
            ph_buf_add(&out, at++, 1);
        }
    }
    return ph_buf_text(&out);
}
