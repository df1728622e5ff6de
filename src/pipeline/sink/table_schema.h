/* A table's schema and the converter for it, kept fresh: it is read on a timer, and on request.
 * A look only asks whether anything has changed, and is followed by a reading if so. */
#pragma once

#include "pipeline/clock.h"
#include "pipeline/stall.h"
#include "pubhouse/ports.h"

/* The converter for one state of the schema. A batch keeps the one that made its rows. */
struct schema_version {
    size_t references;
    ph_converter *converter;
};

/* Both take NULL. */
struct schema_version *schema_version_keep(struct schema_version *version);
void schema_version_release(struct schema_version *version);

/* Makes a table's converter. `after_change`: the table was altered while running. */
typedef ph_converter *compile_fn(const void *context, const ph_table_info *info, bool after_change,
                                 ph_error *error);

struct table_schema_settings {
    const char *name;
    ph_table_port port;
    unsigned refresh_seconds; /* 0: only on request */
    compile_fn *compile;
    const void *compile_context;
};

struct table_schema {
    struct table_schema_settings settings;
    const struct clock *clock;
    ph_table_info info;
    struct schema_version *version;
    ph_ms read_at; /* when `info` was asked for, so it has every ALTER before that */

    enum {
        READING_IDLE,
        READING_SENT,
        READING_ANSWERED,
    } state;
    bool is_look;  /* what is under way */
    ph_ms sent_at; /* the latest reading */
    ph_ms wanted_after;
    ph_ms gap; /* the least time between two readings */
    ph_table_info answer;
    ph_outcome outcome;
    unsigned failures; /* in a row */
    ph_ms failing_since;

    /* A reading counts as a look too. They are numbered from 1, as they begin. */
    struct {
        uint64_t begun, wanted, confirmed;
        ph_ms begun_at, wanted_at, confirmed_at;
        uint64_t answering_server; /* of the latest one */
        uint64_t server;           /* of the confirmed one */
        bool seeks_other_server;   /* a batch waits for another than that */
        enum {
            LOOKS_SUFFICE,
            LOOKS_NEED_READING, /* the latest has failed, or has shown a change */
            LOOKS_AWAIT_VIEW,   /* that has just been dropped, and may be made anew */
        } state;
    } looks;
};

/* Call table_schema_done() in either case. */
PH_MUST_CHECK bool table_schema_init(struct table_schema *schema,
                                     const struct table_schema_settings *settings,
                                     const ph_table_info *info, const struct clock *clock,
                                     ph_error *error);
void table_schema_done(struct table_schema *schema);
/* May replace `version`. `unconfirmed_since` is as for ph_table_port's `describe`. */
ph_ms table_schema_step(struct table_schema *schema, ph_ms unconfirmed_since);

static inline bool table_schema_is_newer_than(const struct table_schema *schema, ph_ms time)
{
    return schema->read_at > time;
}

enum reading_urgency {
    READ_SOON,    /* readings stay far enough apart that a flood of bad messages costs little */
    READ_AT_ONCE, /* a batch waits for it */
};

/* Has the schema read after `time`, unless it has been. That takes further steps. */
void table_schema_request(struct table_schema *schema, ph_ms time, enum reading_urgency urgency);
/* Has a look begin after this call, and returns its number. */
uint64_t table_schema_request_look(struct table_schema *schema);
/* Likewise, for one that should reach another server than the latest. It can wait until `time`. */
uint64_t table_schema_request_other_look(struct table_schema *schema, ph_ms time);

/* Whether `info.changes` has all that happened before that look began. */
static inline bool table_schema_has_looked(const struct table_schema *schema, uint64_t number)
{
    return schema->looks.confirmed >= number;
}

/* When a step would start one. */
ph_ms table_schema_next_reading(const struct table_schema *schema);
ph_ms table_schema_next_look(const struct table_schema *schema);
/* For whoever waits for a reading: it is a stall if more than `max_retries` have failed. */
void table_schema_find_stall(const struct table_schema *schema, unsigned max_retries,
                             struct stall *stall);
