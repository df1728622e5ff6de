/* Reading the dead-letter table back, and deleting from it. */
#pragma once

#include "pubhouse/clickhouse/table.h"

/* The table has no key, so a dead letter is known by its contents. Rows that are equal in all that
 * is read of them are copies of one dead letter. So reading and deleting must go by the same
 * `columns`, even if the table has got more since. */
typedef struct {
    int64_t failed_at_ns;
    char digest[16]; /* base64 */
} ph_dead_letter_id;

static inline bool ph_dead_letter_id_equal(const ph_dead_letter_id *a, const ph_dead_letter_id *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

/* A row of it, borrowed. */
typedef struct {
    ph_dead_letter_id id;
    ph_message message; /* as far as the table kept it */
    ph_str error;
    ph_str stack_trace;
} ph_stored_dead_letter;

typedef struct ph_dead_letter_reader ph_dead_letter_reader;

typedef struct {
    void *context;
    /* False: not now; it is offered again after ph_dead_letter_reader_resume(). */
    bool (*read)(void *context, const ph_stored_dead_letter *dead_letter);
    ph_outcome_fn *ended;
} ph_dead_letter_events;

/* Streams the dead letters with `since <= failed_at < until`, oldest first, and copies one after
 * the other. INT64_MIN and PH_NEVER leave the ends open. It borrows `columns`. */
ph_dead_letter_reader *ph_dead_letter_reader_new(ph_table *table, const ph_schema *columns,
                                                 ph_ms since, ph_ms until,
                                                 const ph_dead_letter_events *events);
void ph_dead_letter_reader_resume(ph_dead_letter_reader *reader);
/* After it has ended with a failure: reads on from the last row that was taken. */
void ph_dead_letter_reader_retry(ph_dead_letter_reader *reader);
void ph_dead_letter_reader_free(ph_dead_letter_reader *reader); /* before its ph_clickhouse */

/* Sets `*count` to the number that such a reader would give. */
void ph_table_count_dead_letters(ph_table *table, ph_ms since, ph_ms until, uint64_t *count,
                                 ph_outcome_fn *done, void *context);

/* Deletes as many of these dead letters as one statement takes, with all their copies, and returns
 * that number. With none, it tries whether it could. Otherwise it first raises `*found` to
 * the number of such rows that the table still has. */
size_t ph_table_delete_dead_letters(ph_table *table, const ph_schema *columns,
                                    const ph_dead_letter_id *ids, size_t count, uint64_t *found,
                                    ph_outcome_fn *done, void *context);
