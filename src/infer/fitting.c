#include "fitting.h"

#include <stdio.h>
#include <stdlib.h>

#define WIDEST "Nullable(String)"

bool ph_fitting_compile(ph_fitting *self, ph_error *error)
{
    const ph_proposed_table *table = self->table;
    ph_schema schema = {0};
    for (size_t i = 0; i < table->column_count; i++)
        ph_schema_add(&schema, table->columns[i].name, table->columns[i].type.text, PH_COLUMN_PLAIN,
                      "");
    ph_convert_options options = {
        .mapping = self->mapping,
        .payload = &self->config->payload,
        .routes = self->config->routes,
        .route_count = self->config->route_count,
        .server_zone = PH_ASSUMED_SERVER_ZONE,
    };
    ph_converter *converter = ph_converter_new(&schema, &options, error);
    ph_schema_done(&schema);
    if (!converter)
        return false;
    ph_converter_free(self->converter);
    self->converter = converter;
    self->compiled_at = table->change_count;
    return true;
}

static ph_convert_result convert(ph_fitting *self, const ph_record *record, ph_refusal *refusal)
{
    ph_error error;
    if (self->compiled_at != self->table->change_count && !ph_fitting_compile(self, &error)) {
        snprintf(refusal->message, sizeof refusal->message, "%.700s", error.text);
        return PH_MALFORMED;
    }
    self->row.size = 0;
    return ph_convert(self->converter, record, self->config->max_buffered_bytes / 2, &self->row,
                      refusal);
}

static bool may_widen(const ph_proposed_column *column)
{
    return !column->is_metadata && strcmp(column->type.text, WIDEST) != 0;
}

bool ph_fit_record(ph_fitting *self, const ph_record *record, ph_refusal *refusal)
{
    ph_convert_result result = convert(self, record, refusal);
    ph_proposed_column *column =
        result == PH_MISMATCH ? ph_proposed_column_named(self->table, refusal->column) : NULL;
    if (!column || !may_widen(column))
        return result == PH_CONVERTED;

    ph_type_choice chosen = column->type;
    column->type =
        (ph_type_choice){ph_strdup(WIDEST), .note = "no narrower type takes every value"};
    self->table->change_count++;
    ph_refusal widened;
    if (ph_fit_record(self, record, &widened)) {
        free(chosen.text);
        return true;
    }
    free(column->type.text);
    column->type = chosen;
    self->table->change_count++;
    return false;
}

void ph_fitting_done(ph_fitting *self)
{
    ph_converter_free(self->converter);
    ph_buf_done(&self->row);
}
