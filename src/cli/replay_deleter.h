/* What --delete does to the dead-letter table. It works in rounds: each inserts the replacements
 * that have been added, and only then deletes the dead letters that have been added. */
#pragma once

#include "pubhouse/clickhouse.h"
#include "pubhouse/ports/delivery.h"
#include "replay_outage.h"

typedef struct {
    ph_buf ids;  /* of ph_dead_letter_id */
    ph_buf rows; /* of ph_str, each owned */
    size_t size; /* charged to the budget */
} replay_changes;

/* Set the first three members, and leave the rest zero. */
typedef struct {
    ph_table *table;
    ph_converter *converter; /* owned; from ph_dead_letter_converter() */
    ph_budget *budget;

    replay_changes waiting;
    ph_ms waiting_since;
    replay_changes round;
    enum {
        DELETER_IDLE,
        DELETER_INSERTING,
        DELETER_DELETING,
    } state;
    bool awaits_answer;
    size_t rows_planned; /* of this round: those inserted, and those of `insert` */
    size_t ids_deleted;
    size_t ids_sent; /* in the DELETE that is under way */
    char token[48];
    ph_insert insert;

    replay_outage outage; /* once that is final, it does no more */
    uint64_t deleted;     /* dead letters, without their copies */
} replay_deleter;

/* False, with an error logged, if the table cannot take it. */
PH_MUST_CHECK bool replay_deleter_add_replacement(replay_deleter *deleter,
                                                  const ph_dead_letter *letter, ph_str trace);
void replay_deleter_add(replay_deleter *deleter, const ph_dead_letter_id *id);
/* Returns when to call it again. With `flush`, it does not wait for more to be added. */
ph_ms replay_deleter_step(replay_deleter *deleter, bool flush);
/* How many dead letters have been added and are not deleted yet. */
size_t replay_deleter_backlog(const replay_deleter *deleter);
/* No answer may come after this. */
void replay_deleter_done(replay_deleter *deleter);
