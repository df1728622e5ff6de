#include "trial.h"

#include <stdlib.h>

struct trial {
    ph_converter *converter; /* for one column, `v` */
    ph_document *document;
    ph_buf row;
};

struct trial *trial_new(const char *type, const ph_column_settings *keys, const ph_mapping *mapping)
{
    ph_column_settings column = *keys;
    column.name = "v";
    ph_mapping of_one = *mapping;
    of_one.columns = &column;
    of_one.column_count = 1;
    of_one.unknown_fields = PH_UNKNOWN_FIELDS_IGNORE;
    ph_convert_options options = {.mapping = &of_one, .server_zone = ASSUMED_SERVER_ZONE};

    ph_schema schema = {0};
    ph_schema_add(&schema, column.name, type, PH_COLUMN_PLAIN, "");
    ph_converter *converter = ph_converter_new(&schema, &options, &(ph_error){0});
    ph_schema_done(&schema);
    if (!converter)
        return NULL;
    struct trial *trial = PH_NEW(struct trial);
    *trial = (struct trial){.converter = converter, .document = ph_document_new()};
    return trial;
}

void trial_free(struct trial *trial)
{
    if (!trial)
        return;
    ph_converter_free(trial->converter);
    ph_document_free(trial->document);
    ph_buf_done(&trial->row);
    free(trial);
}

bool trial_takes(struct trial *trial, ph_str value, bool has_typed_values)
{
    static const ph_message no_message;
    ph_json *json = &trial->document->json;
    json->text.size = 0;
    ph_buf_add_str(&json->text, PH_STR("{\"v\":"));
    ph_buf_add_str(&json->text, value);
    ph_buf_add_byte(&json->text, '}');
    ph_json_index(json, has_typed_values);

    ph_record record = {.message = &no_message, .document = trial->document, .is_whole = true};
    ph_refusal refusal;
    trial->row.size = 0;
    return ph_convert(trial->converter, &record, PH_MAX_DOCUMENT_SIZE, &trial->row, &refusal) ==
           PH_CONVERTED;
}
