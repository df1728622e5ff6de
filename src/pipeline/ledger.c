#include "internal.h"

#define PREFETCH_DISTANCE ((size_t)4) /* messages */

static void charge_stream(ph_pipeline *p, const held *message)
{
    stream_load *stream = &p->ledger.streams[message->stream];
    stream->held.messages++;
    stream->held.bytes += message->wire_size;
    stream->last_delivery = p->ledger.last_delivery = p->now;
}

static void refund_stream(ph_pipeline *p, const held *message)
{
    stream_load *stream = &p->ledger.streams[message->stream];
    stream->held.messages--;
    stream->held.bytes -= message->wire_size;
}

/* The subscriber vouches for half of the stream's deadline; the rest may have gone in transit. */
static void start_lease(ph_pipeline *p, held *message)
{
    message->delivery = ++p->ledger.deliveries;
    message->leased_until = p->now + p->config->ack_deadline_seconds * PH_SECOND / 2;
}

/* Ids are unique within a topic, but a replayed table may have been fed by several. */
static bool is_same(const held *known, const held *arrival)
{
    return known->unplaceable || ph_str_equal(known->message.data, arrival->message.data);
}

/* A subscription takes only the newest ack id. Any other source wants each of its own back. */
static void absorb(ph_pipeline *p, held *known, held *arrival)
{
    index_put(&p->ledger.by_id, known->message.id, known);
    if (p->ports.lease) {
        held_set_ack_id(known, arrival->ack_id);
        start_lease(p, known);
    } else {
        p->ports.ack(p->ports.context, arrival->ack_id);
    }
    refund_stream(p, known);
    known->stream = arrival->stream;
    charge_stream(p, known);
    held_free(arrival, p->budget);
    p->stats.duplicates_skipped++;
}

held *ledger_admit(ph_pipeline *p, const ph_delivery *delivery)
{
    ledger *all = &p->ledger;
    ph_str id = delivery->message.id;
    index_prefetch(&all->by_id, id);
    held *message = held_new(delivery, p->budget);
    held *known = id.size ? index_put(&all->by_id, id, message) : NULL;
    if (known && is_same(known, message)) {
        absorb(p, known, message);
        return NULL;
    }

    message->received_at = p->now;
    start_lease(p, message);
    charge_stream(p, message);
    message->older = all->newest;
    *(all->newest ? &all->newest->newer : &all->oldest) = message;
    all->newest = message;
    all->count++;

    /* Also while the subscription is not known to be ordered: that news trails the messages. */
    ph_str key = delivery->message.ordering_key;
    if (key.size) {
        message->older_in_key = index_put(&all->newest_by_key, key, message);
        if (message->older_in_key)
            message->older_in_key->newer_in_key = message;
    }
    return message;
}

static void unlink_from_key(ledger *all, held *message)
{
    held *older = message->older_in_key;
    held *newer = message->newer_in_key;
    if (older)
        older->newer_in_key = newer;
    if (newer)
        newer->older_in_key = older;
    else if (older)
        index_put(&all->newest_by_key, older->message.ordering_key, older);
    else
        index_remove(&all->newest_by_key, message);
}

static void release(ph_pipeline *p, held *message)
{
    ledger *all = &p->ledger;
    leases_on_removal(p, message);
    refund_stream(p, message);
    index_remove(&all->by_id, message);
    if (message->message.ordering_key.size)
        unlink_from_key(all, message);
    *(message->older ? &message->older->newer : &all->oldest) = message->newer;
    *(message->newer ? &message->newer->older : &all->newest) = message->older;
    all->count--;
    held_free(message, p->budget);
}

/* On an ordered subscription an ack counts only after those of the key's older messages. */
static void ack_in_order(ph_pipeline *p, held *message)
{
    while (message && message->settled && !(p->ledger.ordered && message->older_in_key)) {
        held *newer = message->newer_in_key;
        p->ports.ack(p->ports.context, message->ack_id);
        release(p, message);
        message = newer;
    }
}

void ledger_settle(ph_pipeline *p, held *message)
{
    held_drop_row(message, p->budget);
    message->settled = true;
    message->in_doubt = false;
    ack_in_order(p, message);
}

/* Messages leave the cache while they wait. The first fetch brings what the second has to read. */
void ledger_prefetch(const ph_pipeline *p, const queue *settling, size_t at)
{
    if (at + 2 * PREFETCH_DISTANCE < settling->count)
        held_prefetch(settling->items[at + 2 * PREFETCH_DISTANCE]);
    if (at + PREFETCH_DISTANCE < settling->count) {
        const held *message = settling->items[at + PREFETCH_DISTANCE];
        held_prefetch_parts(message);
        index_prefetch(&p->ledger.by_id, message->message.id);
    }
}

void ledger_forget(ph_pipeline *p, held *message)
{
    held *newer = message->newer_in_key;
    release(p, message);
    ack_in_order(p, newer);
}

void ledger_park(ph_pipeline *p, held *message)
{
    message->unplaceable = true;
    message->in_doubt = false;
    held_drop_payload(message, p->budget);
    held_set_cause(message, NULL, p->budget);
    p->stats.messages_unplaceable++;

    /* The service counts it against its stream's window for as long as that stream lives. */
    stream_load *stream = &p->ledger.streams[message->stream];
    stream->unplaceable_count++;
    stream->unplaceable_bytes += message->wire_size;
    stream->held.bytes -= message->wire_size;
    message->wire_size = 0;
    if (stream->unplaceable_bytes >= p->window.bytes / 4 ||
        stream->unplaceable_count >= p->window.messages / 4) {
        stream->unplaceable_bytes = stream->unplaceable_count = 0;
        if (p->ports.reopen && p->pulling)
            p->ports.reopen(p->ports.context, message->stream);
    }
}

void ledger_done(ph_pipeline *p)
{
    for (held *message = p->ledger.oldest, *newer; message; message = newer) {
        newer = message->newer;
        held_free(message, p->budget);
    }
    index_done(&p->ledger.by_id);
    index_done(&p->ledger.newest_by_key);
}
