#include "alteration.h"

#include "pubhouse/infer/additions.h"

#include <stdlib.h>

#define LONGEST_WAIT (5 * PH_SECOND) /* since other readings of the schema wait too */
#define REFUSAL_HOLDS (60 * PH_SECOND)
#define MOST_CONFIRMATIONS 3

struct alteration {
    const struct destination *destination;
    const struct clock *clock;
    enum {
        ALTERATION_IDLE,
        ALTERATION_SENT,
        ALTERATION_ANSWERED,
    } state;
    ph_schema columns; /* of the latest ALTER */
    ph_outcome outcome;

    /* The rest is about one version of the schema, which it keeps. */
    struct schema_version *version;
    ph_ms read_after;
    size_t most_columns; /* halved until the one that the server refuses is alone */
    unsigned tries;      /* that have not changed the table, and were not refused */
    unsigned failovers;  /* further tries, which do not count */
    ph_ms trying_since;
    unsigned confirmations;
    ph_ms refusals_end;
};

static void begin_version(struct alteration *self, struct schema_version *version)
{
    schema_version_release(self->version);
    self->version = schema_version_keep(version);
    self->read_after = INT64_MIN;
    self->most_columns = SIZE_MAX;
    self->tries = self->failovers = 0;
    self->confirmations = 0;
    self->refusals_end = PH_NEVER;
}

struct alteration *alteration_new(const struct destination *destination)
{
    struct alteration *self = PH_NEW(struct alteration);
    self->destination = destination;
    self->clock = &destination->context->clock;
    begin_version(self, table_schema_version(destination->table));
    return self;
}

void alteration_free(struct alteration *self)
{
    if (!self)
        return;
    schema_version_release(self->version);
    ph_schema_done(&self->columns);
    free(self);
}

/* ---- Answers ---- */

static void on_answer(void *context, const ph_outcome *outcome)
{
    struct alteration *self = context;
    self->state = ALTERATION_ANSWERED;
    self->outcome = *outcome;
}

/* IF NOT EXISTS passes over a name that the server takes for one that it has. But a reading from
 * another server may only be behind. */
static bool is_refused(const struct alteration *self)
{
    const ph_outcome *outcome = &self->outcome;
    if (outcome->kind != PH_DONE)
        return outcome->blames_table && !outcome->fails_over;
    return self->confirmations >= MOST_CONFIRMATIONS &&
           table_schema_has_looked_at(self->destination->table, outcome->server);
}

static void take_refusal(struct alteration *self)
{
    self->tries = 0;
    self->most_columns = PH_MIN(self->most_columns, self->columns.count) / 2;
    if (self->most_columns)
        return;
    ph_additions_refuse(self->version->converter, self->columns.columns->name,
                        self->outcome.error.text);
    self->most_columns = SIZE_MAX;
    self->refusals_end = earlier(self->refusals_end, self->clock->now + REFUSAL_HOLDS);
}

/* One that has failed may have taken effect all the same, so the schema is read in any case. */
static void take_answer(struct alteration *self)
{
    const ph_outcome *outcome = &self->outcome;
    ph_ms now = self->clock->now;
    self->state = ALTERATION_IDLE;
    self->read_after = now;
    if (outcome->fails_over && self->failovers++ < MOST_FAILOVERS) {
        self->read_after += WAIT_FOR_FAILOVER;
        return;
    }
    if (outcome->kind == PH_DONE && self->confirmations++)
        ph_fail(&self->outcome.error,
                "the server confirms the ALTER, but does not show its columns");
    if (is_refused(self)) {
        take_refusal(self);
        return;
    }
    if (self->tries++ == 0)
        self->trying_since = now;
    if (outcome->kind == PH_DONE && self->confirmations == 1) {
        self->destination->context->stats.columns_added += self->columns.count;
        return;
    }
    ph_warn_counted("cannot add columns; trying again", PH_TEXT("table", self->destination->name),
                    PH_TEXT("error", outcome->error.text), PH_TEXT_IF_ANY("fix", outcome->advice));
    self->read_after += ph_plain_backoff(FIRST_RETRY_WAIT, LONGEST_WAIT, self->tries);
}

ph_ms alteration_step(struct alteration *self)
{
    if (self->state == ALTERATION_ANSWERED)
        take_answer(self);
    if (self->state != ALTERATION_IDLE)
        return PH_NEVER;
    if (self->version != table_schema_version(self->destination->table)) {
        begin_version(self, table_schema_version(self->destination->table));
    } else if (self->refusals_end <= self->clock->now) {
        ph_additions_clear(self->version->converter);
        self->refusals_end = PH_NEVER;
    }
    return self->refusals_end;
}

/* ---- Tries ---- */

bool alteration_is_due(struct alteration *self, ph_ms since)
{
    if (self->state != ALTERATION_IDLE)
        return false;
    ph_ms time = PH_MAX(since, self->read_after);
    table_schema_request(self->destination->table, time, READ_AT_ONCE);
    return table_schema_is_newer_than(self->destination->table, time);
}

bool alteration_send(struct alteration *self)
{
    ph_schema_done(&self->columns);
    self->columns = ph_additions_columns(self->version->converter, self->most_columns);
    if (self->columns.count == 0)
        return false;
    const ph_table_port *port = &self->destination->port;
    self->state = ALTERATION_SENT;
    port->add_columns(port->context, &self->columns, on_answer, self);
    return true;
}

bool alteration_is_running(const struct alteration *self)
{
    return self->state != ALTERATION_IDLE;
}

void alteration_find_stall(const struct alteration *self, struct stall *stall)
{
    if (self->tries > self->destination->context->settings.writes.max_retries &&
        *self->outcome.error.text)
        stall_set(stall, self->trying_since, &self->outcome.error, "cannot add columns to %s",
                  self->destination->name);
}
