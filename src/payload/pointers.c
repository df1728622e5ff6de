#include "pointers.h"

/* The index that a pointer's step spells; SIZE_MAX if it spells none. */
static size_t index_of(ph_str step)
{
    if (step.size == 0 || step.size > 9 || (step.size > 1 && step.data[0] == '0'))
        return SIZE_MAX;
    size_t index = 0;
    for (size_t i = 0; i < step.size; i++) {
        if (step.data[i] < '0' || step.data[i] > '9')
            return SIZE_MAX;
        index = 10 * index + (size_t)(step.data[i] - '0');
    }
    return index;
}

/* NULL if `parent` is no array, or has no such element. */
static const char *find_element(ph_json *json, ph_json_value parent, size_t index)
{
    if (parent.kind != PH_JSON_ARRAY || index == SIZE_MAX)
        return NULL;
    const char *at = ph_json_first(json, parent);
    for (; index > 0 && *at != ']'; index--)
        at = ph_json_pass(json, at);
    return *at == ']' ? NULL : at;
}

static void read_elements(ph_json_field *parent, ph_json *json)
{
    for (size_t i = 0; i < parent->child_count; i++) {
        ph_json_field *child = parent->children[i];
        const char *at = find_element(json, parent->value, index_of(child->name));
        if (at) {
            ph_pointers_read(child, json, at);
        } else {
            child->value.kind = PH_JSON_MISSING;
            read_elements(child, json);
        }
    }
}

const char *ph_pointers_read(ph_json_field *root, ph_json *json, const char *at)
{
    if (*at == '{' && root->child_count)
        return ph_fields_read(root, json, at);
    const char *end = ph_json_read(json, at, 0, &root->value);
    if (end && root->child_count)
        read_elements(root, json);
    return end;
}
