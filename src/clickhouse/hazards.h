/* The ways in which a server would confirm an INSERT into a table, and yet lose rows or values. One
 * that is an error ends start-up, and is an outage while running. */
#pragma once

#include "write_path.h"

struct hazard {
    ph_log_level level;
    char *problem;
    char *fix;
};

struct hazards {
    struct hazard *items;
    size_t count;
};

/* `version` is the server's, as 2607 for 26.7. */
struct hazards hazards_find(const struct catalog *catalog, const struct write_path *path,
                            unsigned version);
void hazards_done(struct hazards *hazards);
/* NULL if all are warnings. */
const struct hazard *hazards_first_error(const struct hazards *hazards);
