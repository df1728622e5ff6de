#include "restorer.h"

#include <stdlib.h>

struct restorer {
    const ph_config *config;
    const ph_replay_options *options;
    char **tables; /* of each target, as DATABASE.TABLE */
    ph_attribute_names read_by_routes;
    ph_attribute_names read_by_columns;
};

struct restorer *restorer_new(const ph_config *config, const ph_replay_options *options)
{
    struct restorer *restorer = PH_NEW(struct restorer);
    restorer->config = config;
    restorer->options = options;
    restorer->tables = ph_alloc_zero(config->target_count, sizeof *restorer->tables);
    ph_attribute_names_add_routes(&restorer->read_by_routes, config->routes, config->route_count);
    for (size_t i = 0; i < config->target_count; i++) {
        const ph_target *target = &config->targets[i];
        restorer->tables[i] = ph_format("%s.%s", target->database, target->table);
        ph_attribute_names_add_columns(&restorer->read_by_columns, &target->mapping);
    }
    return restorer;
}

void restorer_free(struct restorer *restorer)
{
    if (!restorer)
        return;
    for (size_t i = 0; i < restorer->config->target_count; i++)
        free(restorer->tables[i]);
    free((void *)restorer->tables);
    free(restorer->read_by_routes.names);
    free(restorer->read_by_columns.names);
    free(restorer);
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
            ph_kept_attributes_put(kept, (ph_attribute){name, ph_str_of(pair->value)});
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
static bool leave(const struct restorer *restorer, const ph_stored_dead_letter *row,
                  ph_replay_counts *counts)
{
    const ph_config *config = restorer->config;
    const ph_replay_options *options = restorer->options;
    if (!options->takes_other_pipelines &&
        !ph_trace_is_own(row->stack_trace, config->input_subscription,
                         (const char *const *)restorer->tables, config->target_count))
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
static bool can_replay(const struct restorer *restorer, const struct restored *restored,
                       ph_error *error)
{
    const ph_stored_dead_letter *row = restored->row;
    bool has_list = restored->trace.failed_records.size > 0;
    if (row->message.data.size > PH_MAX_MESSAGE_SIZE)
        return ph_fail(error, "the message is larger than 16 MiB");
    if (has_list && !restored->trace.record_count)
        return ph_fail(error, "the dead letter's list of records is damaged");
    if (has_list && !ph_trace_has_records_at(row->stack_trace, &restorer->config->payload))
        return ph_fail(error,
                       "the dead letter lists records that were found under another recordsAt");
    const ph_str *name = first_unknown(&restorer->read_by_routes, restored);
    if (!name)
        return true;
    int size = (int)name->size;
    return ph_fail(
        error,
        "a route reads the attribute \"%.*s\", which the dead letter has not kept; supply"
        " it with --attribute %.*s=VALUE, or --attribute %.*s if the message had none",
        size, name->data, size, name->data, size, name->data);
}

bool restorer_take(const struct restorer *restorer, const ph_stored_dead_letter *row,
                   struct restored *restored, ph_replay_counts *counts)
{
    if (leave(restorer, row, counts))
        return false;
    *restored = (struct restored){
        .row = row,
        .trace = ph_trace_read(row->stack_trace),
        .attributes = ph_trace_read_attributes(row->stack_trace, &row->message),
    };
    restore_schema(restored);
    supply_attributes(&restorer->options->attributes, &restored->attributes);
    ph_error error;
    if (can_replay(restorer, restored, &error))
        return true;
    ph_error_groups_add(&counts->failing, error.text, error.text);
    ph_kept_attributes_done(&restored->attributes);
    return false;
}

/* ---- What is lost ---- */

ph_message restorer_message(const struct restorer *restorer, const struct restored *restored)
{
    const ph_str *name = first_unknown(&restorer->read_by_columns, restored);
    if (name)
        ph_warn_counted("a dead letter lacks an attribute that a column is filled from",
                        PH_BYTES("attribute", *name),
                        PH_TEXT("fix", "supply it with --attribute NAME=VALUE, or --attribute NAME "
                                       "if the message had none"));
    ph_message message = restored->row->message;
    message.attributes = restored->attributes.present;
    message.attribute_count = restored->attributes.count;
    if (restored->trace.publish_time_ns)
        message.publish_time_ns = restored->trace.publish_time_ns;
    return message;
}

/* The column of the dead-letter table that keeps what `column` is filled from, if that is not the
 * payload. */
static const char *keeper_of(const ph_mapping *mapping, const char *column)
{
    for (size_t i = 0; i < mapping->column_count; i++) {
        const ph_column_settings *each = &mapping->columns[i];
        if (strcmp(each->name, column) != 0 || (!each->source_count && !each->value))
            continue;
        for (size_t j = 0; j < each->source_count; j++)
            if (each->sources[j].kind == PH_SOURCE_ATTRIBUTE)
                return PH_ATTRIBUTES_COLUMN;
        return NULL;
    }
    const ph_metadata_column *metadata = ph_metadata_column_named(column);
    return metadata && metadata->is_of_message ? metadata->name : NULL;
}

void restorer_warn_of_lost_metadata(const ph_schema *target, const ph_mapping *mapping,
                                    const ph_schema *dead_letters)
{
    for (size_t i = 0; i < target->count; i++) {
        const char *keeper = keeper_of(mapping, target->columns[i].name);
        if (!keeper || ph_schema_find(dead_letters, keeper))
            continue;
        bool may_be_in_trace = strcmp(keeper, PH_ATTRIBUTES_COLUMN) == 0;
        ph_warn("the dead-letter table has not kept what this column is filled from",
                PH_TEXT("column", target->columns[i].name), PH_TEXT("lacks", keeper),
                may_be_in_trace ? PH_TEXT("unless", "stack_trace or --attribute gives it")
                                : PH_NO_FIELD);
    }
}
