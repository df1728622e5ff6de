#include "job.h"

static void describe(void *table, ph_ms unconfirmed_since, ph_described_fn *done, void *caller)
{
    ph_table_describe(table, unconfirmed_since, done, caller);
}

static void look(void *table, bool seeks_other_server, ph_outcome_fn *done, void *caller)
{
    ph_table_look(table, seeks_other_server, done, caller);
}

static void insert(void *table, const ph_insert *request, ph_outcome_fn *done, void *caller)
{
    ph_table_insert(table, request, done, caller);
}

static void look_up(void *table, const ph_lookup *request, ph_outcome_fn *done, void *caller)
{
    ph_table_look_up(table, request, done, caller);
}

static void search(void *table, const ph_search *request, ph_outcome_fn *done, void *caller)
{
    ph_table_search(table, request, done, caller);
}

static void try_views(void *table, const ph_insert *rows, ph_outcome_fn *done, void *caller)
{
    ph_table_try_views(table, rows, done, caller);
}

static void cancel(void *table)
{
    ph_table_cancel(table);
}

ph_table_port ph_table_port_of(ph_table *table)
{
    return (ph_table_port){table, describe, look, insert, look_up, search, try_views, cancel};
}

static void relay(void *context, ph_log_level level, const char *problem, const char *fix)
{
    const ph_review *review = context;
    ph_report(review->reporter, &(ph_finding){level, review->subject, problem, fix});
}

#define FINDINGS (&(ph_findings){(void *)review, relay})

bool ph_review_losses(const ph_review *review, const ph_row_layout *layout)
{
    return ph_table_review(review->table, layout, review->key, FINDINGS);
}

void ph_review_repeats(const ph_review *review)
{
    ph_table_review_repeats(review->table, review->key, FINDINGS);
}

bool ph_review_key_columns(const ph_review *review)
{
    return ph_table_can_look_up(review->table, review->key, FINDINGS);
}

void ph_review_last_lookup(const ph_review *review)
{
    ph_table_review_lookup(review->table, review->key, FINDINGS);
}

struct review_copy {
    job job;
    ph_review review;
    ph_findings findings;
};

static const ph_findings *keep(const ph_review *review)
{
    struct review_copy *copy = job_new(sizeof *copy, review->table);
    copy->review = *review;
    copy->findings = (ph_findings){&copy->review, relay};
    return &copy->findings;
}

void ph_review_views(const ph_review *review, ph_outcome_fn *done, void *context)
{
    ph_table_review_views(review->table, keep(review), done, context);
}

void ph_review_mutations(const ph_review *review, ph_outcome_fn *done, void *context)
{
    ph_table_review_mutations(review->table, keep(review), done, context);
}
