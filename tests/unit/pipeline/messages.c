/* What the model's publishers send. A message of several records is JSON lines. */
#include "world.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    ROOM_FOR_DEAD_LETTER = 2048, /* a reason, a trace and the rest of its row */
    MAX_NEW_FIELDS = 20,
};

unsigned serial_of(const model_record *record)
{
    return record->message->number * MAX_RECORDS + record->index;
}

uint64_t quantity_of(const model_record *record)
{
    return serial_of(record) * 7U + (record->nature == NEEDS_WIDE_COLUMN ? UINT64_C(1) << 40 : 0);
}

bool has_record_that(const model_message *message, nature kind)
{
    for (unsigned i = 0; i < message->record_count; i++)
        if (message->records[i].nature == kind)
            return true;
    return false;
}

static ph_str keep(world *w, ph_buf *text)
{
    ph_str kept = {memcpy(world_alloc(w, text->size), text->data, text->size), text->size};
    ph_buf_done(text);
    return kept;
}

static void add_record(ph_buf *json, const model_record *record, size_t padding)
{
    ph_buf_printf(json, "%s{\"n\":%u,\"qty\":%s%" PRIu64, record->index ? "\n" : "",
                  serial_of(record), record->nature == MISMATCHED ? "-1" : "", quantity_of(record));
    if (record->table != TARGET_TABLE)
        ph_buf_printf(json, ",\"to\":\"%s\"", record->table == SECOND_TABLE ? "second" : "nowhere");
    if (*record->new_field)
        ph_buf_printf(json, ",\"%s\":%u", record->new_field, serial_of(record));
    if (padding)
        ph_buf_printf(json, ",\"padding\":\"%*s\"", (int)padding, "");
    if (record->nature != MALFORMED && record->nature != TOO_BIG_FOR_TOPIC)
        ph_buf_add_byte(json, '}');
}

static ph_str name_of(world *w, const char *kind, unsigned number)
{
    ph_buf name = {0};
    ph_buf_printf(&name, "%s%u", kind, number);
    return keep(w, &name);
}

model_message *publish_records(world *w, const record_plan *records, unsigned count, size_t padding,
                               unsigned key)
{
    subscription *s = &w->subscription;
    model_message *m = &s->messages[s->count];
    *m = (model_message){.number = s->count++, .record_count = count};
    ph_buf json = {0};
    for (unsigned i = 0; i < count; i++) {
        m->records[i] = (model_record){m, i, .nature = records[i].nature, records[i].table};
        if (adds_columns(w) && chance(w, 20))
            snprintf(m->records[i].new_field, sizeof m->records[i].new_field, "new%d",
                     (int)between(w, 0, PH_MIN(m->number / 8, MAX_NEW_FIELDS)));
        add_record(&json, &m->records[i], i ? 0 : padding);
    }
    m->content = (ph_message){
        .data = keep(w, &json),
        .id = name_of(w, "id", m->number),
        .publish_time_ns = world_wall_now(w) * 1000000,
    };
    if (key) {
        m->content.ordering_key = name_of(w, "key", key);
        m->previous_in_key = s->last_in_key[key];
        if (m->previous_in_key)
            m->previous_in_key->next_in_key = m;
        s->last_in_key[key] = m;
    }
    w->largest_message =
        PH_MAX(w->largest_message, 2 * m->content.data.size + count * ROOM_FOR_DEAD_LETTER);
    s->has_news = true;
    return m;
}

model_message *publish(world *w, nature kind, size_t padding, unsigned key)
{
    return publish_records(w, &(record_plan){kind, TARGET_TABLE}, 1, padding, key);
}

void publish_good(world *w, unsigned count)
{
    while (count--)
        publish(w, GOOD, 0, 0);
}
