#include "ledger.h"

#include "pubhouse/pipeline/dead_letter.h"

#include <stdlib.h>

#define LONGEST_NAME 1024 /* of a subscription or a message */

/* A row of the table, and what it, its stack_trace and --attribute tell of its message. */
struct restored {
    const ph_stored_dead_letter *row;
    ph_trace trace;
    ph_str message_id;
    ph_kept_attributes attributes;
};

/* A dead letter that is in the pipeline. */
struct entry {
    size_t number; /* its index in the ledger, and its ack id */
    ph_dead_letter_id id;
    uint64_t copies;
    uint64_t references; /* its copies in the pipeline, and one while more may be read */
    bool is_replaced;
    bool must_stay;
};

/* With its places in the two arrays, and what the allocator takes. */
#define CHARGE_OF_ENTRY (sizeof(struct entry) + 32)

struct ledger {
    struct ledger_settings settings;
    char **tables; /* of each target, as DATABASE.TABLE */
    ph_attribute_names read_by_routes;
    ph_attribute_names read_by_columns;
    ph_buf origin; /* of the message that is being delivered */

    struct entry **entries; /* NULL where the number is free */
    size_t entry_count;
    size_t *free_numbers;
    size_t free_count;
    struct entry *current; /* that of the last row, as long as more copies of it may be read */
    ph_dead_letter_id last_read;
};

static ph_ms failed_at_of(const ph_dead_letter_id *id)
{
    return id->failed_at_ns / 1000000;
}

struct ledger *ledger_new(const struct ledger_settings *settings)
{
    struct ledger *ledger = PH_NEW(struct ledger);
    const ph_config *config = settings->config;
    ledger->settings = *settings;
    ledger->tables = ph_alloc_zero(config->target_count, sizeof *ledger->tables);
    ph_attribute_names_add_routes(&ledger->read_by_routes, config->routes, config->route_count);
    for (size_t i = 0; i < config->target_count; i++) {
        const ph_target *target = &config->targets[i];
        ledger->tables[i] = ph_full_table_name(target->database, ph_target_has_placeholders(target)
                                                                     ? target->name.pattern
                                                                     : target->table);
        ph_attribute_names_add_columns(&ledger->read_by_columns, &target->mapping);
    }
    return ledger;
}

void ledger_free(struct ledger *ledger)
{
    if (!ledger)
        return;
    for (size_t i = 0; i < ledger->entry_count; i++)
        free(ledger->entries[i]);
    free((void *)ledger->entries);
    free(ledger->free_numbers);
    for (size_t i = 0; i < ledger->settings.config->target_count; i++)
        free(ledger->tables[i]);
    free((void *)ledger->tables);
    free(ledger->read_by_routes.names);
    free(ledger->read_by_columns.names);
    ph_buf_done(&ledger->origin);
    free(ledger);
}

/* The table is read in the order of failed_at. */
ph_ms ledger_done_until(const struct ledger *ledger)
{
    ph_ms earliest = failed_at_of(&ledger->last_read);
    for (size_t i = 0; i < ledger->entry_count; i++)
        if (ledger->entries[i])
            earliest = PH_MIN(earliest, failed_at_of(&ledger->entries[i]->id));
    return earliest;
}

uint64_t ledger_unreplaced(const struct ledger *ledger)
{
    uint64_t count = 0;
    for (size_t i = 0; i < ledger->entry_count; i++)
        if (ledger->entries[i] && ledger->entries[i]->is_replaced)
            count += ledger->entries[i]->copies;
    return count;
}

/* ---- Attributes ---- */

/* Gives the message the attributes that name its schema, if the table has not kept them. */
static void restore_schema(struct restored *restored)
{
    const ph_schema_tag *schema = &restored->trace.schema;
    ph_schema_tag kept = ph_schema_tag_of(&(ph_message){
        .attributes = restored->attributes.present, .attribute_count = restored->attributes.count});
    const ph_attribute lost[] = {
        {PH_STR(PH_SCHEMA_NAME_ATTRIBUTE), kept.name.size ? PH_STR("") : schema->name},
        {PH_STR(PH_SCHEMA_REVISION_ATTRIBUTE), kept.revision.size ? PH_STR("") : schema->revision},
        {PH_STR(PH_SCHEMA_ENCODING_ATTRIBUTE), kept.encoding.size ? PH_STR("") : schema->encoding},
    };
    for (size_t i = 0; i < PH_COUNT(lost); i++)
        if (lost[i].value.size)
            ph_kept_attributes_put(&restored->attributes, lost[i]);
}

/* What the dead letter knows wins over --attribute, of which the last of a name counts. */
static void supply_attributes(const ph_pairs *given, ph_kept_attributes *kept)
{
    for (size_t i = given->count; i > 0; i--) {
        const ph_pair *pair = &given->pairs[i - 1];
        ph_str name = ph_str_of(pair->name);
        if (ph_kept_attributes_know(kept, name))
            continue;
        if (pair->value)
            ph_kept_attributes_put(kept,
                                   (ph_attribute){.name = name, .value = ph_str_of(pair->value)});
        else
            ph_attribute_names_add(&kept->absent, name);
    }
}

/* The first of which the dead letter cannot say whether the message had it; NULL if none. */
static const ph_str *first_unknown(const ph_attribute_names *read, const struct restored *restored)
{
    for (size_t i = 0; i < read->count; i++)
        if (!ph_kept_attributes_know(&restored->attributes, read->names[i]))
            return &read->names[i];
    return NULL;
}

/* ---- Which are taken ---- */

/* Whether the row is left for another replay, and has been counted so. */
static bool count_if_left(const struct ledger *ledger, const ph_stored_dead_letter *row,
                          ph_replay_counts *counts)
{
    const ph_config *config = ledger->settings.config;
    const ph_replay_options *options = ledger->settings.options;
    if (!options->takes_other_pipelines &&
        !ph_trace_is_own(row->stack_trace, config->input_subscription,
                         (const char *const *)ledger->tables, config->target_count))
        counts->of_others++;
    else if (options->matching && *options->matching && !ph_str_find(row->error, options->matching))
        counts->unmatched++;
    else if (!options->takes_view_failures && ph_is_view_failure(row->error))
        counts->view_failures++;
    else
        return false;
    return true;
}

/* The pipeline checks the list of records against the message. */
static bool can_replay(const struct ledger *ledger, const struct restored *restored,
                       ph_error *error)
{
    const ph_stored_dead_letter *row = restored->row;
    bool has_list = restored->trace.failed_records.size > 0;
    if (row->message.data.size > PH_MAX_MESSAGE_SIZE)
        return ph_fail(error, "the message is larger than 16 MiB");
    if (has_list && !restored->trace.record_count)
        return ph_fail(error, "the dead letter's list of records is damaged");
    if (has_list && !ph_trace_has_records_at(row->stack_trace, &ledger->settings.config->payload))
        return ph_fail(error,
                       "the dead letter lists records that were found under another recordsAt");
    const ph_str *name = first_unknown(&ledger->read_by_routes, restored);
    if (!name)
        return true;
    int size = (int)name->size;
    return ph_fail(
        error,
        "a route reads the attribute \"%.*s\", which the dead letter has not kept; supply"
        " it with --attribute %.*s=VALUE, or --attribute %.*s if the message had none",
        size, name->data, size, name->data, size, name->data);
}

/* False if the row is left for another replay, or cannot be replayed; it is then counted as that.
 * Otherwise free `restored->attributes` afterwards. */
static bool restore(const struct ledger *ledger, const ph_stored_dead_letter *row,
                    struct restored *restored, ph_replay_counts *counts)
{
    if (count_if_left(ledger, row, counts))
        return false;
    *restored = (struct restored){
        .row = row,
        .trace = ph_trace_read(row->stack_trace),
        .attributes = ph_trace_read_attributes(row->stack_trace, &row->message),
    };
    if (ledger->settings.has_id_column)
        restored->message_id = ph_trace_message_id(&restored->trace, row->message.id);
    restore_schema(restored);
    supply_attributes(&ledger->settings.options->attributes, &restored->attributes);
    ph_error error;
    if (can_replay(ledger, restored, &error))
        return true;
    ph_error_groups_add(&counts->failing, error.text, error.text);
    ph_kept_attributes_done(&restored->attributes);
    return false;
}

/* Warns if it lacks an attribute that a column is filled from. */
static ph_message message_of(const struct ledger *ledger, const struct restored *restored)
{
    const ph_str *name = first_unknown(&ledger->read_by_columns, restored);
    if (name)
        ph_warn_counted("a dead letter lacks an attribute that a column is filled from",
                        PH_BYTES("attribute", *name),
                        PH_TEXT("fix", "supply it with --attribute NAME=VALUE, or --attribute NAME "
                                       "if the message had none"));
    ph_message message = restored->row->message;
    message.id = restored->message_id;
    message.ordering_key = restored->attributes.ordering_key;
    message.attributes = restored->attributes.present;
    message.attribute_count = restored->attributes.count;
    if (restored->trace.publish_time_ns)
        message.publish_time_ns = restored->trace.publish_time_ns;
    return message;
}

/* ---- Entries ---- */

static size_t take_number(struct ledger *ledger)
{
    if (ledger->free_count)
        return ledger->free_numbers[--ledger->free_count];
    PH_APPEND(ledger->entries, ledger->entry_count, NULL);
    return ledger->entry_count - 1;
}

static struct entry *open_entry(struct ledger *ledger, const ph_dead_letter_id *id)
{
    struct entry *entry = PH_NEW(struct entry);
    *entry = (struct entry){.number = take_number(ledger), .id = *id, .references = 1};
    ph_budget_charge(ledger->settings.budget, CHARGE_OF_ENTRY);
    ledger->entries[entry->number] = entry;
    return entry;
}

static void release(struct ledger *ledger, struct entry *entry)
{
    const struct ledger_settings *settings = &ledger->settings;
    entry->references--;
    if (entry->references)
        return;
    if (!entry->must_stay) {
        settings->counts->done_with += entry->copies;
        if (entry->is_replaced)
            settings->counts->replaced += entry->copies;
        if (settings->deleter)
            deleter_add(settings->deleter, &entry->id, entry->copies);
    }
    ledger->entries[entry->number] = NULL;
    PH_APPEND(ledger->free_numbers, ledger->free_count, entry->number);
    ph_budget_refund(settings->budget, CHARGE_OF_ENTRY);
    free(entry);
}

/* ---- To the pipeline ---- */

/* What a replacement says about the message: all that the old dead letter knew. */
static ph_str origin_of(struct ledger *ledger, const struct restored *restored)
{
    ph_trace origin = restored->trace;
    origin.message_id = ph_str_cut(origin.message_id, LONGEST_NAME);
    origin.subscription = ph_str_cut(origin.subscription, LONGEST_NAME);
    ledger->origin.size = 0;
    ph_trace_add_origin(&ledger->origin, &origin, &restored->attributes, ledger->settings.layout);
    return ph_buf_str(&ledger->origin);
}

static void deliver(struct ledger *ledger, const struct restored *restored, ph_pipeline *pipeline)
{
    struct entry *entry = ledger->current;
    ph_replay_part part = {
        .records = restored->trace.failed_records,
        .record_count = restored->trace.record_count,
        .must_resend = ph_is_view_failure(restored->row->error),
        /* By the column's own id: without one, the row may lack its publish time too. */
        .takes_unknown = ledger->settings.looks_up && restored->row->message.id.size,
        .failed_at = failed_at_of(&entry->id),
    };
    if (ledger->settings.deleter)
        part.origin = origin_of(ledger, restored);
    ph_delivery delivery = {
        .message = message_of(ledger, restored),
        .ack_id = {(const char *)&entry->number, sizeof entry->number},
        .part = &part,
    };
    entry->references++;
    ph_pipeline_receive(pipeline, &delivery);
}

static void end_copies(struct ledger *ledger)
{
    if (ledger->current)
        release(ledger, ledger->current);
    ledger->current = NULL;
}

bool ledger_is_copy(const struct ledger *ledger, const ph_stored_dead_letter *row)
{
    return ledger->settings.counts->read && ph_dead_letter_id_equal(&row->id, &ledger->last_read);
}

bool ledger_awaits_copies(const struct ledger *ledger)
{
    return ledger->current != NULL;
}

void ledger_take(struct ledger *ledger, const ph_stored_dead_letter *row, ph_pipeline *pipeline)
{
    ph_replay_counts *counts = ledger->settings.counts;
    if (!ledger_is_copy(ledger, row))
        end_copies(ledger);
    ledger->last_read = row->id;
    counts->read++;

    struct restored restored;
    if (!restore(ledger, row, &restored, counts))
        return;
    if (!ledger->current)
        ledger->current = open_entry(ledger, &row->id);
    ledger->current->copies++;
    if (ledger->current->copies > 1 && restored.message_id.size)
        counts->duplicates++;
    else
        deliver(ledger, &restored, pipeline);
    ph_kept_attributes_done(&restored.attributes);
}

void ledger_end(struct ledger *ledger, const ph_stored_dead_letter *next)
{
    end_copies(ledger);
    if (next)
        ledger->last_read = next->id;
}

/* ---- From the pipeline ---- */

static struct entry *entry_of(const struct ledger *ledger, ph_str ack_id)
{
    size_t number;
    assert(ack_id.size == sizeof number);
    memcpy(&number, ack_id.data, sizeof number);
    assert(number < ledger->entry_count && ledger->entries[number]);
    return ledger->entries[number];
}

static void on_failed(void *context, ph_str ack_id, const ph_dead_letter *failure, bool is_outdated)
{
    const struct ledger *ledger = context;
    struct entry *entry = entry_of(ledger, ack_id);
    ph_error_groups_add(&ledger->settings.counts->failing, failure->summary, failure->reason);
    entry->is_replaced |= is_outdated;
    entry->must_stay |= !is_outdated;
}

static void on_ack(void *ledger, ph_str ack_id, ph_str ordering_key)
{
    (void)ordering_key;
    release(ledger, entry_of(ledger, ack_id));
}

ph_source_port ledger_port(struct ledger *ledger)
{
    return (ph_source_port){.context = ledger, .ack = on_ack, .failed = on_failed};
}
