/* Finds the table that a record names, and has it opened or created. Publishers choose the names,
 * so it remembers no more of them than there may be tables, and judges all others by one list of
 * the tables that there are. Like the pipeline, it does no I/O but through its port.
 *
 * A query for each name would grow with what publishers send, and its error for a missing table
 * would count against the server.
 *
 *     a name --> the list --> OPENING --> OPEN --> closed, once the table is gone
 *                   |            |
 *                   +-> fails    +--> REFUSED, for a while */
#pragma once

#include "pubhouse/ports.h"

/* What these point to must outlive the finder. */
typedef struct {
    const ph_table_name *name;
    const char *database;
    const char *dead_letter_table; /* if that is in the same database; else NULL */
    bool creates;
    bool may_replicate; /* a new table, whose path in Keeper may then hold its name */
    unsigned max_tables;
    ph_opener_port port;
} ph_finder_settings;

typedef struct {
    void *context;
    /* Returns what ph_finder_find() is to give for the table. NULL, with `error`, refuses it. */
    void *(*opened)(void *context, const ph_open_table *table, ph_error *error);
    /* The wait of ph_finder_await() is over. It may be NULL if that is not used. */
    void (*resume)(void *context, void *waiter);
} ph_finder_events;

typedef struct ph_finder ph_finder;

PH_ALLOCATES ph_finder *ph_finder_new(const ph_finder_settings *settings,
                                      const ph_finder_events *events, uint64_t seed);
void ph_finder_free(ph_finder *self); /* no answer may come after this; takes NULL */

typedef enum {
    PH_NAME_FOUND,   /* sets `table` */
    PH_NAME_REFUSED, /* fills `refusal` */
    PH_NAME_AWAITED, /* it takes further steps to tell */
} ph_name_result;

/* `name` is terminated. It is refused only by a list that was asked for after `since`. */
PH_MUST_CHECK ph_name_result ph_finder_find(ph_finder *self, ph_str name, ph_ms since, void **table,
                                            ph_refusal *refusal);
/* After PH_NAME_AWAITED. False if `waiter` was the last to wait for the same. */
bool ph_finder_await(ph_finder *self, ph_str name, ph_ms since, void *waiter);
bool ph_finder_is_busy(const ph_finder *self);

/* Events come from here. Returns when to call it again, if no answer comes before. */
ph_ms ph_finder_step(ph_finder *self, ph_ms now);

/* The request that has failed most often, of those that are still being tried. */
typedef struct {
    unsigned count; /* 0: there is none */
    ph_ms since;
    const ph_outcome *outcome;
} ph_finder_failure;

ph_finder_failure ph_finder_worst_failure(const ph_finder *self);

/* The next record that names the table has it opened anew. */
void ph_finder_close(ph_finder *self, const char *name, const ph_table_port *table);
/* Tables that were refused are tried again when they are next named. */
void ph_finder_forget_refusals(ph_finder *self);
