#include "place.h"

#include "json/document.h"
#include "numbers.h"
#include "pubhouse/convert.h"

#include <stdio.h>
#include <stdlib.h>

#define MAX_JSON_DEPTH 32

/* ---- By the converter ---- */

/* For one column, `v`. NULL if the keys cannot apply to the type. */
static ph_converter *converter_for(const ph_place *place, const char *type)
{
    ph_column_settings column = place->keys;
    column.name = "v";
    ph_mapping mapping = *place->mapping;
    mapping.columns = &column;
    mapping.column_count = 1;
    mapping.missing_field = PH_MISSING_STRICT;
    ph_schema schema = {0};
    ph_schema_add(&schema, column.name, type, PH_COLUMN_PLAIN, "");
    ph_error ignored;
    ph_converter *converter =
        ph_converter_new(&schema, &(ph_convert_options){.mapping = &mapping}, &ignored);
    ph_schema_done(&schema);
    return converter;
}

static void load_as_field(ph_document *document, ph_json *json, uint32_t offset)
{
    ph_json_value value = ph_json_whole(json, json->text.data + offset);
    ph_buf *text = &document->json.text;
    text->size = 0;
    ph_buf_add_str(text, PH_STR("{\"v\":"));
    ph_buf_add(text, value.start, value.size);
    ph_buf_add_byte(text, '}');
    ph_json_index(&document->json, json->has_tokens);
}

bool ph_all_fit(const ph_place *place, const ph_values *values, const char *type)
{
    static const ph_message no_message;
    ph_converter *converter = converter_for(place, type);
    ph_record record = {&no_message, ph_document_new(), .is_whole = true};
    ph_buf row = {0};
    bool fits = converter != NULL;
    for (size_t i = 0; fits && i < values->count; i++) {
        ph_refusal refusal;
        load_as_field(record.document, place->json, values->offsets[i]);
        row.size = 0;
        fits = ph_convert(converter, &record, PH_MAX_DOCUMENT_SIZE, &row, &refusal) == PH_CONVERTED;
    }
    ph_buf_done(&row);
    ph_document_free(record.document);
    ph_converter_free(converter);
    return fits;
}

ph_scalar_choice ph_first_fit(const ph_place *place, const ph_values *values,
                              const char *const *types)
{
    ph_scalar_choice choice = {0};
    while (*types && !ph_all_fit(place, values, *types))
        types++;
    if (*types)
        snprintf(choice.name, sizeof choice.name, "%s", *types);
    return choice;
}

/* ---- By the server's rules for JSON ---- */

/* The server reads a dot as a step into an object, and rejects a path that it meets twice. */
static bool has_clashing_paths(const ph_members *members)
{
    for (size_t i = 0; i < members->count; i++) {
        ph_str name = members->list[i]->name;
        if (!name.size || memchr(name.data, '\0', name.size) || members->list[i]->object_count > 1)
            return true;
        for (size_t size = 0; size < name.size; size++)
            if (name.data[size] == '.' && (!size || ph_members_find(members, (ph_str){name.data, size})))
                return true;
    }
    return members->is_partial;
}

/* Returns the position after the value, or NULL if the server would reject or change it. */
static const char *pass_as_json(ph_json *json, const char *at, unsigned depth)
{
    ph_json_value value = ph_json_peek(json, at);
    if (value.kind == PH_JSON_TYPED)
        return ph_token_is_finite(ph_token_at(at)) ? ph_json_end(value) : NULL;
    if (value.kind == PH_JSON_INTEGER || value.kind == PH_JSON_REAL)
        return ph_has_64_bits(ph_json_text(json, value), value.kind == PH_JSON_INTEGER)
                   ? ph_json_end(value)
                   : NULL;
    if (value.kind != PH_JSON_ARRAY && value.kind != PH_JSON_OBJECT)
        return ph_json_end(value);
    if (depth == MAX_JSON_DEPTH)
        return NULL;

    ph_members members = {0};
    for (at = ph_json_first(json, value); at && *at != ']' && *at != '}';) {
        ph_member *member =
            value.kind == PH_JSON_OBJECT
                ? ph_members_add(&members, ph_json_text(json, ph_json_name(json, &at)))
                : NULL;
        if (member)
            member->object_count++;
        if ((at = pass_as_json(json, at, depth + 1)))
            at = ph_json_next(json, at);
    }
    bool is_taken = at && !has_clashing_paths(&members);
    ph_members_done(&members);
    return is_taken ? at + 1 : NULL;
}

bool ph_server_takes_as_json(const ph_values *objects, ph_json *json)
{
    for (size_t i = 0; i < objects->count; i++)
        if (!pass_as_json(json, json->text.data + objects->offsets[i], 0))
            return false;
    return true;
}
