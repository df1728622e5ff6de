#include "column_choice.h"

bool columns_agree(const server_columns *answers, size_t count, agreed_columns *agreed)
{
    server_set servers = {0};
    for (const server_columns *each = answers; each < answers + count; each++) {
        if (!ph_schema_equal(&each->schema, &answers->schema))
            return false;
        server_set_add(&servers, each->server);
    }
    ph_schema_done(&agreed->schema);
    *agreed = (agreed_columns){ph_schema_copy(&answers->schema), servers};
    return true;
}

/* It has what all had, and one of those has been altered since. */
static bool lags(const server_columns *answer, const server_columns *answers, size_t count,
                 const agreed_columns *agreed)
{
    for (const server_columns *each = answers; each < answers + count; each++)
        if (server_set_has(&agreed->servers, each->server) &&
            !ph_schema_equal(&each->schema, &agreed->schema))
            return ph_schema_equal(&answer->schema, &agreed->schema);
    return false;
}

/* A column of `own` that takes values, and that `other` lacks; or NULL. */
static const ph_column *extra_column(const ph_schema *own, const ph_schema *other)
{
    for (const ph_column *each = own->columns; each < own->columns + own->count; each++)
        if (!ph_kind_is_computed(each->kind) && !ph_schema_find(other, each->name))
            return each;
    return NULL;
}

static bool is_better(const ph_schema *a, const ph_schema *b, const ph_schema *current)
{
    if (extra_column(a, b) || extra_column(b, a))
        return !extra_column(b, a);
    if (ph_schema_narrows(a, b) != ph_schema_narrows(b, a))
        return ph_schema_narrows(a, b);
    return ph_schema_equal(a, current);
}

const server_columns *columns_choose(const server_columns *answers, size_t count,
                                     const agreed_columns *agreed, const ph_schema *current,
                                     ph_error *error)
{
    const server_columns *best = NULL;
    for (const server_columns *each = answers; each < answers + count; each++)
        if (!lags(each, answers, count, agreed) &&
            (!best || is_better(&each->schema, &best->schema, current)))
            best = each;
    for (const server_columns *each = answers; best && each < answers + count; each++) {
        const ph_column *extra = extra_column(&each->schema, &best->schema);
        if (extra && !lags(each, answers, count, agreed)) {
            ph_fail(error,
                    "the servers behind the URL have different columns, and none has them all; only"
                    " some have \"%s\"",
                    extra->name);
            return NULL;
        }
    }
    return best;
}
