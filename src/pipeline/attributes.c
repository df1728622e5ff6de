#include "pubhouse/pipeline/attributes.h"

#include <stdlib.h>

/* ---- Names ---- */

bool ph_attribute_names_have(const ph_attribute_names *set, ph_str name)
{
    for (size_t i = 0; i < set->count; i++)
        if (ph_str_equal(set->names[i], name))
            return true;
    return false;
}

void ph_attribute_names_add(ph_attribute_names *set, ph_str name)
{
    if (!ph_attribute_names_have(set, name))
        PH_APPEND(set->names, set->count, name);
}

static void add_source(ph_attribute_names *set, const ph_source *source)
{
    if (source->kind == PH_SOURCE_ATTRIBUTE)
        ph_attribute_names_add(set, ph_str_of(source->text));
}

void ph_attribute_names_add_routes(ph_attribute_names *set, const ph_route *routes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < routes[i].condition_count; j++)
            add_source(set, &routes[i].conditions[j].source);
}

void ph_attribute_names_add_columns(ph_attribute_names *set, const ph_mapping *mapping)
{
    for (size_t i = 0; i < mapping->column_count; i++)
        for (size_t j = 0; j < mapping->columns[i].source_count; j++)
            add_source(set, &mapping->columns[i].sources[j]);
}

/* ---- What is kept ---- */

/* `kept->count` if it has none of that name. */
static size_t index_of(const ph_kept_attributes *kept, ph_str name)
{
    size_t index = 0;
    while (index < kept->count && !ph_str_equal(kept->present[index].name, name))
        index++;
    return index;
}

bool ph_kept_attributes_know(const ph_kept_attributes *kept, ph_str name)
{
    return kept->is_complete || index_of(kept, name) < kept->count ||
           ph_attribute_names_have(&kept->absent, name);
}

void ph_kept_attributes_put(ph_kept_attributes *kept, ph_attribute attribute)
{
    size_t index = index_of(kept, attribute.name);
    if (index < kept->count)
        kept->present[index] = attribute;
    else
        PH_APPEND(kept->present, kept->count, attribute);
}

void ph_kept_attributes_done(ph_kept_attributes *kept)
{
    free(kept->present);
    free(kept->absent.names);
    free(kept->texts);
}

ph_kept_attributes ph_kept_attributes_of(const ph_message *message)
{
    ph_kept_attributes kept = {.is_complete = true};
    for (size_t i = 0; i < message->attribute_count; i++)
        ph_kept_attributes_put(&kept, message->attributes[i]);
    return kept;
}

static bool may_name_codec(const ph_payload_settings *payload, ph_str name)
{
    return payload->compression == PH_CODEC_AUTO && ph_str_is(name, "content-encoding");
}

ph_kept_attributes ph_kept_attributes_among(const ph_message *message,
                                            const ph_attribute_names *read,
                                            const ph_payload_settings *payload)
{
    ph_kept_attributes kept = {.is_complete = true};
    for (size_t i = 0; i < message->attribute_count; i++) {
        ph_attribute each = message->attributes[i];
        if (ph_attribute_names_have(read, each.name) || may_name_codec(payload, each.name))
            ph_kept_attributes_put(&kept, each);
        else
            kept.is_complete = false;
    }
    for (size_t i = 0; i < read->count; i++)
        if (!ph_kept_attributes_know(&kept, read->names[i]))
            ph_attribute_names_add(&kept.absent, read->names[i]);
    return kept;
}

static bool is_string(const ph_type *type)
{
    return ph_type_without_null(type)->kind == PH_TYPE_STRING;
}

bool ph_type_takes_attributes(const ph_type *type)
{
    if (type->kind == PH_TYPE_MAP)
        return is_string(type->children[0]) && is_string(type->children[1]);
    return is_string(type);
}
