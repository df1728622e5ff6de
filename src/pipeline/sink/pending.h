/* A sink's batches that have not been started, and its rows that are set aside. */
#pragma once

#include "destination.h"
#include "set_aside.h"

struct pending {
    struct destination *destination;
    uint64_t *random;
    size_t max_rows; /* of one write */

    struct batch *batches; /* each may be a series; see split.h */
    struct set_aside aside;
    /* Fewer rows for a while, after a batch was too slow. */
    struct {
        size_t rows;
        ph_ms until;
    } slow_limit;
};

void pending_init(struct pending *pending, struct destination *destination, size_t max_rows,
                  uint64_t *random);
void pending_done(struct pending *pending, ph_budget *budget);

/* The most rows that a write may have. */
size_t pending_row_limit(const struct pending *pending);
/* `took` is the time of its latest try. */
void pending_note_slow_batch(struct pending *pending, size_t rows, ph_ms took);
bool pending_has_had_slow_batch(const struct pending *pending);

void pending_add_in_front(struct pending *pending, struct batch *batches);
/* Makes batches of all of `rows`, in front of the others. `part_rows` is as in a batch. */
void pending_add_rows(struct pending *pending, struct queue *rows, size_t part_rows);
/* The first batch, of which there must be one. */
struct batch *pending_take(struct pending *pending);

/* A write that was sent at this time has succeeded, which may end the wait of rows set aside. */
void pending_note_success(struct pending *pending, ph_ms sent_at);
/* Tries one of the rows that are set aside, if that is due. */
ph_ms pending_step(struct pending *pending);
