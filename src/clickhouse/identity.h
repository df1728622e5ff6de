/* Which data some tables lead to on one server, as facts that can be compared with another's. Pure
 * functions.
 *
 * A fact is such a thing as an expanded path in Keeper. system.replicas would need a grant, and
 * equal definitions, uuids and host names prove nothing. */
#pragma once

#include "catalog.h"

/* Something that a table's definition refers to, and only its server knows. */
struct server_value {
    enum value_kind {
        VALUE_SERVER,   /* what tells it from any other; empty if nothing does */
        VALUE_MACRO,    /* empty if there is none of that name */
        VALUE_DATABASE, /* its engine */
        VALUE_CLUSTER,  /* its shards in their order, with their weights and hosts */
        VALUE_SESSION,  /* empty if it has none with Keeper */
    } kind;
    char *name;
    char *text; /* NULL until the server has been asked */
};

struct server_values {
    struct server_value *items;
    size_t count;
};

void server_values_done(struct server_values *values);

/* All zero is that of no table. */
struct identity {
    char *server;
    unsigned version; /* of the server, which decides how it prints SQL; the caller sets it */
    struct fact *facts;
    size_t count;
    ph_error unshared; /* why other servers cannot have the same data; empty if they can */
    const char *fix;   /* for that */
    bool lacks_keeper; /* which one of the tables needs */
};

/* Adds the facts of a table and of all that its rows pass through. The values that they need are
 * added to `values` if they are missing there, and the result counts only once none is. */
void identity_add_table(struct identity *identity, const struct catalog *catalog,
                        const struct table_id *table, struct server_values *values);
/* The same for a table that has changed. What it no longer leads to stays, since others may. */
void identity_update_table(struct identity *identity, const struct catalog *catalog,
                           const struct table_id *table, struct server_values *values);
void identity_done(struct identity *identity);

/* One server, in a comparison. */
struct party {
    const struct identity *identity;
    const char *url;
    bool is_balanced; /* its answers may be from several backends */
};

/* Whether rows that go to `other` reach all that they would on `model`. If not, returns the fix and
 * says why; else NULL. */
const char *identity_find_difference(struct party model, struct party other, ph_error *why);
