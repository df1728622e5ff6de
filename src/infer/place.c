#include "place.h"

#include "convert/storable_json.h"
#include "numbers.h"
#include "pubhouse/convert.h"
#include "pubhouse/json/document.h"

#include <stdio.h>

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
    ph_convert_options options = {.mapping = &mapping, .server_zone = PH_ASSUMED_SERVER_ZONE};
    ph_converter *converter = ph_converter_new(&schema, &options, &ignored);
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
    ph_json_index(&document->json, json->has_typed_values);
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

/* Returns the position after the value, or NULL at a number that the server would not keep. */
static const char *pass_exact_numbers(ph_json *json, const char *at)
{
    ph_json_value value = ph_json_peek(json, at);
    if (value.kind == PH_JSON_TYPED && !ph_typed_is_finite(ph_typed_at(at)))
        return NULL;
    if (value.kind == PH_JSON_INTEGER || value.kind == PH_JSON_REAL)
        return ph_has_64_bits(ph_json_text(json, value), value.kind == PH_JSON_INTEGER)
                   ? ph_json_end(value)
                   : NULL;
    if (value.kind != PH_JSON_ARRAY && value.kind != PH_JSON_OBJECT)
        return ph_json_end(value);
    for (at = ph_json_first(json, value); *at != ']' && *at != '}'; at = ph_json_next(json, at)) {
        if (value.kind == PH_JSON_OBJECT)
            ph_json_name(json, &at);
        if (!(at = pass_exact_numbers(json, at)))
            return NULL;
    }
    return at + 1;
}

bool ph_server_takes_as_json(const ph_values *objects, ph_json *json)
{
    ph_json sent = {0};
    bool takes = true;
    for (size_t i = 0; takes && i < objects->count; i++) {
        ph_json_value object = ph_json_whole(json, json->text.data + objects->offsets[i]);
        sent.text.size = 0;
        ph_json_render(json, object, &sent.text);
        ph_json_index(&sent, false);
        takes = pass_exact_numbers(json, object.start) &&
                !ph_why_json_is_not_storable(&sent, ph_json_whole(&sent, sent.text.data));
    }
    ph_json_done(&sent);
    return takes;
}
