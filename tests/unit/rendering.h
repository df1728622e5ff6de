/* For the unit tests and the fuzz targets. */
#pragma once

#include "pubhouse/json/document.h"

/* Adds the contents as JSON text: loaded text as it is, and a built record in its JSON form. */
static inline void render_document(ph_document *document, ph_buf *out)
{
    ph_json *json = &document->json;
    if (json->has_typed_values)
        ph_json_render(json, ph_json_whole(json, json->text.data), out);
    else
        ph_buf_add_str(out, ph_buf_str(&json->text));
}
