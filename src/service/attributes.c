#include "pubhouse/service/attributes.h"

#include <stdlib.h>

struct notes {
    const ph_pairs *given;
    ph_pairs lacking;
};

static bool has_pair(const ph_pairs *pairs, const char *name, const char *value)
{
    for (size_t i = 0; i < pairs->count; i++)
        if (ph_texts_equal(pairs->pairs[i].name, name) &&
            ph_texts_equal(pairs->pairs[i].value, value))
            return true;
    return false;
}

/* Notes the first attribute among the sources, unless one of them is given. `column` is NULL for a
 * route, or a table's name. */
static void note_sources(struct notes *notes, const char *column, const ph_source *sources,
                         size_t count)
{
    const char *attribute = NULL;
    for (size_t i = 0; i < count; i++) {
        if (sources[i].kind != PH_SOURCE_ATTRIBUTE)
            continue;
        if (ph_pairs_find(notes->given, sources[i].text))
            return;
        if (!attribute)
            attribute = sources[i].text;
    }
    char *reader = column ? ph_format("column \"%s\"", column) : ph_strdup("a route");
    if (attribute && !has_pair(&notes->lacking, reader, attribute))
        ph_pairs_add(&notes->lacking, ph_str_of(reader), ph_str_of(attribute));
    free(reader);
}

/* For a target whose tables, or whose columns, are yet to come. */
static void note_entries(struct notes *notes, const ph_target *target)
{
    const ph_mapping *mapping = &target->mapping;
    for (size_t i = 0; i < target->name.placeholder_count; i++)
        note_sources(notes, NULL, &target->name.placeholders[i], 1);
    for (size_t i = 0; i < mapping->column_count; i++)
        note_sources(notes, mapping->columns[i].name, mapping->columns[i].sources,
                     mapping->columns[i].source_count);
}

static void note_columns(struct notes *notes, const ph_dry_table *table)
{
    const ph_row_layout *layout = ph_converter_layout(table->converter);
    for (size_t i = 0; i < layout->count; i++) {
        const ph_written_column *column = &layout->columns[i];
        note_sources(notes, column->name, column->settings->sources,
                     column->settings->source_count);
    }
}

ph_pairs ph_lacking_attributes(const ph_config *config, const char *table_name,
                               const ph_dry_tables *tables, const ph_pairs *given)
{
    struct notes notes = {.given = given};
    for (size_t i = 0; i < config->route_count; i++)
        for (size_t j = 0; ph_route_source(&config->routes[i], j); j++)
            note_sources(&notes, NULL, ph_route_source(&config->routes[i], j), 1);
    for (const ph_target *each = config->targets; each < config->targets + config->target_count;
         each++)
        if (ph_target_has_name(each, table_name) &&
            (!tables || ph_target_has_placeholders(each) || ph_target_adds_columns(each)))
            note_entries(&notes, each);
    for (size_t i = 0; tables && ph_dry_tables_at(tables, i); i++)
        note_columns(&notes, ph_dry_tables_at(tables, i));
    return notes.lacking;
}
