/* Takes a batch through its states: the checks, the write, its answer, and the waits and probes
 * that follow a failure. */
#pragma once

#include "recovery.h"

struct writer_settings {
    unsigned max_retries;
    unsigned timeout_seconds;
    size_t max_rows; /* of one write */
};

/* It points into itself, so it must stay in place. */
struct writer {
    struct writer_settings settings;
    struct sink_context context;
    struct pending pending;
    struct recovery recovery;
    struct connection_user connections;

    /* In an outage the batches share their probes. */
    ph_ms next_probe_at;
    ph_ms outage_ended_at;

    uint64_t rows_stored, writes;
};

void writer_init(struct writer *writer, const struct writer_settings *settings,
                 const struct sink_context *context);

/* Takes a started batch as far as it can go. Returns when it can go further. */
ph_ms writer_advance(struct writer *writer, struct batch *batch);
