/* An INSERT names its columns and carries their types, so that after an ALTER the server refuses
 * the rows instead of misreading them. */
#pragma once

#include "table.h"

/* What a table's INSERTs leave for the next. All zero at first. */
struct insert_state {
    bool spans_many_partitions;
    /* Of INSERTs since one has passed, by backends that have other columns than the table. */
    struct affinity refusals;
    /* One that each try would meet again, and leave another copy of its rows. */
    struct {
        int code;          /* 0 once the views' queries have passed without rows */
        char *grant;       /* that the user has lacked; else NULL */
        unsigned revision; /* of the table; it says nothing about a later one */
    } view_failure;
};

/* A person may have put it right. The state then owns nothing. */
void insert_forget_view_failure(struct insert_state *state);

/* The port's `insert`. */
void insert_run(struct table *table, struct insert_state *state, const ph_insert *insert,
                ph_outcome_fn *done, void *context);
/* Sends one without rows, whatever is known to be wrong with the table or its views. */
void insert_probe(struct table *table, struct insert_state *state, const ph_row_layout *layout,
                  ph_outcome_fn *done, void *context);
