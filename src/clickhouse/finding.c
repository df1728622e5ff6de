#include "finding.h"

#include <stdio.h>

void review_report(review *r, ph_log_level level, const char *format, ...)
{
    ph_error problem;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem.text, sizeof problem.text, format, arguments);
    va_end(arguments);
    r->findings->found(r->findings->context, level, problem.text, ph_buf_text(&r->fix));
    ph_buf_done(&r->fix);
    r->has_error |= level == PH_LOG_ERROR;
}

void fix_grant(review *r, const char *grant)
{
    ph_buf_printf(&r->fix, "GRANT %s TO ", grant);
    ph_sql_add_name(&r->fix, r->table->client->settings.username);
    ph_sql_add(&r->fix, ";");
}

/* Without ON CLUSTER, which needs Keeper. */
void fix_alter_store(review *r, const char *action)
{
    const catalog_entry *store = r->table->path.store;
    if (r->fix.size)
        ph_sql_add(&r->fix, " ");
    else if (*store->cluster)
        ph_sql_add(&r->fix, "on each shard: ");
    ph_sql_add(&r->fix, "ALTER TABLE ");
    if (*store->database)
        ph_sql_add_table(&r->fix, store->database, store->name);
    else
        ph_sql_add_name(&r->fix, store->name);
    ph_buf_printf(&r->fix, " %s;", action);
}
