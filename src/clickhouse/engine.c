#include "internal.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

bool engine_is(const ph_table *table, const char *family)
{
    return strncmp(table->engine, family, strlen(family)) == 0;
}

/* A window that is set for the whole server cannot be seen with the INSERT grant alone. */
bool engine_deduplicates(const ph_table *table)
{
    bool by_default = engine_is(table, "Replicated") || engine_is(table, "Shared");
    const char *setting = by_default ? " replicated_deduplication_window = "
                                     : " non_replicated_deduplication_window = ";
    const char *window = strstr(table->engine_full, setting);
    if (!window)
        return by_default;
    window += strlen(setting);
    return window[*window == '\''] != '0';
}

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_';
}

/* Moves past one token. If that is a name, it is left in `name`. */
static const char *next_token(const char *at, ph_buf *name)
{
    name->size = 0;
    char quote = *at;
    if (quote == '\'' || quote == '`') {
        for (at++; *at && *at != quote; at++) {
            at += *at == '\\' && at[1];
            if (quote == '`')
                ph_buf_add(name, at, 1);
        }
        return at + (*at != '\0');
    }
    for (; is_word_byte(*at); at++)
        ph_buf_add(name, at, 1);
    return name->size ? at : at + 1;
}

static bool varies_between_calls(const char *function)
{
    static const char *const beginnings[] = {
        "rand",           "generate",  "now",   "today",        "yesterday",   "current",
        "UTCTimestamp",   "rowNumber", "block", "hostName",     "serverUUID",  "queryID",
        "initialQueryID", "uptime",    "fuzz",  "arrayShuffle", "arrayRandom",
    };
    for (size_t i = 0; i < PH_COUNT(beginnings); i++)
        if (strncasecmp(function, beginnings[i], strlen(beginnings[i])) == 0)
            return true;
    return false;
}

/* Through the expressions of the columns that it names, too. */
static bool can_vary(const char *expression, const ph_schema *schema, unsigned depth)
{
    if (depth > 8)
        return true;
    bool varies = false;
    ph_buf name = {0};
    for (const char *at = expression; *at && !varies;) {
        at = next_token(at, &name);
        const ph_column *column = ph_schema_find(schema, ph_buf_text(&name));
        if (*at == '(')
            varies = varies_between_calls(name.data);
        else if (column)
            varies = can_vary(column->expression, schema, depth + 1);
    }
    ph_buf_done(&name);
    return varies;
}

bool engine_shards_at_random(const ph_table *table)
{
    return engine_is(table, "Distributed") && can_vary(table->engine_full, &table->facts.schema, 0);
}
