/* Two passes over the sample. The first collects its values, from which the tables are chosen. The
 * second converts each record for its table, which is what shows that it fits. */
#include "pubhouse/infer.h"

#include "changes.h"
#include "pubhouse/convert/pass.h"
#include "pubhouse/infer/schema_fields.h"
#include "table.h"

#include <stdlib.h>

#define MAX_COLLECTED (1024 * PH_MIB)
#define MAX_REASONS 5

struct target {
    const ph_mapping *mapping;
    struct proposed_table *table; /* which other targets may have too */
    ph_converter *converter;      /* NULL if the table has changed since it was made */
};

struct inference {
    const ph_config *config;
    const ph_infer_input *input;
    const ph_changes *changes;
    ph_pass *pass;
    ph_record_counts counts; /* of the current pass */
    struct sample sample;
    size_t record_limit; /* how many were read before the sample became full; else SIZE_MAX */

    struct proposed_table *tables;
    size_t table_count;
    struct target *targets; /* as the sample's */
    ph_error no_converter;  /* why the latest record got none */
    ph_buf row;

    ph_buf reasons; /* notes on the first that were refused */
    ph_error first_reason;
    const char *format_hint;
};

/* ---- A pass ---- */

static size_t records_refused(const struct inference *self)
{
    return self->counts.failed + self->counts.only_routed;
}

static size_t records_read(const struct inference *self)
{
    return self->counts.rows + self->counts.dropped + records_refused(self);
}

/* Deals with the record in hand, which is of the sample's message at `index`. */
typedef void take_fn(struct inference *self, size_t index);

static bool may_read_more(const struct inference *self)
{
    return records_read(self) < self->record_limit;
}

static bool read_records(struct inference *self, take_fn *take, ph_error *error)
{
    self->counts = (ph_record_counts){0};
    for (size_t i = 0; i < self->input->count && may_read_more(self); i++) {
        if (!sample_open(self->input, i, error))
            return false;
        while (ph_pass_has_record(self->pass) && may_read_more(self)) {
            take(self, i);
            ph_pass_count(self->pass, &self->counts);
        }
        ph_pass_end(self->pass);
    }
    return true;
}

/* ---- Choosing tables ---- */

static void collect(struct inference *self, size_t index)
{
    (void)index;
    const ph_record_result *result = ph_pass_convert(self->pass, 0, NULL);
    if (self->sample.json.text.size > PH_MIN(self->config->max_buffered_bytes, MAX_COLLECTED))
        self->record_limit = records_read(self);
    else if (result->fate == PH_RECORD_ROUTED)
        sample_add(&self->sample, &result->record, result->target);
}

static struct proposed_table *table_of(struct inference *self, const struct sampled_target *target)
{
    const char *database = target->target->database;
    for (size_t i = 0; i < self->table_count; i++)
        if (ph_texts_equal(self->tables[i].database, database) &&
            ph_texts_equal(self->tables[i].name, target->table))
            return &self->tables[i];
    self->tables[self->table_count] = (struct proposed_table){
        .database = database, .name = target->table, .changes = self->changes};
    return &self->tables[self->table_count++];
}

/* Fails if the settings cannot apply to the target's table. */
static bool compile(const struct inference *self, struct target *target, ph_error *error)
{
    ph_schema schema = {0};
    for (size_t i = 0; i < target->table->column_count; i++) {
        const struct proposed_column *column = &target->table->columns[i];
        char *type = proposal_sql(&column->type);
        ph_schema_add(&schema, column->name, type, PH_COLUMN_PLAIN, "")->is_guessed =
            proposed_column_is_guessed(column);
        free(type);
    }
    ph_record_rules rules = ph_record_rules_of(self->config);
    ph_convert_options options = {
        .mapping = target->mapping, .rules = &rules, .server_zone = ASSUMED_SERVER_ZONE};
    target->converter = ph_converter_new(&schema, &options, error);
    ph_schema_done(&schema);
    return target->converter != NULL;
}

static bool propose_tables(struct inference *self, ph_error *error)
{
    struct sample *sample = &self->sample;
    self->tables = ph_alloc_zero(sample->target_count, sizeof *self->tables);
    self->targets = ph_alloc_zero(sample->target_count, sizeof *self->targets);
    for (size_t i = 0; i < sample->target_count; i++)
        self->targets[i] = (struct target){.mapping = sample->targets[i]->mapping,
                                           .table = table_of(self, sample->targets[i])};

    const struct sampled_target **sampled = ph_alloc_zero(sample->target_count, sizeof *sampled);
    for (size_t i = 0; i < self->table_count; i++) {
        size_t count = 0;
        for (size_t k = 0; k < sample->target_count; k++)
            if (self->targets[k].table == &self->tables[i])
                sampled[count++] = sample->targets[k];
        proposed_table_fill(&self->tables[i], sample, sampled, count);
    }
    free(sampled);

    for (size_t i = 0; i < sample->target_count; i++)
        if (!compile(self, &self->targets[i], error))
            return false;
    return true;
}

/* ---- Hints at the format ---- */

static const char *hint_for_json(ph_json *json, const char *start, bool splits, bool is_line)
{
    ph_json_value value;
    const char *text_end = json->text.data + json->text.size;
    const char *end = ph_json_read(json, start, 0, &value);
    if (!end)
        return is_line && (*start == '{' || *start == '[') &&
                       ph_json_skip_space(json, start + 1) == text_end
                   ? "If the whole input is one message, add --whole."
                   : NULL;
    if (!splits && value.kind == PH_JSON_ARRAY)
        return "To make each element of an array a row, set `splitMessages: true`.";
    if (!splits && value.kind == PH_JSON_OBJECT && *ph_json_skip_space(json, end) == '{')
        return "To make each of a message's JSON lines a row, set `splitMessages: true`.";
    return NULL;
}

/* For a message that was refused as JSON: the setting that would read it, or NULL. `payload` is
 * unpacked. */
static const char *hint_for_format(const ph_payload_settings *settings, const ph_reader *reader,
                                   const ph_message *message, ph_str payload, bool is_line)
{
    if (ph_reader_schema_advice(reader))
        return "The topic has a schema. To read by it, set `payloadFormat` to avro or protobuf.";
    if (!ph_format_is_json(settings->format) || ph_schema_tag_of(message).name.size)
        return NULL;
    if (ph_str_starts_with(payload, PH_AVRO_CONTAINER_MAGIC))
        return "This is an Avro container. Set `payloadFormat: avro`, `payloadEncoding: container`"
               " and `splitMessages: true`, and read a file with --whole.";
    if (!payload.size)
        return "To acknowledge empty messages, set `emptyMessage: drop`.";

    ph_json json = {0};
    const char *start = ph_json_skip_space(&json, ph_json_load(&json, payload));
    const char *hint = *start == '{' || *start == '['
                           ? hint_for_json(&json, start, settings->split, is_line)
                           : NULL;
    ph_json_done(&json);
    return hint;
}

/* ---- Fitting the tables to the records ---- */

/* Gives a column another type, and returns the one that it had. */
static struct proposal retype(struct inference *self, const struct proposed_table *table,
                              struct proposed_column *column, struct proposal type)
{
    for (size_t i = 0; i < self->sample.target_count; i++) {
        if (self->targets[i].table == table) {
            ph_converter_free(self->targets[i].converter);
            self->targets[i].converter = NULL;
        }
    }
    struct proposal old = column->type;
    column->type = type;
    return old;
}

static bool is_widest(const struct proposal *type)
{
    return type->kind == PH_TYPE_STRING && type->is_nullable && !type->is_low_cardinality;
}

/* NULL if the record has no table, or the settings do not apply to that as it has been widened. */
static ph_converter *converter_of(void *owner, size_t given, const ph_record *record)
{
    struct inference *self = owner;
    size_t index = sample_find(&self->sample, record, given);
    if (index == self->sample.target_count) {
        ph_fail(&self->no_converter, "%s", sample_refuses_table(&self->sample, record, given));
        return NULL;
    }
    struct target *target = &self->targets[index];
    bool has_one = target->converter || compile(self, target, &self->no_converter);
    return has_one ? target->converter : NULL;
}

static const ph_record_result *convert(struct inference *self)
{
    self->row.size = 0;
    return ph_pass_convert(self->pass, ph_max_row_size(self->config->max_buffered_bytes),
                           &self->row);
}

/* Widens each column that does not take the record, so earlier ones still fit. If that does not
 * help, it leaves the table as it was. */
static const ph_record_result *fit(struct inference *self)
{
    const ph_record_result *result = convert(self);
    if (result->conversion != PH_MISMATCH)
        return result;
    size_t index = sample_find(&self->sample, &result->record, result->target);
    const struct proposed_table *table = self->targets[index].table;
    struct proposed_column *column = proposed_table_column(table, result->refusal.column);
    if (!column || column->is_fixed || is_widest(&column->type))
        return result;

    struct proposal widest = {.kind = PH_TYPE_STRING, .is_nullable = true, .note = NOTE_WIDENED};
    struct proposal chosen = retype(self, table, column, widest);
    result = fit(self);
    if (result->fate == PH_RECORD_CONVERTED) {
        proposal_done(&chosen);
        return result;
    }
    retype(self, table, column, chosen);
    return convert(self);
}

static void look_for_format(struct inference *self, const ph_record *record)
{
    if (!self->format_hint)
        self->format_hint =
            hint_for_format(&self->config->payload, self->input->reader, record->message,
                            record->bytes, self->input->lines != NULL);
}

static void note_refusal(struct inference *self, size_t index, const ph_record_result *result)
{
    const size_t *lines = self->input->lines;
    ph_error reason;
    ph_fail(&reason, "%s %zu: %s", lines ? "line" : "message", lines ? lines[index] : index + 1,
            result->fate == PH_RECORD_ROUTED ? self->no_converter.text : result->refusal.message);
    if (records_refused(self) == 0)
        self->first_reason = reason;
    notes_add(&self->reasons, "  %s", reason.text);
    look_for_format(self, &result->record);
}

static void try_table(struct inference *self, size_t index)
{
    const ph_record_result *result = fit(self);
    bool is_refused = result->fate != PH_RECORD_CONVERTED && result->fate != PH_RECORD_DROPPED;
    if (is_refused && records_refused(self) < MAX_REASONS)
        note_refusal(self, index, result);
    if (ph_schema_tag_of(result->record.message).name.size)
        look_for_format(self, &result->record);
}

/* ---- The result ---- */

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void add_summary(const struct inference *self, ph_buf *sql)
{
    size_t fitted = self->counts.rows, dropped = self->counts.dropped;
    size_t refused = records_refused(self);
    if (self->input->count)
        notes_add(sql, "Inferred from %zu record%s in %zu message%s.", fitted, plural(fitted),
                  self->input->count, plural(self->input->count));
    else
        notes_add(sql, "Inferred from the schema alone.");
    if (self->record_limit != SIZE_MAX)
        notes_add(sql, "Further records were not read. Raise maxBufferedBytes to read more.");
    if (dropped)
        notes_add(sql, "The settings drop %zu more.", dropped);
    if (refused)
        notes_add(sql, "%zu more would be %s, whatever the table:", refused,
                  refused == 1 ? "a dead letter" : "dead letters");
    ph_buf_add_str(sql, ph_buf_str(&self->reasons));
    if (self->format_hint)
        notes_add(sql, "%s", self->format_hint);
    if (self->changes)
        changes_add_settings(self->changes, sql);
}

/* Without messages, that is a record of the schema. */
static bool has_records(const struct inference *self)
{
    const ph_shape *shape = ph_reader_shape(self->input->reader);
    if (self->input->count || !shape)
        return self->counts.rows > 0;
    return ph_shape_has_records(shape, &self->config->payload);
}

static bool require_records(const struct inference *self, ph_error *error)
{
    if (has_records(self))
        return true;
    if (records_refused(self))
        return ph_fail(error, "no table could take any record of the sample; %s%s%s",
                       self->first_reason.text, self->format_hint ? ". " : "",
                       self->format_hint ? self->format_hint : "");
    if (self->counts.dropped)
        return ph_fail(error, "the settings drop every record of the sample");
    return ph_fail(error, "the %s has no records", self->input->count ? "sample" : "schema");
}

static ph_infer_result infer(struct inference *self, ph_buf *sql, ph_error *error)
{
    if (!read_records(self, collect, error))
        return PH_INFER_NO_RECORDS;
    if (!self->input->count && has_records(self))
        sample_add_schema(&self->sample, ph_reader_shape(self->input->reader));
    sample_finish(&self->sample);
    if (!propose_tables(self, error))
        return PH_INFER_BAD_SETTINGS;
    if (!read_records(self, try_table, error) || !require_records(self, error))
        return PH_INFER_NO_RECORDS;
    add_summary(self, sql);
    for (size_t i = 0; i < self->table_count; i++) {
        if (i > 0)
            ph_buf_add_byte(sql, '\n');
        proposed_table_add_sql(&self->tables[i], self->config->deduplicate_messages, sql);
    }
    return PH_INFERRED;
}

ph_infer_result ph_infer(const ph_config *config, const ph_infer_input *input,
                         const ph_changes *changes, ph_buf *sql, ph_error *error)
{
    struct inference self = {
        .config = config, .input = input, .changes = changes, .record_limit = SIZE_MAX};
    self.pass = ph_pass_new(input->reader, converter_of, &self);
    sample_init(&self.sample, config);

    ph_infer_result result = infer(&self, sql, error);

    for (size_t i = 0; self.targets && i < self.sample.target_count; i++) {
        ph_converter_free(self.targets[i].converter);
        proposed_table_done(&self.tables[i]);
    }
    ph_pass_free(self.pass);
    free(self.targets);
    free(self.tables);
    ph_buf_done(&self.row);
    ph_buf_done(&self.reasons);
    sample_done(&self.sample);
    return result;
}
