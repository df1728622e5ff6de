/* The dead letters of a replay: which are taken, and what becomes of each once the pipeline has
 * finished with it. */
#pragma once

#include "commands.h"
#include "error_groups.h"
#include "pubhouse/pipeline.h"
#include "pubhouse/pipeline/dead_letter.h"
#include "replay_deleter.h"

typedef struct {
    uint64_t read;
    uint64_t of_others;
    uint64_t unmatched;
    uint64_t view_failures; /* that were left */
    uint64_t duplicates;    /* further copies of a dead letter that has a message id */
    uint64_t done_with;     /* what --delete removes */
    uint64_t replaced;      /* of those */
    cli_error_groups failing;
} replay_counts;

/* Set the first six members, leave the rest zero, and call replay_letters_init(). */
typedef struct {
    const cli_call *call;
    const char *const *tables; /* of each target, as DATABASE.TABLE */
    ph_budget *budget;
    replay_deleter *deleter; /* NULL: the table stays as it is */
    ph_pipeline *pipeline;
    bool looks_up; /* the rows that are stored already are found, and not repeated */

    ph_attribute_names read_by_routes, read_by_columns;
    struct open_letter *oldest, *newest;
    struct open_letter *current; /* the newest, as long as more copies of it may be read */
    ph_dead_letter_id last_read;
    replay_counts counts;
} replay_letters;

void replay_letters_init(replay_letters *letters);
ph_replay_port replay_letters_port(replay_letters *letters);
/* Whether the row is a copy of the one before it. */
bool replay_letters_is_copy(const replay_letters *letters, const ph_stored_dead_letter *row);
/* Counts the row, and gives it to the pipeline unless it is to be left. */
void replay_letters_take(replay_letters *letters, const ph_stored_dead_letter *row);
/* Says that reading ends before this row, which is no copy of the last. */
void replay_letters_leave(replay_letters *letters, const ph_stored_dead_letter *row);
/* Says that the last row has no more copies. Until then it is not deleted. */
void replay_letters_end_copies(replay_letters *letters);
/* The failed_at before which every dead letter has been dealt with. */
ph_ms replay_letters_done_until(const replay_letters *letters);
void replay_letters_done(replay_letters *letters);
