#include "pointers.h"

#define OBJECTS_LEARNED_FROM 16
#define MAX_NAMES 64
#define MAX_NAME_SIZE 64

/* A name that is in the tree is recognised faster than another is ruled out. So the first few
 * objects add their other names, if those are not too many. */
static void learn_names(ph_json_field *root, ph_json *json)
{
    const char *at = ph_json_first(json, root->value);
    for (; *at != '}' && root->child_count < MAX_NAMES; at = ph_json_pass(json, at)) {
        ph_str name = ph_json_text(json, ph_json_name(json, &at));
        if (name.size <= MAX_NAME_SIZE && !ph_fields_find(root, name))
            ph_fields_add(root, name)->is_unwanted = true;
    }
}

const char *ph_pointers_read(ph_json_field *root, ph_json *json, const char *at)
{
    if (*at != '{' || root->child_count == 0) {
        const char *end = ph_json_read(json, at, 0, &root->value);
        if (end && root->child_count)
            ph_fields_read_value(root, json, at);
        return end;
    }
    const char *end = ph_fields_read(root, json, at);
    if (PH_UNLIKELY(root->read_count <= OBJECTS_LEARNED_FROM) && end && root->other_count)
        learn_names(root, json);
    return end;
}
