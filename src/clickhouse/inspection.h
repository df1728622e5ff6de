/* Asks one server of several which data the client's tables lead to there, and whether it would
 * take rows. It stores nothing, and leaves the tables' own state alone.
 *
 * It describes copies of the tables, so a standby passes the same checks as the server in use. */
#pragma once

#include "identity.h"
#include "table.h"

struct inspection;

struct inspection_result {
    /* Unless this is PH_DONE, the rest is not known. */
    ph_outcome reading;
    struct identity identity;    /* the caller may take it over */
    struct server_values values; /* and these, which have gone into it */
    ph_error hazard;             /* why rows could be lost there; or empty */
    ph_outcome writing;          /* PH_DONE, or why it would not take rows */
};

/* `ended` is set to fire when it has ended. What the arguments point to must outlive it. */
struct inspection *inspection_new(struct server *server, const ph_server_needs *needs,
                                  ph_timer *ended);
/* At any time, but not from an answer. Takes NULL. */
void inspection_free(struct inspection *self);
struct inspection_result *inspection_result(struct inspection *self); /* NULL until it has ended */
