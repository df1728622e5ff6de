#include "internal.h"

#include <stdlib.h>

/* With the wait for a fresh schema, this gets a dead letter out well within two seconds. */
#define DEAD_LETTER_WINDOW (PH_SECOND / 2)

static void read_clock(ph_pipeline *p)
{
    p->now = p->ports.now(p->ports.context);
    p->wall_now = p->ports.wall_now(p->ports.context);
    p->clock_is_stale = false;
}

static bool init_lane(ph_pipeline *p, ph_destination destination, const char *name,
                      const ph_table_info *facts, ph_error *error)
{
    lane *l = &p->lanes[destination];
    *l = (lane){
        .pipeline = p,
        .destination = destination,
        .name = name,
        .batching = {.window = DEAD_LETTER_WINDOW},
        .last_good_try = INT64_MIN,
    };
    if (is_target(l))
        l->batching = ph_batching_of(p->config);
    return !name || !is_table(l) || table_init(l, facts, error) ||
           ph_fail_within(error, "table %s", name);
}

ph_pipeline *ph_pipeline_new(const ph_config *config, const ph_pipeline_ports *ports,
                             ph_budget *budget, const ph_table_info *const tables[PH_TABLE_COUNT],
                             uint64_t seed, ph_error *error)
{
    ph_pipeline *p = PH_NEW(ph_pipeline);
    p->config = config;
    p->ports = *ports;
    p->budget = budget;
    p->window = ph_window_of(config);
    p->random = seed;
    p->document = ph_document_new();
    p->pulling = true;
    p->stalled_since = PH_NEVER;
    p->ledger.by_id.key_offset = offsetof(held, message.id);
    p->ledger.newest_by_key.key_offset = offsetof(held, message.ordering_key);
    read_clock(p);
    p->last_insert_at = p->now;
    p->clock_is_stale = true;

    if (init_lane(p, PH_TARGET_TABLE, config->clickhouse_table, tables[PH_TARGET_TABLE], error) &&
        init_lane(p, PH_DEAD_LETTER_TABLE, config->clickhouse_dead_letter_table,
                  tables[PH_DEAD_LETTER_TABLE], error) &&
        init_lane(p, PH_DEAD_LETTER_TOPIC, config->dead_letter_topic, NULL, error))
        return p;
    ph_pipeline_free(p);
    return NULL;
}

void ph_pipeline_free(ph_pipeline *p)
{
    if (!p)
        return;
    for (lane *l = p->lanes; l < p->lanes + PH_DESTINATION_COUNT; l++) {
        writer_done(l);
        table_done(&l->table);
        queue_done(&l->waiting);
        queue_done(&l->rows);
    }
    ledger_done(p);
    queue_done(&p->suspects);
    ph_buf_done(&p->row);
    ph_buf_done(&p->letter);
    ph_document_free(p->document);
    free(p);
}

void ph_pipeline_receive(ph_pipeline *p, const ph_delivery *delivery)
{
    if (p->clock_is_stale) /* once for all the messages between two steps */
        read_clock(p);
    if (p->phase == HANDING_BACK) {
        p->ports.lease(p->ports.context, &delivery->ack_id, 1, 0, NULL, NULL);
        return;
    }
    p->stats.messages_received++;
    ph_distribution_add(&p->stats.payload_bytes, delivery->message.data.size);
    held *message = ledger_admit(p, delivery);
    if (message)
        intake_add(&p->lanes[PH_TARGET_TABLE], message);
}

void ph_pipeline_set_ordered(ph_pipeline *p, bool ordered)
{
    p->ledger.ordered = ordered;
}

void ph_pipeline_refresh_schemas(ph_pipeline *p)
{
    read_clock(p);
    for (lane *l = p->lanes; l < p->lanes + PH_TABLE_COUNT; l++)
        if (l->name)
            table_is_newer_than(l, p->now);
}

/* Describes what keeps messages from being stored, and returns since when; PH_NEVER if nothing. */
static ph_ms find_stall(ph_pipeline *p)
{
    for (const lane *l = p->lanes; l < p->lanes + PH_DESTINATION_COUNT; l++) {
        for (const batch *b = l->active; b; b = b->next) {
            if (b->stalled) {
                ph_fail(&p->stall, "cannot write to %s: %s", l->name, b->failure.error.text);
                return b->failing_since;
            }
        }
    }
    const lane *target = &p->lanes[PH_TARGET_TABLE];
    if (p->suspects.count && target->table.failures > p->config->max_retries) {
        ph_fail(&p->stall, "cannot read the schema of %s: %s", target->name,
                target->table.outcome.error.text);
        return p->suspects.items[0]->received_at;
    }
    return PH_NEVER;
}

static void report_stall(ph_pipeline *p)
{
    ph_ms since = find_stall(p);
    ph_ms known_since = p->stalled_since;
    if (since == PH_NEVER) {
        if (known_since != PH_NEVER) {
            ph_log_flush_counts(PH_NEVER); /* or failures would be logged after their end */
            ph_info("recovered", PH_INT("stalled-seconds", (p->now - known_since) / PH_SECOND));
        }
        p->stalled_since = PH_NEVER;
        return;
    }
    p->stalled_since = PH_MIN(since, known_since);
    if (known_since != PH_NEVER && !is_due(p, p->next_stall_report))
        return;
    ph_timestamp start = ph_format_time(p->wall_now - (p->now - p->stalled_since));
    ph_alert(known_since == PH_NEVER ? "stalled: retries are used up" : "still stalled",
             PH_TEXT("error", p->stall.text), PH_TEXT("since", start.text),
             PH_INT("messages-held", p->ledger.count));
    p->next_stall_report = p->now + 60 * PH_SECOND;
}

/* Only the target's outage pauses pulling: good messages do not wait for dead letters. */
static void steer_pulling(ph_pipeline *p)
{
    bool pulling = p->phase == RUNNING;
    for (const batch *b = p->lanes[PH_TARGET_TABLE].active; b; b = b->next)
        pulling &= b->failures <= p->config->max_retries;
    if (pulling != p->pulling && p->ports.set_pulling)
        p->ports.set_pulling(p->ports.context, pulling);
    p->pulling = pulling;
}

static void step_lanes(ph_pipeline *p)
{
    for (lane *l = p->lanes; l < p->lanes + PH_DESTINATION_COUNT; l++) {
        if (l->name) {
            intake_step(l);
            batcher_step(l);
            writer_step(l);
        }
    }
    dead_letters_step(p);
}

ph_ms ph_pipeline_step(ph_pipeline *p)
{
    do {
        read_clock(p);
        p->wake_at = PH_NEVER;
        leases_step(p);
        if (p->phase != HANDING_BACK)
            step_lanes(p);
    } while (p->wake_at <= p->now);
    steer_pulling(p);
    if (p->phase != HANDING_BACK)
        report_stall(p);
    p->clock_is_stale = true;
    return p->wake_at;
}

void ph_pipeline_drain(ph_pipeline *p)
{
    p->phase = PH_MAX(p->phase, DRAINING);
}

bool ph_pipeline_is_drained(const ph_pipeline *p)
{
    for (const lane *l = p->lanes; l < p->lanes + PH_DESTINATION_COUNT; l++)
        if (l->waiting.count || l->rows.count || !writer_is_idle(l))
            return false;
    return p->suspects.count == 0;
}

void ph_pipeline_hand_back(ph_pipeline *p)
{
    read_clock(p);
    p->phase = HANDING_BACK;
    leases_hand_back(p);
}

bool ph_pipeline_has_handed_back(const ph_pipeline *p)
{
    return p->phase == HANDING_BACK && !p->sweep.under_way;
}

void ph_pipeline_stats(ph_pipeline *p, ph_stats *stats)
{
    ph_ms now = p->ports.now(p->ports.context);
    bool stalled = p->stalled_since != PH_NEVER;
    *stats = p->stats;
    stats->messages_held = p->ledger.count;
    stats->bytes_held = p->budget->used;
    stats->bytes_limit = p->budget->limit;
    stats->oldest_held_age = p->ledger.oldest ? now - p->ledger.oldest->received_at : 0;
    stats->since_last_insert = now - p->last_insert_at;
    stats->stall = stalled ? p->stall.text : NULL;
    stats->stalled_for = stalled ? now - p->stalled_since : 0;
}
