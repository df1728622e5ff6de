/* Describes a table in up to three steps: the server's capabilities, if they have expired; the
 * definitions of the tables on its write path, a level at a time; and the columns. Those come last,
 * so that an ALTER in between shows at the next look. The table's info changes only when all have
 * succeeded. Then a probe may decide how defaults are sent. */
#pragma once

#include "columns.h"
#include "insert.h"

/* Why the server has refused PH_DEFAULTS_FLAGGED. */
struct flags_refusal {
    ph_error error; /* empty if it has not */
    bool lacks_grant;
};

/* What one description of a table leaves for the next. All zero at first. */
struct describe_state {
    struct agreed_columns agreed;
    uint64_t known_renames;
    struct flags_refusal flags_refusal;
};

void describe_state_done(struct describe_state *state);

/* The port's `describe`. */
void describe_run(struct table *table, struct describe_state *state, struct insert_state *inserts,
                  ph_ms unconfirmed_since, ph_described_fn *done, void *context);
