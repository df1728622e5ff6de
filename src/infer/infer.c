/* Two passes over the sample. The first collects its values, from which the tables are chosen. The
 * second converts each record for its table, which is what shows that it fits. */
#include "columns.h"
#include "fitting.h"
#include "notes.h"
#include "walk.h"

#include <stdlib.h>

#define DEFAULT_TABLE "events"
#define MAX_COLLECTED (1024 * PH_MIB)
#define MAX_REASONS 5

typedef struct {
    const ph_config *config;
    const ph_infer_input *input;
    ph_collection collection;
    size_t step_limit; /* of the walk, where the collection became full */

    ph_proposed_table *tables;
    size_t table_count;
    ph_fitting *fittings; /* for each target */

    size_t fitted;
    size_t dropped;
    size_t refused;
    ph_buf reasons; /* notes on the first that were refused */
    ph_error first_reason;
    const char *suggestion; /* for the format */
} inference;

/* ---- Collecting ---- */

static bool collect(inference *self, ph_error *error)
{
    size_t limit = PH_MIN(self->config->max_buffered_bytes, MAX_COLLECTED);
    ph_walk walk = ph_walk_start(self->config, self->input);
    ph_step step;
    while ((step = ph_walk_next(&walk)) != PH_STEP_END && step != PH_STEP_NO_SCHEMA) {
        if (self->collection.json.text.size > limit) {
            self->step_limit = walk.step_count - 1;
            break;
        }
        if (step == PH_STEP_RECORD)
            ph_collection_add(&self->collection, &walk.record, walk.target,
                              ph_decoder_shape(self->input->decoder));
    }
    ph_walk_done(&walk);
    ph_collection_finish(&self->collection);
    return step != PH_STEP_NO_SCHEMA || ph_fail(error, "%s", walk.refusal.message);
}

/* ---- Tables ---- */

static bool are_same_names(const char *left, const char *right)
{
    return left && right ? strcmp(left, right) == 0 : left == right;
}

static ph_proposed_table *table_of(inference *self, const ph_target *target)
{
    const char *name = target->table ? target->table : DEFAULT_TABLE;
    for (size_t i = 0; i < self->table_count; i++)
        if (are_same_names(self->tables[i].database, target->database) &&
            are_same_names(self->tables[i].name, name))
            return &self->tables[i];
    self->tables[self->table_count] = (ph_proposed_table){target->database, .name = name};
    return &self->tables[self->table_count++];
}

static bool propose_tables(inference *self, ph_error *error)
{
    const ph_config *config = self->config;
    for (size_t i = 0; i < config->target_count; i++)
        self->fittings[i] = (ph_fitting){config, &config->targets[i].mapping,
                                         .table = table_of(self, &config->targets[i])};

    const ph_target_values **targets = ph_alloc_zero(config->target_count, sizeof *targets);
    for (size_t i = 0; i < self->table_count; i++) {
        size_t count = 0;
        for (size_t k = 0; k < config->target_count; k++)
            if (self->fittings[k].table == &self->tables[i])
                targets[count++] = &self->collection.targets[k];
        ph_choose_columns(&self->tables[i], &self->collection, targets, count);
    }
    free(targets);

    for (size_t i = 0; i < config->target_count; i++)
        if (!ph_fitting_compile(&self->fittings[i], error))
            return false;
    return true;
}

/* ---- Converting ---- */

static void suggest_format(inference *self, const ph_walk *walk)
{
    const ph_message *message = ph_walk_message(walk);
    if (!self->suggestion)
        self->suggestion = ph_suggest_format(
            &self->config->payload, message,
            walk->record.message ? walk->record.bytes : message->data, self->input->lines != NULL);
}

static void note_refusal(inference *self, const ph_walk *walk)
{
    if (self->refused++ >= MAX_REASONS)
        return;
    const size_t *lines = self->input->lines;
    ph_error reason;
    ph_fail(&reason, "%s %zu: %s", lines ? "line" : "message",
            lines ? lines[walk->message_count - 1] : walk->message_count, walk->refusal.message);
    if (self->refused == 1)
        self->first_reason = reason;
    ph_add_note(&self->reasons, "  %s", reason.text);
    suggest_format(self, walk);
}

static void convert_all(inference *self)
{
    ph_walk walk = ph_walk_start(self->config, self->input);
    for (ph_step step;
         walk.step_count < self->step_limit && (step = ph_walk_next(&walk)) != PH_STEP_END;) {
        if (step == PH_STEP_DROPPED)
            self->dropped++;
        else if (step == PH_STEP_RECORD &&
                 ph_fit_record(&self->fittings[walk.target], &walk.record, &walk.refusal))
            self->fitted++;
        else
            note_refusal(self, &walk);
        if (ph_schema_tag_of(ph_walk_message(&walk)).name.size)
            suggest_format(self, &walk);
    }
    ph_walk_done(&walk);
}

/* ---- The result ---- */

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void add_summary(const inference *self, ph_buf *sql)
{
    ph_add_note(sql, "Inferred from %zu record%s in %zu message%s.", self->fitted,
                plural(self->fitted), self->input->count, plural(self->input->count));
    if (self->step_limit != SIZE_MAX)
        ph_add_note(sql, "Further records were not read. Raise maxBufferedBytes to read more.");
    if (self->dropped)
        ph_add_note(sql, "The settings drop %zu more.", self->dropped);
    if (self->refused)
        ph_add_note(sql, "%zu more would be %s, whatever the table:", self->refused,
                    self->refused == 1 ? "a dead letter" : "dead letters");
    ph_buf_add_str(sql, ph_buf_str(&self->reasons));
    if (self->suggestion)
        ph_add_note(sql, "%s", self->suggestion);
}

static void explain_lack_of_records(const inference *self, ph_error *error)
{
    if (self->refused)
        ph_fail(error, "no table could take any record of the sample; %s%s%s",
                self->first_reason.text, self->suggestion ? ". " : "",
                self->suggestion ? self->suggestion : "");
    else
        ph_fail(error, "%s",
                self->dropped ? "the settings drop every record of the sample"
                              : "the sample has no records");
}

static ph_infer_result infer(inference *self, ph_buf *sql, ph_error *error)
{
    if (!collect(self, error))
        return PH_INFER_NO_RECORDS;
    if (!propose_tables(self, error))
        return PH_INFER_BAD_SETTINGS;
    convert_all(self);
    if (!self->fitted) {
        explain_lack_of_records(self, error);
        return PH_INFER_NO_RECORDS;
    }
    add_summary(self, sql);
    for (size_t i = 0; i < self->table_count; i++) {
        ph_buf_add(sql, "\n", i > 0);
        ph_add_create_table(sql, &self->tables[i]);
    }
    return PH_INFERRED;
}

ph_infer_result ph_infer(const ph_config *config, const ph_infer_input *input, ph_buf *sql,
                         ph_error *error)
{
    inference self = {config, input, .step_limit = SIZE_MAX};
    self.tables = ph_alloc_zero(config->target_count, sizeof *self.tables);
    self.fittings = ph_alloc_zero(config->target_count, sizeof *self.fittings);
    ph_collection_init(&self.collection, config);

    ph_infer_result result = infer(&self, sql, error);

    for (size_t i = 0; i < config->target_count; i++) {
        ph_fitting_done(&self.fittings[i]);
        ph_proposed_table_done(&self.tables[i]);
    }
    free(self.fittings);
    free(self.tables);
    ph_buf_done(&self.reasons);
    ph_collection_done(&self.collection);
    return result;
}
