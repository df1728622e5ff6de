#include "pubhouse/convert/single_values.h"

#include "encode/encoder.h"
#include "names.h"

#include <stdlib.h>

static ph_json_field *names_choose_array(ph_json *json, ph_json_field *so_far, ph_json_field *last)
{
    bool comes_first = !so_far || (last->parent == so_far && ph_field_is_branch(last));
    return comes_first && ph_holds_objects(json, last->value) ? last : so_far;
}

static ph_json_value names_find_first(ph_json *json, ph_name_ways ways, const ph_json_field *top)
{
    ph_json_field *array = NULL;
    for (size_t i = 0; i < ways.count; i++) {
        ph_json_field *last = ph_name_follow(top, ways.ends[i]);
        if (last == ways.ends[i] && ph_is_given(last))
            return last->value;
        if (last)
            array = names_choose_array(json, array, last);
    }
    const char *first = array ? ph_json_first(json, array->value) : NULL;
    if (!first || *first == ']')
        return (ph_json_value){.kind = PH_JSON_MISSING};
    array->parent->value = (ph_json_value){0}; /* so that no element is taken for its branch */
    ph_fields_read_value(array, json, first);
    return names_find_first(json, ways, array);
}

ph_json_value ph_find_column_name(ph_json *json, ph_json_value object, const char *name,
                                  ph_field_names matching)
{
    ph_json_field *root = ph_fields_new();
    ph_name_ways ways = ph_name_add(root, name, matching);
    ph_fields_read_value(root, json, object.start);
    ph_json_value value = object.kind == PH_JSON_OBJECT ? names_find_first(json, ways, root)
                                                        : (ph_json_value){.kind = PH_JSON_MISSING};
    free(ways.ends);
    ph_fields_free(root);
    return value;
}
