/* A table's schema and the converter for it, kept fresh: it is read on a timer, and on request.
 * A look only asks whether anything has changed, and is followed by a reading if so. */
#pragma once

#include "pipeline/common/context.h"

/* The converter for one state of the schema. A batch keeps the one that made its rows. */
struct schema_version {
    size_t references;
    ph_converter *converter;
};

/* Both take NULL. */
struct schema_version *schema_version_keep(struct schema_version *version);
void schema_version_release(struct schema_version *version);

/* Makes a table's converter. The first call gets table_schema_info(), which stays in place. */
typedef ph_converter *compile_fn(void *owner, const ph_table_info *info, ph_converter_use use,
                                 ph_error *error);

struct table_schema;

struct table_schema *table_schema_new(const ph_open_table *table, const struct context *context,
                                      compile_fn *compile, void *owner, ph_error *error);
void table_schema_free(struct table_schema *schema);
/* May replace the version. `unconfirmed_since` is as for ph_table_port's `describe`. */
ph_ms table_schema_step(struct table_schema *schema, ph_ms unconfirmed_since);

const ph_table_info *table_schema_info(const struct table_schema *schema);
struct schema_version *table_schema_version(const struct table_schema *schema);

/* ---- Readings ---- */

enum reading_urgency {
    READ_SOON,    /* readings stay far enough apart that a flood of bad messages costs little */
    READ_AT_ONCE, /* a batch waits for it */
};

/* Has the schema read after `time`, unless it has been. That takes further steps. */
void table_schema_request(struct table_schema *schema, ph_ms time, enum reading_urgency urgency);
bool table_schema_is_newer_than(const struct table_schema *schema, ph_ms time);
/* When a step would start one. */
ph_ms table_schema_next_reading(const struct table_schema *schema);
bool table_schema_is_reading(const struct table_schema *schema);
bool table_schema_is_failing(const struct table_schema *schema);    /* the latest reading has */
bool table_schema_awaits_answer(const struct table_schema *schema); /* to a reading or a look */
/* It has been missing for longer than a person takes to put another in its place. */
bool table_schema_is_gone(const struct table_schema *schema);
/* A view has just been dropped, and the reading waits to see whether it is made anew. */
bool table_schema_awaits_view(const struct table_schema *schema);
/* For whoever waits for a reading: it is a stall if more than maxRetries have failed. */
void table_schema_find_stall(const struct table_schema *schema, struct stall *stall);

/* ---- Looks. A reading counts as one too ---- */

/* Has a look begin after this call, and returns its number. */
uint64_t table_schema_request_look(struct table_schema *schema);
/* Likewise, for one that should reach another server than the latest. It can wait until `time`. */
uint64_t table_schema_request_other_look(struct table_schema *schema, ph_ms time);
/* Whether the `changes` of its info have all that happened before that look began. */
bool table_schema_has_looked(const struct table_schema *schema, uint64_t number);
/* The same for a time, and no look since has put that in doubt. */
bool table_schema_has_looked_since(const struct table_schema *schema, ph_ms time);
/* Whether the latest look has reached this server, as far as anything tells. */
bool table_schema_has_looked_at(const struct table_schema *schema, uint64_t server);
ph_ms table_schema_next_look(const struct table_schema *schema); /* when a step would start one */
