/* Takes a sink's batches through their tries: it acts on each answer as the retry policy says. */
#pragma once

#include "attempt.h"
#include "set_aside.h"

struct writer_settings {
    unsigned max_retries;
    unsigned timeout_seconds;
    size_t max_rows; /* of one write */
};

struct writer {
    struct writer_settings settings;
    struct attempt_context context;

    struct batch *pending; /* that have not been started */
    struct set_aside aside;
    ph_ms last_success;  /* when the latest write that succeeded was sent */
    ph_ms next_probe_at; /* in an outage */
    ph_ms outage_ended_at;
    /* Fewer rows for a while, after a batch was too slow. */
    struct {
        size_t rows;
        ph_ms until;
    } slow_limit;

    uint64_t rows_stored, writes, retries;
};

void writer_init(struct writer *writer, const struct writer_settings *settings,
                 const struct attempt_context *context);
void writer_done(struct writer *writer, ph_budget *budget);

/* The most rows that a new batch may have. */
size_t writer_row_limit(const struct writer *writer);
/* Makes pending batches of all of `rows`, in front of the others. */
void writer_add(struct writer *writer, struct queue *rows);

/* Takes a started batch as far as it can go. Returns when it can go further. */
ph_ms writer_advance(struct writer *writer, struct batch *batch);
/* Tries one of the rows that are set aside, if that is due. */
ph_ms writer_step(struct writer *writer);
