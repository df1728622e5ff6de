#include "pubhouse/convert/single_values.h"

#include "encode/storable.h"
#include "encode/times.h"
#include "names.h"

#include <stdlib.h>

ph_json_value ph_find_column_name(ph_json *json, ph_json_value object, const char *name,
                                  ph_field_names matching)
{
    ph_json_field *root = ph_fields_new();
    struct name_ways ways = names_add(root, name, matching);
    ph_fields_read_value(root, json, object.start);
    ph_json_value value = object.kind == PH_JSON_OBJECT ? names_find_first(json, ways, root)
                                                        : (ph_json_value){.kind = PH_JSON_MISSING};
    free(ways.ends);
    ph_fields_free(root);
    return value;
}

bool ph_json_is_storable(ph_json *json, ph_json_value object)
{
    const char *reason;
    return storable_check_object(json, object, &reason);
}

bool ph_float_keeps(ph_str number)
{
    return storable_float_keeps(number);
}

bool ph_parse_time(const char *text, ph_ms *wall, ph_error *error)
{
    static const ph_type milliseconds = {.kind = PH_TYPE_DATETIME, .size = 8, .scale = 3};
    static const struct scalar_rules up_to_2299 = {.server_version = LAST_VERSION_WITH_FEW_YEARS};
    struct scalar value = scalar_of_string(ph_str_of(text), &up_to_2299);
    char bytes[MAX_SCALAR_SIZE];
    if (!times_encode_datetime(&milliseconds, &value, &(struct scalar_out){.bytes = bytes}))
        return ph_fail(error,
                       "\"%s\" is not a time from 1900 to 2299, such as"
                       " 2026-01-15, 2026-01-15T12:34:56Z or 1768480496",
                       text);
    memcpy(wall, bytes, sizeof *wall);
    return true;
}
